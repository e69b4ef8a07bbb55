"""The inner loop of matrix products, for Gram matrices and wide dense gates."""

from qmlbench.backends.native.kernels.lanes import (
    Complexes,
    Pointer,
    imag,
    inlined,
    join,
    opaque,
    real,
    spread,
)


@inlined
def three_dots(
    kets: Pointer, length: int, first: Pointer, second: Pointer, third: Pointer, stride: int, gap: int
) -> tuple[Complexes, Complexes, Complexes]:
    """Sums of ket * conj(bra), for every lane of `kets` with each of three bras.

    A bra's entries are `stride` floats apart, with the imaginary part `gap` after the real one. Each complex
    product takes three real ones, not four: re re, im im, and (re + im)(re - im). The nine running sums are
    enough to hide the latency of two multiply-add units, and fit in sixteen registers.
    """
    a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = spread(0.0)
    for index in range(length):
        x, y, at = real(kets[index]), imag(kets[index]), index * stride
        both = x + y
        u, v = opaque(first[at]), opaque(first[at + gap])
        a0, a1, a2 = a0 + x * u, a1 + y * v, a2 + both * (u - v)
        u, v = opaque(second[at]), opaque(second[at + gap])
        b0, b1, b2 = b0 + x * u, b1 + y * v, b2 + both * (u - v)
        u, v = opaque(third[at]), opaque(third[at + gap])
        c0, c1, c2 = c0 + x * u, c1 + y * v, c2 + both * (u - v)
    return join(a0 + a1, a2 - a0 + a1), join(b0 + b1, b2 - b0 + b1), join(c0 + c1, c2 - c0 + c1)
