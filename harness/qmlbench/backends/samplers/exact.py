"""The ground state, by enumeration."""

from typing import Any

import dimod
import numpy as np

from qmlbench.backends.ledger import charge
from qmlbench.backends.samplers.options import known_options
from qmlbench.errors import UnavailableError
from qmlbench.records.base import Array

MAX_VARIABLES = 32
_INNER = 12  # variables whose states make one row of a block of energies
_ROWS = 32


class EnumeratingSampler(dimod.Sampler):
    """Returns one ground state. Unlike `dimod.ExactSolver` it keeps no others, so memory stays small."""

    parameters: dict[str, list[str]] = {}
    properties: dict[str, Any] = {"max_variables": MAX_VARIABLES}

    def sample(self, bqm: dimod.BinaryQuadraticModel, **unknown: Any) -> dimod.SampleSet:
        known_options(self, unknown)
        if bqm.num_variables > MAX_VARIABLES:
            raise UnavailableError(
                f"The exact solver takes up to {MAX_VARIABLES} variables, and this problem has "
                f"{bqm.num_variables}. Use fewer bits or a lower degree, or another solver."
            )
        labels = list(bqm.variables)
        linear, (rows, columns, values), _ = bqm.change_vartype("BINARY", False).to_numpy_vectors(labels)
        matrix = np.diag(linear.astype(float))
        matrix[np.minimum(rows, columns), np.maximum(rows, columns)] = values
        state = _ground_state(matrix)
        state = state if bqm.vartype is dimod.BINARY else 2 * state - 1
        return dimod.SampleSet.from_samples_bqm((state[None], labels), bqm)


def _ground_state(upper: Array) -> Array:
    """Split the variables in two: the energies of all pairs of part states are one matrix product."""
    split = min(_INNER, len(upper))
    inner = _states(0, 2**split, split)
    inner_energies = ((inner @ upper[:split, :split]) * inner).sum(axis=1)
    fields = upper[:split, split:].T @ inner.T
    best, ground, outer_count = np.inf, inner[0], 2 ** (len(upper) - split)
    for start in range(0, outer_count, _ROWS):
        charge()
        outer = _states(start, min(start + _ROWS, outer_count), len(upper) - split)
        energies = outer @ fields
        energies += inner_energies
        lowest = energies.min(axis=1) + ((outer @ upper[split:, split:]) * outer).sum(axis=1)
        row = lowest.argmin()
        if lowest[row] < best:
            best, ground = lowest[row], np.concatenate([inner[energies[row].argmin()], outer[row]])
    return ground.astype(np.int8)


def _states(start: int, stop: int, bits: int) -> Array:
    return (np.arange(start, stop)[:, None] >> np.arange(bits) & 1).astype(float)
