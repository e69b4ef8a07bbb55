"""The metric learner (Lloyd et al., "Quantum embeddings for machine learning", 2020).

Circuit: a qubit for each feature, and one more. With E for RX(x) on the former and H on the last, each layer
    of the embedding is E, a ring of RZZ, and RY on every qubit, and one more E ends it. One row's embedding
    is followed by the inverse of the other's.
Output: the overlap k of the two rows, which is the probability of reading all zeros. A row is given the
    class with which its mean overlap is largest.
Loss: 1 + (mean k between classes) - (mean k within classes). Half of each batch's pairs are of either kind.
Control: no RZZ.
"""

from qmlbench.circuits.encoding import undone
from qmlbench.circuits.formulas.expression import Expression
from qmlbench.models.variational.graph import Graph, normal
from qmlbench.models.variational.model import Head, Model
from qmlbench.models.variational.network import ALL_ZEROS
from qmlbench.records.base import Array


def build(graph: Graph, layers: int) -> Head:
    graph.allocate(graph.features + 1)
    weights = graph.weights(normal(0.1), layers, 2, graph.qubits)
    _embed(graph, graph.inputs(), weights)
    halfway = len(graph.gates)
    _embed(graph, graph.inputs(member=1), weights)
    graph.gates[halfway:] = undone(tuple(graph.gates[halfway:]))
    (overlap,) = graph.measure([ALL_ZEROS])

    def loss() -> Expression:
        same_class = graph.dot(graph.targets(graph.outputs), graph.targets(graph.outputs, member=1))
        return 1 + 2 * (1 - 2 * same_class) * overlap

    return Head([overlap], loss)


def _embed(graph: Graph, x: Array, weights: Array) -> None:
    for couplings, fields in weights:
        _encode(graph, x)
        for qubit in range(graph.qubits):
            graph.gate("rzz", qubit, (qubit + 1) % graph.qubits, angle=couplings[qubit])
        for qubit in range(graph.qubits):
            graph.gate("ry", qubit, angle=fields[qubit])
    _encode(graph, x)


def _encode(graph: Graph, x: Array) -> None:
    for qubit, feature in enumerate(x):
        graph.gate("rx", qubit, angle=feature)
    graph.gate("h", len(x))


MODEL = Model(
    name="metric-learner",
    build=build,
    output="the overlap of two rows' states",
    loss="overlap between classes less that within them",
    defaults={"layers": 3},
    space={"layers": (1, 3, 4)},
    scheme="pairs",
    batch_size=16,
    max_steps=50_000,
)
