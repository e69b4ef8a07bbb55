"""Time to loss of annealed KANs against gradient descent."""
