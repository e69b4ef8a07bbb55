"""Benchmarks for airspeed velocity. `docs/benchmarks.md` gives the commands."""
