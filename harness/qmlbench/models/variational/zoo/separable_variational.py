"""The separable classifier (Bowles, Ahmed and Schuld, "Better than classical?", 2024).

Circuit: a qubit for each feature, and no gate between them. Each layer is Rot and RY(x), and a Rot ends it.
Output: f, the mean <Z> of all qubits.
Loss: log(1 + exp(-6 y f)).
Control: none, as it has no entanglement to remove.
"""

from qmlbench.models.variational.graph import Graph
from qmlbench.models.variational.model import Head, Model, label
from qmlbench.models.variational.zoo.blocks import ANY_ANGLE, logistic_loss, measure_each, rot


def build(graph: Graph, layers: int) -> Head:
    graph.allocate(graph.features)
    x = graph.inputs()
    for qubit, weights in enumerate(graph.weights(ANY_ANGLE, graph.qubits, layers + 1, 3)):
        for layer in range(layers):
            rot(graph, qubit, weights[layer])
            graph.gate("ry", qubit, angle=x[qubit])
        rot(graph, qubit, weights[layers])
    output = graph.mean(measure_each(graph))
    return Head([output], lambda: logistic_loss(graph, 6 * label(graph) * output))


MODEL = Model(
    name="separable-variational",
    build=build,
    output="the mean Z of all qubits",
    loss="logistic",
    defaults={"layers": 5},
    space={"layers": (1, 3, 5, 10)},
    is_entangled=False,
)
