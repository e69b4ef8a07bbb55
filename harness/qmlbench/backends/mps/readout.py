"""Amplitudes, probabilities and expectations of a chain.

An *environment* is the product of a state with itself over the sites on one side of a bond. It is a matrix
for each row, from the bra's bond to the ket's. Sites here are (rows, left bond, 2, right bond).
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from qmlbench.backends.mps.chain import Chain, times
from qmlbench.backends.program import marginal
from qmlbench.circuits.gate_matrices import FIXED
from qmlbench.circuits.pauli import PauliWord
from qmlbench.records.base import Array

_PAULI_CORES = {axis: FIXED[axis.lower()].reshape(1, 2, 2, 1, 1) for axis in "XYZ"}


def amplitudes(chain: Chain) -> Array:
    """(rows, 2**qubits)."""
    so_far = np.ones((chain.rows, 1, 1))
    for site in map(_rows_first, chain.sites):
        rows, left, _, right = site.shape
        so_far = (so_far @ site.reshape(rows, left, 2 * right)).reshape(rows, -1, right)
    return so_far[:, :, 0]


def probabilities(chain: Chain, qubits: Sequence[int]) -> Array:
    """(rows, 2**measured qubits). The environment branches in two at each of those."""
    branches = np.ones((chain.rows, 1, 1, 1))
    for qubit, site in enumerate(_rows_first(site)[:, None] for site in chain.sites):
        if qubit in qubits:
            halves = [_advance(branches, half, half) for half in np.split(site, 2, axis=-2)]
            branches = np.stack(halves, axis=2).reshape(chain.rows, -1, *halves[0].shape[2:])
        else:
            branches = _advance(branches, site, site)
    return marginal(np.maximum(branches[:, :, 0, 0].real, 0), tuple(map(sorted(qubits).index, qubits)))


def expectations(chain: Chain, words: Sequence[PauliWord]) -> Array:
    """(rows, words). A word costs only the sites from its first qubit to its last."""
    sites, edge = list(map(_rows_first, chain.sites)), np.ones((chain.rows, 1, 1))

    def advance(environment: Array, site: Array) -> Array:
        return _advance(environment, site, site)

    before = list(accumulate(sites, advance, initial=edge))
    after = list(accumulate((site.swapaxes(1, 3) for site in sites[::-1]), advance, initial=edge))[::-1]
    values = np.empty((chain.rows, len(words)))
    for index, word in enumerate(words):
        first, last, axes = word[0][0], word[-1][0], dict(word)
        environment = before[first]
        for qubit in range(first, last + 1):
            ket = sites[qubit]
            if qubit in axes:
                ket = _rows_first(times(_PAULI_CORES[axes[qubit]], chain.sites[qubit]))
            environment = _advance(environment, sites[qubit], ket)
        values[:, index] = np.einsum("rab,rab->r", environment, after[last + 1]).real
    return values


def _rows_first(site: Array) -> Array:
    return np.ascontiguousarray(site.transpose(3, 0, 1, 2))


def _advance(environment: Array, bra: Array, ket: Array) -> Array:
    """The environment one site further to the right."""
    *batch, left, values, right = ket.shape
    half = environment @ ket.reshape(*batch, left, values * right)
    half = half.reshape(*half.shape[:-2], left * values, right)
    return bra.conj().reshape(*batch, left * values, right).mT @ half
