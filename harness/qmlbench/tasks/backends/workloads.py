"""The work that backends are compared on. The same function asks a backend and the reference."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.records.base import Array

FEWEST_ROWS = 2  # that make a Gram matrix
_MOST_READ = 4  # qubits, so that each reading comes up often enough to be tested
_LEARNING_RATE = 0.1


@dataclass(frozen=True, kw_only=True)
class Workload:
    title: str
    description: str
    circuit: Callable[[int, int], Circuit]  # from qubits and layers
    run: Callable[[Any, Array], Array]  # from a program and its rows
    widths: tuple[int, ...]
    suite_keys: frozenset[str] = frozenset()  # with "shots", `run` gives the probabilities that are sampled
    largest_angle: float = np.pi


@cache
def _ansatz(qubits: int, layers: int) -> Circuit:
    """RY and RZ on each qubit, and a line of CNOTs. Every angle has a column of its own."""
    turns = [Gate(name, (qubit,), Angle.of(0)) for qubit in range(qubits) for name in ("ry", "rz")]
    return Circuit(qubits=qubits, gates=(*turns, *_cnots(qubits)) * layers, columns=1).unshared()


@cache
def _classifier(qubits: int, layers: int) -> Circuit:
    """RX on a feature for each qubit, and then layers of RY on weights and a line of CNOTs."""
    features, weights = ([Gate(name, (q,), Angle.of(0)) for q in range(qubits)] for name in ("rx", "ry"))
    gates = features + (weights + _cnots(qubits)) * layers
    return Circuit(qubits=qubits, gates=tuple(gates), columns=1).unshared()


@cache
def _embedding(qubits: int, layers: int) -> Circuit:
    """H and RZ on a feature for each qubit, and RZZ on the sum of each two neighbours' features."""
    layer = [Gate("h", (qubit,)) for qubit in range(qubits)]
    layer += [Gate("rz", (qubit,), Angle.of(qubit)) for qubit in range(qubits)]
    layer += [Gate("rzz", (q, q + 1), Angle(((q, 1.0), (q + 1, 1.0)))) for q in range(qubits - 1)]
    return Circuit(qubits=qubits, gates=tuple(layer * layers), columns=qubits)


def _cnots(qubits: int) -> list[Gate]:
    return [Gate("x", (qubit + 1,), controls=(qubit,)) for qubit in range(qubits - 1)]


def read_qubits(qubits: int) -> list[int]:
    """Spread over the register, from the last to the first."""
    return np.linspace(qubits - 1, 0, min(qubits, _MOST_READ)).astype(int).tolist()


def _expectations(program: Any, rows: Array) -> Array:
    qubits = program.circuit.qubits
    return program.expectations(rows, [*(f"Z{qubit}" for qubit in range(qubits)), f"X0 Y{qubits - 1}"])


def _output(circuit: Circuit) -> str:
    """An observable that depends on every qubit, so that no simulator can leave some out."""
    return f"Z{circuit.qubits - 1}"


def _training_step(program: Any, rows: Array) -> Array:
    """The weights after one step of descent on the squared error. All rows share the first one's weights."""
    qubits, word = program.circuit.qubits, [_output(program.circuit)]
    features, weights = rows[:, :qubits], rows[0, qubits:]
    params, labels = np.hstack([features, np.tile(weights, (len(rows), 1))]), np.sign(features[:, :1])
    errors = program.expectations(params, word) - labels
    slopes = program.gradient(params, word, 2 * errors, columns=range(qubits, params.shape[1]))
    return weights - _LEARNING_RATE * slopes.mean(axis=0)


WORKLOADS = {
    "states": Workload(
        title="States",
        description="the state of a layered circuit",
        circuit=_ansatz,
        run=lambda program, rows: program.states(rows),
        widths=(4, 9, 14),
    ),
    "gram": Workload(
        title="Gram matrices",
        description="the overlaps of all pairs of embedded rows",
        circuit=_embedding,
        run=lambda program, rows: program.overlaps(rows),
        widths=(4, 9, 14),
        largest_angle=0.3,  # wider rows would have overlaps too near zero to show an error
    ),
    "expectations": Workload(
        title="Expectations",
        description="Z on each qubit, and one word of X and Y",
        circuit=_ansatz,
        run=_expectations,
        widths=(4, 9, 14),
    ),
    "gradients": Workload(
        title="Gradients",
        description="the derivatives of an output by every angle, by the backend's own best method",
        circuit=_classifier,
        run=lambda program, rows: program.jacobian(rows, _output(program.circuit)),
        widths=(4, 7, 10),
    ),
    "training": Workload(
        title="Training steps",
        description="a classifier's outputs, the gradient of its loss and the update of its weights",
        circuit=_classifier,
        run=_training_step,
        widths=(4, 7, 10),
    ),
    "sampling": Workload(
        title="Sampling",
        description=f"the counts of the readings of up to {_MOST_READ} qubits",
        circuit=_ansatz,
        run=lambda program, rows: program.probabilities(rows, read_qubits(program.circuit.qubits)),
        widths=(4, 9, 14),
        suite_keys=frozenset({"shots"}),
    ),
    "noise": Workload(
        title="Noise",
        description="the same expectations under gate noise and readout error",
        circuit=_ansatz,
        run=_expectations,
        widths=(2, 4, 6),
        suite_keys=frozenset({"noise"}),
    ),
}
