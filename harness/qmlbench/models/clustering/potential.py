"""The Schrödinger potential of Horn and Gottlieb, its width, and centres chosen from it.

With e_i = |x - x_i|^2 / (2 delta^2), the wave function is psi(x) = sum_i exp(-e_i) and the potential,
up to a constant, is V(x) = sum_i e_i exp(-e_i) / psi(x).
"""

from collections.abc import Callable
from contextlib import nullcontext
from math import factorial

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from qmlbench.backends.jit import jit
from qmlbench.backends.threads import in_parallel
from qmlbench.models.clustering.refinement import exponential_rate
from qmlbench.records.base import Array

_TILE = 256  # two tiles of 256 x 256 doubles stay in the second-level cache
_SERIES = tuple(1 / factorial(power) for power in range(12, -1, -1))
_WIDTH_SAMPLE = 1000
_COMPANY = 2.0
_SPACINGS = (2, 4, 8)
_TIE = 1e-9


def some_rows(rows: int, most: int) -> Array:
    """Every index, or a fixed random choice of `most`, in order."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.RandomState(0).permutation(rows)[:most])  # a stream that NumPy never changes


def neighbour_distance(rows: Array, share: float) -> float:
    """The mean distance from a row to the nearest `share` of the others.

    A share of less than one row goes on shrinking, as its square root: in many dimensions even the nearest
    neighbour is so far that the potential would have a single well.
    """
    distances = _rising_distances(rows)
    neighbours = share * distances.shape[1]
    return _finite_mean(distances[:, : max(1, round(neighbours))]) * min(1.0, neighbours) ** 0.5


def default_delta(rows: Array, clusters: int) -> float:
    """The width at which a typical row within one cluster's share of the data has weight 1 / e.

    Isolated rows would widen it, so those with unusually far third neighbours are left out.
    """
    distances = _rising_distances(rows)
    third = distances[:, :3][:, -1]
    in_company = distances[third <= 3 * np.median(third) * (1 + _TIE)]
    return _finite_mean(in_company[:, : max(1, round(distances.shape[1] / clusters))]) / 2**0.5


def potential_at_rows(rows: Array, delta: float) -> tuple[Array, Array]:
    """(V, psi) at each row. It works tile by tile, and each tile serves both its rows and its columns."""
    scaled = (rows - np.median(rows, axis=0)) / delta
    left, right = _exponent_factor(scaled, -1), _exponent_factor(scaled, -2)
    starts = range(0, len(rows), _TILE)
    totals: dict[int, Array] = {}

    def add_strips(first: int, last: int) -> None:
        sums = totals[first] = np.zeros((2, len(rows)))
        for turn in range(first, last):
            # Taking strips from alternate ends gives each thread a like share of the triangle.
            _add_strip(left, right, starts[-1 - turn // 2 if turn % 2 else turn // 2], sums)

    threaded = len(starts) > 16
    with threadpool_limits(1) if threaded else nullcontext():
        in_parallel(add_strips, len(starts), worthwhile=threaded)
    psi, weighted = np.sum([totals[first] for first in sorted(totals)], axis=0)
    return -weighted / psi, psi


def potential_at(points: Array, rows: Array, delta: float) -> Array:
    """V at any points, however far from the rows. It holds a points x rows matrix."""
    exponents = cdist(points, rows, "sqeuclidean") / (2 * delta**2)
    return (softmax(-exponents, axis=1) * exponents).sum(axis=1)


def slope_of_potential(rows: Array) -> Callable[[Array], Array]:
    """The gradient of V as a function of points among the rows, both in units of delta."""
    right = _exponent_factor(rows, -2).T.copy()
    moments = np.column_stack([rows, np.ones(len(rows))])
    left, tiles = _exponent_factor(rows, -1), np.empty((2, len(rows), len(rows)))

    def slope(points: Array) -> Array:
        count = len(points)
        left[:count, :-2], left[:count, -1] = points, np.einsum("ij,ij->i", points, points) / -2
        np.matmul(left[:count], right, out=tiles[1, :count])
        _weigh(tiles[0, :count].ravel(), tiles[1, :count].ravel())
        plain, tilted = tiles[:, :count] @ moments
        psi = plain[:, -1:]
        return points - ((1 - tilted[:, -1:] / psi) * plain[:, :-1] + tilted[:, :-1]) / psi

    return slope


def lowest_rows(potential: Array, count: int) -> Array:
    """The literal rule: the rows of lowest potential, wherever they lie."""
    return np.argsort((potential / _TIE).round(), kind="stable")[:count]


def separated_rows(rows: Array, potential: Array, psi: Array, delta: float, count: int) -> Array:
    """The rows of lowest potential that are at least 2 delta apart and not isolated.

    A row with no neighbours sits in a well of its own at V = 0, the lowest there is, so a row must have
    some company: two neighbours' worth of psi, or a quarter of the median row's if that is less.
    A cluster that holds most rows can be wider than 2 delta, so wider spacings compete on how near
    they leave the rows to a centre, by exponential distance.
    """
    order = lowest_rows(potential, len(rows))
    order = order[psi[order] - 1 >= min(_COMPANY, (np.median(psi) - 1) / 4) - _TIE]
    options = [order[_first_apart(rows[order], spacing * delta, count)] for spacing in _SPACINGS]
    squares = np.array([cdist(rows[option], rows, "sqeuclidean").min(axis=0) for option in options])
    nearness = np.exp(-exponential_rate(rows) * squares).mean(axis=1)
    return options[np.argmax(nearness >= nearness.max() - _TIE)]


def _first_apart(rows: Array, spacing: float, count: int) -> list[int]:
    """Where no row is far enough from those already chosen, the farthest one serves."""
    chosen, nearest = [0], np.full(len(rows), np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, cdist(rows[chosen[-1:]], rows)[0])
        chosen.append(int(np.argmax(nearest >= min(spacing, nearest.max()) * (1 - _TIE))))
    return chosen


def _rising_distances(rows: Array) -> Array:
    """From each of some rows to them all. A row itself and its duplicates come last, as infinite."""
    sample = rows[some_rows(len(rows), _WIDTH_SAMPLE)]
    distances = cdist(sample, sample)
    distances[distances <= _TIE * distances.max()] = np.inf
    return np.sort(distances, axis=1)


def _finite_mean(distances: Array) -> float:
    finite = distances[np.isfinite(distances)]
    return float(finite.mean()) if finite.size else 1.0  # where the rows are all alike, any width serves


def _exponent_factor(points: Array, square: int) -> Array:
    """The points and two more columns, of ones and -|x|^2 / 2. Opposite `square`s multiply to -e."""
    table = np.ones((len(points), points.shape[1] + 2))
    table[:, :-2], table[:, square] = points, np.einsum("ij,ij->i", points, points) / -2
    return table


def _add_strip(left: Array, right: Array, top: int, sums: Array) -> None:
    """Add to `sums` the terms of psi and of -V psi between one strip of rows and all from there on."""
    strip, ones = left[top : top + _TILE], np.ones(_TILE)
    buffer = np.empty(2 * len(strip) * _TILE)
    for start in range(top, len(left), _TILE):
        columns = right[start : start + _TILE]
        tiles = buffer[: 2 * len(strip) * len(columns)].reshape(2, len(strip), len(columns))
        np.matmul(strip, columns.T, out=tiles[1])
        if start == top:
            np.fill_diagonal(tiles[1], 0.0)
        _weigh(tiles[0].ravel(), tiles[1].ravel())
        sums[:, top : top + _TILE] += tiles @ ones[: len(columns)]
        if start != top:
            sums[:, start : start + _TILE] += ones @ tiles


@jit(fastmath={"contract"})
def _weigh(weights: Array, exponents: Array) -> None:
    """Set each weight to exp(exponent), and multiply the exponent by it. Both are good to 1e-13 absolute.

    A series for the 64th root fills vector lanes, which the library's exp does on few processors.
    Weights stop falling at exp(-64), far below the rounding of a row's own weight of 1.
    """
    for index in range(len(weights)):
        exponent = min(max(exponents[index], -64.0), 0.0)
        weight = 0.0
        for coefficient in _SERIES:
            weight = weight * (exponent / 64) + coefficient
        for _ in range(6):
            weight *= weight
        weights[index], exponents[index] = weight, exponent * weight
