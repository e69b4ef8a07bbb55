"""Runs stored in each format version. Never regenerate one: add a sample for each new version."""

import json
import shutil
from pathlib import Path

import pytest

import qmlbench as qb
from qmlbench.records.run import FORMAT_VERSION

SAMPLES = Path(__file__).with_name("samples")


@pytest.mark.parametrize("version", [1])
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
