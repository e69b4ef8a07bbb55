"""Shots on a Gram matrix follow the binomial distribution exactly, whatever the threads."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import binom, chisquare

from qmlbench.backends import shots, threads
from qmlbench.backends.ledger import Ledger


class GivenUniforms:
    def __init__(self, uniforms):
        self.random = lambda size: uniforms
        self.binomial = np.random.default_rng(0).binomial


@pytest.mark.parametrize("count", [1, 7, 128, 1000, 10**6])
def test_inversion_gives_scipys_quantiles(count):
    rng = np.random.default_rng(count)
    rare, uniforms = rng.uniform(0, min(0.5, 64 / count), 3000), rng.random(3000)
    expected = binom.ppf(uniforms, count, rare)
    assert_array_equal(shots.binomial(GivenUniforms(uniforms), count, rare), expected)
    assert_array_equal(shots.binomial(GivenUniforms(uniforms), count, 1 - rare), count - expected)


@pytest.mark.parametrize("count", [1000, 10**9])
def test_small_and_large_means_mixed_follow_the_distribution(count):
    probabilities = np.array([3 / count, 0.3, 60 / count, 70 / count, 1 - 5 / count])
    draws = shots.binomial(np.random.default_rng(0), count, np.tile(probabilities, (20_000, 1)))
    for column, probability in zip(draws.T, probabilities, strict=True):
        edges = np.unique(binom.ppf(np.linspace(0.1, 0.9, 9), count, probability))
        expected = np.diff([0, *binom.cdf(edges, count, probability), 1]) * len(column)
        assert chisquare(np.bincount(np.searchsorted(edges, column)), expected).pvalue > 1e-4


def test_certain_outcomes_and_rounding_past_them():
    found = shots.binomial(np.random.default_rng(0), 50, np.array([0, 1, -1e-17, 1 + 1e-15]))
    assert found.tolist() == [0, 50, 0, 50]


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
