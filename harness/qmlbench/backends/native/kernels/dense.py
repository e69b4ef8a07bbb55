"""Constant matrices on two or more qubits. Each visit of the walk is one vector, at index ^ offsets[...]."""

from numba.cpython.unsafe.numbers import trailing_zeros

from qmlbench.backends.native.kernels.lanes import (
    LANES,
    Pointer,
    as_scalars,
    conj,
    inlined,
    join,
    routine,
    skip,
)
from qmlbench.backends.native.kernels.layout import WIDE
from qmlbench.backends.native.kernels.products import three_dots


@inlined
def _apply_narrow(
    matrix: Pointer, size: int, walk: Pointer, offsets: Pointer, vector: Pointer, state: Pointer
) -> None:
    index = walk[1]
    for visit in range(1, walk[0] + 1):
        for column in range(size):
            vector[column] = state[index ^ offsets[column]]
        for row in range(0, size, 2):
            upper = lower = join(0.0, 0.0)
            for column in range(size):
                at = 2 * (row * size + column)
                upper += join(matrix[at], matrix[at + 1]) * vector[column]
                lower += join(matrix[at + 2 * size], matrix[at + 2 * size + 1]) * vector[column]
            state[index ^ offsets[row]], state[index ^ offsets[row + 1]] = upper, lower
        index ^= walk[2 + trailing_zeros(visit)]


@inlined
def _apply_wide(
    matrix: Pointer, size: int, walk: Pointer, offsets: Pointer, panel: Pointer, state: Pointer, rows: int
) -> None:
    """Lanes hold (visit, row) pairs, so that a lone row fills them too."""
    results, amplitudes, filled, index = skip(panel, size), as_scalars(state), 0, walk[1]
    homes = as_scalars(skip(results, size + 2))  # the index and row that each lane came from
    for visit in range(1, walk[0] + 1):
        for row in range(rows):
            homes[2 * filled], homes[2 * filled + 1] = index, row
            for column in range(size):
                source, entry = 2 * LANES * (index ^ offsets[column]) + row, as_scalars(skip(panel, column))
                entry[filled], entry[filled + LANES] = amplitudes[source], -amplitudes[source + LANES]
            filled += 1
            if filled == LANES or (visit == walk[0] and row == rows - 1):
                _multiply(matrix, size, panel, results)
                for slot in range(filled):
                    home, owner = int(homes[2 * slot]), int(homes[2 * slot + 1])
                    for column in range(size):
                        target = 2 * LANES * (home ^ offsets[column]) + owner
                        entry = as_scalars(skip(results, column))
                        amplitudes[target], amplitudes[target + LANES] = entry[slot], entry[slot + LANES]
                filled = 0
        index ^= walk[2 + trailing_zeros(visit)]


@inlined
def _multiply(matrix: Pointer, size: int, conjugates: Pointer, results: Pointer) -> None:
    for row in range(0, size, 3):
        first = skip(matrix, 2 * size * row)
        second, third = (
            skip(matrix, 2 * size * min(row + 1, size - 1)),
            skip(matrix, 2 * size * min(row + 2, size - 1)),
        )
        a, b, c = three_dots(conjugates, size, first, second, third, 2, 1)
        results[row], results[row + 1], results[row + 2] = conj(a), conj(b), conj(c)


@routine
def apply_dense(
    record: Pointer, code: Pointer, matrix: Pointer, workspace: Pointer, state: Pointer, rows: int
) -> None:
    walk, size, offsets = skip(code, record[1]), code[record[2]], skip(code, record[2] + 1)
    if size == 4:  # a known size unrolls
        _apply_narrow(matrix, 4, walk, offsets, workspace, state)
    elif size < WIDE:
        _apply_narrow(matrix, size, walk, offsets, workspace, state)
    else:
        _apply_wide(matrix, size, walk, offsets, workspace, state, rows)
