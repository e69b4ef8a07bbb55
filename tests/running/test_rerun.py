"""A run's folder is all that a co-author needs, with the table."""

import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import make_classification

import qmlbench as qb

QUICK = ("--workers", 0, "--no-report")
SUITE = """
task = "kernel"
repeats = 2
learners = ["krr"]
budget.candidates = 2
methods = [{ name = "ring", file = "../circuits/ring.qasm" }, "rbf"]
datasets = [
    { name = "north", file = "north/rows.csv", label = "y" },
    { name = "south", file = "south/rows.csv", test_file = "south/later.csv", label = "y" },
]
estimators = [{ name = "mine", path = "lab_models.neighbours:Mine" }]
"""
RING = 'OPENQASM 3; include "stdgates.inc"; input float a; input float b; qubit[2] q;\n'
RING += "ry(a) q[0]; ry(b) q[1]; cx q[0], q[1]; ry(a) q[1];"
NEIGHBOURS = """
import importlib
from sklearn.neighbors import KNeighborsClassifier

class Mine(KNeighborsClassifier):
    def fit(self, X, y):
        self.n_neighbors = importlib.import_module("lab_" + "sizes").NEIGHBOURS
        return super().fit(X, y)
"""
SCRIPT = """
import pandas as pd
from sklearn.linear_model import LogisticRegression
import qmlbench as qb
import lab_offset

class Shifted(LogisticRegression):
    def fit(self, X, y):
        return super().fit(X + lab_offset.OFFSET, y)

qb.run(
    "small.toml", data=pd.read_csv("table.csv"), label="y", out="run", workers=0, report=False,
    quantum={"mine": Shifted(C=0.1)}, estimators={"named": "__main__:Shifted"},
)
"""


def table(seed):
    features, labels = make_classification(60, 2, n_redundant=0, random_state=seed)
    return pd.DataFrame(features, columns=["a", "b"]).assign(y=labels).to_csv(index=False)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def forget_the_labs_modules():
    for name in [name for name in sys.modules if name.startswith("lab_")]:
        del sys.modules[name]


@pytest.fixture
def sent(command, workdir, monkeypatch):
    """A run and its tables under new names, with all else of its author's gone."""
    tables = {"north/rows.csv": table(0), "south/rows.csv": table(1), "south/later.csv": table(2)}
    write({f"author/suites/{name}": text for name, text in tables.items()})
    write({"author/suites/study.toml": SUITE, "author/circuits/ring.qasm": RING})
    write({"author/lab_models/__init__.py": "", "author/lab_models/neighbours.py": NEIGHBOURS})
    write({"author/lab_sizes.py": "NEIGHBOURS = 3  # a marker in the code"})
    monkeypatch.chdir("author")
    assert command("run", "suites/study.toml", "--out", workdir / "run", *QUICK)[0] == 0
    monkeypatch.chdir(workdir)
    shutil.rmtree("author")
    forget_the_labs_modules()
    write({"1.csv": table(0), "2.csv": table(1), "3.csv": table(2), "lab_sizes.py": "NEIGHBOURS = 9"})
    yield ("--data", "1.csv", "--data", "2.csv", "--test", "3.csv", *QUICK)
    forget_the_labs_modules()


def test_a_rerun_gives_the_same_scores_and_can_itself_be_rerun(sent, command, numbers):
    for old, new in (("run", "second"), ("second", "third")):
        status, _, messages = command("rerun", old, "--out", new, *sent)
        assert status == 0 and f"executes the code in {Path(old, 'source')}" in messages
        assert numbers(qb.load(new)) == numbers(qb.load("run"))
        shutil.rmtree(Path(old, "source"))
        forget_the_labs_modules()


def test_what_is_missing_or_changed_is_named_before_any_trial(sent, command):
    def refusal(*options, run="run", out="again"):
        status, _, message = command("rerun", run, "--out", out, *options)
        assert status == 2 and not Path("again").exists()
        return message

    assert "RUN --out DIR --data rows.csv --data rows.csv --test later.csv" in refusal()
    assert "names the run itself" in refusal(*sent, out="run")
    assert not [name for name in sys.modules if name.startswith("lab_")]
    write({"2.csv": table(7)})
    assert "given for 'south' is not the one that the run used" in refusal(*sent)
    write({"run/source/modules/lab_models/neighbours.py": ""})
    assert "'lab_models.neighbours'" in refusal(*sent)

    assert command("accept", "run", "base")[0] == 0
    assert "it is a baseline" in refusal(*sent, run="base")
    for name in ("run", "base"):
        qb.load(name).write_report(f"page-of-{name}")
    assert "qmlbench rerun RUN --out DIR --data rows.csv" in Path("page-of-run/report.md").read_text()
    assert "reproduces" not in Path("page-of-base/report.md").read_text()
    shared = [
        path for folder in ("base", "page-of-run") for path in Path(folder).rglob("*") if path.is_file()
    ]
    assert not any(b"a marker in the code" in path.read_bytes() for path in shared)


def test_classes_of_a_script_and_a_data_frame_are_rerun_by_the_reports_command(
    small_suite, spawn, command, numbers, monkeypatch
):
    small_suite(repeats=1)
    write({"script.py": SCRIPT, "lab_offset.py": "OFFSET = 0.5", "table.csv": table(0)})
    process = spawn("script")
    assert process.wait() == 0, process.stderr.read()
    pd.read_csv("table.csv").to_csv("data.csv", index=False)
    for name in ("script.py", "lab_offset.py", "small.toml", "table.csv"):
        Path(name).unlink()
    monkeypatch.setattr(sys.modules["__main__"], "Shifted", None, raising=False)
    words = shlex.split(qb.load("run").rerun_command.replace("RUN", "run"))[1:]
    assert command(*words, "--no-report")[0] == 0
    assert numbers(qb.load("DIR")) == numbers(qb.load("run"))
    assert set(qb.load("DIR").trials.query("status == 'ok'")["method"]) >= {"mine", "named"}

    monkeypatch.setattr("qmlbench.running.rerun.PYTHON", "3.99")
    assert "This is Python 3.99" in command(*words)[2]
    forget_the_labs_modules()
