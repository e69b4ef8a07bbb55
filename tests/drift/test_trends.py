"""Each trial is compared with the last run that had it."""

import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import qmlbench as qb
from qmlbench.reporting.drift.history import trace
from qmlbench.reporting.drift.trends import trend_blocks


@pytest.mark.parametrize("table", ["blobs.csv", "moons.csv"])  # the second has the dataset's own name
def test_a_drop_is_found_across_a_run_on_other_data(table, small_suite, command):
    features, classes = make_blobs(40, centers=2, random_state=0)
    pd.DataFrame(features, columns=["a", "b"]).assign(y=classes).to_csv(table, index=False)
    suite = small_suite(repeats=1)
    for out, options in {"first": {}, "other": {"data": table, "label": "y"}, "last": {}}.items():
        qb.run(suite, out=out, workers=0, report=False, **options)
    lines = [json.loads(line) for line in Path("last/trials.jsonl").read_text().splitlines()]
    scores = next(line["metrics"] for line in lines if line["method"] == "zz")
    scores["accuracy"] -= 0.2
    Path("last/trials.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

    assert command("report", "first", "other", "last")[0] == 0
    text = Path("last/trends.md").read_text().replace("\\", "")
    summary, gaps = text[: text.index("The runs")].split("Not compared")
    assert "In run 3, accuracy fell by 0.2 in 1 trial of small on native." in summary
    assert "Run 3, against run 1" in summary
    assert f"Run 2: no earlier run has {len(lines)} of its trials (small/{Path(table).stem})" in gaps
    assert "Nothing stepped" not in text
    assert "<img" in Path("last/trends.html").read_text() or "<svg" in Path("last/trends.html").read_text()


@pytest.mark.parametrize(
    ("between", "spec"),
    [
        ({"status": "error"}, {}),
        ({"status": "skipped"}, {}),
        ({"seed": 1, "metrics": {"x": 0.9}}, {"first_seed": 1}),
        ({"suite": "other"}, {}),
        ({"id": "with_shots", "metrics": {"x": 0.7}}, {"shots": 10}),
    ],
)
def test_a_result_is_compared_with_the_last_one_like_it(between, spec, stored):
    runs = [stored({"metrics": {"x": 0.9}}), stored(between, spec=spec), stored({"metrics": {"x": 0.7}})]
    steps = [step for step in trace(runs).steps if step.run == 3]
    assert [(step.against, step.alert.base, step.alert.new) for step in steps] == [(1, 0.9, 0.7)]


def test_a_trial_that_is_no_longer_planned_is_a_step_and_an_unfinished_run_is_a_gap(stored):
    both = stored({}, {"method": "n"})
    assert [step.alert.kind for step in trace([both, stored({})]).steps] == ["vanished"]
    unfinished = trace([both, stored({}, planned=2)])
    assert unfinished.steps == []
    assert "Run 2 is unfinished" in unfinished.gaps[-1]


def test_the_page_opens_with_what_moved_and_results_come_before_times(stored):
    def run(commit, accuracy, seconds):
        metrics = {"steps": int(10 * accuracy), "accuracy": accuracy, "wall_s": seconds, "cpu_s": seconds}
        trials = [{"method": method, "seed": i, "metrics": metrics} for method in "mnop" for i in range(10)]
        return stored(*trials, project_commit=commit)

    runs = [run("aaa", 0.9, 1.0), run("bbb", 0.9, 2.0), run("ccc", 0.7, 2.0)]
    lead, _, changes, *others = trend_blocks(runs)
    assert lead.text == (
        "In run 3 (commit ccc), accuracy fell by 0.2 in 40 trials of s on native. "
        "In run 2 (commit bbb), s on native took 2.00 times as long (2.00 to 2.00) "
        "in CPU time, over 40 trials."
    )
    assert changes.items[1] == "steps fell by 2 in 40 trials of s on native"
    assert next(block.frame for block in others if hasattr(block, "frame"))["project commit"].tolist() == [
        "aaa",
        "bbb",
        "ccc",
    ]
    assert qb.compare(*runs[:2]).changes == ["project commit: aaa -> bbb"]


@pytest.mark.parametrize(
    ("was", "now", "words"),
    [
        ({"metrics": {"x": 1.0}}, {"metrics": {"x": 1.5}}, "x rose by 0.5 in 6 trials"),
        ({"metrics": {"x": 1.0}}, {"metrics": {"x": None}}, "x became NaN in 6 trials"),
        ({"metrics": {"x": 1.0}}, {}, "x became absent in 6 trials"),
        ({"metrics": {"x": False}}, {"metrics": {"x": True}}, "x changed from False to True in 6 trials"),
        ({"arrays": {"x": [1.0]}}, {"arrays": {"x": [1.0 - 1e-7]}}, "x moved by up to 1e-07 in 6 trials"),
        ({}, {"status": "error"}, "status changed from ok to error in 6 trials"),
        (
            {"arrays": {"x": range(50)}, "sampled": ["x"]},
            {"arrays": {"x": range(20, 70)}, "sampled": ["x"]},
            "x rose by 20 on average in 6 trials",
        ),
    ],
)
def test_each_kind_of_step_has_its_words(was, now, words, stored):
    runs = [stored(*({"seed": seed} | trial for seed in range(6))) for trial in (was, now)]
    assert next(trend_blocks(runs)).text == f"In run 2, {words} of s on native."


def test_runs_that_were_compared_are_not_listed_as_not_compared(stored):
    run = stored({"metrics": {"x": 1.0}})
    history = trace([run, run])
    assert (history.gaps, history.notes) == ([], ["Run 2 against run 1: These are copies of one run."])
