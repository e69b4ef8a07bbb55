"""Formulas of features and weights: how they are written down, evaluated and differentiated."""
