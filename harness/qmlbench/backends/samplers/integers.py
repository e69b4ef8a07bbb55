"""A QUBO in the integers that the Metropolis kernels work on."""

from dataclasses import dataclass
from math import frexp, ldexp, sqrt
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import coo_array

from qmlbench.backends.samplers import entries, sweeps
from qmlbench.backends.samplers.sweeps import BLOCK, EXPONENTIALS, NEVER
from qmlbench.records.base import Array

Couplings = tuple[Array, Array, Array]  # rows, columns and values; each pair is listed once

_QUENCH = np.zeros(1000, dtype=np.float32)
_ABREAST_VARIABLES = {2: 96, 4: 80, 8: 0}  # by the bytes of a coefficient
_NO_ROW_STARTS, _NO_COLUMNS = np.empty(0, np.int64), np.empty(0, np.uint32)


@dataclass(frozen=True, kw_only=True, eq=False)
class IntegerModel:
    """Coefficients times `scale`, rounded, and padded to whole blocks. `sweeps.anneal` gives the layout."""

    variables: int
    scale: float
    biases: Array
    couplings: Array
    nearby: Array
    row_starts: Array
    columns: Array

    @classmethod
    def of(cls, linear: Array, couplings: Couplings, largest: float, kind: type[np.signedinteger]) -> Self:
        """Scaled by a power of two, so that a field of size `largest` cannot overflow."""
        scale = ldexp(1.0, min(1000, 8 * np.dtype(kind).itemsize - 3 - frexp(largest)[1]))
        size, (rows, columns, values) = -(-len(linear) // BLOCK) * BLOCK, couplings
        biases = np.zeros(size, kind)
        biases[: len(linear)] = np.rint(linear * scale)
        # Whole rows move about ten times as many couplings a cycle as sparse ones do.
        if size**2 <= max(2**14, 20 * len(values)):
            matrix = _aligned(size * size, kind)
            entries.spread(*couplings, scale, matrix.reshape(size, size))
            return cls._dense(len(linear), scale, biases, matrix)
        half = coo_array((np.rint(values * scale).astype(kind), (rows, columns)), shape=(size, size))
        whole = (half + half.T).tocsr()
        listed, in_blocks = whole.tocoo(), np.zeros((size, BLOCK), kind)
        near = listed.row // BLOCK == listed.col // BLOCK
        in_blocks[listed.row[near], listed.col[near] % BLOCK] = listed.data[near]
        return cls(
            variables=len(linear),
            scale=scale,
            biases=biases,
            couplings=whole.data,
            nearby=_with_negatives(in_blocks),
            row_starts=whole.indptr.astype(np.int64),
            columns=whole.indices.astype(np.uint32),
        )

    @classmethod
    def _dense(cls, variables: int, scale: float, biases: Array, matrix: Array) -> Self:
        blocks = np.arange(len(biases) // BLOCK)
        in_blocks = matrix.reshape(len(blocks), BLOCK, len(blocks), BLOCK)[blocks, :, blocks]
        return cls(
            variables=variables,
            scale=scale,
            biases=biases,
            couplings=matrix,
            nearby=_with_negatives(in_blocks.reshape(-1, BLOCK)),
            row_starts=_NO_ROW_STARTS,
            columns=_NO_COLUMNS,
        )

    @property
    def is_dense(self) -> bool:
        return not len(self.row_starts)

    @property
    def matrix(self) -> Array:
        """The couplings of a dense model, (size, size)."""
        return self.couplings.reshape(len(self.biases), -1)

    @property
    def rounding(self) -> float:
        """The usual error of a field, in units of energy: each of its terms is off by up to half a step."""
        return sqrt(len(self.biases) / 12) / self.scale

    def in_16_bits(self) -> Self:
        """A coarser copy of a dense 32-bit model, whose flips move half as much memory."""
        room = 2**14 - len(self.biases)  # leaves space for the rounding of every term
        factor = float(np.float32(room / max(1, entries.largest_field(self.biases, self.matrix))))
        biases, matrix = np.empty(len(self.biases), np.int16), _aligned(len(self.couplings), np.int16)
        entries.rescale(self.biases, factor, biases)
        entries.rescale(self.couplings, factor, matrix)
        return self._dense(self.variables, self.scale * factor, biases, matrix)

    def runs_abreast(self, reads: int) -> bool:
        small = self.is_dense and self.variables <= _ABREAST_VARIABLES[self.biases.itemsize]
        return small and reads >= BLOCK // 2

    def schedule(self, betas: Array, wakes: Array | int = 0, *, quench: bool) -> tuple[Array, Array]:
        """The kernels' temperatures, and the padded sweeps at which variables wake."""
        warm = np.clip(self.scale / betas, 1e-30, 1e30)
        padded = np.full(len(self.biases), NEVER, dtype=np.int32)
        padded[: self.variables] = wakes
        return np.concatenate([[0], warm, _QUENCH if quench else []], dtype=np.float32), padded

    def anneal(self, schedule: tuple[Array, Array], seeds: Array, states: Array, *, abreast: bool) -> Array:
        """Fill `states` with a read for each seed. Returns their fields, in units of 1 / `scale`."""
        fields = _aligned(len(seeds) * len(self.biases), self.biases.dtype)
        if abreast:
            scratch = _aligned(2 * self.variables * BLOCK, self.biases.dtype)
            sweeps.anneal_abreast(
                self.biases, self.couplings, EXPONENTIALS, *schedule, seeds, fields, scratch, states
            )
        else:
            words = np.zeros(len(fields) // BLOCK, dtype=np.int64)
            model = self.biases, self.couplings, self.row_starts, self.columns, self.nearby
            sweeps.anneal(*model, EXPONENTIALS, *schedule, seeds.copy(), fields, words, states)
        return fields.reshape(len(seeds), -1)[:, : self.variables]


def _with_negatives(in_blocks: Array) -> Array:
    both = _aligned(2 * in_blocks.size, in_blocks.dtype)
    np.stack([in_blocks, -in_blocks], axis=1, out=both.reshape(-1, 2, BLOCK))
    return both


def _aligned(length: int, kind: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(length + 32, dtype=kind)
    start = -spare.__array_interface__["data"][0] % 64 // spare.itemsize
    return spare[start : start + length]
