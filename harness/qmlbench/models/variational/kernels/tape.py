"""Formulas within the compiled training loop: runs steps forwards for values, and backwards for derivatives.

A tape is a table of integers with a row for each step, and the steps' terms as two flat arrays. A step's
arguments are sums of scale * value[slot], in which one extra slot always holds 1. LANES examples go together.
"""

import math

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
from qmlbench.circuits.formulas.functions import COPY, MULTIPLY, STEEPEST, value_and_slopes

# A row of a tape. The first argument's terms run from FIRST to SECOND, and the second's from there to END.
FUNCTION, SLOT, FIRST, SECOND, END, IS_TRAINABLE, FIELDS = range(7)

_value_and_slopes = routine(value_and_slopes)


@inlined
def _finite(slope: float) -> float:
    return math.copysign(STEEPEST, slope) if math.isinf(slope) else slope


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
