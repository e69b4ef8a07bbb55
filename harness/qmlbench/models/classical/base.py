"""What the rivals share: checked inputs, labels as numbers, and storage as arrays."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qmlbench.errors import InputError
from qmlbench.records.base import Array


class Rival(BaseEstimator):
    """A model of what a library learned, kept as arrays. `Classifier` and `Regressor` convert its labels."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the labels `y` (rows,) from `X` (rows, features)."""
        self._fit(*self._training_rows(X, y))
        return self

    def to_arrays(self) -> dict[str, Array]:
        """All that was learned, as plain arrays."""
        check_is_fitted(self)
        return {"features": np.array(self.n_features_in_)} | self._label_arrays() | self._model_arrays()

    def load_arrays(self, arrays: Mapping[str, Array]) -> Self:
        """Become the fitted estimator that gave `arrays`, which had the same parameters."""
        self.n_features_in_ = int(arrays["features"])
        self._load_labels(arrays)
        self._load_model(arrays)
        return self

    def _training_rows(self, X: Any, y: Any) -> tuple[Array, Array]:
        X, y = validate_data(self, X, y, **self._layout())
        return X, self._targets(y)

    def _predicted_targets(self, X: Any) -> Array:
        if not self._is_ready(X):
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, **self._layout())
        return self._expected(X)

    def _layout(self) -> dict[str, Any]:
        """One layout for all rows, since Numba compiles again for each, and for read-only arrays."""
        finite = "allow-nan" if get_tags(self).input_tags.allow_nan else True
        return {"dtype": np.float64, "order": "C", "force_writeable": True, "ensure_all_finite": finite}

    def _is_ready(self, X: Any) -> bool:
        """Whether scikit-learn's checks would pass `X` as it is. They take longer than a small prediction."""
        width = getattr(self, "n_features_in_", None)
        is_plain = type(X) is np.ndarray and X.dtype == np.float64 and X.flags.carray
        return is_plain and X.shape[1:] == (width,) and len(X) > 0 and bool(np.isfinite(X).all())

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise InputError(f"{type(self).__name__}: {name} must be {wanted}, not {getattr(self, name)!r}.")

    def _fit(self, X: Array, targets: Array) -> None:
        raise NotImplementedError

    def _expected(self, X: Array) -> Array:
        """Probabilities or standardised numbers, (rows, outputs). Of two classes, only the second's."""
        raise NotImplementedError

    def _model_arrays(self) -> dict[str, Array]:
        raise NotImplementedError

    def _load_model(self, arrays: Mapping[str, Array]) -> None:
        raise NotImplementedError

    def _targets(self, y: Array) -> Array:
        raise NotImplementedError

    def _held_out(self, X: Array, y: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def _label_arrays(self) -> dict[str, Array]:
        raise NotImplementedError

    def _load_labels(self, arrays: Mapping[str, Array]) -> None:
        raise NotImplementedError


class Classifier(ClassifierMixin, Rival):
    """Targets are places in `classes_`."""

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, with shape (rows, classes)."""
        expected = self._predicted_targets(X)
        return np.hstack([1 - expected, expected]) if len(self.classes_) == 2 else expected

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _targets(self, y: Array) -> Array:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"{type(self).__name__} needs two classes or more, and y has one class.")
        return codes

    def _held_out(self, X: Array, y: Array) -> tuple[Array, Array]:
        """Further rows with their targets, less those of a class that training has not seen."""
        seen = np.isin(y, self.classes_)
        return X[seen], np.searchsorted(self.classes_, y[seen])

    def _label_arrays(self) -> dict[str, Array]:
        return {"classes": np.array(self.classes_.tolist())}  # pandas gives text as objects

    def _load_labels(self, arrays: Mapping[str, Array]) -> None:
        self.classes_ = arrays["classes"]


class Regressor(RegressorMixin, Rival):
    """The target is the standardised label, so that no setting depends on its unit."""

    def predict(self, X: Any) -> Array:
        """The expected label of each row."""
        return self._predicted_targets(X)[:, 0] * self.label_scale_ + self.label_mean_

    def _targets(self, y: Array) -> Array:
        y = y.astype(float)
        self.label_mean_, self.label_scale_ = float(y.mean()), float(y.std()) or 1.0
        return (y - self.label_mean_) / self.label_scale_

    def _held_out(self, X: Array, y: Array) -> tuple[Array, Array]:
        return X, (y - self.label_mean_) / self.label_scale_

    def _label_arrays(self) -> dict[str, Array]:
        return {"label_mean": np.array(self.label_mean_), "label_scale": np.array(self.label_scale_)}

    def _load_labels(self, arrays: Mapping[str, Array]) -> None:
        self.label_mean_, self.label_scale_ = float(arrays["label_mean"]), float(arrays["label_scale"])


def probabilities(logits: Array) -> Array:
    """What a `Classifier` expects, from its logits, both with shape (rows, outputs)."""
    return expit(logits) if logits.shape[1] == 1 else softmax(logits, axis=1)
