"""Greedy descent of the true loss over the values that control points can take."""

import numpy as np

from qmlbench.backends.jit import jit
from qmlbench.backends.threads import in_parallel
from qmlbench.models.kan.encoding import Encoding
from qmlbench.models.kan.objective import Objective, evaluate_monomials
from qmlbench.records.base import Array

_MAX_PASSES = 200


def polish(objective: Objective, encoding: Encoding, points: Array) -> Array:
    """Move one or two control points of each row by a step, while that lowers its loss.

    Flipping single bits cannot do this: a step from 0111 to 1000 flips four, and their auxiliaries.
    """
    count, factors = points.shape[1], objective.factors
    # The products that each control point is a factor of. The padding, which has none, is the idle partner.
    pairs = np.unique((factors * len(factors) + np.arange(len(factors))[:, None])[factors < count])
    users, starts = pairs % len(factors), np.searchsorted(pairs // len(factors), np.arange(count + 2))
    products = np.ascontiguousarray(evaluate_monomials(factors, points))
    slopes, moved = products @ objective.matrix, np.column_stack([points, np.ones(len(points))])
    grid = np.zeros((count + 1, 3))
    grid[:count] = np.column_stack([encoding.steps, encoding.lowest, encoding.highest])
    grid[count] = 0.0, 1.0, 1.0
    least_gain = 1e-11 * (objective.matrix[0, 0] or 1.0)

    def share(start: int, stop: int) -> None:
        rows = slice(start, stop)
        _descend(
            objective.matrix,
            factors,
            users,
            starts,
            grid,
            least_gain,
            moved[rows],
            products[rows],
            slopes[rows],
        )

    in_parallel(share, len(points), worthwhile=len(points) * len(users) ** 2 > 10_000)
    return moved[:, :count]


@jit()
def _descend(
    matrix: Array,
    factors: Array,
    users: Array,
    starts: Array,
    grid: Array,
    least_gain: float,
    points: Array,
    products: Array,
    slopes: Array,
) -> None:
    """`grid` has each point's step, lowest and highest value. `slopes` is kept equal to products @ matrix."""
    touched, changes = np.empty_like(users), np.empty(len(users))
    for row in range(len(points)):
        for _ in range(_MAX_PASSES):
            improved = False
            for i in range(len(grid) - 1):
                for j in range(len(grid) - 1, i, -1):
                    count = _merge(users, starts[i], starts[i + 1], starts[j], starts[j + 1], touched)
                    move = 0
                    while move < 4:
                        old_i, old_j = points[row, i], points[row, j]
                        points[row, i] += grid[i, 0] * (1 - 2 * (move & 1))
                        points[row, j] += grid[j, 0] * (1 - (move & 2))
                        outside_i = max(grid[i, 1] - points[row, i], points[row, i] - grid[i, 2])
                        outside_j = max(grid[j, 1] - points[row, j], points[row, j] - grid[j, 2])
                        rise = 0.0
                        if outside_i <= grid[i, 0] / 2 and outside_j <= grid[j, 0] / 2:
                            for a in range(count):
                                term, value = touched[a], 1.0
                                for slot in range(factors.shape[1]):
                                    value *= points[row, factors[term, slot]]
                                changes[a] = value - products[row, term]
                                slope = 2 * slopes[row, term] + matrix[term, term] * changes[a]
                                for b in range(a):
                                    slope += 2 * matrix[term, touched[b]] * changes[b]
                                rise += slope * changes[a]
                        if rise < -least_gain:
                            improved = True
                            for a in range(count):
                                term, change = touched[a], changes[a]
                                products[row, term] += change
                                for other in range(len(matrix)):
                                    slopes[row, other] += change * matrix[term, other]
                        else:
                            points[row, i], points[row, j] = old_i, old_j
                            move += 1
            if not improved:
                break


@jit()
def _merge(values: Array, a: int, a_stop: int, b: int, b_stop: int, union: Array) -> int:
    """Write the union of two sorted stretches of `values`, and return its length."""
    count = 0
    while a < a_stop or b < b_stop:
        union[count] = values[a] if b == b_stop or (a < a_stop and values[a] < values[b]) else values[b]
        a += a < a_stop and values[a] == union[count]
        b += b < b_stop and values[b] == union[count]
        count += 1
    return count
