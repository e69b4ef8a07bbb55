"""Shots on overlaps and on Pauli words. Each has two outcomes, so its count is binomial.

Small means are drawn by inversion and large ones by rejection. Neither approximates the distribution.
"""

from math import floor, lgamma, log, sqrt

import numpy as np
from numba import typeof, types

from qmlbench.backends.jit import jit, load_kernel
from qmlbench.backends.ledger import charge, unrecorded
from qmlbench.backends.threads import in_parallel
from qmlbench.records.base import Array

_BAND_ROWS = 32  # each band of rows has its own random stream, so the threads do not change the result
_THREADED_ENTRIES = 40_000
_CHUNK = 64  # entries that step through their distributions together, in vector registers
_LARGEST_MEAN = 48.0  # above it, rejection is quicker than inversion
_MOST_SHOTS = 1 << 24  # above it, rounding 1 - p would show in (1 - p)**shots
_NEGLIGIBLE = 1e-17  # a tail of the distribution ends here, even if rounding has left its sum short of 1
_LOG_FACTORIALS = np.array([lgamma(count + 1) for count in range(1 << 14)])
_SIGNATURE = (types.float64[:, :], types.int64, types.boolean, typeof(np.random.default_rng(0)), types.int64)


def sample_signs(means: Array, shots: int, rng: np.random.Generator) -> Array:
    """The mean of so many readings of 1 or -1, for each exact mean."""
    shares = (1 + means.reshape(1, -1)) / 2
    if shots > _MOST_SHOTS:
        shares = rng.binomial(shots, shares.clip(0, 1)) / shots
    else:
        load_kernel(_sample_band, _SIGNATURE)
        _sample_band(shares, 0, False, rng, shots)
    return 2 * shares.reshape(means.shape) - 1


