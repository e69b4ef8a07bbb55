"""What Python calls: the chain rule alone, or joined to the simulator and to Adam in one loop."""

from pathlib import Path
from typing import NamedTuple

from qmlbench.backends.jit import jit
from qmlbench.backends.native.kernels import simulate
from qmlbench.backends.native.kernels.lanes import (
    LANES,
    aligned,
    as_reals,
    as_scalars,
    lane_sum,
    skip,
    spread,
)
from qmlbench.backends.native.kernels.readout import clear, read_columns, write_columns
from qmlbench.circuits.formulas import functions
from qmlbench.models.variational.kernels import linear, sharing
from qmlbench.models.variational.kernels.adam import GRADIENT, RUNNING, Adam, take_step
from qmlbench.models.variational.kernels.parts import PART_FIELDS, STATES_BEFORE, run_part, undo_part
from qmlbench.models.variational.kernels.tape import run_backwards, run_forwards
from qmlbench.records.base import Array

_CALLEES = [Path(file).parent for file in (__file__, simulate.__file__, functions.__file__)]
_kernel = jit(callees=_CALLEES, no_rewrites=True)


class Tape(NamedTuple):
    """Steps in the format of `kernels.tape`. The first `before` of them run before the circuit."""

    steps: Array
    slots: Array
    scales: Array
    before: int
    width: int  # the number of slots, of which the last holds 1

    @property
    def vectors(self) -> int:
        """How many `Reals` its values, adjoints and slopes take."""
        return 2 * self.width + 2 * len(self.steps)


class Layout(NamedTuple):
    """A network for `run_batches`. Its circuit is cut into parts that share no qubit, each with a plan."""

    inputs: Array  # (inputs, 3): slot, member and column
    linear: tuple[int, int, int]  # the fields of `network.Linear`
    weights: Array
    outputs: Array
    loss: int
    parts: Array
    code: Array
    numbers: Array


@_kernel
def sweep(tape: Tape, first: int, last: int, table: Array, derivatives: Array, scratch: Array) -> None:
    """Run these steps on each row of `table`, then back on each row of `derivatives` if it has any."""
    steps, slots, scales = as_scalars(tape.steps), as_scalars(tape.slots), as_scalars(tape.scales)
    values, width = as_reals(aligned(as_scalars(scratch))), tape.width
    adjoints, slopes = skip(values, width), skip(values, 2 * width)
    for start in range(0, len(table), LANES):
        rows, target = min(LANES, len(table) - start), skip(as_scalars(table), start * width)
        read_columns(target, width, rows, values)
        run_forwards(steps, first, last, slots, scales, values, slopes, adjoints)
        write_columns(values, width, target, rows)
        if len(derivatives):
            target = skip(as_scalars(derivatives), start * width)
            read_columns(target, width, rows, adjoints)
            run_backwards(steps, first, last, slots, scales, slopes, adjoints)
            write_columns(adjoints, width, target, rows)


