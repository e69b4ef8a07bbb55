"""Kernels on a plain state vector: complex amplitudes in the usual order, seen as floats and aligned.

They apply no gate. They move blocks to and from the layout of `native/kernels/`, and read a finished state.
"""

from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from qmlbench.backends.jit import jit
from qmlbench.backends.native.kernels.lanes import (
    LANES,
    as_reals,
    as_scalars,
    parity_sign,
    prefetch,
    spread,
)
from qmlbench.records.base import Array

_CALLEES = Path(__file__).parents[1] / "kernels"
_SQUARES_AHEAD = 4


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, LANES)(lanes))


@intrinsic
def _transpose_square(
    typing: Any, source: Any, at: Any, rows: Any, target: Any, to: Any, columns: Any
) -> Any:
    """Lane r of target[to ^ columns[c]] becomes lane c of source[at ^ rows[r]]."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def addresses(vectors: Any, first: Any, offsets: Any) -> list[Any]:
            loaded = [builder.load(builder.gep(offsets, [cgutils.int32_t(lane)])) for lane in range(LANES)]
            return [builder.gep(vectors, [builder.xor(first, offset)]) for offset in loaded]

        sources, targets = addresses(*values[:3]), addresses(*values[3:])
        square = [builder.load(address) for address in sources]
        for bit in (1 << place for place in range(LANES.bit_length() - 1)):  # swaps it in row and lane
            lower_lanes = [lane - bit + LANES if lane & bit else lane for lane in range(LANES)]
            upper_lanes = [lane + bit for lane in lower_lanes]
            square = [
                _shuffle(
                    builder, square[row & ~bit], square[row | bit], upper_lanes if row & bit else lower_lanes
                )
                for row in range(LANES)
            ]
        for vector, address in zip(square, targets, strict=True):
            builder.store(vector, address)
        return context.get_dummy_value()

    return types.void(source, types.int64, rows, target, types.int64, columns), lower


@intrinsic
def _exchanged(typing: Any, vector: Any, flips: Any) -> Any:
    """Lane l takes the value of lane l ^ flips. The higher bits of `flips` are ignored."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result, mask = values
        for bit in (1 << place for place in range(LANES.bit_length() - 1)):
            swapped = _shuffle(builder, result, result, [lane ^ bit for lane in range(LANES)])
            is_set = cgutils.is_not_null(builder, builder.and_(mask, mask.type(bit)))
            result = builder.select(is_set, swapped, result)
        return result

    return vector(vector, types.int64), lower


@jit(callees=_CALLEES, no_rewrites=True)
def transpose(source: Array, source_route: Array, target: Array, target_route: Array) -> None:
    """Copy squares of LANES vectors, and turn each so that its vectors become lanes.

    A route counts in vectors. It holds the LANES offsets within a square, then where each square starts.
    """
    sources, rows = as_reals(source), as_scalars(source_route)
    targets, columns = as_reals(target), as_scalars(target_route)
    last = len(source_route) - 1
    for square in range(LANES, last + 1):
        soon = min(square + _SQUARES_AHEAD, last)
        for lane in range(LANES):
            prefetch(sources, rows[soon] ^ rows[lane])
            prefetch(targets, columns[soon] ^ columns[lane])
        _transpose_square(sources, rows[square], rows, targets, columns[square], columns)


@jit(callees=_CALLEES, no_rewrites=True)
def fill_parameters(angles: Array, conditions: Array, block: int, lanes: Array, out: Array) -> None:
    """Each lane's row of parameters, from the values that the outer qubits have there."""
    for lane in range(LANES):
        index = block + lanes[lane]
        for column in range(len(angles)):
            controls, signs = conditions[column, 0], conditions[column, 1]
            is_on = index & controls == controls
            out[lane, column] = angles[column] * parity_sign(index & signs) if is_on else 0.0


@jit(callees=_CALLEES, no_rewrites=True)
def signed_sums(bra: Array, ket: Array, terms: Array, first: int, last: int, room: Array, out: Array) -> None:
    """For each (flips, signs) of `terms`, the sum of bra[j] ket[j ^ flips], negated if j & signs is odd.

    The floats are cut into as many chunks as `out` has rows, and this fills the rows from `first` to `last`.
    Where `flips` leads to another chunk, the two chunks must have equal sums: only one is computed.
    `room` holds one vector.
    """
    bras, kets, length = as_reals(bra), as_reals(ket), len(ket) // LANES // len(out)
    for chunk in range(first, last):
        for term in range(len(terms)):
            flips, signs = terms[term, 0], terms[term, 1]
            vector_flips, vector_signs = flips // LANES, signs // LANES
            chunk_flips = vector_flips // length
            if chunk & chunk_flips & -chunk_flips:
                out[chunk, term] = 0.0
                continue
            even = odd = spread(0.0)  # two sums, so that an addition need not wait for the one before
            for index in range(chunk * length, (chunk + 1) * length, 2):
                sign = parity_sign(index & vector_signs)
                even += bras[index] * _exchanged(kets[index ^ vector_flips], flips) * sign
                odd += bras[index + 1] * _exchanged(kets[index ^ vector_flips ^ 1], flips) * sign
            as_reals(room)[0], total = even + odd * parity_sign(1 & vector_signs), 0.0
            for lane in range(LANES):
                total += room[lane] * parity_sign(lane & signs)
            out[chunk, term] = 2 * total if chunk_flips else total


@jit(no_rewrites=True)
def add_probabilities(state: Array, readings: Array, totals: Array) -> None:
    """`readings` is the walk that gives the reading of each index in turn."""
    reading = 0
    for index in range(readings[0]):
        real, imag = state[2 * index], state[2 * index + 1]
        totals[reading] += real * real + imag * imag
        reading ^= readings[3 + trailing_zeros(index + 1)]


_FLOATS, _INTEGERS, _INTEGER = types.float64[::1], types.int64[::1], types.int64
_TABLE, _PAIRS = types.float64[:, ::1], types.int64[:, ::1]
SIGNATURES = {
    transpose: (_FLOATS, _INTEGERS, _FLOATS, _INTEGERS),
    fill_parameters: (_FLOATS, _PAIRS, _INTEGER, _INTEGERS, _TABLE),
    signed_sums: (_FLOATS, _FLOATS, _PAIRS, _INTEGER, _INTEGER, _FLOATS, _TABLE),
    add_probabilities: (_FLOATS, _INTEGERS, _FLOATS),
}
