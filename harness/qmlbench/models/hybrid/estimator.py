"""What the hybrid network and its classical counterpart share as scikit-learn classifiers."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qmlbench.data.preparation import Preparation
from qmlbench.errors import InputError
from qmlbench.models.hybrid.networks import Network, TanhNetwork
from qmlbench.models.hybrid.training import class_targets, descend, output_count, probabilities_of, some_rows
from qmlbench.records.base import Array


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """A subclass has these settings, and says which network it trains."""

    steps: int
    batch_size: int
    learning_rate: float
    penalty: float
    restarts: int = 1
    standardise: bool
    random_state: Any
    parameters_: Array  # (networks, size)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on X, of shape (rows, features), and the labels y, of shape (rows,)."""
        deque(train_together([self], X, y), maxlen=0)
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """The probability of each class, (rows, classes), for X of shape (rows, features)."""
        inputs = self._inputs(X)
        return probabilities_of(self._running().outputs(self.parameters_, inputs, self.seed_))

    def predict(self, X: ArrayLike) -> Array:
        """The likeliest class, (rows,), for X of shape (rows, features)."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def layers(self, X: ArrayLike) -> dict[str, Array]:
        """Each layer's values in order, as (networks, rows) or (networks, rows, units)."""
        inputs = self._inputs(X)
        return self._running().forward(self.parameters_, inputs, self.seed_)

    def to_arrays(self) -> dict[str, Array]:
        fitted = {"parameters": self.parameters_, "classes": self.classes_, "seed": np.array(self.seed_)}
        return fitted | self.preparation_.to_arrays()

    def load_arrays(self, arrays: Mapping[str, Array]) -> Self:
        self.classes_, self.seed_ = arrays["classes"], int(arrays["seed"])
        self.preparation_ = Preparation.from_arrays(arrays)
        self.n_features_in_ = len(self.preparation_.fill)
        self.network_ = self._network()
        self.parameters_ = arrays["parameters"].reshape(len(arrays["parameters"]), self.network_.size)
        return self

    def _start(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """Set all that a fit sets but the parameters. Returns the prepared rows and their class numbers."""
        self._check_settings()
        features, names = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(names)
        self.classes_, labels = np.unique(names, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"A classifier needs two classes or more, and y has one class: {names[0]}.")
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        self.preparation_ = Preparation.fit(features, scaling="standard" if self.standardise else "none")
        self.network_ = self._network()
        return self.preparation_.apply(features), labels

    def _inputs(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "parameters_")
        return self.preparation_.apply(validate_data(self, X, dtype=np.float64, reset=False))

    def _network(self) -> Network:
        raise NotImplementedError

    def _running(self) -> Network:
        """The fitted network, as it is to be run now."""
        return self.network_

    def _penalty(self, inputs: Array) -> float:
        return self.penalty

    def _check_settings(self) -> None:
        """Raise `InputError` for a bad one."""


class TanhClassifier(NetworkClassifier):
    """One tanh layer of `units`, trained by the hybrid network's optimiser on the same loss."""

    def __init__(
        self,
        units: int = 8,
        *,
        steps: int = 250,
        batch_size: int = 64,
        learning_rate: float = 0.3,
        penalty: float = 1e-4,
        standardise: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.units = units
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.penalty = penalty
        self.standardise = standardise
        self.random_state = random_state

    def _network(self) -> TanhNetwork:
        return TanhNetwork(self.n_features_in_, self.units, output_count(len(self.classes_)))


def train_together(
    estimators: Sequence[NetworkClassifier], X: ArrayLike, y: ArrayLike, stops: Iterable[int] = ()
) -> Iterator[tuple[int, Array]]:
    """Fit, in one batch, estimators that differ only in their learning rate and penalty.

    Yields the step and the parameters of every restart, (estimators, restarts, networks, size), at the
    start, at each of `stops` and at the end. The estimators are fitted once it is exhausted.
    """
    first = estimators[0]
    inputs, labels = first._start(X, y)
    rng, targets = np.random.default_rng(first.seed_), class_targets(labels, len(first.classes_))
    path = descend(
        first.network_,
        inputs,
        targets,
        rates=np.repeat([each.learning_rate for each in estimators], first.restarts),
        penalties=np.repeat([each._penalty(inputs) for each in estimators], first.restarts),
        steps=first.steps,
        batch_size=first.batch_size,
        rng=rng,
        stops=stops,
    )
    for step, sets in path:
        parameters = sets.reshape(len(estimators), first.restarts, *sets.shape[1:])
        yield step, parameters
    fitted = {name: value for name, value in vars(first).items() if name.endswith("_")}
    judged = some_rows(len(inputs), rng)
    for estimator, restarts in zip(estimators, parameters, strict=True):
        for name, value in fitted.items():
            setattr(estimator, name, value)
        estimator.parameters_ = _best_restarts(
            first.network_, restarts, inputs[judged], targets[:, judged], rng
        )


def _best_restarts(
    network: Network, restarts: Array, inputs: Array, targets: Array, rng: np.random.Generator
) -> Array:
    """For each network, the parameters of the restart with the lowest training loss."""
    if len(restarts) == 1:
        return restarts[0]
    errors = [network.outputs(each, inputs, rng) - targets for each in restarts]
    return restarts[np.square(errors).mean(axis=2).argmin(axis=0), np.arange(len(targets))]
