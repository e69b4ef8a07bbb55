"""Amplitude encoding (Schuld, "Supervised quantum machine learning models are kernel methods", 2021).

Formula: k(x, z) = (x.z / (|x| |z|))^(2 c), for c copies of the state.
Circuit: on each copy's ceil(log2 d) qubits, RY rotations between CNOTs turn |0> into x / |x|.
"""

from dataclasses import dataclass

import numpy as np

from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.encoding import register_size
from qmlbench.circuits.feature_maps import FeatureMap, MapFamily, require_count
from qmlbench.circuits.state_preparation import preparation_angles, preparation_circuit
from qmlbench.errors import InputError
from qmlbench.records.base import Array


@dataclass(frozen=True)
class AmplitudeMap(MapFamily):
    """A feature map for `QuantumKernel` that writes a row, padded with zeros, into a state's amplitudes.

    Parameters
    ----------
    copies : int
        How many copies of the state are prepared side by side.
    constant : float, optional
        A further entry for every row. Without it, x, -x and 2 x all get the same state.

    Examples
    --------
    >>> from qmlbench import QuantumKernel
    >>> QuantumKernel(AmplitudeMap(copies=2))([[1, 0]], [[1, 1]]).round(8).tolist()
    [[0.25]]
    """

    copies: int = 1
    constant: float | None = None

    def register_qubits(self, features: int) -> int:
        """The qubits of one copy."""
        return register_size(features if self.constant is None else features + 1)

    def build(self, features: int) -> FeatureMap:
        require_count(self.copies, "copies")
        size = self.register_qubits(features)
        register, qubits = preparation_circuit(size, real=True), size * self.copies
        gates = tuple(
            gate.moved_to(range(first, qubits)) for first in range(0, qubits, size) for gate in register.gates
        )

        def lift(rows: Array) -> Array:
            amplitudes = np.pad(rows, ((0, 0), (0, (1 << size) - features)))
            if self.constant is not None:
                amplitudes[:, features] = self.constant
            if not (is_nonzero := amplitudes.any(axis=1)).all():
                raise InputError(f"Row {is_nonzero.argmin()} is all zeros, which no state's amplitudes are.")
            if not np.isfinite(amplitudes).all():
                raise InputError("Amplitudes must be finite.")
            return preparation_angles(amplitudes)

        circuit = Circuit(qubits=qubits, gates=gates, columns=register.columns)
        return FeatureMap(circuit=circuit, features=features, lift=lift)
