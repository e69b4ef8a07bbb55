"""Any number of diagonal gates in one pass, with no sine per amplitude.

A term (mask, angle) multiplies amplitude x by exp(+-i angle), the sign being the parity of x & mask. Within a
block of amplitudes the high bits of x are fixed, so each term is a factor on the low bits of its mask. The
table of their products is built by doubling: with A the table of the terms that lack a bit, and B that of the
terms that have it, the table is A B where the bit is 0 and A conj(B) where it is 1.
"""

from qmlbench.backends.native.kernels.lanes import (
    Pointer,
    as_reals,
    conj,
    imag,
    inlined,
    join,
    parity_sign,
    real,
    routine,
    skip,
)
from qmlbench.backends.native.kernels.layout import DIAGONAL_BLOCK, PLANES, QUBITS


@routine
def _fill_table(terms: Pointer, merges: Pointer, circle: Pointer, start: int, table: Pointer) -> None:
    """Terms are sorted by their low bits. A merge is (position, half, period of A or 0, period of B)."""
    previous, product = -1, join(1.0, 0.0)
    for term in range(terms[0]):
        mask, phase = terms[2 * term + 1], circle[terms[2 * term + 2]]
        phase = join(real(phase), imag(phase) * parity_sign(mask & start))
        slot = mask & (DIAGONAL_BLOCK - 1)
        product = product * phase if slot == previous else phase
        table[slot], previous = product, slot
    for merge in range(merges[0]):
        fields = skip(merges, 4 * merge + 1)
        lower, upper = skip(table, fields[0]), skip(table, fields[0] + fields[1])
        lower_bits, upper_bits = max(fields[2] - 1, 0), fields[3] - 1
        if fields[2] == 0:
            lower[0] = join(1.0, 0.0)
        for index in range(fields[1] - 1, -1, -1):  # downwards, as short tables are read where they lie
            a, b = lower[index & lower_bits], upper[index & upper_bits]
            even, odd = a * real(b), a * imag(b)
            lower[index] = join(real(even) - imag(odd), imag(even) + real(odd))
            upper[index] = join(real(even) + imag(odd), imag(even) - real(odd))


@routine
def apply_diagonal(record: Pointer, code: Pointer, circle: Pointer, table: Pointer, state: Pointer) -> None:
    size, bits = 1 << code[QUBITS], record[2] - 1
    block, reals = min(size, DIAGONAL_BLOCK), as_reals(state)
    for start in range(0, size, DIAGONAL_BLOCK):
        _fill_table(skip(code, record[3]), skip(code, record[4]), circle, start, table)
        if code[PLANES] == 1:
            for index in range(start, start + block):
                reals[index] = reals[index] * real(table[index & bits])
        else:
            for index in range(start, start + block):
                state[index] = state[index] * table[index & bits]


@inlined
def _walsh_hadamard(values: Pointer, size: int) -> None:
    half = 1
    while half < size:
        for pair in range(size >> 1):
            index = pair + (pair & -half)
            a, b = values[index], values[index + half]
            values[index], values[index + half] = a + b, a - b
        half *= 2


@routine
def undo_diagonal(
    record: Pointer,
    code: Pointer,
    circle: Pointer,
    table: Pointer,
    ket: Pointer,
    bra: Pointer,
    slopes: Pointer,
) -> None:
    """Take two complex states back. One Walsh-Hadamard transform per block gives every term's slope."""
    size, bits, terms = 1 << code[QUBITS], record[2] - 1, skip(code, record[3])
    block, weights = min(size, DIAGONAL_BLOCK), as_reals(skip(table, DIAGONAL_BLOCK))
    for start in range(0, size, DIAGONAL_BLOCK):
        _fill_table(terms, skip(code, record[4]), circle, start, table)
        for index in range(start, start + block):
            a, b, phase = ket[index], bra[index], conj(table[index & bits])
            weights[index - start] = imag(b * conj(a))
            ket[index], bra[index] = a * phase, b * phase
        if record[1]:
            _walsh_hadamard(weights, block)
            for term in range(terms[0]):
                mask, angle = terms[2 * term + 1], terms[2 * term + 2]
                slopes[angle] += weights[mask & (block - 1)] * (2 * parity_sign(mask & start))
