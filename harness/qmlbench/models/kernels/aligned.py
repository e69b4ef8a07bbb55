"""A kernel trained by target alignment (Hubregtsen and others, 2022).

Circuit: a qubit for each feature. H and RZ(x_q) on every qubit are applied L times, and between each two
rounds come a trainable RY on every qubit and a ring of trainable controlled RZs. The paper also ends with
such a block, which would cancel in every fidelity.
Formula: k(x, z) = |<phi(z, w)|phi(x, w)>|^2, where w climbs the centred alignment of k with the labels.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from qmlbench.backends.device import device_for
from qmlbench.backends.program import Noise, Seed
from qmlbench.circuits.ansatz import Ansatz, ansatz
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.feature_maps import FeatureMap, MapFamily, require_count
from qmlbench.circuits.sources import PicklesFunctions
from qmlbench.circuits.storage import circuit_arrays, circuit_from_arrays
from qmlbench.errors import InputError
from qmlbench.models.kernels.alignment import Alignment
from qmlbench.models.kernels.quantum import QuantumKernel, generator_for
from qmlbench.records.base import Array

_USUAL_LAYERS = 3


def embedding_circuit(features: int, layers: int = _USUAL_LAYERS, entangle: bool = True) -> Circuit:
    """The paper's circuit. Its columns are the features and then the weights."""
    if not isinstance(layers, int | np.integer) or layers < 2:
        raise InputError(f"Weights lie between layers, so there must be at least 2, not {layers!r}.")
    qubits = range(features)
    encoding = [gate for q in qubits for gate in (Gate("h", (q,)), Gate("rz", (q,), Angle.of(q)))]
    block: list[tuple[str, int, tuple[int, ...]]] = [("ry", qubit, ()) for qubit in qubits]
    if entangle and features > 1:
        block += [("rz", (qubit + 1) % features, (qubit,)) for qubit in qubits]
    gates, columns = list(encoding), features
    for _ in range(layers - 1):
        for name, target, controls in block:
            gates.append(Gate(name, (target,), Angle.of(columns), controls))
            columns += 1
        gates += encoding
    return Circuit(qubits=features, gates=tuple(gates), columns=columns)


