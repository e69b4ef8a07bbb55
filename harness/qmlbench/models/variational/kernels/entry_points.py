"""What Python calls: the chain rule alone, or joined to the simulator and to Adam in one loop."""

from pathlib import Path
from typing import NamedTuple

from qmlbench.backends.jit import jit
from qmlbench.backends.native.kernels import layout, simulate
from qmlbench.backends.native.kernels.angles import add_slopes_to_columns, evaluate_angles
from qmlbench.backends.native.kernels.lanes import (
    LANES,
    Pointer,
    aligned,
    as_complexes,
    as_reals,
    as_scalars,
    inlined,
    routine,
    skip,
    spread,
)
from qmlbench.backends.native.kernels.readout import (
    apply_words,
    clear,
    expectation,
    read_columns,
    write_columns,
)
from qmlbench.models.variational.kernels.adam import GRADIENT, RUNNING, Adam, take_step
from qmlbench.models.variational.kernels.tape import run_backwards, run_forwards
from qmlbench.records.base import Array

_kernel = jit(callees=[Path(__file__).parent, Path(simulate.__file__).parent], no_rewrites=True)

# A row of `Layout.parts`. The first four are positions in `code` and `numbers`; at VARYING_AT is the list of
# the angles that change within a batch. FIRST_READING is a slot, STATES_BEFORE counts the floats that earlier
# parts have in a row of given states, and MEMORY counts `Reals`.
CODE_AT, WORDS_AT, VARYING_AT, NUMBERS_AT, FIRST_READING, STATES_BEFORE, MEMORY, PART_FIELDS = range(8)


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


@inlined
def _memory_of(code: Pointer, memory: Pointer) -> tuple[Pointer, Pointer, Pointer, Pointer, Pointer]:
    """A part's workspace, its angles on the circle, their slopes, its ket and its bra."""
    angles, vectors = code[code[layout.ANGLES_AT]], code[layout.PLANES] << code[layout.QUBITS]
    circle = skip(as_complexes(memory), code[layout.WORKSPACE])
    slopes = as_reals(skip(circle, angles))
    ket = aligned(skip(slopes, angles))
    bra = skip(ket, vectors + simulate.STAGGER)
    return as_complexes(memory), circle, slopes, as_complexes(ket), as_complexes(bra)


@routine
def _run_part(
    code: Pointer,
    numbers: Pointer,
    words: Pointer,
    angles: Pointer,
    states: Pointer,
    rows: Pointer,
    memory: Pointer,
    values: Pointer,
    readings: Pointer,
) -> None:
    workspace, circle, _, ket, _ = _memory_of(code, memory)
    evaluate_angles(angles, skip(numbers, code[layout.FIRST_SCALE]), values, circle)
    simulate.start_state(code, states, rows, ket)
    simulate.forward(code, numbers, circle, workspace, ket, LANES, True)
    for word in range(words[0]):
        readings[word] = expectation(
            ket, 1 << code[layout.QUBITS], code[layout.PLANES], skip(words, 4 * word + 1)
        )


@routine
def _undo_part(
    code: Pointer, numbers: Pointer, words: Pointer, memory: Pointer, adjoints: Pointer, by_reading: Pointer
) -> None:
    workspace, circle, slopes, ket, bra = _memory_of(code, memory)
    angles = skip(code, code[layout.ANGLES_AT])
    apply_words(ket, 1 << code[layout.QUBITS], code[layout.PLANES], words, by_reading, bra)
    clear(by_reading, words[0])
    clear(slopes, angles[0])
    simulate.backward(code, numbers, circle, workspace, ket, bra, LANES, slopes)
    add_slopes_to_columns(angles, skip(numbers, code[layout.FIRST_SCALE]), slopes, adjoints)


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
    (_, examples, members), before, last = batches.shape, tape.before, len(tape.steps)
    row_numbers = aligned(as_scalars(scratch))
    values = skip(as_reals(row_numbers), 1)
    adjoints, slopes = skip(values, tape.width), skip(values, 2 * tape.width)
    memory = skip(slopes, 2 * last)
    values[tape.width - 1] = spread(1.0)
    for batch in range(len(batches)):
        for weight in range(size):
            values[weight_slots[weight]] = spread(weights[weight])
            adjoints[weight_slots[weight]] = spread(0.0)
        loss = 0.0
        for start in range(0, examples, LANES):
            count = min(LANES, examples - start)
            for lane in range(LANES):  # idle lanes repeat the last example
                rows = skip(as_scalars(batches), (batch * examples + start + min(lane, count - 1)) * members)
                row_numbers[lane] = rows[0]
                for index in range(0, network.inputs.size, 3):
                    entry = data[rows[inputs[index + 1]] * columns + inputs[index + 2]]
                    as_scalars(values)[inputs[index] * LANES + lane] = entry
            run_forwards(steps, 0, before, slots, scales, values, slopes, adjoints)
            for index in range(len(network.parts)):
                part = skip(parts, PART_FIELDS * index)
                plan = skip(code, part[CODE_AT])
                _run_part(
                    plan,
                    skip(numbers, part[NUMBERS_AT]),
                    skip(code, part[WORDS_AT]),
                    skip(code, part[VARYING_AT]) if start else skip(plan, plan[layout.ANGLES_AT]),
                    skip(as_scalars(states), part[STATES_BEFORE] * len(table)),
                    row_numbers,
                    skip(memory, part[MEMORY]),
                    values,
                    skip(values, part[FIRST_READING]),
                )
            run_forwards(steps, before, last, slots, scales, values, slopes, adjoints)
            if len(outputs):
                for index in range(len(network.outputs)):
                    for lane in range(count):
                        outputs[start + lane, index] = as_scalars(values)[
                            network.outputs[index] * LANES + lane
                        ]
                continue
            for lane in range(count):
                loss += as_scalars(values)[network.loss * LANES + lane]
                as_scalars(adjoints)[network.loss * LANES + lane] = 1 / examples
            run_backwards(steps, before, last, slots, scales, slopes, adjoints)
            for index in range(len(network.parts)):
                part = skip(parts, PART_FIELDS * index)
                _undo_part(
                    skip(code, part[CODE_AT]),
                    skip(numbers, part[NUMBERS_AT]),
                    skip(code, part[WORDS_AT]),
                    skip(memory, part[MEMORY]),
                    adjoints,
                    skip(adjoints, part[FIRST_READING]),
                )
            run_backwards(steps, 0, before, slots, scales, slopes, adjoints)
        if len(outputs):
            break
        for weight in range(size):
            lanes, total = as_scalars(skip(adjoints, weight_slots[weight])), 0.0
            for lane in range(LANES):
                total += lanes[lane]
            weights[GRADIENT * size + weight] = total
        as_scalars(losses)[first_step + batch] = loss / examples
        status = take_step(adam, weights, size, as_scalars(losses), first_step + batch)
        if status != RUNNING:
            return batch + 1, status
    return len(batches), RUNNING
