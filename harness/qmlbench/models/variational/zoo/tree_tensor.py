"""The tree tensor network (Zhang, Hsieh, Liu and Tao, arXiv:2011.06258, 2020).

Circuit: the row as amplitudes, on a number of qubits that is a power of two. Each level of the tree is RY
    on its qubits and a CNOT within each pair, `layers` times (once in the source), and passes on the first
    of each pair. RY on qubit 0 ends it.
Output: f = <Z0> + b.
Loss: (f - y)^2.
Control: a qubit for each amplitude, one RY on each, and a trained readout of every qubit.
"""

from qmlbench.circuits.encoding import register_size
from qmlbench.models.variational.graph import Graph, normal
from qmlbench.models.variational.model import Head, Model, label
from qmlbench.models.variational.zoo.blocks import ANY_ANGLE, embed_amplitudes, measure_parity


def build(graph: Graph, layers: int) -> Head:
    embed_amplitudes(graph, 1 << (register_size(graph.features) - 1).bit_length())
    level = list(range(graph.qubits))
    while graph.entangle and len(level) > 1:
        for _ in range(layers):
            _turn_each(graph, level)
            for kept, dropped in zip(level[::2], level[1::2], strict=True):
                graph.gate("x", kept, control=dropped)
        level = level[::2]
    _turn_each(graph, level)
    output = measure_parity(graph, [0]) + graph.weights(normal(0.1), 1)[0]
    return Head([output], lambda: (output - label(graph)).squared())


def _turn_each(graph: Graph, qubits: list[int]) -> None:
    for qubit, weight in zip(qubits, graph.weights(ANY_ANGLE, len(qubits)), strict=True):
        graph.gate("ry", qubit, angle=weight)


MODEL = Model(
    name="tree-tensor",
    build=build,
    output="Z on the first qubit plus a trained bias",
    loss="squared error",
    defaults={"layers": 1},
    scaling="none",
)
