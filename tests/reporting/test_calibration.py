"""The whole chain from data to verdict, on small studies. bench/calibration does so at full size."""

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


@pytest.mark.parametrize("source", ["noise", "hidden-manifold"])
def test_false_wins_are_rare_on_noise_and_on_a_tie(source, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from bench.calibration import cases, rates, studies

    pool = studies.measure(STUDY.format(source=source), repeats=30)
    if source == "noise":
        found = rates.on_noise(studies.several(100, lambda rng: cases.of_draws(pool, rng)))
    else:
        found = cases.from_pool(pool, 100, cases.of_draws)
        assert found.coverage >= 0.9 and found.power >= 0.5
    assert found.false_wins <= 0.05
