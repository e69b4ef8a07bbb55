"""Quantum minimum search (Liu et al. 2021) on Grover-Long circuits, for many lists at once."""

from functools import lru_cache
from math import sqrt

import numpy as np

from qmlbench.backends.ledger import charge, unrecorded
from qmlbench.backends.program import Program, Seed
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.encoding import register_size
from qmlbench.circuits.grover import grover_circuit, grover_long_schedule, grover_params
from qmlbench.errors import InputError
from qmlbench.records.base import Array

MAX_ITEMS = 1024
_MANY_MARKED = 1 / 9
_GROWTH = 6 / 5


@lru_cache(maxsize=32)
def grover_program(backend: str, items: int, rounds: int) -> Program:
    with unrecorded(compiling=True):
        return get_backend(backend).compile(grover_circuit(items, rounds))


class MinimumSearch:
    """Mark the values below the best so far, amplify them, measure once, and keep what is lower.

    The number marked is never counted. Its guess starts at half the list, halves with each gain, and
    cycles through the other powers of two on misses. A search stops after ceil(log2 items) + `retries`
    misses in a row, so it can be wrong: `found` counts the `searches` that ended on a true minimum.
    `oracle_calls` are the Grover rounds plus one look-up of each index tried. `latest_calls` has
    them for each of the last lists searched.
    """

    def __init__(self, items: int, backend: str = "native", retries: int = 0, seed: Seed = None) -> None:
        if not 1 <= items <= MAX_ITEMS:
            raise InputError(f"Minimum search takes 1 to {MAX_ITEMS} items, not {items}.")
        self.items, self.backend, self.qubits = items, backend, register_size(items)
        self.searches = self.found = self.oracle_calls = self._most_rounds = 0
        self._patience = self.qubits + retries
        self._rng = np.random.default_rng(seed)
        self._guesses = np.minimum(1 << np.arange(self.qubits), items)
        schedules = [grover_long_schedule(items, guess) for guess in self._guesses]
        self._rounds, self._phases = map(np.array, zip(*schedules, strict=True))
        self._distributions: dict[tuple[int, int, bytes], Array] = {}

    @property
    def depth(self) -> int:
        """Of the longest circuit run so far."""
        return grover_program(self.backend, self.items, self._most_rounds).circuit.depth

    def __call__(self, values: Array, start: Array | None = None) -> Array:
        """An index for each row of `values`, searching from `start` or from a random one."""
        best = self._rng.integers(self.items, size=len(values)) if start is None else start.copy()
        lowest = values[np.arange(len(values)), best]
        gains, misses = np.zeros((2, len(values)), dtype=int)
        calls = np.ones(len(values), dtype=int)
        reach = 1.0
        while (active := np.flatnonzero(misses < self._patience)).size:
            guess = (np.maximum(self.qubits - 1 - gains[active], 0) - misses[active]) % self.qubits
            random_rounds = self._rng.integers(np.ceil(reach) + 1, size=active.size)
            many = self._guesses[guess] > _MANY_MARKED * self.items
            rounds = np.where(many, random_rounds, self._rounds[guess])
            measured = self._measure(values[active] < lowest[active, None], guess, rounds)
            calls[active] += rounds + 1
            gained = values[active, measured] < lowest[active]
            winners = active[gained]
            best[winners], lowest[winners] = measured[gained], values[winners, measured[gained]]
            gains[winners] += 1
            misses[active] = np.where(gained, 0, misses[active] + 1)
            reach = min(reach * _GROWTH, sqrt(self.items))
        self.searches += len(values)
        self.oracle_calls += int(calls.sum())
        self.latest_calls = calls
        self.found += int((lowest == values.min(axis=1)).sum())
        return best

    def _measure(self, marks: Array, guess: Array, rounds: Array) -> Array:
        """One shot of each circuit. Equal circuits are simulated once and charged every time."""
        keys = list(zip(rounds.tolist(), guess.tolist(), map(bytes, np.packbits(marks, axis=1)), strict=True))
        unseen = {key: row for row, key in enumerate(keys) if key not in self._distributions}
        charge(circuits=len(keys) - len(unseen), shots=len(keys))
        for count in sorted({key[0] for key in unseen}):
            rows = [row for key, row in unseen.items() if key[0] == count]
            params = grover_params(marks[rows], self._phases[guess[rows]])
            chances = grover_program(self.backend, self.items, count).probabilities(params)
            cumulative = np.cumsum(chances[:, : self.items], axis=1, dtype=np.float64)
            self._distributions.update(zip([keys[row] for row in rows], cumulative, strict=True))
            self._most_rounds = max(self._most_rounds, count)
        cumulative = np.array([self._distributions[key] for key in keys])
        return (cumulative[:, :-1] <= self._rng.random((len(keys), 1)) * cumulative[:, -1:]).sum(axis=1)


class DieSearch(MinimumSearch):
    """The same search with a fair die in place of the circuit, which shows what the circuit adds.

    On a few items it does as well as the circuit, since the misses that are allowed try every item.
    """

    def _measure(self, marks: Array, guess: Array, rounds: Array) -> Array:
        return self._rng.integers(self.items, size=len(marks))
