"""QUBO solvers behind dimod's `Sampler` interface."""
