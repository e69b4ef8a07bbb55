"""Qiskit's usual classifier, `zz_feature_map` and then `real_amplitudes` (after Havlíček et al., 2019).

Circuit: `repeats` of the `zz` feature map on features scaled to [0, 1], then RY on every qubit. Each layer
    is a chain of CNOTs from the last pair to the first, and RY on every qubit.
Output: f = <Z...Z>, the parity of all qubits.
Loss: the cross-entropy -log((1 + 0.999 y f) / 2). The factor keeps it finite when all shots agree.
Control: no RZZ or CNOT, and a trained readout of every qubit.
"""

import numpy as np

from qmlbench.models.variational.graph import Graph, uniform
from qmlbench.models.variational.model import Head, Model, label
from qmlbench.models.variational.zoo.blocks import embed_by_map, measure_parity


def build(graph: Graph, layers: int, repeats: int) -> Head:
    embed_by_map(graph, "zz", repeats)
    for layer, weights in enumerate(graph.weights(uniform(0, 1), layers + 1, graph.qubits)):
        if layer:
            for qubit in reversed(range(graph.qubits - 1)):
                graph.gate("x", qubit + 1, control=qubit)
        for qubit in range(graph.qubits):
            graph.gate("ry", qubit, angle=weights[qubit])
    output = measure_parity(graph, range(graph.qubits))
    return Head([output], lambda: -graph.apply(np.log, (1 + 0.999 * label(graph) * output) / 2))


MODEL = Model(
    name="real-amplitudes",
    build=build,
    output="the parity of all qubits",
    loss="cross-entropy",
    defaults={"layers": 3, "repeats": 1},
    space={"layers": (1, 3, 5), "repeats": (1, 2)},
    scaling=(0.0, 1.0),
)
