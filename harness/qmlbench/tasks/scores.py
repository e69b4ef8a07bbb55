"""Scores that more than one task records."""

from typing import Any

import numpy as np

from qmlbench.records.base import Array


def brier(probabilities: Array, labels: Array) -> float:
    """Half the squared distance from (rows, classes) probabilities to the truth; (p - y)^2 if binary."""
    truth = np.eye(probabilities.shape[1])[labels]
    return float(((probabilities - truth) ** 2).sum(axis=1).mean() / 2)


def class_probabilities(estimator: Any, features: Array, classes: int) -> Array:
    """(rows, classes) from a fitted classifier. One that gives no probabilities counts as certain."""
    if not hasattr(estimator, "predict_proba"):
        return np.eye(classes)[np.asarray(estimator.predict(features), dtype=int)]
    probabilities = np.zeros((len(features), classes))
    probabilities[:, np.asarray(estimator.classes_, dtype=int)] = estimator.predict_proba(features)
    return probabilities
