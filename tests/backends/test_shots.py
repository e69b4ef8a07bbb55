"""Shots on a Gram matrix follow the binomial distribution exactly, whatever the threads."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import binom, chisquare

from qmlbench.backends import shots, threads
from qmlbench.backends.ledger import Ledger


def counts_of(count, probabilities):
    shots.sample_overlaps(probabilities, count, 0, square=False, diagonal=False)
    return np.rint(probabilities * count)


@pytest.mark.parametrize("count", [1, 7, 128, 1000, 10**6])
def test_inversion_gives_scipys_quantiles(count):
    rng = np.random.default_rng(count)
    rare, uniforms = rng.uniform(0, min(0.5, 48 / count), 3000), rng.random(3000)
    expected = binom.ppf(uniforms, count, rare)
    for probabilities, wanted in (rare, expected), (1 - rare, count - expected):
        found = np.full(len(rare), -1.0)
        shots._invert(probabilities, uniforms, count, found)
        assert_array_equal(found, wanted)


@pytest.mark.parametrize("count", [100, 1000, 10**7, 10**9])
def test_small_and_large_means_mixed_follow_the_distribution(count):
    probabilities = np.array([3 / count, 0.3, 0.5, 0.8, 47 / count, 49 / count, 1 - 9 / count])
    draws = counts_of(count, np.tile(probabilities, (50_000, 1)))
    for column, probability in zip(draws.T, probabilities, strict=True):
        edges = np.unique(binom.ppf([0.001, 0.01, *np.linspace(0.1, 0.9, 9), 0.99], count, probability))
        expected = np.diff([0, *binom.cdf(edges, count, probability), 1]) * len(column)
        assert chisquare(np.bincount(np.searchsorted(edges, column)), expected).pvalue > 1e-4


def test_the_largest_uniform_gives_a_count_in_the_tail():
    rare, found = np.linspace(0.001, 0.048, 500), np.empty(500)
    shots._invert(rare, np.full(500, 1 - 2**-53), 1000, found)
    assert (binom.isf(1e-10, 1000, rare) <= found).all()
    assert found.max() < 130


def test_certain_outcomes_and_rounding_past_them():
    found = counts_of(50, np.array([[0, 1, -1e-17, 1 + 1e-15]]))
    assert found.tolist() == [[0, 50, 0, 50]]


@pytest.mark.parametrize("diagonal", [False, True])
def test_a_square_matrix_is_measured_once_a_pair_on_any_number_of_threads(monkeypatch, diagonal):
    size, grams = 211, []
    exact = np.add.outer(np.arange(size), np.arange(size)) / (4 * size) + 0.1
    for count in 1, 3:
        monkeypatch.setattr(threads, "_count", count)
        grams.append(exact.copy())
        with Ledger().recording() as ledger:
            shots.sample_overlaps(grams[-1], 100, 5, square=True, diagonal=diagonal)
    assert ledger.shots == 100 * (size * (size - 1) // 2 + size * diagonal)
    assert_array_equal(grams[0], grams[1].T)
    assert (grams[0].diagonal() == 1).all() != diagonal
    errors = (grams[0] - exact) / np.sqrt(exact * (1 - exact) / 100)
    assert np.std(errors[np.triu_indices(size, 1)]) == pytest.approx(1, abs=0.03)
    assert abs(np.mean(errors[:32, 64:] * errors[32:64, 64:])) < 0.06  # bands are independent
