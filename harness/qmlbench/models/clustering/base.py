"""What every clusterer here shares: checks of its input, and prediction by the nearest anchor."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qmlbench.backends.memory import require_memory
from qmlbench.errors import InputError
from qmlbench.models.clustering.refinement import Refined, nearest
from qmlbench.records.base import Array, Scalar

_LARGEST, _SMALLEST = 1e140, 1e-140  # beyond these, squared distances overflow or vanish


class Clusterer(ClusterMixin, BaseEstimator):
    """A new row takes the label, from `anchor_labels_`, of the nearest of `anchors_` by `metric_`."""

    n_clusters: int

    def predict(self, X: ArrayLike) -> Array:
        """The cluster of each row, (rows,), for X of shape (rows, features)."""
        rows = self._new_rows(X)
        return self.anchor_labels_[nearest(rows, self.anchors_, self.metric_)]

    def settings_used(self) -> dict[str, Scalar]:
        """The settings of the last fit that a search varies, or that the fit worked out for itself."""
        raise NotImplementedError

    def to_arrays(self) -> dict[str, Array]:
        """All that `predict` needs, as plain arrays."""
        check_is_fitted(self)
        return {
            "anchors": self.anchors_,
            "anchor_labels": self.anchor_labels_,
            "metric": np.array(self.metric_),
        }

    def load_arrays(self, arrays: Mapping[str, Array]) -> Self:
        """Become ready to predict as the estimator that gave `arrays` did."""
        self._anchor(arrays["anchors"], arrays["anchor_labels"], str(arrays["metric"]))
        self.n_features_in_ = self.anchors_.shape[1]
        return self

    def _new_rows(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, order="C", reset=False)

    def _checked_rows(self, X: ArrayLike) -> Array:
        self._require_whole(n_clusters=1)
        # scikit-learn's check of an array takes as long as a small fit, so a plain one is checked here.
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype == np.float64
        if is_plain and np.isfinite(X).all():
            rows = validate_data(self, np.ascontiguousarray(X), skip_check_array=True)
        else:
            rows = validate_data(self, X, dtype=np.float64, order="C")
        if (size := np.abs(rows).max()) > _LARGEST or 0 < size < _SMALLEST:
            raise InputError(f"Cannot square values of size {size:g}. Rescale the data.")
        require_memory(8 * len(rows) * min(self.n_clusters, len(rows)), "The distances to the centres")
        distinct = set()
        for row in rows:
            distinct.add((row + 0.0).tobytes())  # adding zero turns -0.0 into 0.0
            if len(distinct) == self.n_clusters:
                return rows
        raise InputError(
            f"Cannot make {self.n_clusters} clusters from {len(distinct)} distinct rows "
            f"(n_samples={len(rows)})."
        )

    def _keep(self, refined: Refined, centres: Array, metric: str = "sqeuclidean") -> None:
        self.label_history_ = refined.history  # (iterations, rows): the labels after each iteration
        self.labels_, self.n_iter_ = refined.history[-1].astype(np.int64), len(refined.history)
        self.cluster_centers_, self.inertia_ = centres, refined.cost
        self._anchor(centres, np.arange(len(centres)), metric)

    def _anchor(self, anchors: Array, labels: Array, metric: str = "sqeuclidean") -> None:
        self.anchors_, self.anchor_labels_, self.metric_ = anchors, labels, metric

    def _require_whole(self, **least: int) -> None:
        for name, bound in least.items():
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < bound:
                raise InputError(f"{name} must be a whole number of at least {bound}, not {value!r}.")

    def _require_positive(self, name: str, *, or_zero: bool = False) -> None:
        value = getattr(self, name)
        if not isinstance(value, Real) or not (0 < float(value) < np.inf or (or_zero and value == 0)):
            raise InputError(
                f"{name} must be a {'non-negative' if or_zero else 'positive'} number, not {value!r}."
            )

    def _require_choice(self, choices: Mapping[str, tuple[Any, ...]]) -> None:
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise InputError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}.")
