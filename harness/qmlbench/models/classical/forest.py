"""scikit-learn's forests, grown on the ranks of each column and kept as arrays.

Its trees cast to single precision and take values within 1e-7 for equal, which would erase p-values, small
units and large offsets. A split depends only on a column's order, so ranks lose nothing. Thresholds are
then put back into the column's own unit.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier

from qmlbench.models.classical import trees
from qmlbench.models.classical.base import Classifier, Regressor
from qmlbench.models.classical.ensemble import Ensemble, threads_for
from qmlbench.records.base import Array

TREES = 100  # scikit-learn's default
_KINDS = {
    "random-forest": (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier),
    "extra-trees": (ensemble.ExtraTreesRegressor, ensemble.ExtraTreesClassifier),
}
# scikit-learn keeps every class's share at every node, so a large forest is grown a few trees at a time.
_BYTES_PER_BATCH = 200_000_000
_BYTES_PER_NODE = 64


class _Forest(Ensemble):
    def __init__(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        kind: str = "random-forest",
        random_state: int | None = None,
    ) -> None:
        self.settings = settings
        self.kind = kind
        self.random_state = random_state

    def _fit(self, X: Array, targets: Array) -> None:
        self._require("kind", self.kind in _KINDS, " or ".join(_KINDS))
        ranks, borders = ranked(X)
        first_border = np.cumsum([0, *map(len, borders)])
        all_borders = np.concatenate(borders)
        tree_bytes = 2 * len(X) * (_BYTES_PER_NODE + 8 * self._outputs)
        batch = max(threads_for(X), _BYTES_PER_BATCH // tree_bytes)
        # Batches draw their seeds from one generator, so they hold the trees of a single large forest.
        rng, parts = np.random.RandomState(self.random_state), []
        for grown in range(0, TREES, batch):
            forest = _KINDS[self.kind][is_classifier(self)](
                min(batch, TREES - grown), **(self.settings or {}), n_jobs=threads_for(X), random_state=rng
            )
            parts += [
                self._flat(each.tree_, all_borders, first_border) for each in forest.fit(ranks, targets)
            ]
        self.trees_ = trees.joined(parts)

    def _flat(self, tree: Any, borders: Array, first_border: Array) -> trees.Trees:
        is_leaf = tree.children_left < 0
        feature = np.where(is_leaf, 0, tree.feature)
        # A split of gaps from all values has an infinite threshold, and so gets its column's last border.
        border = np.minimum(first_border[feature] + tree.threshold.clip(0), first_border[feature + 1] - 1)
        return trees.from_nodes(
            is_leaf=is_leaf,
            feature=feature,
            threshold=borders[border.astype(np.int64)],
            left=tree.children_left,
            right=tree.children_right,
            gaps_go_left=tree.missing_go_to_left,
            values=tree.value[:, 0, -self._outputs :],
        )

    def _expected(self, X: Array) -> Array:
        return trees.leaf_sums(self.trees_, X, self._outputs) / len(self.trees_.roots)

    def _load_model(self, arrays: Mapping[str, Array]) -> None:
        self.trees_ = trees.from_arrays(arrays, self.n_features_in_, self._outputs)


class ForestClassifier(Classifier, _Forest):
    """scikit-learn's `RandomForestClassifier` or `ExtraTreesClassifier`, as a model that can be stored.

    Parameters
    ----------
    settings : dict, optional
        Parameters of scikit-learn's estimator.
    kind : "random-forest" or "extra-trees"
        Which estimator.
    random_state : int, optional
        Draws the rows and columns. The thread count does not change the result.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]] * 5, ["low", "low", "high", "high"] * 5
    >>> ForestClassifier(random_state=0).fit(X, y).predict([[0.5], [2.5]]).tolist()
    ['low', 'high']
    """


class ForestRegressor(Regressor, _Forest):
    """scikit-learn's forests for a numeric label, with the parameters of `ForestClassifier`.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]] * 20, [0, 10, 40, 90] * 20
    >>> ForestRegressor(random_state=0).fit(X, y).predict([[2]]).round().tolist()
    [40.0]
    """


def ranked(X: Array) -> tuple[Array, list[Array]]:
    """Each cell's rank among its column's distinct values, with gaps kept, and each column's borders.

    Border r is the greatest value of rank r. It lies midway to the next value, and the last is infinite.
    """
    ranks, borders = np.empty(X.shape, np.float32), []
    for feature, column in enumerate(X.T):
        gaps = np.isnan(column)
        distinct = np.unique(column[~gaps])
        below, above = distinct[:-1], distinct[1:]
        middles = np.clip(below / 2 + above / 2, below, np.nextafter(above, below))  # despite rounding
        borders.append(np.append(middles, np.inf))
        ranks[:, feature] = np.where(gaps, np.nan, np.searchsorted(borders[-1], column))
    return ranks, borders
