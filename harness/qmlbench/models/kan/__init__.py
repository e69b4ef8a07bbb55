"""Kolmogorov-Arnold networks of Bezier curves, trained by annealing or by gradient descent."""
