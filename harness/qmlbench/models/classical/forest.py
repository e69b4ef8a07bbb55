"""Random forests of histogram trees."""

from copy import copy
from typing import Self

import numpy as np

from qmlbench.backends.threads import in_parallel
from qmlbench.models.classical.base import Classifier, Regressor
from qmlbench.models.classical.ensemble import Ensemble
from qmlbench.models.classical.growing import Limits, grow_forest, scratch
from qmlbench.models.classical.trees import Trees, binned, rounded
from qmlbench.records.base import Array

_ROWS_PER_BATCH = 200_000  # trees times rows: bounds the room that is set aside for nodes at one time


class _Forest(Ensemble):
    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: float | str = "sqrt",
        min_samples_split: int = 2,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_split = min_samples_split
        self.random_state = random_state

    def pruned(self, min_samples_split: int) -> Self:
        """The estimator that a fit with a larger `min_samples_split` would give, without fitting again."""
        smaller = copy(self)
        smaller.min_samples_split = min_samples_split
        smaller._require_count("min_samples_split", self.min_samples_split)
        if min_samples_split > self.min_samples_split:
            smaller.trees_ = self.trees_.pruned(min_samples_split)
        return smaller

    def _fit(self, X: Array, targets: Array) -> None:
        self._require_count("min_samples_split", 2)
        limits = Limits(len(X), self._features_per_split(), int(self.min_samples_split), 1.0, 0.0)
        bins, targets, seeds = binned(X), rounded(targets), self._seeds()
        size = max(1, _ROWS_PER_BATCH // len(X))
        batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
        grown: dict[int, Trees] = {}

        def grow(start: int, stop: int) -> None:
            memory = scratch(bins, targets.shape[1])
            for batch in range(start, stop):
                room = Trees.empty(len(batches[batch]), 2 * len(X), targets.shape[1])
                used = grow_forest(
                    bins, targets, memory, limits, batches[batch], room.nodes, room.values, room.roots
                )
                grown[batch] = room.trimmed(used)

        in_parallel(grow, len(batches))
        self.trees_ = Trees.joined([grown[batch] for batch in range(len(batches))])

    def _expected(self, X: Array) -> Array:
        return self.trees_.sum(X) / len(self.trees_.roots)


class ForestClassifier(Classifier, _Forest):
    """A random forest with the Gini criterion (Breiman 2001, "Random forests").

    Each tree is grown on a bootstrap sample, and the probabilities are the mean of the leaves' class
    shares. Columns are cut into at most 256 bins. The thread count does not change the result.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_features : float or "sqrt"
        The share of the columns that each split tries. It tries more if none of those helps.
    min_samples_split : int
        A node with fewer distinct rows of the sample is a leaf.
    random_state : int, RandomState or None
        Draws the rows and columns.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]] * 5, ["low", "low", "high", "high"] * 5
    >>> ForestClassifier(random_state=0).fit(X, y).predict([[0.5], [2.5]]).tolist()
    ['low', 'high']
    """


class ForestRegressor(Regressor, _Forest):
    """A random forest with the variance criterion. The parameters are those of `ForestClassifier`.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]] * 20, [0, 10, 40, 90] * 20
    >>> ForestRegressor(random_state=0).fit(X, y).predict([[2]]).round().tolist()
    [40.0]
    """
