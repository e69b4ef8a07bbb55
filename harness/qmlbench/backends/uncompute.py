"""Overlaps as hardware measures them: a circuit for each pair of rows, which works on every backend."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from qmlbench.backends.memory import require_memory
from qmlbench.records.base import Array

if TYPE_CHECKING:
    from qmlbench.backends.hardware.counts import CountsProgram
    from qmlbench.backends.program import Program, Seed

_BLOCK_AMPLITUDES = 1 << 20
_MOST_PAIRS = 2048  # small blocks let a time budget stop a slow backend


def pair_by_pair(
    program: Program, left: Array, right: Array | None, shots: int | None = None, seed: Seed = None
) -> Array:
    """How often all zeros are read after a left row's circuit and the inverse of a right row's.

    The result is (left rows, right rows). With no right rows it is square, and mirrored from above.
    """
    others = left if right is None else right
    require_memory(32 * len(left) * len(others), f"A {len(left)} x {len(others)} Gram matrix")
    gram = np.ones((len(left), len(others)))
    if right is None:  # only noise makes a row's overlap with itself worth measuring
        rows, columns = np.triu_indices(len(left), 0 if program.is_noisy else 1)
    else:
        rows, columns = np.indices(gram.shape).reshape(2, -1)
    rng = np.random.default_rng(seed)
    step = _block_rows(program)
    for start in range(0, len(rows), step):
        row, column = rows[start : start + step], columns[start : start + step]
        gram[row, column] = all_zeros(
            program.there_and_back, np.hstack([left[row], others[column]]), shots, rng
        )
    if right is None:
        gram[columns, rows] = gram[rows, columns]
    return gram


def all_zeros(program: Program, params: Array, shots: int | None, rng: np.random.Generator) -> Array:
    """How often every qubit reads 0, for each row."""
    if program.backend.gives_only_counts:
        return cast("CountsProgram", program).all_zeros(params, shots)
    frequencies, step = np.empty(len(params)), _block_rows(program)
    for start in range(0, len(params), step):
        rows = params[start : start + step]
        readings = program.probabilities(rows) if shots is None else program.sample(rows, shots, rng) / shots
        frequencies[start : start + step] = readings[:, 0]
    return frequencies


def _block_rows(program: Program) -> int:
    return max(1, min(_BLOCK_AMPLITUDES >> program.circuit.qubits, _MOST_PAIRS))
