"""The projected kernel of Huang and others (2021), as set up in Bowles, Ahmed and Schuld (2024).

Circuit: d + 1 qubits start in a random product state. Then, S times over, RXX, RYY and RZZ act on each
pair (j, j + 1), all by the angle x_j t d / S.
Formula: p(x) holds <X>, <Y> and <Z> of every qubit, and k(x, z) = exp(-g |p(x) - p(z)|^2 / (d V)). V is
the variance of all entries of p over the training rows.
"""

from dataclasses import dataclass

import numpy as np

from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.feature_maps import FeatureMap, MapFamily, require_count
from qmlbench.models.kernels.classical import rbf
from qmlbench.records.base import Array


@dataclass(frozen=True)
class HeisenbergMap(MapFamily):
    """A feature map for `QuantumKernel`: the evolution of a spin chain whose couplings are the features.

    Parameters
    ----------
    time : float
        How long the chain evolves, t.
    steps : int
        The number of Trotter steps, S.
    seed : int
        Draws the starting state, just as the study's seed does.

    Examples
    --------
    >>> from qmlbench import QuantumKernel
    >>> train = QuantumKernel(HeisenbergMap(time=0.5)).projections([[0.2, -0.4], [0.5, 0.1]])
    >>> train.shape, projected_gram(train).shape
    ((2, 9), (2, 2))
    """

    time: float = 1 / 3
    steps: int = 5
    seed: int = 42

    def starting_angles(self, qubits: int) -> Array:
        """Those of RZ, RY and RZ on each qubit, (qubits, 3)."""
        rng = np.random.default_rng(self.seed)
        rng.integers(100_000)  # the study's generator draws this first
        return rng.uniform(0, 2 * np.pi, (qubits, 3))

    def build(self, features: int) -> FeatureMap:
        require_count(self.steps, "Trotter steps")
        start = tuple(
            Gate(name, (qubit,), Angle(offset=angle))
            for qubit, angles in enumerate(self.starting_angles(features + 1).tolist())
            for name, angle in zip(("rz", "ry", "rz"), angles, strict=True)
        )
        step = tuple(
            Gate(name, (feature, feature + 1), Angle.of(feature, self.time * features / self.steps))
            for feature in range(features)
            for name in ("rxx", "ryy", "rzz")
        )
        circuit = Circuit(qubits=features + 1, gates=start + step * self.steps, columns=features)
        return FeatureMap(circuit=circuit, features=features)


def projected_gram(rows: Array, train: Array | None = None, gamma_factor: float = 1.0) -> Array:
    """The kernel between projections, (rows, training rows). Without `train`, the rows are those.

    The width comes from the training rows alone, so that no prediction depends on the other test rows.
    """
    reference = rows if train is None else train
    features = reference.shape[1] // 3 - 1
    scale = np.sqrt(gamma_factor / (features * (reference.var() or 1.0)))
    return rbf(scale * rows, scale * reference)
