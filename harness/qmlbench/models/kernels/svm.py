"""The dual of the soft-margin SVM on a given Gram matrix, solved to the optimum for a rising series of C.

With w = alpha y, it maximises y.w - w.K.w / 2 where sum(w) = 0 and each y w lies in [0, C]. Steps on pairs
(SMO, with second-order selection) find which weights are free, and Newton steps on those finish the job.
SMO alone crawls on the nearly singular matrices that small circuits give, and stopped early, as is usual,
its result changes with the last bit of a Gram entry, which a drift check would report.
"""

from collections.abc import Sequence

import numpy as np

from qmlbench.backends.jit import jit
from qmlbench.backends.ledger import charge
from qmlbench.records.base import Array

_MAX_ROUNDS = 10_000
# On overlapping classes, climbing to a large C in strides is up to 20 times quicker than starting there.
_FIRST_COST, _LONGEST_STRIDE = 0.125, 32.0
_FAR = 1e150  # stands for infinity, which fast arithmetic may not assume to exist
# These are called from compiled code only, and wrappers for Python would only add compile time.
_inner = jit(fastmath=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def svm_path(gram: Array, signs: Array, costs: Sequence[float]) -> tuple[Array, Array]:
    """Weights (costs, rows) and intercepts (costs,) for labels of -1 and 1."""
    return _path(gram, signs, np.array([np.minimum(signs, 0.0), np.maximum(signs, 0.0)]), costs)


def svr_path(gram: Array, values: Array, costs: Sequence[float]) -> tuple[Array, Array]:
    """The same for regression with epsilon = 0, whose dual differs only in that w lies in [-C, C]."""
    return _path(gram, values, np.outer([-1.0, 1.0], np.ones(len(values))), costs)


def _path(gram: Array, targets: Array, box: Array, costs: Sequence[float]) -> tuple[Array, Array]:
    """`box` holds each weight's bounds at C = 1, (2, rows). Each C starts from the solution of the last."""
    gram, rows = np.ascontiguousarray(gram, dtype=np.float64), len(gram)
    weights, intercepts = np.zeros((len(costs), rows)), np.zeros(len(costs))
    diagonal = gram.diagonal().copy()
    size, scratch, free = float(diagonal.max()), np.empty((5, rows)), np.empty(rows, np.int64)
    current, cost = np.zeros(rows), _FIRST_COST / _LONGEST_STRIDE
    for index in sorted(range(len(costs)), key=costs.__getitem__):
        while True:
            charge()
            previous, cost = cost, min(float(costs[index]), cost * _LONGEST_STRIDE)
            current *= cost / previous
            slopes = targets - gram @ current
            intercept = _solve(gram, diagonal, box * cost, current, slopes, cost, size, scratch, free)
            if not abs(intercept) < _FAR / 4:
                raise ArithmeticError(f"The SVM did not converge at C = {cost:g}.")
            if cost == costs[index]:
                break
        weights[index], intercepts[index] = current, intercept
    return weights, intercepts


@jit(fastmath=True, no_cfunc_wrapper=True)
def _solve(
    gram: Array,
    diagonal: Array,
    box: Array,
    w: Array,
    slopes: Array,
    cost: float,
    size: float,
    scratch: Array,
    free: Array,
) -> float:
    """Updates `w` and its `slopes`, y - K w, in place. Returns the intercept, or _FAR on failure."""
    rows, low, high, gains = len(w), box[0], box[1], scratch[0]
    # Just above the rounding in the slopes, which the solver would otherwise chase along the null space.
    tolerance = 1e-16 * max(100, rows) * max(100.0, cost * size)
    slack = 1e-12 * cost  # a weight this near its bound is on it
    count = 0
    for _ in range(_MAX_ROUNDS):
        # Each kind of step gets about as much time as the other, so the one that suits the matrix wins.
        for _ in range(10 + count * count * count // (50 * rows) + count // 2):
            highest, lowest, best = -_FAR, _FAR, 0.0
            for k in range(rows):  # searches for a value, then for its place, so that they vectorise
                slope = slopes[k]
                rising = gains[k] = slope if w[k] < high[k] - slack else -_FAR
                falling = slope if w[k] > low[k] + slack else _FAR
                highest = rising if rising > highest else highest
                lowest = falling if falling < lowest else lowest
            if highest - lowest < tolerance:
                return (highest + lowest) / 2
            up = down = 0
            while gains[up] < highest:
                up += 1
            own, least = diagonal[up], 1e-12 * size
            for k in range(rows):
                gap, bend = highest - slopes[k], own + diagonal[k] - 2 * gram[up, k]
                gain = gap * abs(gap) / (bend if bend > least else least)
                gain = gains[k] = gain if w[k] > low[k] + slack else 0.0
                best = gain if gain > best else best
            while gains[down] < best:
                down += 1
            step = min(best / (highest - slopes[down]), min(high[up] - w[up], w[down] - low[down]))
            w[up] += step
            w[down] -= step
            for k in range(rows):
                slopes[k] -= step * (gram[up, k] - gram[down, k])
        before, count = count, 0
        for k in range(rows):
            free[count] = k
            count += low[k] + slack < w[k] < high[k] - slack
        if 1 < count <= before + before // 4 + 10:
            _newton(gram, low, high, w, slopes, free, count, 1e-11 * size, scratch)
    return _FAR


@_inner
def _newton(
    gram: Array,
    low: Array,
    high: Array,
    w: Array,
    slopes: Array,
    free: Array,
    count: int,
    damping: float,
    work: Array,
) -> None:
    """Move the free weights to their optimum. One that meets its bound on the way stays there."""
    factor = np.empty((count, count))
    while not _factorise(gram, free, damping, factor):
        damping *= 100  # single precision leaves a matrix slightly indefinite
    pull, live, start, direction, spread = work[0], work[1], work[2], work[3], work[4]
    for i in range(count):
        pull[i], live[i], start[i] = slopes[free[i]] - slopes[free[0]], 1.0, w[free[i]]
    for remaining in range(count, 1, -1):
        _substitute(factor, pull, live, direction, spread)
        moved, total, excess = 0.0, 0.0, 0.0
        for i in range(count):
            moved += direction[i]
            total += spread[i]
        for i in range(count):  # the multiplier keeps sum(w) at zero, and `excess` mends its rounding
            direction[i] -= moved / total * spread[i]
            excess += direction[i] / remaining
        step, blocked = 1.0, -1
        for i in range(count):
            direction[i] -= excess * live[i]
            room = (high[free[i]] if direction[i] > 0 else low[free[i]]) - w[free[i]]
            if abs(room) < step * abs(direction[i]):
                step, blocked = abs(room / direction[i]), i
        for i in range(count):
            w[free[i]] += step * direction[i]
            pull[i] = (1 - step) * (pull[i] - moved / total) + step * damping * direction[i]
        if blocked < 0:
            break
        live[blocked] = 0.0
        _remove(factor, blocked)
    for i in range(count):
        row, change = gram[free[i]], w[free[i]] - start[i]
        for k in range(len(w)):
            slopes[k] -= change * row[k]


@_inner
def _factorise(gram: Array, free: Array, damping: float, factor: Array) -> bool:
    """The lower Cholesky factor of the free block plus `damping` on its diagonal, if there is one."""
    for i in range(len(factor)):
        for j in range(i + 1):
            rest = gram[free[i], free[j]]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = rest / factor[j, j]
            elif rest < -damping / 2:
                return False
            else:
                factor[i, i] = np.sqrt(rest + damping)
    return True


@_inner
def _substitute(factor: Array, pull: Array, live: Array, direction: Array, spread: Array) -> None:
    """Solve the factorised system for `pull * live` into `direction`, and for `live` into `spread`."""
    for i in range(len(factor)):
        first, second = pull[i] * live[i], live[i]
        for k in range(i):
            first -= factor[i, k] * direction[k]
            second -= factor[i, k] * spread[k]
        direction[i], spread[i] = first / factor[i, i], second / factor[i, i]
    for i in range(len(factor) - 1, -1, -1):
        first, second = direction[i] / factor[i, i], spread[i] / factor[i, i]
        direction[i], spread[i] = first, second
        for k in range(i):
            direction[k] -= first * factor[i, k]
            spread[k] -= second * factor[i, k]


@_inner
def _remove(factor: Array, gone: int) -> None:
    """Rotate one variable's column into the later ones, and leave it as a row of the identity."""
    for j in range(gone + 1, len(factor)):
        length = np.sqrt(factor[j, j] * factor[j, j] + factor[j, gone] * factor[j, gone])
        cosine, sine = factor[j, j] / length, factor[j, gone] / length
        for i in range(j, len(factor)):
            kept, lost = factor[i, j], factor[i, gone]
            factor[i, j], factor[i, gone] = cosine * kept + sine * lost, cosine * lost - sine * kept
        factor[j, gone] = 0.0
    for k in range(gone):
        factor[gone, k] = 0.0
    factor[gone, gone] = 1.0
