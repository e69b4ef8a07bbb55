"""The quantum convolutional network (Cong, Choi and Lukin, "Quantum convolutional neural networks", 2019).

It is in the form that Hur, Kim and Park (2022) give it for classical data, here with real gates only.

Circuit: a qubit for each feature, with RY(x) on features scaled to [0, pi]. Each level has `layers`
    convolutions, and then pools each second qubit into the one before, until one qubit is left.
    A convolution puts one block, with the same six weights, on every pair of neighbours: three rounds of RY
    on both qubits, with CNOTs between them. Pooling is a controlled RY and an RY, with two shared weights.
Output: f = <Z0> + b.
Loss: (f - y)^2.
Control: no two-qubit gate, and a trained readout of every qubit.
"""

from itertools import pairwise

import numpy as np

from qmlbench.models.variational.graph import Graph, constant, normal
from qmlbench.models.variational.model import Head, Model, label
from qmlbench.models.variational.zoo.blocks import measure_parity
from qmlbench.records.base import Array

_START = normal(1.0)


def build(graph: Graph, layers: int) -> Head:
    graph.allocate(graph.features)
    for qubit, feature in enumerate(graph.inputs()):
        graph.gate("ry", qubit, angle=feature)
    level = list(range(graph.qubits))
    while len(level) > 1:
        neighbours = list(pairwise(level))
        for weights in graph.weights(_START, layers, 3, 2):
            for pair in neighbours[::2] + neighbours[1::2]:
                _convolve(graph, pair, weights)
        controlled, plain = graph.weights(_START, 2)
        for kept, dropped in neighbours[::2]:
            graph.gate("ry", kept, angle=controlled, control=dropped)
            graph.gate("ry", kept, angle=plain)
        level = level[::2]
    if graph.qubits == 1:  # there is no level, and so nothing else to train
        graph.gate("ry", 0, angle=graph.weights(_START, 1)[0])
    output = measure_parity(graph, [0]) + graph.weights(constant(0.0), 1)[0]
    return Head([output], lambda: (output - label(graph)).squared())


def _convolve(graph: Graph, pair: tuple[int, int], weights: Array) -> None:
    for index, angles in enumerate(weights):
        if index:
            graph.gate("x", pair[1], control=pair[0])
        for qubit, angle in zip(pair, angles, strict=True):
            graph.gate("ry", qubit, angle=angle)


MODEL = Model(
    name="qcnn",
    build=build,
    output="Z on the first qubit plus a trained bias",
    loss="squared error",
    defaults={"layers": 1},
    space={"layers": (1, 2, 3)},
    scaling=(0.0, np.pi),
)
