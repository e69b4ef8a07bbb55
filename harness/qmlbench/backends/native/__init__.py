"""The default backend: a batched state-vector simulator in Numba."""
