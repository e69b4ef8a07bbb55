"""A Gram matrix as a device would measure it: with its shots, and with any correction that it applies."""

import numpy as np

from qmlbench.backends.hardware.counts import CountsProgram
from qmlbench.backends.program import Program, Seed
from qmlbench.backends.shots import sample_overlaps
from qmlbench.backends.uncompute import all_zeros, pair_by_pair
from qmlbench.records.base import Array

_LEAST_SURVIVAL = 1e-6  # shots can put a row's overlap with itself below that of a fully mixed state


def measure_gram(
    program: Program, left: Array, right: Array | None, shots: int | None, seed: Seed, *, pairs: bool = False
) -> Array:
    """(left rows, right rows), or square with no right rows. `pairs` simulates a circuit for each entry."""
    if isinstance(program, CountsProgram):
        return program.counted_overlaps(left, right, shots)
    mitigation, rng = program.backend.mitigation, np.random.default_rng(seed)
    if pairs or (shots and "readout" in mitigation):  # which needs every reading's count, not only zero's
        gram = pair_by_pair(program, left, right, shots, rng)
    else:
        gram = program.overlaps(left, right)
        if shots is not None:
            sample_overlaps(gram, shots, rng, square=right is None, diagonal=program.is_noisy)
    if "diagonal" not in mitigation:
        return gram
    if right is None:
        diagonals = [gram.diagonal()] * 2
    else:
        diagonals = [
            all_zeros(program.there_and_back, np.hstack([rows, rows]), shots, rng) for rows in (left, right)
        ]
    return _without_depolarising(gram, diagonals, mixed=0.5**program.circuit.qubits)


def _without_depolarising(gram: Array, diagonals: list[Array], mixed: float) -> Array:
    """Takes each row's circuit to leave either its state or a fully mixed one, which reads `mixed`.

    A row's overlap with itself then tells how often the state survives (Hubregtsen and others, 2022).
    """
    survivals = [np.sqrt(np.maximum((each - mixed) / (1 - mixed), _LEAST_SURVIVAL)) for each in diagonals]
    return np.clip(mixed + (gram - mixed) / np.outer(*survivals), 0, 1)
