"""Two or three real gates on different qubits, in one pass and with few multiplications.

A real gate [[a, b], [c, d]] is diag(a, d) [[1, t], [-t, 1]], where t = b / a. The second factor takes one
multiply-add for each amplitude, and the diagonals of all the gates together take one multiplication. Nothing
cancels that would not otherwise, so the result is as accurate as the plain product.
"""

from typing import TypeAlias

from numba.cpython.unsafe.numbers import trailing_zeros

from qmlbench.backends.native.kernels.lanes import (
    Pointer,
    Reals,
    fma,
    inlined,
    prefetch,
    real,
    reciprocal,
    skip,
    spread,
)
from qmlbench.backends.native.kernels.layout import LOOK_AHEAD

Block: TypeAlias = tuple[
    Reals, ...
]  # the amplitudes that the gates mix, the first gate's qubit varying fastest
Flips: TypeAlias = tuple[int, int, int]

_NUDGE = 1.37e-30  # keeps t finite where a is 0, and is far below the rounding error of an amplitude


@inlined
def _factors(entries: Pointer, inverse: bool) -> tuple[Reals, Reals, Reals]:
    """(t, a, d) of the gate whose matrix is in `entries`, or of its inverse."""
    a, b, c, d = real(entries[0]), real(entries[1]), real(entries[2]), real(entries[3])
    determinant, nudged = a * d - b * c, a + _NUDGE
    return (c if inverse else b) * reciprocal(nudged), nudged, nudged * determinant


@inlined
def _two_gates(entries: Pointer, inverse: bool) -> tuple[Reals, Reals, Block]:
    """Each gate's t, and the product of their diagonals."""
    first, a, d = _factors(entries, inverse)
    second, e, f = _factors(skip(entries, 4), inverse)
    return first, second, (a * e, d * e, a * f, d * f)


@inlined
def _three_gates(entries: Pointer, inverse: bool) -> tuple[Reals, Reals, Reals, Block, Block]:
    """As `_two_gates`, with the diagonal in two halves: where the third qubit is 0, and where it is 1."""
    first, second, diagonal = _two_gates(entries, inverse)
    third, a, d = _factors(skip(entries, 8), inverse)
    return first, second, third, _times(diagonal, (a, a, a, a)), _times(diagonal, (d, d, d, d))


@inlined
def _times(left: Block, right: Block) -> Block:
    return left[0] * right[0], left[1] * right[1], left[2] * right[2], left[3] * right[3]


@inlined
def _read(state: Pointer, index: int, first: int, second: int) -> Block:
    return state[index], state[index ^ first], state[index ^ second], state[index ^ first ^ second]


@inlined
def _write(state: Pointer, index: int, first: int, second: int, values: Block) -> None:
    state[index], state[index ^ first] = values[0], values[1]
    state[index ^ second], state[index ^ first ^ second] = values[2], values[3]


@inlined
def prefetch_four(state: Pointer, index: int, first: int, second: int) -> None:
    prefetch(state, index)
    prefetch(state, index ^ first)
    prefetch(state, index ^ second)
    prefetch(state, index ^ first ^ second)


@inlined
def _shear(t: Reals, upper: Reals, lower: Reals) -> tuple[Reals, Reals]:
    return fma(t, lower, upper), fma(t * -1.0, upper, lower)


@inlined
def _shear_both(first: Reals, second: Reals, values: Block) -> Block:
    a, b = _shear(first, values[0], values[1])
    c, d = _shear(first, values[2], values[3])
    a, c = _shear(second, a, c)
    b, d = _shear(second, b, d)
    return a, b, c, d


@inlined
def _finish_three(
    state: Pointer,
    index: int,
    flips: Flips,
    gates: tuple[Reals, Reals, Reals, Block, Block],
    low: Block,
    high: Block,
) -> None:
    """Apply `_three_gates` to eight amplitudes that have been read, and write them back."""
    first, second, third, low_diagonal, high_diagonal = gates
    low, high = _shear_both(first, second, low), _shear_both(first, second, high)
    a, e = _shear(third, low[0], high[0])
    b, f = _shear(third, low[1], high[1])
    c, g = _shear(third, low[2], high[2])
    d, h = _shear(third, low[3], high[3])
    _write(state, index, flips[0], flips[1], _times((a, b, c, d), low_diagonal))
    _write(state, index ^ flips[2], flips[0], flips[1], _times((e, f, g, h), high_diagonal))