@_kernel
def run_batches(
    tape: Tape,
    network: Layout,
    table: Array,
    states: Array,
    batches: Array,
    adam: Adam,
    state: Array,
    losses: Array,
    first_step: int,
    board: sharing.Board,
    own_share: int,
    outputs: Array,
    scratch: Array,
) -> tuple[int, int]:
    """Take a training step on each batch until one ends training. Returns (steps taken, status).

    `batches` holds row numbers, (steps, examples, members). If `outputs` has rows, nothing is trained, and
    it receives the outputs of the first batch. `scratch` must start as zeros.
    """
    steps, slots, scales = as_scalars(tape.steps), as_scalars(tape.slots), as_scalars(tape.scales)
    code, numbers, parts = as_scalars(network.code), as_scalars(network.numbers), as_scalars(network.parts)
    inputs, weight_slots, data = as_scalars(network.inputs), as_scalars(network.weights), as_scalars(table)
    weights, size, columns = as_scalars(state), state.shape[1], table.shape[1]
    gradient, (first_sum, units, width) = skip(weights, GRADIENT * size), network.linear
    (_, examples, members), before, last = batches.shape, tape.before, len(tape.steps)
    shares, groups = board.marks.shape[1], -(-examples // LANES)
    row_numbers = aligned(as_scalars(scratch))
    values = skip(as_reals(row_numbers), 1)
    adjoints, slopes = skip(values, tape.width), skip(values, 2 * tape.width)
    memory = skip(slopes, 2 * last)
    sums, by_sum = as_scalars(skip(values, first_sum)), as_scalars(skip(adjoints, first_sum))
    values[tape.width - 1] = spread(1.0)
    for batch in range(len(batches)):
        marks = skip(as_scalars(board.marks), batch * shares)
        posts = skip(as_scalars(board.posts), batch * shares * (1 + size))
        for turn in range(2 * shares):  # first the shares that nobody has begun, then any that are late
            share = (own_share + turn) % shares
            mark = skip(marks, share)
            if not sharing.claim(mark) and (turn < shares or sharing.arrives(mark, board.patience)):
                continue
            for weight in range(units * width):
                gradient[weight] = 0.0
            for weight in range(len(network.weights)):
                values[weight_slots[weight]] = spread(weights[units * width + weight])
                adjoints[weight_slots[weight]] = spread(0.0)
            loss, first, stop = 0.0, groups * share // shares, groups * (share + 1) // shares
            for group in range(first, stop):
                start = group * LANES
                count = min(LANES, examples - start)
                for lane in range(LANES):  # idle lanes repeat the last example
                    example = batch * examples + start + min(lane, count - 1)
                    rows = skip(as_scalars(batches), example * members)
                    row_numbers[lane] = rows[0]
                    for index in range(0, network.inputs.size, 3):
                        entry = data[rows[inputs[index + 1]] * columns + inputs[index + 2]]
                        as_scalars(values)[inputs[index] * LANES + lane] = entry
                    linear.set_sums(skip(data, rows[0] * columns), width, weights, units, skip(sums, lane))
                run_forwards(steps, 0, before, slots, scales, values, slopes, adjoints)
                for index in range(len(network.parts)):
                    part = skip(parts, PART_FIELDS * index)
                    given = skip(as_scalars(states), part[STATES_BEFORE] * len(table))
                    run_part(part, code, numbers, given, row_numbers, memory, values, group == first)
                run_forwards(steps, before, last, slots, scales, values, slopes, adjoints)
                if len(outputs):
                    for index in range(len(network.outputs)):
                        output = as_scalars(skip(values, network.outputs[index]))
                        for lane in range(count):
                            outputs[start + lane, index] = output[lane]
                    continue
                for lane in range(count):
                    loss += as_scalars(values)[network.loss * LANES + lane]
                    as_scalars(adjoints)[network.loss * LANES + lane] = 1 / examples
                clear(as_reals(by_sum), units)
                run_backwards(steps, before, last, slots, scales, slopes, adjoints)
                for index in range(len(network.parts)):
                    undo_part(
                        skip(parts, PART_FIELDS * index), code, numbers, memory, adjoints, group == stop - 1
                    )
                run_backwards(steps, 0, before, slots, scales, slopes, adjoints)
                for lane in range(count if units else 0):
                    row = skip(data, int(row_numbers[lane]) * columns)
                    linear.add_gradient(row, width, skip(by_sum, lane), units, gradient)
            if len(outputs):
                return 0, RUNNING
            for weight in range(len(network.weights)):
                gradient[units * width + weight] = lane_sum(adjoints[weight_slots[weight]])
            sharing.post(loss / examples, gradient, size, skip(posts, share * (1 + size)), mark)
        as_scalars(losses)[first_step + batch] = sharing.add_up(posts, shares, size, gradient)
        status = take_step(adam, weights, size, as_scalars(losses), first_step + batch)
        if status != RUNNING:
            return batch + 1, status
    return len(batches), RUNNING
