import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from qmlbench.reporting.statistics.paired import PairedDifference, holm

DIFFERENCES = np.random.default_rng(0).normal(0.03, 0.05, 12)


def test_independent_repeats_match_scipys_t_test():
    ours, reference = PairedDifference.of(DIFFERENCES), stats.ttest_1samp(DIFFERENCES, 0)
    assert ours.p_value == pytest.approx(reference.pvalue)
    assert ours.interval(0.05) == pytest.approx(tuple(reference.confidence_interval(0.95)))


def test_resampled_splits_widen_the_variance_as_nadeau_and_bengio_do():
    error = np.sqrt((1 / 12 + 20 / 60) * DIFFERENCES.var(ddof=1))
    ours = PairedDifference.of(DIFFERENCES, overlap=20 / 60)
    assert ours.interval(0.05) == pytest.approx(stats.t.interval(0.95, 11, DIFFERENCES.mean(), error))


def test_equal_accuracies_on_few_rows_prove_no_equivalence():
    low, high = PairedDifference.of(np.zeros(10), overlap=1 / 3, step=1 / 10).interval(0.05)
    assert low < -0.05 < 0.05 < high


def test_constant_differences_fall_back_to_the_sign_test():
    assert PairedDifference.of(np.full(5, 0.1)).p_value == pytest.approx(stats.binomtest(5, 5).pvalue)
    assert PairedDifference.of(np.full(5, 0.1)).interval(0.05) == (-np.inf, np.inf)
    assert PairedDifference.of(np.full(6, 0.1)).interval(0.05) == pytest.approx((0.1, 0.1))


@given(st.floats(0.005, 0.1), st.floats(-0.1, 0.1))
def test_the_suggested_repeats_would_settle_it_whatever_the_mean(spread, mean):
    def after(repeats, mean):
        return PairedDifference(mean=mean, error=spread / repeats**0.5, freedom=repeats - 1, repeats=repeats)

    needed = after(10, 0.01).repeats_to_settle(0.05, margin=0.02)
    assert after(10, mean).repeats_to_settle(0.05, margin=0.02) == needed
    low, high = after(int(needed), mean).interval(0.05)
    assert low > 0 or high < 0.02


def test_holm_on_a_worked_example():
    adjusted, levels = holm([0.04, 0.001, 0.03, 0.012])
    assert adjusted == pytest.approx([0.06, 0.004, 0.06, 0.036])
    assert levels == pytest.approx([0.05 / 2, 0.05 / 4, 0.05 / 2, 0.05 / 3])


@given(st.lists(st.floats(-6, 6), min_size=1, max_size=20), st.floats(0, 5))
def test_an_interval_leaves_out_zero_exactly_when_holm_rejects(means, reach):
    family = [
        PairedDifference(mean=mean, error=1.0, freedom=9, repeats=10, least_reach=reach) for mean in means
    ]
    adjusted, levels = holm([member.p_value for member in family])
    for member, p_value, level in zip(family, adjusted, levels, strict=True):
        low, high = member.interval(level)
        assert (low > 0 or high < 0) == (p_value < 0.05)
