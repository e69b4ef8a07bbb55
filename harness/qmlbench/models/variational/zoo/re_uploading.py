"""Data re-uploading (Pérez-Salinas et al., "Data re-uploading for a universal quantum classifier", 2020).

Circuit: a qubit for every three features. Each layer is Rot(omega * x) and Rot(theta) on every qubit, then
    CZ on alternate neighbours. One Rot(omega * x + theta) on every qubit ends it.
Output: the mean <Z> of the first qubit, the first half, or all (`observable`: single, half or full).
Loss: on each of those qubits, half the squared error of each class's weighted fidelity, alpha (1 -+ z) / 2.
Control: no CZ. It reads all qubits, since each then holds only its own three features.
"""

from math import ceil

import numpy as np

from qmlbench.circuits.formulas.expression import Expression
from qmlbench.errors import unknown_name
from qmlbench.models.variational.graph import Graph, constant, uniform
from qmlbench.models.variational.model import Head, Model, label
from qmlbench.models.variational.zoo.blocks import measure_each, rot


def build(graph: Graph, layers: int, observable: str) -> Head:
    qubits = ceil(graph.features / 3)
    read = {"single": 1, "half": max(1, qubits // 2), "full": qubits}
    if observable not in read:
        raise unknown_name("observable", observable, read)
    graph.allocate(qubits)
    x = np.append(graph.inputs(), [0.0] * (3 * qubits - graph.features)).reshape(qubits, 3)
    theta = graph.weights(uniform(0, 1), qubits, layers + 1, 3)
    omega = graph.weights(uniform(0, 1), layers + 1, qubits, 3)
    for layer in range(layers):
        for qubit in range(qubits):
            rot(graph, qubit, omega[layer, qubit] * x[qubit])
            rot(graph, qubit, theta[qubit, layer])
        for qubit in range(layer % 2, qubits - 1, 2):
            graph.gate("z", qubit + 1, control=qubit)
    for qubit in range(qubits):
        rot(graph, qubit, omega[layers, qubit] * x[qubit] + theta[qubit, layers])
    z = measure_each(graph, qubits if graph.must_see_all else read[observable])

    def loss() -> Expression:
        alpha, y = graph.weights(constant(1.0), 2, len(z)), label(graph)
        misses = [
            (weight * (1 + sign * reading) - (1 + sign * y)) / 2
            for sign, weights in zip((-1, 1), alpha, strict=True)
            for weight, reading in zip(weights, z, strict=True)
        ]
        return graph.dot(misses, misses) / 2

    return Head([graph.mean(z)], loss)


MODEL = Model(
    name="re-uploading",
    build=build,
    output="the mean Z of the qubits that are read",
    loss="weighted fidelity",
    defaults={"layers": 5, "observable": "full"},
    space={"layers": (1, 5, 10, 15), "observable": ("single", "half", "full")},
)
