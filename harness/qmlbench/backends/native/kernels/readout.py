"""What leaves a finished state. `out` points at the first of `rows` rows, each `width` floats long."""

from numba.cpython.unsafe.numbers import trailing_zeros

from qmlbench.backends.native.kernels.lanes import (
    LANES,
    Complexes,
    Pointer,
    Reals,
    as_reals,
    as_scalars,
    conj,
    inlined,
    join,
    parity_sign,
    real,
    routine,
    skip,
)


@inlined
def _amplitude(state: Pointer, planes: int, index: int) -> Complexes:
    return state[index] if planes == 2 else join(as_reals(state)[index], 0.0)


@routine
def write_states(state: Pointer, size: int, planes: int, out: Pointer, rows: int) -> None:
    block = min(size, 64)  # read from the nearest cache by every row after the first
    for start in range(0, size, 64):
        for row in range(rows):
            source, target = skip(as_scalars(state), row), skip(out, 2 * size * row)
            for index in range(start, start + block):
                target[2 * index] = source[planes * LANES * index]
                target[2 * index + 1] = source[(2 * index + 1) * LANES] if planes == 2 else 0.0


@routine
def add_probabilities(state: Pointer, planes: int, readings: Pointer, totals: Pointer) -> None:
    """`readings` is the walk that gives the reading of each index in turn."""
    reading = 0
    for index in range(readings[0]):
        amplitude = _amplitude(state, planes, index)
        totals[reading] += real(amplitude * conj(amplitude))
        reading ^= readings[3 + trailing_zeros(index + 1)]


@routine
def write_columns(columns: Pointer, width: int, out: Pointer, rows: int) -> None:
    for row in range(rows):
        for column in range(width):
            out[row * width + column] = as_scalars(columns)[column * LANES + row]


@routine
def expectation(ket: Pointer, size: int, planes: int, word: Pointer) -> Reals:
    """Of the word (flips, signs, re, im), which is (re + i im) Z^signs X^flips."""
    flips, signs, total = word[0], word[1], join(0.0, 0.0)
    # An index and its flip give conjugate terms, so visit only those without the lowest flipped bit.
    copies, upper_bits = 2 if flips else 1, -(flips & -flips)
    for count in range(size // copies):
        index = count + (count & upper_bits)
        term = _amplitude(ket, planes, index ^ flips) * conj(_amplitude(ket, planes, index))
        total += term * parity_sign(index & signs)
    return real(total * join(float(copies * word[2]), float(copies * word[3])))


@routine
def apply_word(ket: Pointer, size: int, planes: int, word: Pointer, bra: Pointer) -> None:
    flips, signs, phase = word[0], word[1], join(float(word[2]), float(word[3]))
    for index in range(size):
        moved = _amplitude(ket, planes, index ^ flips) * phase * parity_sign(index & signs)
        if planes == 2:
            bra[index] = moved
        else:
            as_reals(bra)[index] = real(moved)
