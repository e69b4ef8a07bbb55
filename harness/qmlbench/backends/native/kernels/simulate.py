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
    inlined,
    skip,
    spread,
)
from qmlbench.backends.native.kernels.readout import (
    add_probabilities,
    expectation,
    write_columns,
    write_states,
)
from qmlbench.backends.native.kernels.turns import apply_turn, undo_turn
from qmlbench.records.base import Array

_STAGGER = 6  # `Reals` between the ket and the bra, so that equal indices fall in different cache sets


def scratch_floats(workspace: int, angles: int, columns: int) -> int:
    """What `simulate` needs, besides LANES floats for each real number in a row's states and results."""
    return LANES * (2 * workspace + 3 * angles + columns + _STAGGER + 4)


@inlined
def _clear(values: Pointer, count: int) -> None:
    for index in range(count):
        values[index] = spread(0.0)


@jit(callees=Path(__file__).parent)
def simulate(
    plan: Array, constants: Array, params: Array, task: int, request: Array, scratch: Array, out: Array
) -> None:
    """Fill a row of `out` per row of `params`, or for PACKED a row per LANES rows.

    `request` is a walk for PROBABILITIES, and a list of Pauli words for EXPECTATIONS and ADJOINT. A row of
    ADJOINT holds the derivatives and then the expectation.
    """
    code, numbers, words = as_scalars(plan), as_scalars(constants), as_scalars(request)
    (count, inputs), width = params.shape, out.shape[1]
    size, planes, steps = 1 << code[layout.QUBITS], code[layout.PLANES], skip(code, code[layout.STEPS_AT])
    angles, scales = skip(code, code[layout.ANGLES_AT]), skip(numbers, code[layout.FIRST_SCALE])
    workspace = as_complexes(aligned(as_scalars(scratch)))
    circle = skip(workspace, code[layout.WORKSPACE])
    slopes = as_reals(skip(circle, angles[0]))
    columns = skip(slopes, angles[0])
    ket = as_complexes(aligned(skip(columns, inputs)))
    bra = as_complexes(skip(as_reals(ket), size * planes + _STAGGER))
    results = skip(as_reals(bra), size * planes if task == layout.ADJOINT else 0)
    for start in range(0, count, LANES):
        rows, target = min(LANES, count - start), skip(as_scalars(out), start * width)
        for row in range(LANES):
            source = skip(as_scalars(params), (start + min(row, rows - 1)) * inputs)
            for column in range(inputs):
                as_scalars(columns)[column * LANES + row] = source[column]
        evaluate_angles(angles, scales, columns, circle)
        if task == layout.PACKED:
            ket = as_complexes(skip(as_scalars(out), start // LANES * width))
        _clear(as_reals(ket), size * planes)
        as_reals(ket)[0] = spread(1.0)
        for step in range(1, steps[0] + 1):
            record = skip(code, steps[step])
            if record[0] == layout.TURN:
                apply_turn(
                    record,
                    code,
                    numbers,
                    circle,
                    skip(workspace, record[7] if task == layout.ADJOINT else 0),
                    ket,
                )
            elif record[0] == layout.DIAGONAL:
                apply_diagonal(record, code, circle, workspace, ket)
            else:
                apply_dense(record, code, numbers, workspace, ket, rows, 1.0)
        if task == layout.STATES:
            write_states(ket, size, planes, target, rows)
        if task in (layout.STATES, layout.PACKED):
            continue
        _clear(results, width)
        if task == layout.PROBABILITIES:
            add_probabilities(ket, planes, words, results)
        else:
            for word in range(words[0]):
                value = expectation(ket, size, planes, skip(words, 4 * word + 1), bra, task == layout.ADJOINT)
                results[width - words[0] + word] = value
        if task == layout.ADJOINT:
            _clear(slopes, angles[0])
            for step in range(steps[0], 0, -1):
                record = skip(code, steps[step])
                if record[0] == layout.TURN:
                    undo_turn(record, code, numbers, circle, skip(workspace, record[7]), ket, bra, slopes)
                elif record[0] == layout.DIAGONAL:
                    undo_diagonal(record, code, circle, workspace, ket, bra, slopes)
                else:
                    apply_dense(record, code, numbers, workspace, ket, rows, -1.0)
                    apply_dense(record, code, numbers, workspace, bra, rows, -1.0)
            add_slopes_to_columns(angles, scales, slopes, results)
        write_columns(results, width, target, rows)


SIGNATURE = (
    types.int64[::1],
    types.float64[::1],
    types.Array(types.float64, 2, "C", readonly=True),
    types.int64,
    types.int64[::1],
    types.float64[::1],
    types.float64[:, ::1],
)
