"""Circuit simulators and annealing samplers."""
