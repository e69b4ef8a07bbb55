"""Fused one-qubit gates: a 2 x 2 matrix per lane, applied to the amplitudes at index and index ^ flip."""

from typing import Any, TypeAlias

from numba.cpython.unsafe.numbers import trailing_zeros

from qmlbench.backends.native.kernels import real_turns
from qmlbench.backends.native.kernels.lanes import (
    Pointer,
    Reals,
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
from qmlbench.backends.native.kernels.layout import FIXED, LOOK_AHEAD

Matrix: TypeAlias = tuple[Any, Any, Any, Any]  # row by row
Four: TypeAlias = tuple[Reals, Reals, Reals, Reals]  # components along I, X, Y and Z


@inlined
def _rotated(cosine: Reals, sine: Reals, a: Reals, b: Reals) -> tuple[Reals, Reals]:
    return cosine * a - sine * b, cosine * b + sine * a


@routine
def _fuse(run: Pointer, numbers: Pointer, circle: Pointer, entries: Pointer) -> None:
    """Write the product of a run's factors. A factor with an angle turns about X, Y or Z alone."""
    w, phase = spread(1.0), join(1.0, 0.0)
    x = y = z = spread(0.0)
    for place in range(run[0]):
        factor, angle = skip(numbers, run[2 * place + 1]), run[2 * place + 2]
        if angle == FIXED:
            s, a, b, c = factor[0], factor[1], factor[2], factor[3]
            phase = phase * join(factor[4], factor[5])
            w, x, y, z = (
                (w * s - x * a) - (y * b + z * c),
                (x * s + w * a) + (z * b - y * c),
                (y * s + w * b) + (x * c - z * a),
                (z * s + w * c) + (y * a - x * b),
            )
            continue
        cosine, sine = real(circle[angle]), imag(circle[angle])
        if factor[3]:
            (w, z), (x, y) = _rotated(cosine, sine, w, z), _rotated(cosine, sine, x, y)
            if factor[0]:
                phase = phase * circle[angle]
        elif factor[2]:
            (w, y), (z, x) = _rotated(cosine, sine, w, y), _rotated(cosine, sine, z, x)
        else:
            (w, x), (y, z) = _rotated(cosine, sine, w, x), _rotated(cosine, sine, y, z)
    entries[0], entries[1] = phase * conj(join(w, z)), phase * join(y, x) * -1.0
    entries[2], entries[3] = phase * conj(join(y, x)), phase * join(w, z)


@inlined
def _times(matrix: Matrix, upper: Any, lower: Any) -> tuple[Any, Any]:
    a, b, c, d = matrix
    return a * upper + b * lower, c * upper + d * lower


@inlined
def _real_part(entries: Pointer) -> Matrix:
    return real(entries[0]), real(entries[1]), real(entries[2]), real(entries[3])


@inlined
def _sweep_one(state: Pointer, walk: Pointer, flip: int, matrix: Matrix) -> None:
    index = walk[1]
    for visit in range(1, walk[0] + 1):
        state[index], state[index ^ flip] = _times(matrix, state[index], state[index ^ flip])
        index ^= walk[3 + trailing_zeros(visit)]


@inlined
def _sweep_two(state: Pointer, walk: Pointer, flip: int, first: Matrix, other: int, second: Matrix) -> None:
    index, ahead, both = walk[1], walk[2], flip ^ other
    for visit in range(1, walk[0] + 1):
        if ahead:
            real_turns.prefetch_four(state, ahead, flip, other)
            ahead ^= walk[3 + trailing_zeros(visit + LOOK_AHEAD)]
        a, b = _times(first, state[index], state[index ^ flip])
        c, d = _times(first, state[index ^ other], state[index ^ both])
        state[index], state[index ^ other] = _times(second, a, c)
        state[index ^ flip], state[index ^ both] = _times(second, b, d)
        index ^= walk[3 + trailing_zeros(visit)]


@routine
def apply_turn(
    record: Pointer, code: Pointer, numbers: Pointer, circle: Pointer, entries: Pointer, state: Pointer
) -> None:
    """One pass over the state, for up to three fused gates on different qubits. Leaves them in `entries`."""
    is_real, walk, gates, flip = record[1], skip(code, record[2]), record[4], record[5]
    for gate in range(gates):
        _fuse(skip(code, record[6 + 2 * gate]), numbers, circle, skip(entries, 4 * gate))
    more = skip(entries, 4)
    if not is_real:
        first = entries[0], entries[1], entries[2], entries[3]
        if gates == 1:
            _sweep_one(state, walk, flip, first)
        else:
            _sweep_two(state, walk, flip, first, record[7], (more[0], more[1], more[2], more[3]))
    elif gates == 1:
        _sweep_one(as_reals(state), walk, flip, _real_part(entries))
    elif gates == 2:
        real_turns.apply_two(as_reals(state), walk, flip, record[7], entries)
    else:
        real_turns.apply_three(as_reals(state), walk, (flip, record[7], record[9]), entries)


@inlined
def _undo_one_real(ket: Pointer, bra: Pointer, walk: Pointer, flip: int, entries: Pointer) -> Reals:
    index, twist = walk[1], spread(0.0)
    inverse = real(entries[0]), real(entries[2]), real(entries[1]), real(entries[3])
    for visit in range(1, walk[0] + 1):
        a, b, c, d = ket[index], ket[index ^ flip], bra[index], bra[index ^ flip]
        twist += a * d - b * c
        ket[index], ket[index ^ flip] = _times(inverse, a, b)
        bra[index], bra[index ^ flip] = _times(inverse, c, d)
        index ^= walk[3 + trailing_zeros(visit)]
    return twist


@inlined
def _undo(ket: Pointer, bra: Pointer, walk: Pointer, shift: int, flip: int, inverse: Matrix) -> Four:
    index, upper, lower, twist = walk[1] ^ shift, spread(0.0), spread(0.0), join(0.0, 0.0)
    for visit in range(1, walk[0] + 1):
        a, b, c, d = ket[index], ket[index ^ flip], bra[index], bra[index ^ flip]
        upper += imag(a * conj(c))
        lower += imag(b * conj(d))
        twist += a * conj(d) - c * conj(b)
        ket[index], ket[index ^ flip] = _times(inverse, a, b)
        bra[index], bra[index ^ flip] = _times(inverse, c, d)
        index ^= walk[3 + trailing_zeros(visit)]
    return upper + lower, imag(twist), real(twist), upper - lower


@inlined
def _add_slopes(run: Pointer, numbers: Pointer, circle: Pointer, torque: Four, slopes: Pointer) -> None:
    """`torque` is Im <bra|P|ket> for each Pauli P on the target. It turns back through the run's factors."""
    t, x, y, z = torque
    for place in range(run[0], 0, -1):
        factor, angle = skip(numbers, run[2 * place - 1]), run[2 * place]
        if angle == FIXED:
            s, a, b, c = factor[0], factor[1], factor[2], factor[3]
            u, v, w = (y * c - z * b) * 2.0, (z * a - x * c) * 2.0, (x * b - y * a) * 2.0
            x, y, z = x + u * s + v * c - w * b, y + v * s + w * a - u * c, z + w * s + u * b - v * a
            continue
        doubled = circle[angle] * circle[angle]
        cosine, sine = real(doubled), imag(doubled)
        if factor[3]:
            slopes[angle] += (z - t * factor[0]) * 2.0
            y, x = _rotated(cosine, sine, y, x)
        elif factor[2]:
            slopes[angle] += y * 2.0
            x, z = _rotated(cosine, sine, x, z)
        else:
            slopes[angle] += x * 2.0
            z, y = _rotated(cosine, sine, z, y)


@routine
def undo_turn(
    record: Pointer,
    code: Pointer,
    numbers: Pointer,
    circle: Pointer,
    entries: Pointer,
    ket: Pointer,
    bra: Pointer,
    slopes: Pointer,
) -> None:
    """Take both states back through the step, and add the derivative by each of its angles to `slopes`."""
    is_real, walk, gates, zero = record[1], skip(code, record[2]), record[4], spread(0.0)
    if is_real:
        kets, bras, first, second, third = as_reals(ket), as_reals(bra), zero, zero, zero
        if gates == 1:
            first = _undo_one_real(kets, bras, walk, record[5], entries)
        elif gates == 2:
            first, second = real_turns.undo_two(kets, bras, walk, record[5], record[7], entries)
        else:
            first, second, third = real_turns.undo_three(
                kets, bras, walk, (record[5], record[7], record[9]), entries
            )
        for gate in range(gates):
            _add_slopes(skip(code, record[6 + 2 * gate]), numbers, circle, (zero, zero, first, zero), slopes)
            first, second = second, third
        return
    for gate in range(gates):
        flip, matrix = record[5 + 2 * gate], skip(entries, 4 * gate)
        inverse = conj(matrix[0]), conj(matrix[2]), conj(matrix[1]), conj(matrix[3])
        t = x = y = z = zero
        for half in range(gates):  # the walk of a pair of gates leaves out both their qubits
            torque = _undo(ket, bra, walk, record[7 - 2 * gate] if half else 0, flip, inverse)
            t, x, y, z = t + torque[0], x + torque[1], y + torque[2], z + torque[3]
        _add_slopes(skip(code, record[6 + 2 * gate]), numbers, circle, (t, x, y, z), slopes)
