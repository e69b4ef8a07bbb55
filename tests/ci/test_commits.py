"""A run knows its project's commit, and Git can search for the commit at which a number moved."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import qmlbench as qb
from qmlbench.ci import bisect
from qmlbench.reporting.pages.run_tables import environments

QUICK = {"workers": 0, "threads": 1, "report": False}
MODEL = """from sklearn.linear_model import LogisticRegression

class Model(LogisticRegression):
    def predict_proba(self, rows):
        return super().predict_proba(rows)
"""
FAULTY = MODEL.replace("proba(rows)", "proba(rows + 1e-7)")
SUITE = """task = "kernel"
repeats = 1
methods = []
datasets = [{ name = "moons", options = { rows = 40 } }]
estimators = [{ name = "mine", path = "own_model:Model" }]
"""


def commit(git, model):
    Path("own_model.py").write_text(model)
    git("add", "own_model.py", "suite.toml")
    git("commit", "--allow-empty", "--message", "Change the model")
    return git("rev-parse", "HEAD")


def test_a_run_records_the_commit_and_grows_across_a_new_one(git):
    assert qb.run("suite.toml", **QUICK).manifest.project_commit is None
    first = commit(git, MODEL)
    before = qb.run("suite.toml", out="run", **QUICK)
    assert before.manifest.project_commit == first[:12]
    assert first[:12] in environments(before)["run"].tolist()

    second = commit(git, MODEL)
    Path("own_model.py").write_text(FAULTY)
    grown = qb.run("suite.toml", out="run", repeats=2, **QUICK)
    assert re.fullmatch(rf"{second[:12]}\+\w{{6}}", grown.manifest.project_commit)
    assert [record for record in grown.records if record.seed == 0] == before.records


@pytest.mark.parametrize(
    ("model", "status"),
    [
        (f"# A comment.\n{MODEL}", 0),
        (FAULTY, 1),
        ("def broken(:", 125),
        ("raise SystemExit(200)", 125),
        (MODEL.replace("return super()", "return None"), 125),
    ],
)
def test_exit_statuses(model, status, git, command, monkeypatch):
    monkeypatch.setattr(bisect, "run", lambda *suites, **options: qb.run(*suites, **options | QUICK))
    Path("suite.toml").write_text(SUITE)
    commit(git, MODEL)
    qb.run("suite.toml", out="base", **QUICK)
    commit(git, model)
    del sys.modules["own_model"]
    assert command("bisect", "base", "suite.toml")[0] == status


def test_a_baseline_that_cannot_be_used_stops_the_search(git, command, monkeypatch):
    monkeypatch.setattr(bisect, "run", lambda *suites, **options: qb.run(*suites, **options | QUICK))
    assert command("bisect", "base", "suite.toml")[0] == 128
    trials = qb.run("suite.toml", out="base", **QUICK).path / "trials.jsonl"
    trials.write_text(trials.read_text().splitlines(keepends=True)[0])
    assert command("bisect", "base", "suite.toml")[0] == 128


def test_the_manual_s_recipe_finds_the_fault(git):
    Path("suite.toml").write_text(SUITE)
    commits = [commit(git, model) for model in (MODEL, FAULTY, FAULTY)]
    page = (Path(__file__).parents[2] / "docs" / "drift.md").read_text()
    (recipe,) = (
        block for block in re.findall(r"^```sh\n(.*?)^```", page, re.S | re.M) if "git bisect" in block
    )
    recipe = recipe.replace("pip install --quiet --editable .", "true")  # this project is no package
    variables = {"good": "HEAD~2", "bad": "HEAD", "suite": "suite.toml", "TMPDIR": str(Path.cwd())}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ended = subprocess.run(["sh", "-ec", recipe], env=os.environ | variables, capture_output=True, text=True)
    assert re.search(f"{commits[1]} is the first '?bad'? commit", ended.stdout), ended.stderr
    assert git("branch", "--show-current") == "main"
