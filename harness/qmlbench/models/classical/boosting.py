"""Gradient boosting of histogram trees, with Newton steps."""

from collections.abc import Mapping
from copy import copy
from typing import Self

import numpy as np
from sklearn.base import is_classifier

from qmlbench.models.classical.base import Classifier, Regressor, prior_logits, probabilities
from qmlbench.models.classical.ensemble import Ensemble
from qmlbench.models.classical.growing import Limits, grow_boosted, scratch
from qmlbench.models.classical.trees import Trees, binned, rounded
from qmlbench.records.base import Array


class _Boosting(Ensemble):
    def __init__(
        self,
        n_estimators: int = 100,
        *,
        learning_rate: float = 0.1,
        max_depth: int = 6,
        max_features: float | str = 1 / 3,
        subsample: float = 0.8,
        min_leaf_weight: float = 0.1,
        l2: float = 1.0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.max_features = max_features
        self.subsample = subsample
        self.min_leaf_weight = min_leaf_weight
        self.l2 = l2
        self.random_state = random_state

    def truncated(self, n_estimators: int) -> Self:
        """The estimator that a fit with fewer trees would give, without fitting again."""
        shorter = copy(self)
        shorter.n_estimators, shorter.trees_ = n_estimators, self.trees_.first(n_estimators)
        shorter._require("n_estimators", 1 <= n_estimators <= self.n_estimators, f"1 to {self.n_estimators}")
        return shorter

    def _fit(self, X: Array, targets: Array) -> None:
        self._require_count("max_depth", 1)
        self._require_share("learning_rate")
        self._require_share("subsample")
        self._require("min_leaf_weight", self.min_leaf_weight > 0, "above 0")
        self._require("l2", self.l2 >= 0, "at least 0")
        depth = int(self.max_depth)
        limits = Limits(depth, self._features_per_split(), 2, float(self.min_leaf_weight), float(self.l2))
        seeds, classes = self._seeds(), is_classifier(self)
        self.start_ = rounded(prior_logits(targets)) if classes else np.zeros(1)
        bins = binned(X)
        scores = np.tile(self.start_, (len(X), 1))
        room = Trees.empty(len(seeds), 2 * min(2**depth, len(X)), targets.shape[1])
        used = grow_boosted(
            X,
            bins,
            rounded(targets),
            classes,
            scores,
            float(self.learning_rate),
            float(self.subsample),
            scratch(bins, targets.shape[1]),
            limits,
            seeds,
            room.nodes,
            room.values,
            room.roots,
        )
        self.trees_ = room.trimmed(used)

    def _expected(self, X: Array) -> Array:
        scores = self.start_ + self.trees_.sum(X)
        return probabilities(scores) if is_classifier(self) else scores

    def _model_arrays(self) -> dict[str, Array]:
        return super()._model_arrays() | {"start": self.start_}

    def _load_model(self, arrays: Mapping[str, Array]) -> None:
        super()._load_model(arrays)
        self.start_ = arrays["start"]


class BoostingClassifier(Classifier, _Boosting):
    """Gradient boosting of the log loss, for two classes or more.

    Each stage adds one tree, whose leaves hold a Newton step for every class (Friedman 2001, "Greedy
    function approximation"; Chen and Guestrin 2016, "XGBoost"). Columns are cut into at most 256 bins.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    learning_rate : float
        The share of each Newton step that is taken.
    max_depth : int
        The most splits between a tree's root and a leaf.
    max_features : float or "sqrt"
        The share of the columns that each split tries.
    subsample : float
        The share of the rows that each tree sees.
    min_leaf_weight : float
        The least curvature in a leaf. A row has p (1 - p) for classes, and 1 for numbers.
    l2 : float
        The penalty on the square of a leaf's value.
    random_state : int, RandomState or None
        Draws the rows and columns.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]] * 5, ["low", "low", "high", "high"] * 5
    >>> BoostingClassifier(random_state=0).fit(X, y).predict([[0.5], [2.5]]).tolist()
    ['low', 'high']
    """


class BoostingRegressor(Regressor, _Boosting):
    """Gradient boosting of the squared error. The parameters are those of `BoostingClassifier`.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]] * 5, [0, 10, 40, 90] * 5
    >>> BoostingRegressor(random_state=0).fit(X, y).predict([[2]]).round().tolist()
    [40.0]
    """
