"""Bundled and generated datasets, users' tables and splits."""
