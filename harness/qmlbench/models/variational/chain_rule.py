"""Writes a network's steps as a tape, and runs it on tables that have a column for each slot."""

from collections.abc import Iterable, Mapping

import numpy as np

from qmlbench.backends.native.execution import NO_TABLE, scratch
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.circuits.formulas.columns import Step
from qmlbench.circuits.formulas.functions import FUNCTIONS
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
        rows.append([FUNCTIONS.index(step.function), slot, *edges[:2], edges[-1], slot in changing])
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


def values_before_circuit(network: Network, tape: Tape, weights: Array, rows: Array) -> Array:
    """Each example's slots as they stand when the circuit starts, (vectors * examples, slots).

    `weights` is (vectors, weights), and `rows` has their examples: (vectors, examples, members, columns).
    """
    linear, values = network.linear, np.zeros((*rows.shape[:2], tape.width))
    slots, members, columns = np.array(network.inputs, np.intp).reshape(-1, 3).T
    values[..., slots] = rows[:, :, members, columns]
    matrices = weights[:, : linear.size].reshape(len(weights), linear.units, linear.width)
    values[..., linear.slots] = rows[:, :, 0, : linear.width] @ matrices.swapaxes(1, 2)
    values[..., network.weights] = weights[:, None, linear.size :]
    values[..., -1] = 1.0
    values = values.reshape(-1, tape.width)
    run_before(tape, values)
    return values


def weight_gradients(network: Network, derivatives: Array, rows: Array) -> Array:
    """From the derivatives by each example's slots to their sums by each weight, (vectors, weights)."""
    linear, by_slot = network.linear, derivatives.reshape(*rows.shape[:2], -1)
    by_matrix = by_slot[..., linear.slots].swapaxes(1, 2) @ rows[:, :, 0, : linear.width]
    return np.hstack([by_matrix.reshape(len(rows), -1), by_slot.sum(axis=1)[:, network.weights]])


def run_before(tape: Tape, values: Array, derivatives: Array = NO_TABLE) -> None:
    """Fill in the steps before the circuit, and pass `derivatives` by them on to the slots that they read."""
    sweep(tape, 0, tape.before, values, derivatives, scratch("tape", LANES * (tape.vectors + 2)))


def run_after(tape: Tape, values: Array, derivatives: Array = NO_TABLE) -> None:
    """As `run_before`, for the steps after the circuit."""
    sweep(
        tape, tape.before, len(tape.steps), values, derivatives, scratch("tape", LANES * (tape.vectors + 2))
    )
