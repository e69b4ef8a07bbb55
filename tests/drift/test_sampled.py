"""Tests of sampled quantities: against SciPy, then for false alarms and power."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.drift import significance
from qmlbench.reporting.drift.compare import compare
from qmlbench.reporting.drift.findings import Pair
from qmlbench.reporting.drift.sampled import Samples

SEEDS = st.integers(0, 10**6)


@given(st.lists(st.integers(-3, 3).filter(bool), min_size=2, max_size=7))
def test_signed_rank_is_exact_with_ties(differences):
    def positive_ranks(sample, axis):
        return (stats.rankdata(np.abs(sample), axis=axis) * (sample > 0)).sum(axis=axis)

    expected = stats.permutation_test([differences], positive_ranks, permutation_type="samples").pvalue
    assert significance.signed_rank_p(np.array(differences, dtype=float)) == pytest.approx(expected)


@given(SEEDS)
def test_against_scipy(seed):
    rng = np.random.default_rng(seed)
    many = rng.normal(0.1, 1, 300)
    assert significance.signed_rank_p(many) == pytest.approx(stats.wilcoxon(many, method="approx").pvalue)
    assert significance.paired_t_p(many[:8], 1.0) == pytest.approx(stats.ttest_1samp(many[:8], 0).pvalue)
    base, new = rng.poisson(3, 40), rng.poisson(4, 40)
    ranked = stats.mannwhitneyu(base, new, use_continuity=False).pvalue
    assert significance.stratified_p([significance.midranks(np.r_[base, new])]) == pytest.approx(ranked)
    base, new = rng.normal(0, 1, 80), rng.normal(1, 1, 80)
    exact = stats.ks_2samp(base, new, method="exact").pvalue
    assert significance.smirnov_p(significance.midranks(np.r_[base, new])) == pytest.approx(exact, rel=0.01)


def alerts(*methods):
    """Each method is its (seeds,) metrics or (seeds, draws) arrays in the two runs."""
    samples = Samples()
    for method, runs in enumerate(methods):
        for seed, values in enumerate(zip(*runs, strict=True)):
            place = dict.fromkeys(("id", "suite", "stage", "dataset", "backend"), "x")
            fields = {**place, "method": str(method), "seed": seed, "status": "ok", "sampled": ("x",)}
            records = [TrialRecord(**fields, metrics={} if v.ndim else {"x": v.item()}) for v in values]
            arrays = [{"x": v} if v.ndim else {} for v in values]
            assert not list(samples.add(Pair(*records), *arrays, draws_are_same=False))
    return samples.test()[0]


def unchanged_methods(rng):
    return [
        rng.normal(size=(2, 5)),
        rng.binomial(20, 0.97, (2, 5)) / 20,
        rng.binomial(1, 0.5, (2, 10)),
        np.where(rng.random((2, 8)) < 0.3, np.inf, rng.lognormal(0, 2, (2, 8))),
        rng.standard_cauchy((2, 3, 100)),
        rng.binomial(1, 0.02, (2, 3, 100)),
        # Equal energies, summed in another order.
        rng.poisson(1, (2, 3, 100)) * np.array([1, 1 + 1e-15])[:, None, None],
    ]


def test_new_streams_alone_rarely_raise_an_alert():
    rng = np.random.default_rng(0)
    assert sum(bool(alerts(*unchanged_methods(rng))) for _ in range(200)) <= 2


@pytest.mark.parametrize(
    "change",
    [
        lambda rng: rng.normal([[[0]], [[0.4]]], 1, (2, 5, 100)),
        lambda rng: rng.normal(0, [[[1]], [[1.4]]], (2, 5, 100)),
        lambda rng: rng.binomial(1, [[[0.5]], [[0.3]]], (2, 5, 100)),
        lambda rng: rng.binomial(40, [[0.95], [0.5]], (2, 10)) / 40,
        lambda rng: rng.normal([[1], [1.1]], 0.003, (2, 5)),
        lambda rng: rng.normal([[0], [-1.5]], 1, (2, 40)),
        lambda rng: np.array([rng.lognormal(size=20), np.full(20, np.inf)]),
    ],
    ids=["mean", "spread", "success rate", "accuracy", "five repeats", "many trials", "all miss"],
)
def test_a_real_change_is_found_among_harmless_ones(change):
    rng = np.random.default_rng(1)
    found = [alerts(change(rng), *unchanged_methods(rng)) for _ in range(20)]
    assert sum(any(alert.place.method == "0" for alert in each) for each in found) >= 18


def test_stored_draws_and_what_goes_untested(stored):
    def run(mean, seed):
        draws = np.random.default_rng(seed).normal(mean, 1, 200)
        arrays = {"energies": draws, "model": draws[:2]}
        return stored({"metrics": {"best": draws.min()}, "arrays": arrays, "sampled": ["energies", "best"]})

    calm = compare(run(0, 0), run(0, 1))
    assert calm.alerts == []
    assert "moved but were not tested" in calm.notes[-1]
    (alert,) = compare(run(0, 0), run(1, 1)).alerts
    assert (alert.quantity, round(alert.base), round(alert.new)) == ("energies", 0, 1)
    assert alert.p_value < alert.tolerance < 0.01
    assert {alert.kind for alert in compare(run(0, 0), run(np.nan, 1)).alerts} == {"nan"}
