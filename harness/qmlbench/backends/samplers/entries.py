"""Passes over a model's couplings. NumPy's temporaries for these cost as much as a short anneal."""

import numpy as np

from qmlbench.backends.jit import jit
from qmlbench.records.base import Array

_TILE = 16


@jit()
def add_sizes(rows: Array, columns: Array, values: Array, totals: Array) -> None:
    """Add the size of each coupling to the totals of its two variables."""
    row, row_total = 0, 0.0  # dimod lists a row's entries together, so its sum can stay in a register
    for entry in range(len(values)):
        if rows[entry] != row:
            totals[row] += row_total
            row, row_total = rows[entry], 0.0
        row_total += abs(values[entry])
        totals[np.uint32(columns[entry])] += abs(values[entry])
    totals[row] += row_total


@jit()
def spread(rows: Array, columns: Array, values: Array, scale: float, matrix: Array) -> None:
    """Round the scaled couplings into a symmetric matrix of zeros, whose size is a multiple of _TILE."""
    for entry in range(len(values)):
        i, j = max(rows[entry], columns[entry]), min(rows[entry], columns[entry])
        matrix[np.uint32(i), np.uint32(j)] = np.int64(np.rint(values[entry] * scale))
    for top in range(0, len(matrix), _TILE):  # by tiles, as walking down a column would miss the cache
        for left in range(0, top, _TILE):
            for j in range(left, left + _TILE):
                for i in range(top, top + _TILE):
                    matrix[np.uint32(j), np.uint32(i)] = matrix[np.uint32(i), np.uint32(j)]
        for j in range(top, top + _TILE):
            for i in range(j, top + _TILE):
                matrix[j, i] = matrix[i, j]


@jit()
def largest_field(biases: Array, matrix: Array) -> int:
    """The largest size that any variable's field has in any state."""
    largest = 0
    for i in range(len(matrix)):
        rising, total = np.int32(0), np.int32(0)
        for j in range(len(matrix)):
            rising = np.int32(rising + max(matrix[i, j], np.int32(0)))
            total = np.int32(total + matrix[i, j])
        largest = max(largest, abs(biases[i] + rising), abs(biases[i] + total - rising))
    return largest


@jit()
def rescale(values: Array, factor: float, rounded: Array) -> None:
    for at in range(len(values)):
        rounded[at] = np.int32(np.rint(np.float32(values[at]) * np.float32(factor)))


@jit()
def settle(biases: Array, matrix: Array, estimates: Array, doubt: float, states: Array) -> None:
    """Bring each read to a local minimum, given `estimates` of its fields that are within `doubt`."""
    variables = states.shape[1]
    for read in range(len(states)):
        again = True
        while again:
            again = False
            for i in range(variables):
                sign = 1 - 2 * states[read, i]
                if sign * estimates[read, i] > doubt:
                    continue
                field = biases[i]
                for j in range(variables):
                    field = np.int32(field + (matrix[i, j] & np.int32(-states[read, j])))
                if sign * field < 0:
                    states[read, i] ^= 1
                    again = True
                    for j in range(variables):
                        estimates[read, j] += sign * matrix[i, j]
