"""Hydra config groups and the built-in data."""
