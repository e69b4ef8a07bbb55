"""The dressed circuit (Mari et al., "Transfer learning in hybrid classical-quantum neural networks", 2020).

Circuit: a qubit for each feature, with H and RY(pi / 2 tanh(A x)). Each layer is RY on every qubit, then a
    ring of CNOTs.
Output: the logits B z, one for each class, where z holds every qubit's <Z>.
Loss: softmax cross-entropy.
Control: no CNOT.
"""

from functools import partial, reduce

import numpy as np

from qmlbench.circuits.formulas.expression import Expression
from qmlbench.models.variational.graph import Graph, normal
from qmlbench.models.variational.model import Head, Model
from qmlbench.models.variational.zoo.blocks import ANY_ANGLE, measure_each


def build(graph: Graph, layers: int) -> Head:
    qubits = graph.features
    graph.allocate(qubits)
    for qubit, total in enumerate(graph.linear(normal(1 / qubits), qubits)):
        graph.gate("h", qubit)
        graph.gate("ry", qubit, angle=np.pi / 2 * graph.apply(np.tanh, total))
    for weights in graph.weights(ANY_ANGLE, layers, qubits):
        for qubit in range(qubits):
            graph.gate("ry", qubit, angle=weights[qubit])
        for qubit in range(qubits if qubits > 2 else qubits - 1):
            graph.gate("x", (qubit + 1) % qubits, control=qubit)
    z = measure_each(graph)
    logits = [graph.dot(row, z) for row in graph.weights(normal(1 / qubits), graph.outputs, qubits)]

    def loss() -> Expression:
        log_total = reduce(partial(graph.apply, np.logaddexp), logits)
        return log_total - graph.dot(graph.targets(len(logits)), logits)

    return Head(logits, loss)


MODEL = Model(
    name="dressed",
    build=build,
    output="a trained linear layer on Z of every qubit",
    loss="cross-entropy",
    defaults={"layers": 5},
    space={"layers": (1, 5, 10, 15)},
    scaling="standard",
    scheme="softmax",
    max_steps=100_000,
)
