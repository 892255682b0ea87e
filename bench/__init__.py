"""Benchmarks. Each reports ratios within one run, since machines differ more than programs do."""
