"""Continuous benchmarking for any project: asv, pytest-benchmark, and the drift check under Git."""
