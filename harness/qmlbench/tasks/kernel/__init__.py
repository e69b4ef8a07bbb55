"""Quantum against classical kernels, tuned alike on the same splits."""
