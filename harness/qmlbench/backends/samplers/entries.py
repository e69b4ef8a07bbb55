"""Passes over a model's list of couplings. NumPy's temporaries for these cost as much as a short anneal."""

import numpy as np

from qmlbench.backends.jit import jit
from qmlbench.records.base import Array


@jit()
def add_sizes(rows: Array, columns: Array, values: Array, totals: Array) -> None:
    for entry in range(len(values)):
        totals[rows[entry]] += abs(values[entry])
        totals[columns[entry]] += abs(values[entry])


@jit()
def spread(rows: Array, columns: Array, values: Array, scale: float, whole: Array, nearby: Array) -> None:
    """Round couplings into `nearby`, and into the rows of `whole` unless it is empty."""
    for entry in range(len(values)):
        i, j, value = rows[entry], columns[entry], np.int64(np.rint(values[entry] * scale))
        if len(whole):
            whole[i, j] = whole[j, i] = value
        if i >> 5 == j >> 5:
            nearby[i, 0, j & 31] = nearby[j, 0, i & 31] = value
            nearby[i, 1, j & 31] = nearby[j, 1, i & 31] = -value


@jit()
def add_energies(rows: Array, columns: Array, values: Array, ones: Array, energies: Array) -> None:
    """`ones` is (variables, reads). BLAS would leave its threads spinning against the next anneal."""
    for entry in range(len(values)):
        i, j, value = rows[entry], columns[entry], values[entry]
        for read in range(len(energies)):
            energies[read] += value * ones[i, read] * ones[j, read]
