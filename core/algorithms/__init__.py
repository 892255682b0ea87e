"""Algorithms: each is ask and tell over a whole population."""
