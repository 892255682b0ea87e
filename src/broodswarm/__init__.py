"""Evolve recurrent networks, and compare algorithms over many seeds."""
