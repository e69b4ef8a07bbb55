"""A QUBO in the integers that the Metropolis kernel works on, and the temperatures that suit it."""

from math import frexp, ldexp, log

import dimod
import numpy as np
from scipy.sparse import coo_array

from qmlbench.backends.samplers.sweeps import BLOCK, anneal
from qmlbench.backends.threads import in_parallel
from qmlbench.errors import InputError
from qmlbench.records.base import Array

_QUENCH = np.zeros(1000, dtype=np.float32)
_PROBE_SEEDS = np.arange(1, 6, dtype=np.int64) << 32
_FINEST_GAP = 512  # integer units; a smaller gap may be an artefact of rounding to 32 bits


class Landscape:
    """Holds 32-bit coefficients, or 64-bit ones if the gaps around local minima are too fine for those."""

    def __init__(self, bqm: dimod.BinaryQuadraticModel) -> None:
        binary = bqm if bqm.vartype is dimod.BINARY else bqm.change_vartype(dimod.BINARY, inplace=False)
        linear, (rows, columns, values), self.offset = binary.to_numpy_vectors(list(bqm.variables))
        self.linear, values = linear.astype(float), values.astype(float, copy=False)
        self.variables = len(linear)
        self.size = size = -(-self.variables // BLOCK) * BLOCK
        # Whole rows move eight times as many couplings a cycle as sparse ones do.
        self.dense = size * size <= max(2**14, 20 * len(values))
        if self.dense:
            lower = np.zeros((size, size))
            lower[rows, columns] = values
            self.matrix = lower + lower.T
        else:
            ends = np.concatenate([rows, columns]), np.concatenate([columns, rows])
            self.matrix = coo_array((np.tile(values, 2), ends), shape=(size, size)).tocsr()
        self.reach = np.abs(self.linear) + abs(self.matrix).sum(axis=1)[: self.variables]
        if not np.isfinite(self.reach).all():
            raise InputError("The model has a bias that is NaN or infinite.")
        self.matters = self.reach > 1e-14 * self.reach.max()  # the others have only rounding errors
        exact = self._quantise(np.int32)
        self.gaps = self._probe()
        if not exact and (self.gaps[self.matters] < _FINEST_GAP / self.scale).any():
            self._quantise(np.int64)
            self.gaps = self._probe()

    def beta_range(self) -> tuple[float, float]:
        """From where the stiffest variable still moves to where the loosest has settled.

        Gaps at local minima set it, so one tiny coupling cannot stretch it, as it does neal's default.
        """
        gaps = self.gaps[self.matters & (self.gaps > 1e-9 * self.reach)]
        if not len(gaps):
            gaps = np.array([self.reach.max() or 1.0])
        return 3.0 / float(gaps.max()), log(1000.0) / float(gaps.min())

    def sample(self, betas: Array, seeds: Array, *, quench: bool) -> Array:
        """A 0/1 row for each seed, after a sweep at each beta and, if `quench`, descent to a local minimum."""
        temperatures = np.clip(self.scale / betas, 1e-30, 1e30).astype(np.float32)
        temperatures = np.concatenate([temperatures, _QUENCH]) if quench else temperatures
        states = np.empty((len(seeds), self.variables), dtype=np.int8)

        def share(start: int, stop: int) -> None:
            anneal(*self._integers, temperatures, seeds[start:stop], states[start:stop], np.empty((0, 0)))

        in_parallel(share, len(seeds), worthwhile=states.size * len(betas) > 100_000)
        return states

    def energies(self, states: Array) -> Array:
        """In double precision, from the coefficients as they were given."""
        ones = states.astype(float)
        fields = ones @ self.matrix[: self.variables, : self.variables] / 2 + self.linear
        return np.einsum("ij,ij->i", fields, ones) + self.offset

    def _quantise(self, kind: type[np.signedinteger]) -> bool:
        """Scale by a power of two so that no field can overflow, and say whether nothing was rounded."""
        self.scale = ldexp(1.0, min(1000, np.iinfo(kind).bits - 3 - frexp(self.reach.max())[1]))
        values = (self.matrix.ravel() if self.dense else self.matrix.data) * self.scale
        biases, couplings = _aligned(self.size, kind), _aligned(len(values), kind)
        np.rint(self.linear * self.scale, out=biases[: self.variables], casting="unsafe")
        np.rint(values, out=couplings, casting="unsafe")
        starts, columns = ([], []) if self.dense else (self.matrix.indptr, self.matrix.indices)
        self._integers = biases, couplings, np.array(starts, np.int64), np.array(columns, np.uint32)
        return bool(
            (biases[: self.variables] == self.linear * self.scale).all() and (couplings == values).all()
        )

    def _probe(self) -> Array:
        """What flipping each variable costs: the median over a few local minima."""
        gaps = np.empty((len(_PROBE_SEEDS), self.variables))
        anneal(*self._integers, _QUENCH, _PROBE_SEEDS, np.empty(gaps.shape, dtype=np.int8), gaps)
        return np.sort(gaps, axis=0)[len(gaps) // 2] / self.scale


def _aligned(length: int, kind: type[np.signedinteger]) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(length + 16, dtype=kind)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + length]
