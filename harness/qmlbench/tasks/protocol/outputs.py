"""Read what an estimator says of some rows, in whichever form it says it."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from qmlbench.records.base import Array

_ROUNDING = 1e-4  # of probabilities, which may be in single precision


class Outputs(NamedTuple):
    """What an estimator says of some rows. A regressor gives `predicted` alone.

    A classifier gives `probabilities` or `margins`, of shape (rows, classes). The protocol calibrates
    margins. Without `predicted`, it takes the likeliest class.
    """

    predicted: Array | None = None
    probabilities: Array | None = None
    margins: Array | None = None


def estimator_outputs(estimator: Any, rows: Array, classes: int) -> Outputs:
    """From one pass over the rows, through scikit-learn's interface."""
    if not classes:
        return Outputs(predicted=np.ravel(estimator.predict(rows)).astype(np.float64))
    seen = np.asarray(estimator.classes_, dtype=np.int64)  # training rows may lack a rare class
    if hasattr(estimator, "predict_proba"):
        return Outputs(probabilities=class_probabilities(estimator.predict_proba(rows), seen, classes))
    decisions = estimator.decision_function(rows)
    return Outputs(margins=class_margins(decisions, seen, classes, by_pairs=compares_pairs(estimator)))


def for_all_classes(columns: Array, seen: Array, classes: int, absent: float = 0.0) -> Array:
    """(rows, classes) from a column for each class in `seen`."""
    table = np.full((len(columns), classes), absent)
    table[:, seen] = columns
    return table


def class_probabilities(given: Any, seen: Array, classes: int) -> Array:
    """(rows, classes) from `predict_proba`. Of two classes, a single column is the second one's."""
    columns = np.asarray(given, dtype=np.float64).reshape(len(given), -1)
    if ((columns < -_ROUNDING) | (columns > 1 + _ROUNDING)).any():
        raise ValueError(
            "predict_proba gave values outside [0, 1], which are no probabilities. Offer them as "
            "decision_function instead, and they will be calibrated."
        )
    if columns.shape[1] == 1 and len(seen) == 2:
        columns = np.hstack([1 - columns, columns])
    if columns.shape[1] != len(seen):
        raise ValueError(f"predict_proba gave {columns.shape[1]} columns for {len(seen)} classes")
    if (np.abs(columns.sum(axis=1) - 1) > _ROUNDING).any():
        raise ValueError(
            "predict_proba gave rows that do not add up to 1. Divide each by its sum, or offer the scores as "
            "decision_function instead."
        )
    return for_all_classes(columns.clip(0, 1), seen, classes)


def class_margins(decisions: Any, seen: Array, classes: int, *, by_pairs: bool = False) -> Array:
    """(rows, classes) from a decision function, which has one column for two classes.

    With `by_pairs` it has a column for each pair of classes, as scikit-learn's one-against-one SVMs give.
    """
    columns = np.asarray(decisions, dtype=np.float64).reshape(len(decisions), -1)
    if columns.shape[1] == 1 and len(seen) <= 2:
        columns = np.hstack([-columns, columns]) / 2
    elif by_pairs or len(seen) != columns.shape[1] == len(seen) * (len(seen) - 1) // 2:
        columns = votes_of_pairs(columns, len(seen))
    if columns.shape[1] != len(seen):
        raise ValueError(f"decision_function gave {columns.shape[1]} columns for {len(seen)} classes")
    return for_all_classes(columns, seen, classes, absent=float(columns.min()))


def compares_pairs(estimator: Any) -> bool:
    """Three classes make three pairs, so the number of columns cannot tell."""
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return any(
        name.endswith("decision_function_shape") and value == "ovo" for name, value in settings.items()
    )


def votes_of_pairs(decisions: Array, classes: int) -> Array:
    """Each class's votes, as scikit-learn counts them: its summed margins only break ties."""
    votes, margins = np.zeros((2, len(decisions), classes))
    for column, (first, second) in zip(decisions.T, combinations(range(classes), 2), strict=True):
        votes[:, first] += column >= 0
        votes[:, second] += column < 0
        margins[:, first] += column
        margins[:, second] -= column
    return votes + margins / (3 * (np.abs(margins) + 1))
