"""Peers that compute a Gram matrix pair by pair, and would take too long to do all of it."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from bench.peers.workload import Entrant, SelfTimed

from qmlbench.records.base import Array

Pairs = Callable[[Array, Array], Array]  # (rows, columns) -> those entries


def scaled_from_pairs(peer: str, build: Callable[[], Pairs], size: int, sample: int) -> tuple[str, Entrant]:
    """The name and entrant of a peer that is timed on a `sample` of the pairs above a matrix's diagonal."""
    rng, pairs = np.random.default_rng(0), size * (size - 1) // 2
    rows, columns = np.sort([rng.choice(size, 2, replace=False) for _ in range(sample)]).T
    note = f"timed on {sample} pairs, and scaled to {pairs:,}"

    def entrant() -> Callable[[], SelfTimed]:
        compute = build()

        def call() -> SelfTimed:
            start = perf_counter()
            values = compute(rows, columns)
            return SelfTimed((perf_counter() - start) * pairs / sample, (rows, columns, values), note)

        return call

    return f"{peer} (scaled from a sample)", entrant


def difference_on_pairs(ours: Array, theirs: Any) -> float:
    rows, columns, values = theirs
    return relative_difference(ours[rows, columns], values)


def relative_difference(ours: Array, theirs: Array) -> float:
    """Overlaps on many qubits can be so small that any absolute tolerance would pass them."""
    return float(np.abs(theirs / ours - 1).max())
