"""Bundled and generated datasets, a module for each kind."""