@inlined
def apply_two(state: Pointer, walk: Pointer, flip: int, other: int, entries: Pointer) -> None:
    first, second, diagonal = _two_gates(entries, False)
    index, ahead = walk[1], walk[2]
    for visit in range(1, walk[0] + 1):
        if ahead:
            prefetch_four(state, ahead, flip, other)
            ahead ^= walk[3 + trailing_zeros(visit + LOOK_AHEAD)]
        values = _shear_both(first, second, _read(state, index, flip, other))
        _write(state, index, flip, other, _times(values, diagonal))
        index ^= walk[3 + trailing_zeros(visit)]


@inlined
def apply_three(state: Pointer, walk: Pointer, flips: Flips, entries: Pointer) -> None:
    gates, (flip, other, last) = _three_gates(entries, False), flips
    index, ahead = walk[1], walk[2]
    for visit in range(1, walk[0] + 1):
        if ahead:
            prefetch_four(state, ahead, flip, other)
            prefetch_four(state, ahead ^ last, flip, other)
            ahead ^= walk[3 + trailing_zeros(visit + LOOK_AHEAD)]
        low, high = _read(state, index, flip, other), _read(state, index ^ last, flip, other)
        _finish_three(state, index, flips, gates, low, high)
        index ^= walk[3 + trailing_zeros(visit)]


@inlined
def _add_twists(first: Reals, second: Reals, ket: Block, bra: Block) -> tuple[Reals, Reals]:
    """Add Im <bra|Y|ket>, a *twist*, on each of two qubits."""
    return (
        first + ket[0] * bra[1] - ket[1] * bra[0] + ket[2] * bra[3] - ket[3] * bra[2],
        second + ket[0] * bra[2] - ket[2] * bra[0] + ket[1] * bra[3] - ket[3] * bra[1],
    )


@inlined
def _add_dot(total: Reals, left: Block, right: Block) -> Reals:
    return total + left[0] * right[0] + left[1] * right[1] + left[2] * right[2] + left[3] * right[3]


@inlined
def undo_two(
    ket: Pointer, bra: Pointer, walk: Pointer, flip: int, other: int, entries: Pointer
) -> tuple[Reals, Reals]:
    """Take both states back, and return each gate's twist."""
    first, second, diagonal = _two_gates(entries, True)
    index, first_twist, second_twist = walk[1], spread(0.0), spread(0.0)
    for visit in range(1, walk[0] + 1):
        kets, bras = _read(ket, index, flip, other), _read(bra, index, flip, other)
        first_twist, second_twist = _add_twists(first_twist, second_twist, kets, bras)
        _write(ket, index, flip, other, _times(_shear_both(first, second, kets), diagonal))
        _write(bra, index, flip, other, _times(_shear_both(first, second, bras), diagonal))
        index ^= walk[3 + trailing_zeros(visit)]
    return first_twist, second_twist


@inlined
def undo_three(
    ket: Pointer, bra: Pointer, walk: Pointer, flips: Flips, entries: Pointer
) -> tuple[Reals, Reals, Reals]:
    gates, (flip, other, last) = _three_gates(entries, True), flips
    index, first, second, rising, falling = walk[1], spread(0.0), spread(0.0), spread(0.0), spread(0.0)
    for visit in range(1, walk[0] + 1):
        ket_low, ket_high = _read(ket, index, flip, other), _read(ket, index ^ last, flip, other)
        bra_low, bra_high = _read(bra, index, flip, other), _read(bra, index ^ last, flip, other)
        first, second = _add_twists(first, second, ket_low, bra_low)
        first, second = _add_twists(first, second, ket_high, bra_high)
        rising, falling = _add_dot(rising, ket_low, bra_high), _add_dot(falling, ket_high, bra_low)
        _finish_three(ket, index, flips, gates, ket_low, ket_high)
        _finish_three(bra, index, flips, gates, bra_low, bra_high)
        index ^= walk[3 + trailing_zeros(visit)]
    return first, second, rising - falling
