"""Datasets whose samples the core reads by itself, a file a kind."""
