"""Overlaps as hardware measures them: a circuit for each pair of rows, which works on every backend."""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from qmlbench.backends.memory import require_memory
from qmlbench.records.base import Array

if TYPE_CHECKING:
    from qmlbench.backends.program import Program, Seed

_BLOCK_AMPLITUDES = 1 << 20
_MOST_PAIRS = 2048  # small blocks let a time budget stop a slow backend
_there_and_back: WeakKeyDictionary[Program, Program] = WeakKeyDictionary()


def pair_by_pair(
    program: Program, left: Array, right: Array | None, shots: int | None = None, seed: Seed = None
) -> Array:
    """How often all zeros are read after a left row's circuit and the inverse of a right row's.

    The result is (left rows, right rows). With no right rows it is square, and mirrored from above.
    """
    others = left if right is None else right
    require_memory(32 * len(left) * len(others), f"A {len(left)} x {len(others)} Gram matrix")
    if program not in _there_and_back:
        circuit = program.circuit.then(program.circuit.inverse())
        _there_and_back[program] = program.backend.compile(circuit, program.noise)
    doubled = _there_and_back[program]
    gram = np.ones((len(left), len(others)))
    if right is None:  # only noise makes a row's overlap with itself worth measuring
        rows, columns = np.triu_indices(len(left), 0 if program.noise else 1)
    else:
        rows, columns = np.indices(gram.shape).reshape(2, -1)
    rng = np.random.default_rng(seed)
    step = max(1, min(_BLOCK_AMPLITUDES >> program.circuit.qubits, _MOST_PAIRS))
    for start in range(0, len(rows), step):
        row, column = rows[start : start + step], columns[start : start + step]
        params = np.hstack([left[row], others[column]])
        if shots is None:
            gram[row, column] = doubled.probabilities(params)[:, 0]
        else:
            gram[row, column] = doubled.sample(params, shots, rng)[:, 0] / shots
    if right is None:
        gram[columns, rows] = gram[rows, columns]
    return gram
