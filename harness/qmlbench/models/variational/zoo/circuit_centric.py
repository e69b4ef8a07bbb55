"""The circuit-centric classifier (Schuld et al., "Circuit-centric quantum classifiers", 2020).

Circuit: `copies` of the row as amplitudes, then strongly entangling layers of Rot and CNOT.
Output: f = <Z0> + b.
Loss: (f - y)^2 / 2.
Control: a qubit for each amplitude, no CNOT, and a trained readout of every qubit.
"""

from qmlbench.circuits.encoding import register_size
from qmlbench.models.variational.graph import Graph, constant
from qmlbench.models.variational.model import Head, Model, label
from qmlbench.models.variational.zoo.blocks import (
    embed_amplitudes,
    measure_parity,
    strongly_entangling_layers,
)


def build(graph: Graph, layers: int, copies: int) -> Head:
    embed_amplitudes(graph, register_size(graph.features), copies)
    strongly_entangling_layers(graph, layers, "x")
    output = measure_parity(graph, [0]) + graph.weights(constant(0.01), 1)[0]
    return Head([output], lambda: (output - label(graph)).squared() / 2)


MODEL = Model(
    name="circuit-centric",
    build=build,
    output="Z on the first qubit plus a trained bias",
    loss="squared error",
    defaults={"layers": 5, "copies": 2},
    space={"copies": (1, 2, 3), "layers": (1, 5, 10)},
    scaling="none",
)
