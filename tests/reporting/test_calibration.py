"""The whole chain from data to verdict, on small studies. bench/calibration does so at full size."""

from importlib import import_module
from pathlib import Path

import pytest

import qmlbench as qb

STUDY = """
task = "kernel"
methods = ["zz", "rbf"]
learners = ["krr"]
stored_repeats = 0
diagnostic_rows = 10
unscaled = ["{source}"]
budget = {{ candidates = 6 }}
datasets = [{{ name = "{source}" }}]
"""


def test_the_positive_control_is_called_better_and_needs_entanglement(workdir):
    Path("study.toml").write_text(STUDY.format(source="positive-control"))
    (row,) = qb.run("study.toml", repeats=5, workers=0, threads=1, report=False).verdicts.itertuples()
    assert (row.verdict, row.design, row.control_as_good) == ("better", "independent", "no")


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return import_module("bench.calibration.cases")


def test_wrong_verdicts_are_rare_when_real_methods_tie(bench):
    pool = bench.measure(STUDY.format(source="hidden-manifold"), repeats=30)
    found = bench.from_pool(pool, bench.Effort(), count=100)
    assert max(found.false_calls, found.wrong_at_margin) <= 0.05
    assert found.coverage >= 0.9 and found.power >= 0.5


@pytest.mark.parametrize("learner", ["seed", "rows"])
@pytest.mark.parametrize(
    ("design", "metric"), [("folds", "accuracy"), ("folds", "auc"), ("fixed", "r2"), ("ordered", "accuracy")]
)
def test_unstable_learners_that_tie_are_rarely_told_apart(bench, design, metric, learner):
    tie = bench.Tie(design=design, learner=learner, rows=3000, metric=metric)
    assert bench.on_noise(bench.several(60, tie.study)).false_calls <= 0.05
