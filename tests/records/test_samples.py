"""Runs stored in each format version. Never regenerate one: add a sample for each new version."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import qmlbench as qb
from qmlbench.records.run import FORMAT_VERSION
from qmlbench.records.writer import open_run

SAMPLES = Path(__file__).with_name("samples")


@pytest.mark.parametrize("version", sorted(int(folder.name[1:]) for folder in SAMPLES.glob("v*")))
def test_a_run_of_each_version_opens_whole(version, tmp_path):
    folder = SAMPLES / f"v{version}"
    run = qb.load(folder)
    lines = {line["id"]: line for line in map(json.loads, (folder / "trials.jsonl").read_text().splitlines())}
    assert len(run.trials) == len(lines) == run.manifest.planned_trials
    for record in run.records:
        assert record.metrics == lines[record.id].get("metrics", {})
        assert sorted(run.arrays(record.id)) == lines[record.id].get("arrays", [])
    assert set(run.verdicts["suite"]) == set(run.manifest.suites)
    assert run.write_report(tmp_path).read_text().count("<img") >= len(run.manifest.suites)
    assert (run.manifest.format_version, run.manifest.stored_version) == (FORMAT_VERSION, version)
    assert not qb.compare(run, shutil.copytree(folder, tmp_path / "copy")).alerts


@pytest.fixture
def first_release(workdir):
    """A copy of the format 1 sample, as `old`. No command may change what it stored."""
    shutil.copytree(SAMPLES / "v1", "old")
    yield
    for path in (SAMPLES / "v1").rglob("*.*"):
        assert Path("old", path.relative_to(SAMPLES / "v1")).read_bytes() == path.read_bytes()


def test_a_run_of_the_first_release_exports_and_becomes_a_baseline(first_release, command):
    run = qb.load("old")
    assert len(pd.read_csv(io.StringIO(command("export", "old")[1]))) == run.manifest.planned_trials
    assert len(pd.read_csv(io.StringIO(command("export", "old", "--verdicts")[1]))) == len(run.verdicts) > 0
    assert command("accept", "old", "baseline")[0] == 0
    baseline = qb.load("baseline")
    assert baseline.manifest.stored_version == 1
    assert baseline.trials.drop(columns="has_model").equals(run.trials.drop(columns="has_model"))
    assert command("compare", "baseline", "old")[0] == 0


def test_a_run_of_the_first_release_is_never_appended_to(first_release, command):
    status, _, message = command("run", "kernel", "--repeats", 1, "--out", "old")
    assert status == 2
    assert "stored by an earlier release, in format 1" in message
    assert sorted(path.name for path in Path("old").iterdir()) == [
        "arrays",
        "run.json",
        "trials.jsonl",
        "workers",
    ]


def test_a_drop_since_the_first_release_is_found_and_new_keys_are_no_change(first_release):
    """The same trials in format 2, under other identities and with a key that format 1 lacked."""
    old = qb.load("old")
    suites = {name: spec | {"added_later": True} for name, spec in old.manifest.suites.items()}
    dropped = next(record for record in old.records if record.method == "rbf" or "rbf-" in record.method)
    with open_run(
        Path("new"), old.manifest.model_copy(update={"stored_version": 2, "suites": suites})
    ) as new:
        for record in old.records:
            metrics = record.metrics | ({"accuracy": 0.0} if record is dropped else {})
            today = record.model_copy(update={"id": f"new_{record.id}", "metrics": metrics})
            new.append(today, old.arrays(record.id), old.workers[record.worker])
    assert [(alert.trial, alert.quantity) for alert in qb.compare(old, "new").alerts] == [
        (dropped.label, "accuracy")
    ]