def sample_overlaps(
    gram: Array, shots: int, rng: np.random.Generator | int, *, square: bool, diagonal: bool
) -> None:
    """Replace each exact overlap, in place, by the share of `shots` that read all zeros.

    A `square` matrix is measured above its diagonal and mirrored. Unless its `diagonal` is measured too,
    that is 1.

    >>> gram = np.array([[1.0, 0.0], [0.0, 1.0]])
    >>> sample_overlaps(gram, 100, 0, square=True, diagonal=False)
    >>> gram.tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    if not np.isfinite(gram.sum()):
        raise ValueError("The backend gave overlaps that are not finite.")
    rows = len(gram)
    measured = rows * (rows - 1) // 2 + (rows if diagonal else 0) if square else gram.size
    charge(shots=measured * int(shots), shots_per_circuit=shots)
    rng = np.random.default_rng(rng)
    if shots <= _MOST_SHOTS:
        _sample_in_bands(gram, rng, shots, square)
    else:
        shares = rng.binomial(shots, gram.clip(0, 1)) / shots
        gram[...] = np.triu(shares) + np.triu(shares, 1).T if square else shares
    if square and not diagonal:
        np.fill_diagonal(gram, 1.0)


def _sample_in_bands(gram: Array, rng: np.random.Generator, shots: int, square: bool) -> None:
    with unrecorded(compiling=True):
        load_kernel(_sample_band, _SIGNATURE)
    entropy = rng.integers(2**63, size=2).tolist()
    tops = range(0, len(gram), _BAND_ROWS)
    tops_in_turn = [*tops[::2], *tops[1::2]]  # evens out the threads' shares of a triangle

    def sample_bands(first: int, last: int) -> None:
        for top in tops_in_turn[first:last]:
            _sample_band(gram, top, square, np.random.default_rng([*entropy, top]), shots)

    in_parallel(sample_bands, len(tops), worthwhile=gram.size > _THREADED_ENTRIES)


@jit()
def _sample_band(gram: Array, top: int, square: bool, rng: np.random.Generator, shots: int) -> None:
    bottom, columns = min(top + _BAND_ROWS, gram.shape[0]), gram.shape[1]
    for row in range(top, bottom):
        first = row if square else 0
        probabilities, uniforms, counts = (
            np.empty(columns - first),
            np.empty(columns - first),
            np.empty(columns - first),
        )
        for place in range(columns - first):
            probabilities[place], uniforms[place] = min(max(gram[row, first + place], 0.0), 1.0), rng.random()
        _invert(probabilities, uniforms, shots, counts)
        _reject(probabilities, rng, shots, counts)
        for place in range(columns - first):
            gram[row, first + place] = counts[place] / shots
    if square:
        for column in range(top + 1, columns):
            for row in range(top, min(bottom, column)):
                gram[column, row] = gram[row, column]


@jit()
def _invert(probabilities: Array, uniforms: Array, shots: int, counts: Array) -> None:
    """Invert the distribution function of the rarer outcome, leaving alone the entries with large means."""
    places = np.empty(_CHUNK, np.int64)
    rare, mass, left, found = np.empty(_CHUNK), np.empty(_CHUNK), np.empty(_CHUNK), np.empty(_CHUNK)
    power, odds = np.empty(_CHUNK), np.empty(_CHUNK)
    place = 0
    while place < len(probabilities):
        size = 0
        while size < _CHUNK and place < len(probabilities):
            places[size], left[size] = place, uniforms[place]
            rare[size] = min(probabilities[place], 1 - probabilities[place])
            size += rare[size] * shots <= _LARGEST_MEAN
            place += 1
        for i in range(size):
            power[i], mass[i], found[i] = 1 - rare[i], 1.0, 0.0
            odds[i] = rare[i] / power[i]
        exponent = shots  # the probability of no rare outcome, by repeated squaring
        while exponent:
            for i in range(size):
                mass[i] *= power[i] if exponent & 1 else 1.0
                power[i] *= power[i]
            exponent >>= 1
        for count in range(shots):
            ratio, unfinished = (shots - count) / (count + 1), 0
            least_mass = _NEGLIGIBLE if count > _LARGEST_MEAN else 0.0
            for i in range(size):
                left[i] -= mass[i]
                going = (left[i] >= 0) & (mass[i] > least_mass)
                found[i] += 1.0 if going else 0.0
                mass[i] = mass[i] * odds[i] * ratio if going else 0.0
                unfinished += going
            if not unfinished:
                break
        for i in range(size):
            counts[places[i]] = found[i] if probabilities[places[i]] <= 0.5 else shots - found[i]


@jit()
def _reject(probabilities: Array, rng: np.random.Generator, shots: int, counts: Array) -> None:
    """Draw the entries with large means by transformed rejection: Hormann's algorithm BTRS, of 1993."""
    for place, probability in enumerate(probabilities):
        rare = min(probability, 1 - probability)
        if rare * shots <= _LARGEST_MEAN:
            continue
        deviation, mode = sqrt(shots * rare * (1 - rare)), floor((shots + 1) * rare)
        b = 1.15 + 2.53 * deviation  # a, b, u and v are named as in the paper
        a = -0.0873 + 0.0248 * b + 0.01 * rare
        while True:
            u, v = rng.random() - 0.5, rng.random()
            margin = 0.5 - abs(u)
            count = np.floor((2 * a / margin + b) * u + shots * rare + 0.5)
            if not 0 <= count <= shots:
                continue
            if margin >= 0.07 and v <= 0.92 - 4.2 / b:  # surely under the distribution
                break
            height = v * (2.83 + 5.1 / b) * deviation / (a / margin**2 + b)
            log_ways = _log_factorials(mode, shots) - _log_factorials(int(count), shots)
            if log(height) <= log_ways + (count - mode) * log(rare / (1 - rare)):
                break
        counts[place] = count if probability <= 0.5 else shots - count


@jit()
def _log_factorials(count: int, shots: int) -> float:
    """log(count! (shots - count)!). A table is far quicker than `lgamma`."""
    if shots < len(_LOG_FACTORIALS):
        return _LOG_FACTORIALS[count] + _LOG_FACTORIALS[shots - count]
    return lgamma(count + 1) + lgamma(shots - count + 1)
