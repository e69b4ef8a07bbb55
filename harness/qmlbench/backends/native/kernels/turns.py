"""Fused one-qubit gates: a 2 x 2 matrix per lane, applied to the amplitudes at index and index ^ flip."""

from typing import Any, TypeAlias

from numba.cpython.unsafe.numbers import trailing_zeros

from qmlbench.backends.native.kernels.lanes import (
    Pointer,
    as_reals,
    conj,
    imag,
    inlined,
    join,
    real,
    routine,
    skip,
    spread,
)
from qmlbench.backends.native.kernels.layout import FIXED

Matrix: TypeAlias = tuple[Any, Any, Any, Any]  # row by row


@inlined
def _constant(entries: Pointer) -> Matrix:
    return (
        join(entries[0], entries[1]),
        join(entries[2], entries[3]),
        join(entries[4], entries[5]),
        join(entries[6], entries[7]),
    )


@inlined
def _factor(numbers: Pointer, circle: Pointer, at: int, angle: int) -> Matrix:
    a, b, c, d = _constant(skip(numbers, at))
    if angle == FIXED:
        return a, b, c, d
    cosine, sine = real(circle[angle]), imag(circle[angle])
    return a * sine + cosine, b * sine, c * sine, d * sine + cosine


@inlined
def _times(matrix: Matrix, upper: Any, lower: Any) -> tuple[Any, Any]:
    a, b, c, d = matrix
    return a * upper + b * lower, c * upper + d * lower


@inlined
def _product(left: Matrix, right: Matrix) -> Matrix:
    (a, c), (b, d) = _times(left, right[0], right[2]), _times(left, right[1], right[3])
    return a, b, c, d


@inlined
def _dagger(matrix: Matrix) -> Matrix:
    a, b, c, d = matrix
    return conj(a), conj(c), conj(b), conj(d)


@inlined
def _real_part(matrix: Matrix) -> Matrix:
    a, b, c, d = matrix
    return real(a), real(b), real(c), real(d)


@routine
def _fused(run: Pointer, numbers: Pointer, circle: Pointer) -> Matrix:
    matrix = _factor(numbers, circle, run[1], run[2])
    for factor in range(1, run[0]):
        matrix = _product(_factor(numbers, circle, run[2 * factor + 1], run[2 * factor + 2]), matrix)
    return matrix


@inlined
def _sweep(state: Pointer, walk: Pointer, flip: int, first: Matrix, other: int, second: Matrix) -> None:
    index = walk[1]
    if other == 0:
        for visit in range(1, walk[0] + 1):
            state[index], state[index ^ flip] = _times(first, state[index], state[index ^ flip])
            index ^= walk[2 + trailing_zeros(visit)]
        return
    for visit in range(1, walk[0] + 1):
        a, b = _times(first, state[index], state[index ^ flip])
        c, d = _times(first, state[index ^ other], state[index ^ other ^ flip])
        state[index], state[index ^ other] = _times(second, a, c)
        state[index ^ flip], state[index ^ other ^ flip] = _times(second, b, d)
        index ^= walk[2 + trailing_zeros(visit)]


@routine
def apply_turn(record: Pointer, code: Pointer, numbers: Pointer, circle: Pointer, state: Pointer) -> None:
    """One pass over the state, for one fused gate or for two on different qubits."""
    walk, flip, other = skip(code, record[2]), record[3], record[5]
    first = _fused(skip(code, record[4]), numbers, circle)
    second = _fused(skip(code, record[6]), numbers, circle) if other else first
    if record[1]:
        _sweep(as_reals(state), walk, flip, _real_part(first), other, _real_part(second))
    else:
        _sweep(state, walk, flip, first, other, second)


@inlined
def _undo_real(ket: Pointer, bra: Pointer, walk: Pointer, shift: int, flip: int, inverse: Matrix) -> Matrix:
    index, twist = walk[1] ^ shift, spread(0.0)
    for visit in range(1, walk[0] + 1):
        a, b, c, d = ket[index], ket[index ^ flip], bra[index], bra[index ^ flip]
        twist += b * c - a * d
        ket[index], ket[index ^ flip] = _times(inverse, a, b)
        bra[index], bra[index ^ flip] = _times(inverse, c, d)
        index ^= walk[2 + trailing_zeros(visit)]
    zero = join(0.0, 0.0)
    return zero, zero - twist, zero + twist, zero


@inlined
def _undo(ket: Pointer, bra: Pointer, walk: Pointer, shift: int, flip: int, inverse: Matrix) -> Matrix:
    index, upper, lower, twist = walk[1] ^ shift, spread(0.0), spread(0.0), join(0.0, 0.0)
    for visit in range(1, walk[0] + 1):
        a, b, c, d = ket[index], ket[index ^ flip], bra[index], bra[index ^ flip]
        upper += imag(a * conj(c))
        lower += imag(b * conj(d))
        twist += b * conj(c) - d * conj(a)
        ket[index], ket[index ^ flip] = _times(inverse, a, b)
        bra[index], bra[index ^ flip] = _times(inverse, c, d)
        index ^= walk[2 + trailing_zeros(visit)]
    return join(0.0, upper * 2.0), conj(twist) * -1.0, twist, join(0.0, lower * 2.0)


@inlined
def _add_slopes(run: Pointer, numbers: Pointer, circle: Pointer, cross: Matrix, slopes: Pointer) -> None:
    """`cross` is |ket><bra| - |bra><ket| on the target qubit, from which every factor's slope follows."""
    for factor in range(run[0], 0, -1):
        at, angle = run[2 * factor - 1], run[2 * factor]
        if angle != FIXED:
            a, b, c, d = _constant(skip(numbers, at))
            slopes[angle] += real(a * cross[0] + b * cross[2] + c * cross[1] + d * cross[3])
        if factor > 1:
            matrix = _factor(numbers, circle, at, angle)
            cross = _product(_dagger(matrix), _product(cross, matrix))


@routine
def undo_turn(
    record: Pointer,
    code: Pointer,
    numbers: Pointer,
    circle: Pointer,
    ket: Pointer,
    bra: Pointer,
    slopes: Pointer,
) -> None:
    """Take both states back through the step, and add the derivative by each of its angles to `slopes`."""
    walk, gates = skip(code, record[2]), 2 if record[5] else 1
    for gate in range(gates):
        flip, run = record[3 + 2 * gate], skip(code, record[4 + 2 * gate])
        inverse = _dagger(_fused(run, numbers, circle))
        a = b = c = d = join(0.0, 0.0)
        for half in range(gates):  # the walk of a pair of gates leaves out both their qubits
            shift = half * record[5 - 2 * gate]
            if record[1]:
                cross = _undo_real(as_reals(ket), as_reals(bra), walk, shift, flip, _real_part(inverse))
            else:
                cross = _undo(ket, bra, walk, shift, flip, inverse)
            a, b, c, d = a + cross[0], b + cross[1], c + cross[2], d + cross[3]
        _add_slopes(run, numbers, circle, (a, b, c, d), slopes)
