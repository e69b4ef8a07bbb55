"""Each design's interval, against the formula worked by hand or SciPy's t-test."""

import numpy as np
import pytest
from scipy import stats

from qmlbench.reporting.sentences import sentence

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

    def make(design, tested, groups=None, metric="accuracy"):
        records, arrays = [], {}
        for name, role, place in (("q", "quantum", 1), ("c", "classical", 2)):
            records += repeats(
                name, role, [each[place].mean() for each in tested], metric=metric, arrays=("test_predicted",)
            )
            for seed, each in enumerate(tested):
                stored = {"test_rows": each[0], "test_truth": np.ones(len(each[0]), int)}
                stored |= {} if groups is None else {"test_groups": groups[each[0]]}
                arrays[f"{name}_{seed}"] = stored | {"test_predicted": each[place].astype(int)}
        info = {"design": design, "metric": metric}
        (row,) = judge(records, info=info, arrays=arrays, **OWN_DESIGN).itertuples()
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
    assert "reuse" not in sentence(row)


def test_repeats_on_one_block_count_as_one(row_of):
    row = row_of(info={"design": "blocks", "blocks": 10})
    by_block = (OURS - THEIRS).reshape(2, 10).mean(axis=0)
    assert (row.low, row.high) == pytest.approx(tuple(stats.ttest_1samp(by_block, 0).confidence_interval()))


def test_folds_without_stored_predictions_are_treated_as_resampled(row_of):
    assert row_of(info={"design": "folds"}).high == row_of().high > row_of(info={"design": "draws"}).high


def two_passes(rows, right):
    folds = [fold for _ in range(2) for fold in np.split(RNG.permutation(rows), 5)]
    return [(fold, *right(fold)) for fold in folds]


def test_folds_get_the_interval_over_rows(from_rows):
    tested = two_passes(200, lambda fold: RNG.random((2, len(fold))) < 0.8)
    d = np.concatenate([ours.astype(float) - theirs for _, ours, theirs in tested])
    error = np.sqrt((d.var() * 200 / 199 + 1 / 200) / 200)
    row = from_rows("folds", tested)
    assert (row.low, row.high) == pytest.approx(stats.t.interval(0.95, 199, d.mean(), error))


def test_a_score_that_weighs_classes_is_no_more_certain_than_its_folds_agree(from_rows):
    shares = iter([0.5, 0.9] * 5)
    tested = two_passes(2000, lambda fold: RNG.random((2, len(fold))) < [[next(shares)], [0.7]])
    between_folds = np.std([ours.mean() - theirs.mean() for _, ours, theirs in tested], ddof=1) / np.sqrt(5)
    row = from_rows("folds", tested, metric="balanced_accuracy")
    assert row.high - row.difference == pytest.approx(1.96 * between_folds, rel=0.01)


def test_a_smooth_score_allows_for_the_training_rows_as_nadeau_and_bengio_do(repeats, judge):
    truth, rows = np.array([0.0, 1.0] * 200), np.arange(2000).reshape(5, -1)
    errors = {"q": np.array([0.1, 0.2, 0.1, 0.3, 0.2]), "c": np.full(5, 0.2)}  # alike on all rows of a fold
    records, arrays = [], {}
    for name, role in (("q", "quantum"), ("c", "classical")):
        records += repeats(name, role, 1 - 4 * errors[name] ** 2, metric="r2", arrays=("test_predicted",))
        for seed, error in enumerate(errors[name]):
            arrays[f"{name}_{seed}"] = {
                "test_rows": rows[seed],
                "test_truth": truth,
                "test_predicted": truth + error,
            }
    (row,) = judge(
        records, info={"design": "folds", "metric": "r2"}, arrays=arrays, **OWN_DESIGN
    ).itertuples()
    overlap = records[0].metrics["test_rows"] / records[0].metrics["train_rows"]
    error = np.std(4 * errors["q"] ** 2, ddof=1) * np.sqrt(1 / 5 + overlap)
    assert row.high - row.difference == pytest.approx(1.96 * error, rel=0.01)


def test_rows_that_repeat_their_group_add_no_certainty(from_rows):
    right = RNG.random((2, 50)) < 0.8
    by_group = two_passes(50, lambda fold: right[:, fold])
    eightfold = [
        ((8 * rows[:, None] + np.arange(8)).ravel(), ours.repeat(8), theirs.repeat(8))
        for rows, ours, theirs in by_group
    ]
    grouped = from_rows("folds", eightfold, groups=np.arange(400) // 8)
    assert grouped.high == pytest.approx(from_rows("folds", by_group).high)


def test_a_fixed_split_has_an_interval_that_repeats_do_not_shrink_and_unsteady_seeds_widen(from_rows):
    rows, (ours, theirs) = np.arange(2000), RNG.random((2, 2000)) < 0.8
    once, five_times = (from_rows("fixed", [(rows, ours, theirs)] * count) for count in (1, 5))
    paired = stats.ttest_rel(ours.astype(float), theirs.astype(float)).confidence_interval()
    assert (once.low, once.high) == pytest.approx(tuple(paired), abs=1e-4)
    assert (five_times.low, five_times.high) == pytest.approx((once.low, once.high))
    unsteady = from_rows("fixed", [(rows, ours & (rows >= lost), theirs) for lost in (0, 0, 0, 300, 600)])
    assert unsteady.high - unsteady.low > 2 * (once.high - once.low)


def test_errors_that_come_in_runs_widen_the_interval_in_time_order(from_rows):
    ours, theirs = (RNG.random((2, 20)) < 0.7).repeat(50, axis=1)
    fixed, ordered = (from_rows(design, [(np.arange(1000), ours, theirs)]) for design in ("fixed", "ordered"))
    assert ordered.high - ordered.low > 5 * (fixed.high - fixed.low)


def test_the_margin_of_rmse_follows_the_labels_spread(repeats, judge):
    records = repeats("q", "quantum", 500 + 10 * OURS, metric="rmse")
    records += repeats("c", "classical", 490 + 10 * THEIRS, metric="rmse")

    def verdict(spread):
        info = {"design": "draws", "metric": "rmse", "label_spread": spread}
        return judge(records, info=info, **OWN_DESIGN)["verdict"][0]

    assert (verdict(1000.0), verdict(100.0)) == ("equivalent", "worse")
