"""Pieces of circuits and losses that several models share."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from qmlbench.circuits.feature_maps import feature_map
from qmlbench.circuits.formulas.expression import Expression
from qmlbench.circuits.state_preparation import preparation_angles, preparation_circuit
from qmlbench.errors import InputError
from qmlbench.models.variational.graph import Graph, constant, uniform
from qmlbench.records.base import Array

ANY_ANGLE = uniform(0, 2 * np.pi)
MOST_AMPLITUDE_QUBITS = 12  # preparing a state takes a gate for each amplitude


def rot(graph: Graph, qubit: int, angles: Array) -> None:
    """Rot(a, b, c) is RZ(a), RY(b), RZ(c), as one gate."""
    for name, angle in zip(("rz", "ry", "rz"), angles, strict=True):
        graph.gate(name, qubit, angle=angle)
    graph.join_last(3)


def strongly_entangling_layers(graph: Graph, layers: int, controlled: str) -> None:
    """Each layer is a Rot on every qubit, then a ring of controlled gates whose reach grows by layer."""
    qubits = graph.qubits
    for layer, weights in enumerate(graph.weights(ANY_ANGLE, layers, qubits, 3)):
        for qubit in range(qubits):
            rot(graph, qubit, weights[qubit])
        if qubits > 1:
            reach = 1 + layer % (qubits - 1)
            for qubit in range(qubits):
                graph.gate(controlled, (qubit + reach) % qubits, control=qubit)


def embed_by_map(graph: Graph, name: str, repeats: int) -> None:
    """One of the kernels' feature maps, on a qubit for each feature."""
    graph.allocate(graph.features)
    # A control leaves out the gates on pairs, so it takes the map that has fewest.
    embedding = feature_map(name, graph.features, repeats, "full" if graph.entangle else "linear")
    graph.include(embedding.circuit, graph.encoded_inputs(embedding.lift))


def embed_amplitudes(graph: Graph, qubits: int, copies: int = 1) -> None:
    """Copies of the state whose amplitudes are the row, padded with 1 / 2**qubits and normalised.

    That state is entangled. So a control takes a qubit for each amplitude a, and turns it by RY(pi a).
    """
    if qubits > MOST_AMPLITUDE_QUBITS:
        raise InputError(
            f"This model encodes {graph.features:,} features as the amplitudes of {qubits} qubits, and the "
            f"limit is {MOST_AMPLITUDE_QUBITS}. Reduce the features first, for example by PCA."
        )
    if not graph.entangle:
        graph.allocate(graph.features)
        for qubit, amplitude in enumerate(graph.encoded_inputs(partial(_own_amplitudes, qubits=qubits))):
            graph.gate("ry", qubit, angle=np.pi * amplitude)
        return
    graph.allocate(qubits * copies)
    angles = graph.encoded_inputs(lambda rows: preparation_angles(_padded(rows, qubits)))
    for copy in range(copies):
        graph.include(preparation_circuit(qubits, real=True), angles, first_qubit=copy * qubits)


def measure_each(graph: Graph, qubits: int | None = None) -> Array:
    """<Z> of each of the first so many qubits, by default of all."""
    return graph.measure([f"Z{qubit}" for qubit in range(qubits or graph.qubits)])


def measure_parity(graph: Graph, qubits: Sequence[int]) -> Expression:
    """<Z...Z> on these qubits.

    Without entanglement they would miss the other qubits. So a control reads each qubit, and has weights of
    its own to combine them: tanh(a . z + b).
    """
    if graph.entangle:
        return graph.measure([" ".join(f"Z{qubit}" for qubit in qubits)])[0]
    z = measure_each(graph)
    scales, (shift,) = graph.weights(constant(1 / len(z)), len(z)), graph.weights(constant(0.0), 1)
    return graph.apply(np.tanh, graph.dot(scales, z) + shift)


def logistic_loss(graph: Graph, margin: Expression) -> Expression:
    """log(1 + exp(-margin))."""
    return graph.apply(np.logaddexp, 0.0, -margin)


def _padded(rows: Array, qubits: int) -> Array:
    return np.pad(rows, ((0, 0), (0, (1 << qubits) - rows.shape[1])), constant_values=1 / (1 << qubits))


def _own_amplitudes(rows: Array, qubits: int) -> Array:
    lengths = np.linalg.norm(_padded(rows, qubits), axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1.0)
