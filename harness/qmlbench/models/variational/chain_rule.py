"""Writes a network's steps as a tape, and runs it on tables that have a column for each slot."""

from collections.abc import Iterable, Mapping

import numpy as np

from qmlbench.backends.native.execution import NO_TABLE, scratch
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.circuits.columns import Step
from qmlbench.models.variational.kernels import tape as fields
from qmlbench.models.variational.kernels.entry_points import Tape, sweep
from qmlbench.models.variational.network import Network
from qmlbench.records.base import Array


def write_tape(
    before: Mapping[int, Step], after: Mapping[int, Step], trainable: Iterable[int], slots: int
) -> Tape:
    """The steps that run before the circuit and after it. Derivatives pass only through trainable slots."""
    rows: list[list[int]] = []
    terms: list[tuple[int, float]] = []
    changing = set(trainable)
    for slot, step in (*before.items(), *after.items()):
        edges = [len(terms)]
        for angle in step.arguments:
            terms += angle.terms
            if angle.offset:
                terms.append((slots, angle.offset))
            edges.append(len(terms))
        rows.append([fields.FUNCTIONS.index(step.function), slot, *edges[:2], edges[-1], slot in changing])
    return Tape(
        steps=np.array(rows, np.int64).reshape(-1, fields.FIELDS),
        slots=np.array([slot for slot, _ in terms], np.int64),
        scales=np.array([scale for _, scale in terms], np.float64),
        before=len(before),
        width=slots + 1,
    )


def split_at_circuit(network: Network) -> tuple[dict[int, Step], dict[int, Step]]:
    """The steps that run before the circuit, and those that run after it."""
    columns = network.circuit.columns
    before = {slot: step for slot, step in network.steps.items() if slot < columns}
    return before, {slot: step for slot, step in network.steps.items() if slot >= columns}


def values_before_circuit(
    network: Network, tape: Tape, weights: Array, table: Array, examples: Array
) -> Array:
    """Each example's slots as they stand when the circuit starts, (examples, slots).

    `examples` holds row numbers of `table`, (examples, members).
    """
    slots, members, columns = np.array(network.inputs).T
    values = np.zeros((len(examples), tape.width))
    values[:, slots] = table[examples[:, members], columns]
    values[:, network.weights] = weights
    values[:, -1] = 1.0
    run_before(tape, values)
    return values


def run_before(tape: Tape, values: Array, derivatives: Array = NO_TABLE) -> None:
    """Fill in the steps before the circuit, and pass `derivatives` by them on to the slots that they read."""
    sweep(tape, 0, tape.before, values, derivatives, scratch("tape", LANES * (tape.vectors + 2)))


def run_after(tape: Tape, values: Array, derivatives: Array = NO_TABLE) -> None:
    """As `run_before`, for the steps after the circuit."""
    sweep(
        tape, tape.before, len(tape.steps), values, derivatives, scratch("tape", LANES * (tape.vectors + 2))
    )
