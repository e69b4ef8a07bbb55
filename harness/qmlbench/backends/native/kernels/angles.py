"""Angles from parameters, their sines and cosines, and derivatives back to parameters."""

from math import atan2, cos, factorial, pi, sin

from qmlbench.backends.native.kernels.lanes import (
    LANES,
    Complexes,
    Pointer,
    Reals,
    as_scalars,
    fma,
    inlined,
    join,
    largest,
    real,
    rint,
    routine,
    skip,
    spread,
)

_PI_REMAINDER = sin(pi)  # the part of pi that a double leaves out
_LARGEST_REDUCIBLE = 2.0**30
# Taylor series in x^2, highest power first. On [-pi/2, pi/2] the first term left out is below 2e-17.
_COSINE = tuple((-1) ** n / factorial(2 * n) for n in range(10, -1, -1))
_SINE_OVER_X = tuple((-1) ** n / factorial(2 * n + 1) for n in range(10, -1, -1))


@inlined
def _series(x: Reals, terms: tuple[float, ...]) -> Reals:
    """Two terms a step, which halves the chain of operations that wait for each other."""
    total = spread(terms[0])
    for power in range(1, len(terms), 2):
        total = fma(total, x * x, fma(x, terms[power], terms[power + 1]))
    return total


@inlined
def _on_circle(angle: Reals) -> Complexes:
    """exp(i angle)."""
    half_turns = rint(angle * (1 / pi))
    rest = fma(half_turns, -_PI_REMAINDER, fma(half_turns, -pi, angle))
    cosine, sine = _series(rest * rest, _COSINE), _series(rest * rest, _SINE_OVER_X)
    odd = fma(rint(half_turns * 0.5), -2.0, half_turns)
    return join(cosine, sine * rest) * (odd * odd * -2.0 + 1.0)


@routine
def evaluate_angles(angles: Pointer, scales: Pointer, columns: Pointer, circle: Pointer) -> None:
    """Set circle[a] = exp(i angle a)."""
    terms, at, squares = skip(angles, 1), 0, spread(0.0)
    for angle in range(angles[0]):
        total = spread(scales[at])
        for term in range(at + 1, at + 1 + terms[at]):
            total += columns[terms[term]] * scales[term]
        circle[angle], squares = join(total, 0.0), squares + total * total
        at += 1 + terms[at]
    for angle in range(angles[0] if largest(squares) > _LARGEST_REDUCIBLE**2 else 0):
        values = as_scalars(skip(circle, angle))
        for row in range(LANES):
            if abs(values[row]) > _LARGEST_REDUCIBLE:
                values[row] = atan2(sin(values[row]), cos(values[row]))
    for angle in range(angles[0]):
        circle[angle] = _on_circle(real(circle[angle]))


@routine
def add_slopes_to_columns(angles: Pointer, scales: Pointer, slopes: Pointer, columns: Pointer) -> None:
    terms, at = skip(angles, 1), 0
    for angle in range(angles[0]):
        for term in range(at + 1, at + 1 + terms[at]):
            columns[terms[term]] += slopes[angle] * scales[term]
        at += 1 + terms[at]
