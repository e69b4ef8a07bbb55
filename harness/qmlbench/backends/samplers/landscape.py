"""A QUBO in the integers that the Metropolis kernels work on, and the temperatures that suit it."""

from math import frexp, ldexp, log, sqrt

import dimod
import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import coo_array

from qmlbench.backends.samplers import entries, sweeps
from qmlbench.backends.samplers.sweeps import BLOCK, EXPONENTIALS, NEVER
from qmlbench.backends.threads import in_parallel
from qmlbench.errors import InputError
from qmlbench.records.base import Array

_QUENCH = np.zeros(1000, dtype=np.float32)
_PROBE_SEEDS = np.random.RandomState(0).randint(2**62, size=5, dtype=np.int64)
_FINEST_GAP = 32  # times the rounding error of a field; a smaller gap may be an artefact of 32 bits
_ABREAST_VARIABLES = 80
_SCORED_AT_ONCE = 128
_HOT = 4.0  # the stiffest variable's gap, in units of the first temperature
_NOISE = 2.5  # a variable sleeps while its gaps are all below this many times the temperature


class Landscape:
    """Holds 32-bit coefficients, or 64-bit ones if the gaps around local minima are too fine for those."""

    def __init__(self, bqm: dimod.BinaryQuadraticModel) -> None:
        binary = bqm if bqm.vartype is dimod.BINARY else bqm.change_vartype(dimod.BINARY, inplace=False)
        linear, (rows, columns, values), self._offset = binary.to_numpy_vectors(list(bqm.variables))
        self._linear, self._variables = linear.astype(float), len(linear)
        self._entries = np.asarray(rows, np.int32), np.asarray(columns, np.int32), np.asarray(values, float)
        self._size = -(-self._variables // BLOCK) * BLOCK
        # Whole rows move about ten times as many couplings a cycle as sparse ones do.
        self._dense = self._size**2 <= max(2**14, 20 * len(values))
        self._awake = np.full(self._size, NEVER, dtype=np.int32)
        self._awake[: self._variables] = 0
        self._reach = np.abs(self._linear)
        entries.add_sizes(*self._entries, self._reach)
        self._largest = float(self._reach.max())
        if not self._largest < np.inf:
            raise InputError("The model has a bias that is NaN or infinite.")
        self._matters = self._reach > 1e-14 * self._largest  # the others have only rounding errors
        self._quantise(np.int32)
        rounding = sqrt(self._size / 12) / self._scale  # each term is off by up to half a unit, at random
        if (self._gaps[self._matters] < _FINEST_GAP * rounding).any() and self._was_rounded():
            self._quantise(np.int64)

    def beta_range(self) -> tuple[float, float]:
        """From where the stiffest variable still moves to where the loosest has settled.

        Gaps at local minima set it, so one tiny coupling cannot stretch it, as it does neal's default.
        """
        gaps = self._gaps[self._matters & (self._gaps > 1e-9 * self._reach)]
        widest, finest = (gaps.max(), gaps.min()) if len(gaps) else (self._largest or 1.0,) * 2
        return _HOT / float(widest), log(1000.0) / float(finest)

    def sample(self, betas: Array, seeds: Array, *, tuned: bool) -> Array:
        """A 0/1 row for each seed, after a sweep at each beta.

        If `tuned`, further sweeps descend to a local minimum, and a variable is seldom visited while it is
        so hot that its flips, which are what costs time, are mere noise.
        """
        schedule = np.maximum(np.minimum(self._scale / betas, 1e30), 1e-30)
        temperatures = np.concatenate([[0], schedule, _QUENCH if tuned else []], dtype=np.float32)
        wakes = self._awake.copy()
        if tuned:
            gaps = np.where(self._widest_gaps > 1e-9 * self._reach, self._widest_gaps, np.inf)
            wakes[: self._variables] = np.searchsorted(betas, _NOISE / gaps)
        states = np.empty((len(seeds), self._variables), dtype=np.int8)
        narrow = self._dense and self._biases.dtype == np.int32
        abreast = narrow and self._variables <= _ABREAST_VARIABLES and len(seeds) >= BLOCK // 2
        anneal, unit = (self._anneal_abreast, BLOCK) if abreast else (self._anneal, 1)

        def share(start: int, stop: int) -> None:
            for first in range(start * unit, stop * unit, BLOCK):
                group = slice(first, min(first + BLOCK, stop * unit))
                anneal(temperatures, wakes, seeds[group], states[group])

        in_parallel(share, -(-len(seeds) // unit), worthwhile=states.size * len(betas) > 100_000)
        return states

    def energies(self, states: Array) -> Array:
        """In double precision, from the coefficients as they were given."""
        energies = np.empty(len(states))
        for first in range(0, len(states), _SCORED_AT_ONCE):
            group = slice(first, first + _SCORED_AT_ONCE)
            ones = np.ascontiguousarray(states[group].T, dtype=float)
            energies[group] = np.einsum("i,ij->j", self._linear, ones) + self._offset
            entries.add_energies(*self._entries, ones, energies[group])
        return energies

    def _anneal(self, temperatures: Array, wakes: Array, seeds: Array, states: Array) -> Array:
        """Fill `states`, and return their local fields."""
        fields = _aligned(len(seeds) * self._size, self._biases.dtype)
        words = np.zeros(len(fields) // BLOCK, dtype=np.int64)
        schedule = EXPONENTIALS, temperatures, wakes, seeds.copy()
        sweeps.anneal(self._biases, *self._couplings, *schedule, fields, words, states)
        return fields.reshape(len(seeds), -1)[:, : self._variables]

    def _anneal_abreast(self, temperatures: Array, wakes: Array, seeds: Array, states: Array) -> None:
        signs = _aligned(self._variables * BLOCK, np.int32)
        schedule = EXPONENTIALS, temperatures, wakes, int(seeds[0])
        sweeps.anneal_abreast(self._biases, self._couplings[0], *schedule, signs)
        states[:] = -signs.reshape(-1, BLOCK).T[: len(states)]

    def _quantise(self, kind: type[np.signedinteger]) -> None:
        """Scale by a power of two so that no field can overflow. Then find the gaps at a few local minima."""
        self._scale = ldexp(1.0, min(1000, 8 * np.dtype(kind).itemsize - 3 - frexp(self._largest)[1]))
        size, self._biases = self._size, np.zeros(self._size, kind)
        self._biases[: self._variables] = np.rint(self._linear * self._scale)
        whole, nearby = _aligned(size * size * self._dense, kind), _aligned(size * 2 * BLOCK, kind)
        entries.spread(*self._entries, self._scale, whole.reshape(-1, size), nearby.reshape(size, 2, BLOCK))
        starts, places = [], []
        if not self._dense:
            rows, columns, values = self._entries
            half = coo_array(
                (np.rint(values * self._scale).astype(kind), (rows, columns)), shape=(size, size)
            )
            matrix = (half + half.T).tocsr()
            whole, starts, places = matrix.data, matrix.indptr, matrix.indices
        self._couplings = whole, np.array(starts, np.int64), np.array(places, np.uint32), nearby
        minima = np.empty((len(_PROBE_SEEDS), self._variables), dtype=np.int8)
        gaps = np.sort(np.abs(self._anneal(_QUENCH, self._awake, _PROBE_SEEDS, minima)), axis=0) / self._scale
        self._gaps, self._widest_gaps = gaps[len(gaps) // 2], gaps[-1]

    def _was_rounded(self) -> bool:
        scaled = np.concatenate([self._linear, self._entries[2]]) * self._scale
        return bool((np.rint(scaled) != scaled).any())


def _aligned(length: int, kind: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(length + 16, dtype=kind)
    start = -spare.__array_interface__["data"][0] % 64 // spare.itemsize
    return spare[start : start + length]
