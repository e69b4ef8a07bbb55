"""Each trial is compared with the last run that had it."""

import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import qmlbench as qb
from qmlbench.reporting.drift.history import trace


@pytest.mark.parametrize("table", ["blobs.csv", "moons.csv"])  # the second has the dataset's own name
def test_a_drop_is_found_across_a_run_on_other_data(table, small_suite, command):
    features, classes = make_blobs(40, centers=2, random_state=0)
    pd.DataFrame(features, columns=["a", "b"]).assign(y=classes).to_csv(table, index=False)
    suite = small_suite(repeats=1)
    for out, options in {"first": {}, "other": {"data": table, "label": "y"}, "last": {}}.items():
        qb.run(suite, out=out, workers=0, report=False, **options)
    lines = [json.loads(line) for line in Path("last/trials.jsonl").read_text().splitlines()]
    scores = next(line["metrics"] for line in lines if line["method"] == "zz")
    was = scores["accuracy"]
    scores["accuracy"] -= 0.2
    Path("last/trials.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

    assert command("report", "first", "other", "last")[0] == 0
    text = Path("last/trends.md").read_text().replace("\\", "")
    summary, gaps = text[: text.index("The runs")].split("Not compared")
    assert "Something stepped in run 3 of 3" in summary
    assert "Run 3, against run 1" in summary
    assert f"accuracy was {was:.4g}, now {was - 0.2:.4g}" in summary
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
