"""The separable kernel of Bowles, Ahmed and Schuld, "Better than classical?" (2024).

Formula: k(x, z) = the product over features q of |<phi(z_q)|phi(x_q)>|^2.
Circuit: a qubit for each feature, and on it L rounds of RX(-pi / 4) and RY(-x_q). Nothing entangles them.
"""

from dataclasses import dataclass

import numpy as np

from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.feature_maps import FeatureMap, MapFamily, require_count


@dataclass(frozen=True)
class SeparableMap(MapFamily):
    """A feature map for `QuantumKernel` that encodes each feature on its own qubit, several times over.

    Parameters
    ----------
    layers : int
        The number of rounds, L.

    Examples
    --------
    >>> from qmlbench import QuantumKernel
    >>> QuantumKernel(SeparableMap(layers=2))([[0.2, -0.4]], [[0.5, 0.1]]).round(6).tolist()
    [[0.95877]]
    """

    layers: int = 1

    def build(self, features: int) -> FeatureMap:
        require_count(self.layers, "layers")
        tilts = tuple(Gate("rx", (qubit,), Angle(offset=-np.pi / 4)) for qubit in range(features))
        turns = tuple(Gate("ry", (qubit,), Angle.of(qubit, -1.0)) for qubit in range(features))
        circuit = Circuit(qubits=features, gates=(tilts + turns) * self.layers, columns=features)
        return FeatureMap(circuit=circuit, features=features)
