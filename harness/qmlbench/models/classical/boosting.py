"""scikit-learn's histogram gradient boosting, stopped early and kept as arrays."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from qmlbench.models.classical import trees
from qmlbench.models.classical.base import Classifier, Regressor, probabilities
from qmlbench.models.classical.ensemble import Ensemble, threads_for
from qmlbench.records.base import Array

_thread_pools = cache(ThreadpoolController)


class _Boosting(Ensemble):
    def __init__(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        categories: Sequence[Sequence[int]] = (),
        random_state: int | None = None,
    ) -> None:
        self.settings = settings
        self.categories = categories
        self.random_state = random_state

    def fit_and_stop(self, X: Array, y: Array, held_X: Array, held_y: Array) -> Self:
        """Fit until the loss on held-out rows stops falling. `n_iter_` then counts the stages."""
        X, targets = self._training_rows(X, y)
        self._fit(X, targets, self._held_out(held_X, held_y))
        return self

    def _fit(self, X: Array, targets: Array, held_out: tuple[Array, Array] | None = None) -> None:
        kind = HistGradientBoostingClassifier if is_classifier(self) else HistGradientBoostingRegressor
        model = kind(**(self.settings or {}), random_state=self.random_state)
        self.category_of_ = _seen_categories(X, self.categories, model.max_bins)
        coded = self._with_codes(X)
        # scikit-learn cannot bin a column of gaps alone. As a constant it is never split on.
        coded[:, np.isnan(coded).all(axis=0)] = 0.0
        stopping = {}
        if held_out is not None and len(held_out[1]):
            stopping = {"X_val": self._with_codes(held_out[0]), "y_val": held_out[1]}
        model.set_params(
            categorical_features=list(range(self._code_columns)) or None,
            early_stopping=bool(stopping),  # its own held-out rows would ignore groups and time
        )
        with _thread_pools().limit(limits=threads_for(X), user_api="openmp"):
            model.fit(coded, targets, **stopping)
        self.n_iter_ = model.n_iter_
        # scikit-learn shows these trees under private names only. A test compares the predictions.
        self.start_, stages = model._baseline_prediction.ravel(), model._predictors
        self.trees_ = trees.joined([_flat(tree, at) for stage in stages for at, tree in enumerate(stage)])

    @property
    def _code_columns(self) -> int:
        return int(self.category_of_.max()) + 1

    def _with_codes(self, X: Array) -> Array:
        """A column of codes for each category, and then X. An unseen category is a gap.

        Codes come first because scikit-learn would move them there. The indicators stay, because its splits
        on codes pass over any category with fewer than ten rows.
        """
        codes = []
        for column in range(self._code_columns):
            indicated = X[:, self.category_of_ == column] > 0
            codes.append(np.where(indicated.any(axis=1), indicated.argmax(axis=1), np.nan))
        return np.column_stack([*codes, X])

    def _expected(self, X: Array) -> Array:
        scores = self.start_ + trees.leaf_sums(self.trees_, self._with_codes(X), self._outputs)
        return probabilities(scores) if is_classifier(self) else scores

    def _model_arrays(self) -> dict[str, Array]:
        return super()._model_arrays() | {"start": self.start_, "category_of": self.category_of_}

    def _load_model(self, arrays: Mapping[str, Array]) -> None:
        self.start_ = arrays["start"]
        self.category_of_ = arrays.get("category_of", np.full(self.n_features_in_, -1))
        self.trees_ = trees.from_arrays(arrays, self._code_columns + self.n_features_in_, self._outputs)


class BoostingClassifier(Classifier, _Boosting):
    """scikit-learn's `HistGradientBoostingClassifier`, as a model that can be stored.

    Parameters
    ----------
    settings : dict, optional
        Parameters of scikit-learn's estimator.
    categories : sequence of sequences
        For each categorical column, the features that hold its indicators.
    random_state : int, optional
        Draws the columns that a split tries.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]] * 20, ["low", "low", "high", "high"] * 20
    >>> BoostingClassifier().fit(X, y).predict([[0.5], [2.5]]).tolist()
    ['low', 'high']
    """


class BoostingRegressor(Regressor, _Boosting):
    """scikit-learn's `HistGradientBoostingRegressor`, with the parameters of `BoostingClassifier`.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]] * 20, [0, 10, 40, 90] * 20
    >>> BoostingRegressor().fit(X, y).predict([[2]]).round().tolist()
    [40.0]
    """


def _seen_categories(X: Array, categories: Sequence[Sequence[int]], most: int) -> Array:
    """For each feature, the column of codes to which it belongs, or -1.

    Only categories that occur get a code, so scikit-learn renumbers none. It takes at most `most` of them,
    which go to the commonest.
    """
    category_of = np.full(X.shape[1], -1)
    for indicators in map(np.array, categories):
        counts = (X[:, indicators] > 0).sum(axis=0)
        commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), most)]
        category_of[indicators[commonest]] = category_of.max() + 1
    return category_of


def _flat(tree: Any, output: int) -> trees.Trees:
    nodes = tree.nodes
    bits = tree.raw_left_cat_bitsets.astype("<u4").view(np.uint8)
    return trees.from_nodes(
        is_leaf=nodes["is_leaf"] == 1,
        feature=nodes["feature_idx"],
        threshold=nodes["num_threshold"],
        left=nodes["left"],
        right=nodes["right"],
        gaps_go_left=nodes["missing_go_to_left"],
        values=nodes["value"][:, None],
        category_set=np.where(nodes["is_categorical"], nodes["bitset_idx"].astype(np.int32), -1),
        left_categories=np.unpackbits(bits, axis=1, count=trees.MAX_CATEGORIES, bitorder="little") == 1,
        first_output=output,
    )
