"""Each design's interval, against the formula worked by hand or SciPy's t-test."""

import numpy as np
import pytest
from scipy import stats

RNG = np.random.default_rng(0)
OURS, THEIRS = RNG.uniform(0.7, 0.8, (2, 20))
OWN_DESIGN = {"metric": None, "higher_is_better": None, "margin": None, "design": "auto"}


@pytest.fixture
def row_of(repeats, judge):
    def make(ours=OURS, theirs=THEIRS, **options):
        (row,) = judge(
            repeats("q", "quantum", ours) + repeats("c", "classical", theirs), **options
        ).itertuples()
        return row

    return make


@pytest.fixture
def from_rows(repeats, judge):
    """The verdict from (rows, whether ours is right, whether theirs is) of each repeat."""

    def make(design, tested, groups=None, metric="accuracy", truth=None, suite=()):
        records, arrays = [], {}
        for name, role, place in (("q", "quantum", 1), ("c", "classical", 2)):
            records += repeats(
                name, role, [each[place].mean() for each in tested], metric=metric, arrays=("test_predicted",)
            )
            for seed, each in enumerate(tested):
                labels = np.ones(len(each[0]), int) if truth is None else truth[each[0]]
                stored = {"test_rows": each[0], "test_truth": labels}
                stored |= {} if groups is None else {"test_groups": groups[each[0]]}
                arrays[f"{name}_{seed}"] = stored | {
                    "test_predicted": np.where(each[place], labels, 1 - labels)
                }
        info = {"design": design, "metric": metric}
        (row,) = judge(records, info=info, arrays=arrays, suite=suite, **OWN_DESIGN).itertuples()
        return row

    return make


@pytest.mark.parametrize(
    "options",
    [{"info": {"design": "draws"}}, {"suite": {"datasets": [{"name": "d", "redraw": True}]}}],
    ids=["recorded", "format 1"],
)
def test_fresh_draws_get_a_plain_t_interval_and_advice_on_repeats(row_of, options):
    row = row_of(OURS + 0.01 - (OURS - THEIRS).mean(), **options)
    assert row.high - row.low == pytest.approx(np.ptp(stats.ttest_rel(OURS, THEIRS).confidence_interval()))
    assert (row.design, row.verdict, row.repeats_to_settle) == ("independent", "inconclusive", 100)
    assert "reuse" not in row.sentence


def test_repeats_on_one_block_count_as_one(row_of):
    row = row_of(info={"design": "blocks", "blocks": 10})
    by_block = (OURS - THEIRS).reshape(2, 10).mean(axis=0)
    assert (row.low, row.high) == pytest.approx(tuple(stats.ttest_1samp(by_block, 0).confidence_interval()))


@pytest.mark.parametrize("design", ["folds", "resampled"])
@pytest.mark.parametrize(("train", "overlap"), [(0.6, 0.36 / 0.64), (0.8, 0.64 / 0.36), (0.4, 1000 / 3000)])
def test_shared_rows_widen_the_interval_at_least_as_nadeau_and_bengio_do(row_of, design, train, overlap):
    split = {"train": train, "validation": 0.1, "shuffle": True}
    row = row_of(info={"design": design}, suite={"split": split})
    error = np.std(OURS - THEIRS, ddof=1) * np.sqrt(1 / 20 + overlap)
    assert (row.low, row.high) == pytest.approx(stats.t.interval(0.95, 19, row.difference, error))


def test_clustering_has_no_training_rows_to_share(row_of):
    row = row_of(info={"design": "resampled"}, suite={"task": "clustering"})
    error = np.std(OURS - THEIRS, ddof=1) * np.sqrt(1 / 20 + 1000 / 3000)
    assert (row.low, row.high) == pytest.approx(stats.t.interval(0.95, 19, row.difference, error))


@pytest.mark.parametrize(
    ("count", "verdict"), [(3, "inconclusive"), (8, "no_advantage"), (200, "equivalent")]
)
def test_repeats_that_agree_leave_room_for_a_bad_fit_that_none_of_them_saw(row_of, count, verdict):
    row = row_of(np.full(count, 0.899), np.full(count, 0.9 if count == 3 else 0.91), info={"design": "draws"})
    assert (row.verdict, row.high - row.difference) == (verdict, pytest.approx(2 * 0.02 / np.sqrt(count)))


def test_few_groups_on_which_the_sides_agree_prove_no_equivalence(from_rows):
    tested = [(fold, np.ones(80, bool), np.ones(80, bool)) for fold in np.arange(400).reshape(5, -1)] * 2
    assert from_rows("folds", tested).verdict == "equivalent"
    grouped = from_rows("folds", tested, groups=np.arange(400) // 8)
    assert grouped.verdict == "inconclusive" and grouped.high >= 3 / 50


def test_a_rare_class_on_which_the_sides_agree_proves_no_equivalence(from_rows):
    tested = [(np.arange(400), np.ones(400, bool), np.ones(400, bool))] * 10
    truth = (np.arange(400) >= 10).astype(int)
    assert from_rows("fixed", tested, truth=truth).verdict == "equivalent"
    assert from_rows("fixed", tested, truth=truth, metric="f1").high == pytest.approx(3 / 20)


@pytest.mark.parametrize(("time", "shared"), [(None, 0.75), ("day", 0.85)])
def test_a_fixed_split_adds_the_error_of_its_test_rows_to_that_of_the_fits(from_rows, time, shared):
    rows, (ours, theirs) = np.arange(2000), RNG.random((2, 2000)) < 0.8
    fits = np.array([ours & (rows >= lost) for lost in (0, 0, 20, 30, 60)])
    suite = {"datasets": [{"name": "d", "time": time}]}
    row = from_rows("fixed", [(rows, fit, theirs) for fit in fits], suite=suite)
    by_row, overlap = fits.astype(float) - theirs, shared**2 / (1 - shared**2)
    variance = stats.sem(by_row.mean(axis=0)) ** 2 + by_row.mean(axis=1).var(ddof=1) * (1 / 5 + overlap)
    assert (row.low, row.high) == pytest.approx(stats.t.interval(0.95, 4, by_row.mean(), np.sqrt(variance)))


def test_one_fit_gives_no_interval_however_many_rows_test_it(from_rows):
    tested = [(np.arange(2000), np.ones(2000, bool), RNG.random(2000) < 0.8)]
    assert from_rows("fixed", tested).high == from_rows("ordered", tested).high == np.inf
    one_cut = {"split": {"shuffle": False, "design": "resampled"}}
    assert from_rows("resampled", tested * 5, suite=one_cut).high == np.inf


def test_errors_that_come_in_runs_widen_the_interval_in_time_order(from_rows):
    ours, theirs = (RNG.random((2, 20)) < 0.7).repeat(50, axis=1)
    tested = [(np.arange(1000), ours, theirs)] * 5
    fixed, ordered = (from_rows(design, tested) for design in ("fixed", "ordered"))
    assert ordered.high - ordered.low > 5 * (fixed.high - fixed.low)


def test_the_margin_of_rmse_follows_the_labels_spread(repeats, judge):
    records = repeats("q", "quantum", 500 + 10 * OURS, metric="rmse")
    records += repeats("c", "classical", 490 + 10 * THEIRS, metric="rmse")

    def verdict(spread):
        info = {"design": "draws", "metric": "rmse", "label_spread": spread}
        return judge(records, info=info, **OWN_DESIGN)["verdict"][0]

    assert (verdict(1000.0), verdict(100.0)) == ("equivalent", "worse")
