"""Constant matrices on two or more qubits. Each visit of the walk is one vector, at index ^ offsets[...]."""

from typing import TypeAlias

from numba.cpython.unsafe.numbers import trailing_zeros

from qmlbench.backends.native.kernels.lanes import (
    LANES,
    Complexes,
    Pointer,
    as_scalars,
    imag,
    inlined,
    join,
    real,
    routine,
    skip,
)
from qmlbench.backends.native.kernels.layout import WIDE
from qmlbench.backends.native.kernels.products import three_dots

# Floats from one row of a matrix to the next, from one column to the next, and the sign of imaginary parts.
View: TypeAlias = tuple[int, int, float]


@inlined
def _apply_narrow(
    matrix: Pointer, view: View, size: int, walk: Pointer, offsets: Pointer, vector: Pointer, state: Pointer
) -> None:
    (down, across, sign), index = view, walk[1]
    for visit in range(1, walk[0] + 1):
        for column in range(size):
            vector[column] = _with_sign(state[index ^ offsets[column]], sign)
        for row in range(0, size, 2):
            upper = lower = join(0.0, 0.0)
            for column in range(size):
                at = row * down + column * across
                upper += join(matrix[at], matrix[at + 1]) * vector[column]
                lower += join(matrix[at + down], matrix[at + down + 1]) * vector[column]
            state[index ^ offsets[row]] = _with_sign(upper, sign)
            state[index ^ offsets[row + 1]] = _with_sign(lower, sign)
        index ^= walk[3 + trailing_zeros(visit)]


@inlined
def _with_sign(value: Complexes, sign: float) -> Complexes:
    return join(real(value), imag(value) * sign)


@inlined
def _apply_wide(
    matrix: Pointer,
    view: View,
    size: int,
    walk: Pointer,
    offsets: Pointer,
    panel: Pointer,
    state: Pointer,
    rows: int,
) -> None:
    """Lanes hold (visit, row) pairs, so that a lone row fills them too."""
    (down, across, sign), results = view, skip(panel, size)
    homes = as_scalars(skip(results, size + 2))  # where in the state each lane came from
    amplitudes, filled, index = as_scalars(state), 0, walk[1]
    for visit in range(1, walk[0] + 1):
        for row in range(rows):
            home, entries = 2 * LANES * index + row, skip(as_scalars(panel), filled)
            homes[filled], filled = home, filled + 1
            for column in range(size):
                at, source = 2 * LANES * column, home ^ 2 * LANES * offsets[column]
                entries[at], entries[at + LANES] = amplitudes[source], -sign * amplitudes[source + LANES]
            if filled < LANES and (visit < walk[0] or row < rows - 1):
                continue
            for top in range(0, size, 3):
                first = skip(matrix, top * down)
                second, third = skip(first, down * (top + 1 < size)), skip(first, 2 * down * (top + 2 < size))
                results[top], results[top + 1], results[top + 2] = three_dots(
                    panel, size, first, second, third, across, 1
                )
            for slot in range(filled):
                home, entries = int(homes[slot]), skip(as_scalars(results), slot)
                for column in range(size):
                    at, target = 2 * LANES * column, home ^ 2 * LANES * offsets[column]
                    amplitudes[target], amplitudes[target + LANES] = entries[at], -sign * entries[at + LANES]
            filled = 0
        index ^= walk[3 + trailing_zeros(visit)]


@routine
def apply_dense(
    record: Pointer,
    code: Pointer,
    numbers: Pointer,
    workspace: Pointer,
    state: Pointer,
    rows: int,
    sign: float,
) -> None:
    """A `sign` of -1 applies the inverse, as the transpose between two conjugations."""
    walk, size, offsets = skip(code, record[1]), code[record[2]], skip(code, record[2] + 1)
    matrix, view = skip(numbers, record[3]), (2 * size, 2, sign) if sign > 0 else (2, 2 * size, sign)
    if size == 4 and sign > 0:  # the commonest case unrolls
        _apply_narrow(matrix, (8, 2, 1.0), 4, walk, offsets, workspace, state)
    elif size < WIDE:
        _apply_narrow(matrix, view, size, walk, offsets, workspace, state)
    else:
        _apply_wide(matrix, view, size, walk, offsets, workspace, state, rows)
