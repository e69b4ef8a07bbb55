"""The whole chain from data to verdict, on a small study. bench/calibration.py does so at full size."""

from pathlib import Path

import qmlbench as qb

STUDY = """
task = "kernel"
first_seed = {seed}
methods = ["zz", "rbf"]
learners = ["krr"]
stored_repeats = 0
diagnostic_rows = 10
unscaled = ["study"]
budget = {{ candidates = 6 }}
datasets = [{{ name = "study", source = "{source}", draw = {seed}, options = {{ rows = {rows} }} }}]
"""


def verdict(source, rows, study):
    Path("study.toml").write_text(STUDY.format(seed=100 * study, source=source, rows=rows))
    (row,) = qb.run("study.toml", workers=0, threads=1, report=False).verdicts.itertuples()
    assert row.repeats == 10
    return row


def test_noise_is_rarely_called_better(workdir):
    assert sum(verdict("noise", 60, study).verdict == "better" for study in range(100)) <= 5


def test_the_positive_control_is_called_better_and_needs_entanglement(workdir):
    row = verdict("positive-control", 300, 0)
    assert (row.verdict, row.control_as_good) == ("better", "no")
