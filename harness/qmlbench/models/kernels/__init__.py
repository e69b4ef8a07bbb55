"""Quantum and classical kernels, and the learners that use them."""
