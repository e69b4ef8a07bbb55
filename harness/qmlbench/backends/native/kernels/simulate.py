"""The interpreter: takes LANES rows at a time through a plan, and reads out what was asked."""

from pathlib import Path

from numba import types

from qmlbench.backends.jit import jit
from qmlbench.backends.native.kernels import layout
from qmlbench.backends.native.kernels.angles import add_slopes_to_columns, evaluate_angles
from qmlbench.backends.native.kernels.dense import apply_dense
from qmlbench.backends.native.kernels.diagonals import apply_diagonal, undo_diagonal
from qmlbench.backends.native.kernels.lanes import (
    LANES,
    Pointer,
    aligned,
    as_complexes,
    as_reals,
    as_scalars,
    pasted,
    skip,
    spread,
)
from qmlbench.backends.native.kernels.readout import (
    add_probabilities,
    apply_words,
    clear,
    expectation,
    read_columns,
    read_states,
    write_columns,
    write_states,
)
from qmlbench.backends.native.kernels.turns import apply_turn, undo_turn
from qmlbench.records.base import Array

STAGGER = 6  # `Reals` between the ket and the bra, so that equal indices fall in different cache sets


def scratch_floats(workspace: int, angles: int, columns: int) -> int:
    """What `simulate` needs, besides LANES floats for each real number in a row's states and results."""
    return LANES * (2 * workspace + 3 * angles + columns + STAGGER + 5)


@pasted
def start_state(code: Pointer, states: Pointer, rows: Pointer, ket: Pointer) -> None:
    """|0...0>, or if the plan takes given states, in each lane the row of `states` that `rows` names."""
    if code[layout.START_AT]:
        read_states(states, rows, code[layout.PLANES], skip(code, code[layout.START_AT]), ket)
    else:
        clear(as_reals(ket), code[layout.PLANES] << code[layout.QUBITS])
        as_reals(ket)[0] = spread(1.0)


@pasted
def forward(
    code: Pointer, numbers: Pointer, circle: Pointer, workspace: Pointer, ket: Pointer, rows: int, keep: bool
) -> None:
    """`keep` gives each turn its own place in the workspace, where `backward` finds its matrices."""
    steps = skip(code, code[layout.STEPS_AT])
    for step in range(1, steps[0] + 1):
        record = skip(code, steps[step])
        if record[0] == layout.TURN:
            apply_turn(record, code, numbers, circle, skip(workspace, record[3] * keep), ket)
        elif record[0] == layout.DIAGONAL:
            apply_diagonal(record, code, circle, workspace, ket)
        else:
            apply_dense(record, code, numbers, workspace, ket, rows, 1.0)


@pasted
def backward(
    code: Pointer,
    numbers: Pointer,
    circle: Pointer,
    workspace: Pointer,
    ket: Pointer,
    bra: Pointer,
    rows: int,
    slopes: Pointer,
) -> None:
    steps = skip(code, code[layout.STEPS_AT])
    for step in range(steps[0], 0, -1):
        record = skip(code, steps[step])
        if record[0] == layout.TURN:
            undo_turn(record, code, numbers, circle, skip(workspace, record[3]), ket, bra, slopes)
        elif record[0] == layout.DENSE:
            apply_dense(record, code, numbers, workspace, ket, rows, -1.0)
            apply_dense(record, code, numbers, workspace, bra, rows, -1.0)
        elif code[layout.PLANES] == 2:
            undo_diagonal(record, code, circle, workspace, ket, bra, slopes)
        else:  # only signs, which are their own inverse
            apply_diagonal(record, code, circle, workspace, ket)
            apply_diagonal(record, code, circle, workspace, bra)


@jit(callees=Path(__file__).parent, no_rewrites=True)
def simulate(
    plan: Array,
    constants: Array,
    params: Array,
    states: Array,
    weights: Array,
    task: int,
    request: Array,
    scratch: Array,
    out: Array,
) -> None:
    """Fill a row of `out` per row of `params`, or for PACKED a row per LANES rows.

    `states` has a row of floats for each, if the plan takes given states. `request` is a walk for
    PROBABILITIES, and a list of Pauli words for EXPECTATIONS and ADJOINT. A row of ADJOINT holds the
    derivatives of the words' sum under a row of `weights` (all 1 if it is empty), then each expectation.
    """
    code, numbers, words = as_scalars(plan), as_scalars(constants), as_scalars(request)
    (count, inputs), width = params.shape, out.shape[1]
    size, planes, adjoint = 1 << code[layout.QUBITS], code[layout.PLANES], task == layout.ADJOINT
    angles, scales = skip(code, code[layout.ANGLES_AT]), skip(numbers, code[layout.FIRST_SCALE])
    workspace = as_complexes(aligned(as_scalars(scratch)))
    circle = skip(workspace, code[layout.WORKSPACE])
    slopes = as_reals(skip(circle, angles[0]))
    row_numbers = as_scalars(skip(slopes, angles[0]))
    columns = skip(slopes, angles[0] + 1)
    ket = as_complexes(aligned(skip(columns, inputs)))
    bra = as_complexes(skip(as_reals(ket), size * planes + STAGGER))
    results = skip(as_reals(bra), size * planes * adjoint)
    factors = skip(results, width)
    for start in range(0, count, LANES):
        rows, target = min(LANES, count - start), skip(as_scalars(out), start * width)
        read_columns(skip(as_scalars(params), start * inputs), inputs, rows, columns)
        evaluate_angles(angles, scales, columns, circle)
        if task == layout.PACKED:
            ket = as_complexes(skip(as_scalars(out), start // LANES * width))
        for lane in range(LANES):
            row_numbers[lane] = start + min(lane, rows - 1)
        start_state(code, as_scalars(states), row_numbers, ket)
        forward(code, numbers, circle, workspace, ket, rows, adjoint)
        if task == layout.STATES:
            write_states(ket, size, planes, target, rows)
        elif task != layout.PACKED:
            clear(results, width)
            if task == layout.PROBABILITIES:
                add_probabilities(ket, planes, words, results)
            else:
                for word in range(words[0]):
                    results[width - words[0] + word] = expectation(
                        ket, size, planes, skip(words, 4 * word + 1)
                    )
            if adjoint:
                if len(weights):
                    read_columns(skip(as_scalars(weights), start * words[0]), words[0], rows, factors)
                else:
                    for word in range(words[0]):
                        factors[word] = spread(1.0)
                apply_words(ket, size, planes, words, factors, bra)
                clear(slopes, angles[0])
                backward(code, numbers, circle, workspace, ket, bra, rows, slopes)
                add_slopes_to_columns(angles, scales, slopes, results)
            write_columns(results, width, target, rows)


_TABLE = types.Array(types.float64, 2, "C", readonly=True)
SIGNATURE = (
    types.int64[::1],
    types.float64[::1],
    _TABLE,
    _TABLE,
    _TABLE,
    types.int64,
    types.int64[::1],
    types.float64[::1],
    types.float64[:, ::1],
)
