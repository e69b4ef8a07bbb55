"""Variational models: one description of a model, one chain rule and one trainer, for every backend."""
