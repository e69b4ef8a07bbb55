"""The chain rule: runs a list of steps forwards for their values, and backwards for derivatives.

A tape is a table of integers with a row for each step, and the steps' terms as two flat arrays. A step's
arguments are sums of scale * value[slot], in which one extra slot always holds 1. LANES examples go together.
"""

import math

import numpy as np

from qmlbench.backends.native.kernels.lanes import (
    LANES,
    Pointer,
    Reals,
    as_scalars,
    inlined,
    routine,
    skip,
    spread,
)

# A row of a tape. The first argument's terms run from FIRST to SECOND, and the second's from there to END.
FUNCTION, SLOT, FIRST, SECOND, END, IS_TRAINABLE, FIELDS = range(7)

FUNCTIONS: tuple[np.ufunc, ...] = (
    *(np.positive, np.multiply, np.divide, np.power, np.logaddexp, np.arctan2, np.hypot, np.tanh, np.exp),
    *(np.log, np.sqrt, np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.absolute, np.sign),
)
COPY, MULTIPLY, DIVIDE, POWER, LOGADDEXP, ARCTAN2, HYPOT, TANH, EXP = range(9)
LOG, SQRT, SIN, COS, TAN, ARCSIN, ARCCOS, ARCTAN, ABSOLUTE, SIGN = range(9, 19)
# An infinite slope is cut to this, so that a slope of zero further in wins, as in sqrt(w * x) at x = 0.
_STEEPEST = 1e100


@routine
def _value_and_slopes(function: int, a: float, b: float) -> tuple[float, float, float]:
    """f(a, b), and its derivatives by a and by b."""
    if function == LOGADDEXP:
        ratio = math.exp(-abs(a - b))
        share = 1 / (1 + ratio) if a > b else ratio / (1 + ratio)
        return max(a, b) + math.log(1 + ratio), share, 1 - share
    if function == TANH:
        value = math.tanh(a)
        return value, 1 - value * value, 0.0
    if function == LOG:
        return math.log(a), 1 / a, 0.0
    if function == EXP:
        return math.exp(a), math.exp(a), 0.0
    if function == DIVIDE:
        return a / b, 1 / b, -a / (b * b)
    if function == POWER:
        return a**b, b * a ** (b - 1), a**b * math.log(a) if a else 0.0
    if function == ARCTAN2:
        square = a * a + b * b if a or b else 1.0
        return math.atan2(a, b), b / square, -a / square
    if function == HYPOT:
        length = math.hypot(a, b)
        return (length, a / length, b / length) if length else (0.0, 0.0, 0.0)
    if function == SQRT:
        return math.sqrt(a), 0.5 / math.sqrt(a), 0.0
    if function == SIN:
        return math.sin(a), math.cos(a), 0.0
    if function == COS:
        return math.cos(a), -math.sin(a), 0.0
    if function == TAN:
        return math.tan(a), 1 / math.cos(a) ** 2, 0.0
    if function == ARCSIN:
        return math.asin(a), 1 / math.sqrt(1 - a * a), 0.0
    if function == ARCCOS:
        return math.acos(a), -1 / math.sqrt(1 - a * a), 0.0
    if function == ARCTAN:
        return math.atan(a), 1 / (1 + a * a), 0.0
    if function == ABSOLUTE:
        return abs(a), np.sign(a), 0.0
    return np.sign(a), 0.0, 0.0


@inlined
def _finite(slope: float) -> float:
    return math.copysign(_STEEPEST, slope) if math.isinf(slope) else slope


@inlined
def _sum(start: int, stop: int, slots: Pointer, scales: Pointer, values: Pointer) -> Reals:
    total = spread(0.0)
    for term in range(start, stop):
        total += values[slots[term]] * scales[term]
    return total


@routine
def run_forwards(
    steps: Pointer,
    first: int,
    last: int,
    slots: Pointer,
    scales: Pointer,
    values: Pointer,
    slopes: Pointer,
    adjoints: Pointer,
) -> None:
    """Set these steps' values, keep two `slopes` for each, and clear their `adjoints`."""
    for index in range(first, last):
        step, kept = skip(steps, FIELDS * index), skip(slopes, 2 * index)
        function, slot = step[FUNCTION], step[SLOT]
        a = _sum(step[FIRST], step[SECOND], slots, scales, values)
        b = _sum(step[SECOND], step[END], slots, scales, values)
        adjoints[slot] = spread(0.0)
        if function == MULTIPLY:
            values[slot], kept[0], kept[1] = a * b, b, a
        elif function == COPY:
            values[slot], kept[0] = a, spread(1.0)
        else:
            kept[0], kept[1] = a, b
            result, lanes = as_scalars(skip(values, slot)), as_scalars(kept)
            for lane in range(LANES):
                result[lane], by_a, by_b = _value_and_slopes(function, lanes[lane], lanes[LANES + lane])
                lanes[lane], lanes[LANES + lane] = _finite(by_a), _finite(by_b)


@routine
def run_backwards(
    steps: Pointer, first: int, last: int, slots: Pointer, scales: Pointer, slopes: Pointer, adjoints: Pointer
) -> None:
    """Pass the loss's derivative by each of these steps, its adjoint, on to the slots that it reads."""
    for index in range(last - 1, first - 1, -1):
        step = skip(steps, FIELDS * index)
        if step[IS_TRAINABLE]:
            by_a = adjoints[step[SLOT]] * slopes[2 * index]
            by_b = adjoints[step[SLOT]] * slopes[2 * index + 1]
            for term in range(step[FIRST], step[SECOND]):
                adjoints[slots[term]] += by_a * scales[term]
            for term in range(step[SECOND], step[END]):
                adjoints[slots[term]] += by_b * scales[term]
