"""The hybrid network as a scikit-learn classifier."""

import json
from collections import deque
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qmlbench.backends.program import Noise
from qmlbench.data.preparation import Preparation
from qmlbench.errors import InputError
from qmlbench.models.hybrid.layer import MAX_DEPTH, MAX_QUBITS, GradientChoice, QuantumLayer
from qmlbench.models.hybrid.networks import HybridNetwork
from qmlbench.models.hybrid.training import (
    class_targets,
    descend,
    probabilities_of,
    scaled_penalty,
    some_rows,
)
from qmlbench.records.base import Array
from qmlbench.records.writer import write_arrays

CHECKPOINT_VERSION = 1


class HybridClassifier(ClassifierMixin, BaseEstimator):
    """p = sigmoid(a * <Z...Z> + c), after a circuit whose input angles are pi * tanh(x @ W + b).

    Features are standardised. All parameters train together by Adam on the Brier loss plus
    `penalty * features / rows * |W|^2`, from `restarts` starts. The lowest training loss is kept.
    More than two classes get a network each, and their outputs are scaled to sum to 1.

    `gradient` is "adjoint", "parameter-shift", "central-difference", "spsa", or "auto", which is the first
    of them that the backend and `shots` allow. `entangle=False` leaves out the CNOTs.

    >>> model = HybridClassifier(random_state=0).fit([[-2], [-1], [1], [2]], ["cold", "cold", "hot", "hot"])
    >>> model.predict([[1.5]]).tolist()
    ['hot']
    """

    def __init__(
        self,
        qubits: int = 3,
        depth: int = 2,
        *,
        entangle: bool = True,
        backend: str = "native",
        gradient: GradientChoice = "auto",
        shots: int | None = None,
        noise: Noise | None = None,
        steps: int = 400,
        batch_size: int = 32,
        learning_rate: float = 0.1,
        penalty: float = 0.3,
        restarts: int = 4,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.qubits = qubits
        self.depth = depth
        self.entangle = entangle
        self.backend = backend
        self.gradient = gradient
        self.shots = shots
        self.noise = noise
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.penalty = penalty
        self.restarts = restarts
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._check_settings()
        features, names = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(names)
        self.classes_, labels = np.unique(names, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"A classifier needs two classes or more, and y has one class: {names[0]}.")
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        self.preparation_ = Preparation.fit(features, scaling="standard")
        self.network_ = self._network()
        self.parameters_ = self._train(self.preparation_.apply(features), labels)
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        inputs = self._inputs(X)
        return probabilities_of(self.network_.outputs(self.parameters_, inputs, self.seed_))

    def predict(self, X: ArrayLike) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def layers(self, X: ArrayLike) -> dict[str, Array]:
        """`hidden` and `angle`, (networks, rows, qubits), then `expectation`, `logit` and `output`."""
        inputs = self._inputs(X)
        return self.network_.forward(self.parameters_, inputs, self.seed_)

    def save(self, path: str | Path) -> None:
        """Write a checkpoint of plain arrays and JSON, which `load` reads without running any code."""
        check_is_fitted(self)
        settings = self.get_params() | {"noise": self.noise.model_dump() if self.noise else None}
        if not isinstance(self.random_state, Integral):
            settings["random_state"] = None
        header = {
            "version": CHECKPOINT_VERSION,
            "settings": settings,
            "seed": self.seed_,
            "classes": self.classes_.tolist(),
            "feature_names": list(getattr(self, "feature_names_in_", [])),
        }
        text = json.dumps(header, default=np.generic.item)
        arrays: dict[str, Any] = {"header": text, "parameters": self.parameters_}
        write_arrays(Path(path), arrays | self.preparation_.to_arrays())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as arrays:
                return cls._restored(json.loads(str(arrays["header"])), dict(arrays))
        except (OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError) as error:
            cause = error if isinstance(error, OSError | InputError) else "it is damaged or of another kind."
            raise InputError(f"Cannot load the checkpoint {str(path)!r}: {cause}") from error

    @classmethod
    def _restored(cls, header: dict[str, Any], arrays: dict[str, Array]) -> Self:
        if header["version"] != CHECKPOINT_VERSION:
            raise InputError(f"its version is {header['version']}, and ours is {CHECKPOINT_VERSION}.")
        noise = header["settings"]["noise"]
        model = cls(**header["settings"] | {"noise": noise and Noise(**noise)})
        model.seed_, model.classes_ = header["seed"], np.array(header["classes"])
        model.preparation_ = Preparation.from_arrays(arrays)
        model.n_features_in_ = len(model.preparation_.fill)
        if header["feature_names"]:
            model.feature_names_in_ = np.array(header["feature_names"], dtype=object)
        model.network_ = model._network()
        model.parameters_ = arrays["parameters"].reshape(len(arrays["parameters"]), model.network_.size)
        return model

    def _train(self, inputs: Array, labels: Array) -> Array:
        rng, targets = np.random.default_rng(self.seed_), class_targets(labels, len(self.classes_))
        path = descend(
            self.network_,
            inputs,
            targets,
            rates=np.full(self.restarts, self.learning_rate),
            penalties=scaled_penalty(self.penalty, inputs),
            steps=self.steps,
            batch_size=self.batch_size,
            rng=rng,
        )
        restarts, rows = deque(path, maxlen=1)[0], some_rows(len(inputs), rng)
        misses = [self.network_.outputs(each, inputs[rows], rng) - targets[:, rows] for each in restarts]
        return restarts[np.square(misses).mean(axis=2).argmin(axis=0), np.arange(len(targets))]

    def _network(self) -> HybridNetwork:
        names = ("qubits", "depth", "entangle", "backend", "gradient", "shots", "noise")
        return HybridNetwork(
            self.n_features_in_, QuantumLayer(**{name: getattr(self, name) for name in names})
        )

    def _inputs(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "parameters_")
        return self.preparation_.apply(validate_data(self, X, dtype=np.float64, reset=False))

    def _check_settings(self) -> None:
        try:
            check_scalar(self.qubits, "qubits", Integral, min_val=1, max_val=MAX_QUBITS)
            check_scalar(self.depth, "depth", Integral, min_val=0, max_val=MAX_DEPTH)
            for name in ("steps", "batch_size", "restarts"):
                check_scalar(getattr(self, name), name, Integral, min_val=1)
            check_scalar(self.learning_rate, "learning_rate", Real, min_val=0, include_boundaries="neither")
            check_scalar(self.penalty, "penalty", Real, min_val=0)
            check_scalar(self.noise, "noise", (Noise, type(None)))
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from error
        if not np.isfinite([self.learning_rate, self.penalty]).all():
            raise InputError(f"learning_rate {self.learning_rate} and penalty {self.penalty} must be finite.")
