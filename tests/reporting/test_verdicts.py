import numpy as np
import pytest

from qmlbench.reporting.sentences import headlines, sentence

JITTER = np.random.default_rng(1).normal(0, 0.004, 10)
BASE = np.linspace(0.7, 0.8, 10)
TIME_RULE = {"metric": "time_s", "higher_is_better": False, "design": "censored", "margin": 0.1}


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        (BASE + 0.1 + JITTER, "better"),
        (BASE - 0.1 + JITTER, "worse"),
        (BASE + JITTER, "equivalent"),
        (BASE + 20 * JITTER, "inconclusive"),
        (BASE[:1] + 0.2, "inconclusive"),
    ],
)
def test_each_verdict(repeats, judge, scores, verdict):
    table = judge(repeats("q", "quantum", scores) + repeats("c", "classical", BASE))
    assert table["verdict"].tolist() == [verdict]
    assert table["difference"][0] == pytest.approx(np.mean(scores - BASE[: len(scores)]))
    assert (table["circuits"][0], table["shots"][0]) == (7, 70)
    assert "7 circuits and 70 shots" in sentence(next(table.itertuples()))
    assert f"{verdict} in 1" in next(headlines(table))


def test_validation_picks_the_baseline_whatever_the_test_scores(repeats, judge):
    rivals = repeats("lucky", "classical", BASE + 0.2, validation=0.6)
    rivals += repeats("validated", "classical", BASE, validation=0.7)
    assert judge(repeats("q", "quantum", BASE) + rivals)["baseline"].tolist() == ["validated"]


def test_holm_spans_the_suite(repeats, judge):
    pair = repeats("q", "quantum", BASE + 0.05 + 10 * (JITTER - JITTER.mean())) + repeats(
        "c", "classical", BASE
    )
    others = [record for i in range(20) for record in repeats(f"q{i}", "quantum", BASE + JITTER)]
    assert judge(pair)["verdict"][0] == "better"
    assert judge(pair + others)["verdict"][0] == "inconclusive"


def test_a_method_cannot_win_on_the_repeats_that_it_survived(repeats, judge):
    scores = [*(BASE + 0.1 + JITTER)[:7], None, None, None]
    row = judge(repeats("q", "quantum", scores) + repeats("c", "classical", BASE)).iloc[0]
    assert (row["verdict"], row["misses"], row["repeats"]) == ("inconclusive", 3, 7)


def test_a_method_that_always_failed_stays_in_the_table(repeats, judge):
    table = judge(repeats("q", "quantum", [None] * 10) + repeats("c", "classical", BASE))
    assert "no repeat finished" in sentence(next(table.itertuples()))


@pytest.mark.parametrize(("lag", "answer"), [(0.0, "yes"), (0.2, "no")])
def test_says_whether_the_control_did_as_well(repeats, judge, lag, answer):
    records = repeats("q", "quantum", BASE + 0.1, control="flat") + repeats("c", "classical", BASE)
    table = judge(records + repeats("flat", "control", BASE + 0.1 - lag + JITTER))
    assert table["control_as_good"].tolist() == [answer]


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        (0.1 + JITTER, 1 + JITTER, "better"),
        ([np.inf] * 10, 1 + JITTER, "worse"),
        ([0.001] * 3 + [np.inf] * 7, 1 + JITTER, "inconclusive"),
        ([np.inf] * 10, [np.inf] * 10, "inconclusive"),
        (1 + JITTER, 1 - JITTER, "equivalent"),
    ],
)
def test_a_missed_target_stays_in_a_comparison_of_times(repeats, judge, ours, theirs, verdict):
    records = repeats("q", "quantum-inspired", ours, metric="time_s")
    table = judge(records + repeats("c", "classical", theirs, metric="time_s"), **TIME_RULE)
    assert (table["verdict"][0], table["repeats"][0]) == (verdict, 10)


def test_equal_censored_times_are_rarely_called_different(repeats, judge):
    rng = np.random.default_rng(2)
    false_alarms = 0
    for _ in range(200):
        ours, theirs = np.where(rng.random((2, 10)) < 0.3, np.inf, rng.lognormal(0, 1, (2, 10)))
        records = repeats("q", "quantum", ours, metric="time_s")
        table = judge(records + repeats("c", "classical", theirs, metric="time_s"), **TIME_RULE)
        false_alarms += table["verdict"][0] == "better"
    assert false_alarms <= 10


def test_the_clock_cannot_move_a_verdict_on_a_score(repeats, judge):
    scores = repeats("q", "quantum", BASE + 5 * JITTER) + repeats("c", "classical", BASE)

    def interval(seconds):
        times = repeats("q", "quantum", seconds + JITTER, metric="time_s", dataset="timed")
        times += repeats("c", "classical", 1 - JITTER, metric="time_s", dataset="timed")
        return judge(scores + times, also=[TIME_RULE]).set_index("metric").loc["accuracy", ["low", "high"]]

    assert interval(1.0001 - 2 * JITTER.mean()).tolist() == interval(9.0).tolist()
