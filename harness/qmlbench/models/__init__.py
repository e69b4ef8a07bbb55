"""The algorithms, as scikit-learn estimators that know nothing of runs."""
