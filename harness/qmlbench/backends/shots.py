"""Shots on a Gram matrix. An overlap is the probability of reading all zeros, so its count is binomial."""

import numpy as np
from numba import types

from qmlbench.backends.jit import jit
from qmlbench.backends.ledger import charge, unrecorded
from qmlbench.backends.native.execution import load_kernel
from qmlbench.backends.program import Seed
from qmlbench.backends.threads import in_parallel
from qmlbench.records.base import Array

_BAND_ROWS = 32  # each band of rows has its own random stream, so the threads do not change the result
_THREADED_ENTRIES = 20_000
_CHUNK = 64  # entries that step through their distributions together, in vector registers
_LARGEST_MEAN = 64.0  # above it, NumPy's rejection sampler is quicker than inversion
_MOST_SHOTS = 1 << 24  # above it, rounding 1 - p would show in (1 - p)**shots
_LAST_COUNT = 200  # at such means, the probability of a larger count is below 1e-40


def sample_overlaps(gram: Array, shots: int, seed: Seed, *, square: bool, diagonal: bool) -> None:
    """Replace each exact overlap, in place, by the share of `shots` that read all zeros.

    A `square` matrix is measured above its diagonal and mirrored. Unless its `diagonal` is measured too,
    that is 1.

    >>> gram = np.array([[1.0, 0.0], [0.0, 1.0]])
    >>> sample_overlaps(gram, 100, seed=0, square=True, diagonal=False)
    >>> gram.tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    rows = len(gram)
    measured = rows * (rows - 1) // 2 + (rows if diagonal else 0) if square else gram.size
    charge(shots=measured * int(shots))
    with unrecorded(compiling=True):
        load_kernel(_invert, _SIGNATURE)
    rng = np.random.default_rng(seed)
    entropy = rng.integers(2**63, size=2).tolist()
    tops = range(0, rows, _BAND_ROWS)
    tops_in_turn = [*tops[::2], *tops[1::2]]  # evens out the threads' shares of a triangle

    def sample_bands(first: int, last: int) -> None:
        for top in tops_in_turn[first:last]:
            bottom = top + _BAND_ROWS
            band = gram[top:bottom, top if square else 0 :]
            stream = rng if len(tops) == 1 else np.random.default_rng([*entropy, top])
            np.divide(binomial(stream, shots, band), shots, out=band)
            if square:
                corner = band[:, :_BAND_ROWS]
                corner[...] = np.triu(corner) + np.triu(corner, 1).T
                gram[bottom:, top:bottom] = band[:, _BAND_ROWS:].T

    in_parallel(sample_bands, len(tops), worthwhile=measured > _THREADED_ENTRIES)
    if square and not diagonal:
        np.fill_diagonal(gram, 1.0)


def binomial(rng: np.random.Generator, shots: int, probabilities: Array) -> Array:
    """A binomial count, as a float, for each probability. It is exact, and quick where counts are small."""
    flat = np.clip(probabilities, 0, 1).ravel()
    counts = np.full(len(flat), -1.0)
    if shots <= _MOST_SHOTS:
        _invert(flat, rng.random(len(flat)), shots, counts)
    remaining = np.flatnonzero(counts < 0)
    counts[remaining] = rng.binomial(shots, flat[remaining])
    return counts.reshape(probabilities.shape)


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
        for count in range(min(shots, _LAST_COUNT)):
            ratio, unfinished = (shots - count) / (count + 1), 0
            for i in range(size):
                left[i] -= mass[i]
                going = left[i] >= 0
                found[i] += 1.0 if going else 0.0
                mass[i] = mass[i] * odds[i] * ratio if going else 0.0
                unfinished += going
            if not unfinished:
                break
        for i in range(size):
            if found[i] < _LAST_COUNT:  # otherwise rounding left the sum short of the uniform: draw again
                counts[places[i]] = found[i] if probabilities[places[i]] <= 0.5 else shots - found[i]


_FLOATS = types.float64[::1]
_SIGNATURE = (_FLOATS, _FLOATS, types.int64, _FLOATS)