class AlignedKernel(PicklesFunctions, BaseEstimator):
    """A fidelity kernel whose circuit is trained by `fit`. Afterwards, call it as a `QuantumKernel`.

    Parameters
    ----------
    circuit : circuit, optional
        Your own, with features and weights, in place of the paper's. It takes no `layers` or `entangle`.
    layers : int
        How often the paper's circuit encodes the row.
    bandwidth : float
        Multiplies the features.
    steps, batch_size : int
        Each step of gradient ascent looks at all pairs within a random batch of rows.
    learning_rate : float
        The root mean square change of the weights at the first step. It falls in a line to zero.
    entangle : bool
        False leaves the controlled gates out of the paper's circuit.
    feature_parameters, weight_shape
        Describe your own circuit, as for `ansatz`.
    backend, shots, noise, random_state
        As for `QuantumKernel`. They hold during training too.

    Attributes
    ----------
    weights_ : array of shape (weights,)
    alignments_ : array of shape (steps,)
        Of each step's batch, before the step.
    kernel_ : QuantumKernel

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (20, 2))
    >>> AlignedKernel(steps=5, random_state=0).fit(X, X[:, 0] > 0)(X[:3], X).shape
    (3, 20)
    """

    def __init__(
        self,
        circuit: Any = None,
        layers: int = _USUAL_LAYERS,
        bandwidth: float = 1.0,
        *,
        steps: int = 40,
        batch_size: int = 24,
        learning_rate: float = 0.3,
        entangle: bool = True,
        feature_parameters: Any = None,
        weight_shape: Any = None,
        backend: str = "native",
        shots: int | None = None,
        noise: Noise | None = None,
        random_state: Seed = None,
    ) -> None:
        self.circuit = circuit
        self.layers = layers
        self.bandwidth = bandwidth
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.entangle = entangle
        self.feature_parameters = feature_parameters
        self.weight_shape = weight_shape
        self.backend = backend
        self.shots = shots
        self.noise = noise
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on `X` (rows, features). Floats in `y` (rows,) are numbers, and all else names classes."""
        rows, labels = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        self._check_settings()
        if labels.dtype.kind == "f":
            targets = (labels[:, None] - labels.mean()) / (labels.std() or 1.0)
        else:
            targets = (labels[:, None] == np.unique(labels)).astype(np.float64)
        model, rng = self._model(rows.shape[1]), generator_for(self.random_state)
        alignment = Alignment(model, *device_for(self.backend, self.shots, self.noise), rng)
        weights = rng.uniform(0, 2 * np.pi, model.weights)
        self.alignments_ = np.empty(self.steps)
        for step in range(self.steps):
            batch = rng.choice(len(rows), min(self.batch_size, len(rows)), replace=False)
            self.alignments_[step], gradient = alignment(
                self.bandwidth * rows[batch], targets[batch], weights
            )
            # The floor keeps a gradient of mere rounding errors from being stretched to a whole step.
            direction = gradient / (np.sqrt(np.mean(gradient**2)) + 1e-8)
            weights = weights + self.learning_rate * (1 - step / self.steps) * direction
        return self._adopt(model, weights)

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Array:
        """The Gram matrix, (rows of X, rows of Y)."""
        check_is_fitted(self)
        return self.kernel_(X, Y)

    def to_arrays(self) -> dict[str, Array]:
        return circuit_arrays(self.model_.lifted) | {"circuit_weights": self.weights_}

    def load_arrays(self, arrays: Mapping[str, Array]) -> Self:
        lifted, weights = circuit_from_arrays(arrays), arrays["circuit_weights"]
        self.n_features_in_ = len(lifted.symbols) - len(weights)
        return self._adopt(Ansatz(lifted, self.n_features_in_), weights)

    def _check_settings(self) -> None:
        require_count(self.steps, "steps")
        require_count(self.batch_size, "rows in a batch")
        if self.shots is not None:
            require_count(self.shots, "shots")
        if self.batch_size < 3:
            raise InputError("A batch needs at least 3 rows, since any kernel aligns with two.")
        if not 0 < self.learning_rate < np.inf:
            raise InputError(f"The learning rate must be above 0, not {self.learning_rate!r}.")

    def _model(self, features: int) -> Ansatz:
        chosen, shape = self.feature_parameters, self.weight_shape
        if self.circuit is None:
            if chosen is not None or shape is not None:
                raise InputError(
                    "feature_parameters and weight_shape describe your own circuit, so give one."
                )
            return ansatz(embedding_circuit(features, self.layers, self.entangle), features)
        if not self.entangle or self.layers != _USUAL_LAYERS:
            raise InputError(
                "`entangle` and `layers` shape the paper's circuit, not your own. Leave them out, and give "
                "your circuit with the gates that you want."
            )
        model = ansatz(self.circuit, features, feature_parameters=chosen, weight_shape=shape)
        if model.circuit.defers_measurements:
            raise InputError(
                "A fidelity kernel compares pure states, so leave qml.measure out of the circuit."
            )
        return model

    def _adopt(self, model: Ansatz, weights: Array) -> Self:
        self.model_, self.weights_ = model, weights
        self.kernel_ = QuantumKernel(
            _TrainedMap(model, weights),
            bandwidth=self.bandwidth,
            backend=self.backend,
            shots=self.shots,
            noise=self.noise,
            random_state=self.random_state,
        )
        return self


@dataclass(frozen=True, eq=False)
class _TrainedMap(MapFamily):
    model: Ansatz
    weights: Array

    def build(self, features: int) -> FeatureMap:
        return FeatureMap(
            circuit=self.model.circuit,
            features=self.model.features,
            lift=lambda rows: self.model.parameters(rows, self.weights),
        )
