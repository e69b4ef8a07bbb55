"""A user's own circuit as a model.

Circuit: the user's, `layers` times over, each time with weights of its own, which start in [0, 1].
    Each time, the gates that follow its encoding come `depth` times, also with weights of their own.
Output: f = a . z + b, with a and b trained too. z holds the expectation of `observable`, or else of what
    the circuit's source returns, or else of Z on each qubit.
Loss: log(1 + exp(-y f)).
Control: no gate on two or more qubits. If it would then lose sight of a feature, each gets a further qubit,
    with RY(w x) and w starting at 1. z also holds <X>, <Y> and <Z> of every qubit.
"""

from functools import partial

from qmlbench.circuits.ansatz import Ansatz
from qmlbench.circuits.formulas.columns import FeatureColumns
from qmlbench.circuits.formulas.expression import Expression
from qmlbench.circuits.lifting import reading_name
from qmlbench.circuits.pauli import Observable
from qmlbench.models.variational.blind_spots import features_to_restore
from qmlbench.models.variational.graph import Graph, constant, uniform
from qmlbench.models.variational.model import Head, Model, label
from qmlbench.models.variational.trainable_block import trainable_block
from qmlbench.models.variational.zoo.blocks import logistic_loss


def own_model(ansatz: Ansatz) -> Model:
    return Model(
        name="your circuit",
        build=partial(_build, ansatz),
        output="a trained linear head, which qmlbench adds, on the circuit's expectations",
        loss="logistic",
        defaults={"layers": 1, "depth": 1, "observable": None},
    )


def _build(ansatz: Ansatz, graph: Graph, layers: int, depth: int, observable: str | None) -> Head:
    qubits, restored = ansatz.circuit.qubits, features_to_restore(ansatz) if graph.must_see_all else []
    graph.allocate(qubits + len(restored))
    x = graph.inputs()
    copies = ansatz.circuit.copies(layers)
    for circuit, weights in zip(copies, graph.weights(uniform(0, 1), layers, ansatz.weights), strict=True):
        graph.include(circuit, _columns(graph, ansatz.lifted.parameters, [*x, *weights]))
        if depth > 1:
            _deepen(graph, ansatz, [*x, *weights], depth - 1)
    for qubit, feature in enumerate(restored, start=qubits):
        graph.gate("ry", qubit, angle=graph.weights(constant(1.0), 1)[0] * x[feature])

    measured = ansatz.observables
    if observable is not None or not measured:
        texts = (
            [f"Z{qubit}" for qubit in range(qubits)]
            if observable is None
            else [ansatz.lifted.pauli_word(observable)]
        )
        measured = tuple(Observable(((1.0, text),)) for text in texts)
    asked = measured
    if graph.must_see_all:
        singles = [Observable(((1.0, f"{axis}{qubit}"),)) for qubit in range(graph.qubits) for axis in "XYZ"]
        measured = tuple(dict.fromkeys([*measured, *singles]))
    words = list(dict.fromkeys(word for each in measured for _, word in each.terms))
    readings = dict(zip(words, graph.measure(words), strict=True))
    z = [
        graph.total(scale * readings[word] for scale, word in each.terms) + each.constant for each in measured
    ]
    if observable is None and (results := ansatz.lifted.postprocessing):
        by_observable = dict(zip(measured, z, strict=True))
        known = dict(zip(ansatz.lifted.symbols, [*x, *weights], strict=True))
        known |= {reading_name(place): by_observable[each] for place, each in enumerate(asked)}
        columns = _columns(graph, results.columns, [known[name] for name in results.columns.names])
        z = [graph.substituted(angle, columns) for angle in results.angles]
        z += [by_observable[each] for each in singles] if graph.must_see_all else []
    output = graph.dot(graph.weights(constant(2 / len(z)), len(z)), z) + graph.weights(constant(0.0), 1)[0]
    return Head([output], lambda: logistic_loss(graph, label(graph) * output))


def _deepen(graph: Graph, ansatz: Ansatz, symbols: list[Expression], further: int) -> None:
    block, places = trainable_block(ansatz)
    for circuit in block.copies(1 + further)[1:]:
        for place, weight in zip(places, graph.weights(uniform(0, 1), len(places)), strict=True):
            symbols[place] = weight
        graph.include(circuit, _columns(graph, ansatz.lifted.parameters, symbols))


def _columns(graph: Graph, formulas: FeatureColumns, symbols: list[Expression]) -> list[Expression]:
    columns = list(symbols)
    for function, arguments in formulas.steps:
        columns.append(graph.apply(function, *(graph.substituted(each, columns) for each in arguments)))
    return columns
