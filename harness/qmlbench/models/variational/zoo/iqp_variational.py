"""The IQP classifier (Havlíček et al., "Supervised learning with quantum-enhanced feature spaces", 2019).

Circuit: `repeats` of the `iqp` feature map, then strongly entangling layers of Rot and CZ.
Output: f = <Z0 Z1>.
Loss: (1 - y f) / 2.
Control: no RZZ or CZ, and a trained readout of every qubit.
"""

from qmlbench.models.variational.graph import Graph
from qmlbench.models.variational.model import Head, Model, label
from qmlbench.models.variational.zoo.blocks import embed_by_map, measure_parity, strongly_entangling_layers


def build(graph: Graph, layers: int, repeats: int) -> Head:
    embed_by_map(graph, "iqp", repeats)
    strongly_entangling_layers(graph, layers, "z")
    output = measure_parity(graph, range(min(2, graph.qubits)))
    return Head([output], lambda: (1 - label(graph) * output) / 2)


MODEL = Model(
    name="iqp-variational",
    build=build,
    output="the parity of the first two qubits",
    loss="linear",
    defaults={"layers": 5, "repeats": 1},
    space={"layers": (1, 5, 10, 15), "repeats": (1, 5, 10)},
)
