"""What enters and leaves a state. `out` points at the first of `rows` rows, each `width` floats long."""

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
    pasted,
    real,
    routine,
    skip,
    spread,
)
from qmlbench.backends.native.kernels.layout import ALL_ZEROS


@inlined
def _amplitude(state: Pointer, planes: int, index: int) -> Complexes:
    return state[index] if planes == 2 else join(as_reals(state)[index], 0.0)


@inlined
def _probability(state: Pointer, planes: int, index: int) -> Reals:
    if planes == 2:
        return real(state[index] * conj(state[index]))
    return as_reals(state)[index] * as_reals(state)[index]


@inlined
def clear(values: Pointer, count: int) -> None:
    for index in range(count):
        values[index] = spread(0.0)


@routine
def read_states(states: Pointer, rows: Pointer, planes: int, positions: Pointer, state: Pointer) -> None:
    """Each lane takes the row of `states` that `rows` names. `positions` is the walk that places it."""
    size, amplitudes, first = positions[0], as_scalars(state), 0
    block = min(size, 64)  # written in the nearest cache by every lane after the first
    for start in range(0, size, 64):
        position = first
        for lane in range(LANES):
            source, position = skip(states, int(rows[lane]) * size * planes), first
            for index in range(start, start + block):
                amplitudes[planes * LANES * position + lane] = source[planes * index]
                if planes == 2:
                    amplitudes[(2 * position + 1) * LANES + lane] = source[2 * index + 1]
                position ^= positions[3 + trailing_zeros(index + 1)]
        first = position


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
        totals[reading] += _probability(state, planes, index)
        reading ^= readings[3 + trailing_zeros(index + 1)]


@pasted
def read_columns(params: Pointer, width: int, rows: int, columns: Pointer) -> None:
    """Idle lanes repeat the last row."""
    for row in range(LANES):
        source = skip(params, width * (row if row < rows else rows - 1))
        for column in range(width):
            as_scalars(columns)[column * LANES + row] = source[column]


@routine
def write_columns(columns: Pointer, width: int, out: Pointer, rows: int) -> None:
    for row in range(rows):
        for column in range(width):
            out[row * width + column] = as_scalars(columns)[column * LANES + row]


@routine
def expectation(ket: Pointer, size: int, planes: int, word: Pointer) -> Reals:
    """Of the word (flips, signs, re, im), which is (re + i im) Z^signs X^flips."""
    flips, signs, total = word[0], word[1], join(0.0, 0.0)
    if flips == ALL_ZEROS:
        return _probability(ket, planes, 0)
    if flips == 0:  # two sums, so that an addition need not wait for the one before
        even, odd = spread(0.0), spread(0.0)
        for index in range(0, size, 2):
            even += _probability(ket, planes, index) * parity_sign(index & signs)
            odd += _probability(ket, planes, index + 1) * parity_sign(index & signs)
        return even + odd * parity_sign(1 & signs)
    # An index and its flip give conjugate terms, so visit only those without the lowest flipped bit.
    upper_bits = -(flips & -flips)
    for count in range(size // 2):
        index = count + (count & upper_bits)
        term = _amplitude(ket, planes, index ^ flips) * conj(_amplitude(ket, planes, index))
        total += term * parity_sign(index & signs)
    return real(total * join(2.0 * word[2], 2.0 * word[3]))


@routine
def apply_words(ket: Pointer, size: int, planes: int, words: Pointer, weights: Pointer, bra: Pointer) -> None:
    """Set the bra to the sum of weight * word * ket, over a list of words."""
    clear(as_reals(bra), size * planes)
    for place in range(words[0]):
        word = skip(words, 4 * place + 1)
        flips, signs, visits = word[0], word[1], size
        if flips == ALL_ZEROS:
            flips, visits = 0, 1
        factor = join(float(word[2]), float(word[3])) * weights[place]
        if planes == 2:
            for index in range(visits):
                bra[index] += ket[index ^ flips] * factor * parity_sign(index & signs)
        else:  # an imaginary word adds nothing that a real circuit can feel
            for index in range(visits):
                as_reals(bra)[index] += (
                    as_reals(ket)[index ^ flips] * real(factor) * parity_sign(index & signs)
                )
