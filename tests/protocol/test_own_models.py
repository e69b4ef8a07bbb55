"""A user's own model is judged, on the side where it belongs."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import qmlbench as qb

SUITE = 'task = "kernel"\nrepeats = 5\nmethods = ["linear", "linear-all"]\nlearners = ["krr"]\nqubits = 2\n'
PENNYLANE_MODEL = """
import numpy as np
import pennylane as qml
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

class Reservoir(ClassifierMixin, BaseEstimator):
    def _measure(self, X):
        @qml.qnode(qml.device("default.qubit"))
        def circuit(x):
            qml.AngleEmbedding(x, wires=range(x.shape[1]), rotation="Y")
            return [qml.expval(qml.X(wire)) for wire in range(x.shape[1])]
        return np.transpose(circuit(X))

    def fit(self, X, y):
        assert set(y) == {-1, 1}
        self.head_ = LogisticRegression(C=100).fit(self._measure(X), y)
        self.classes_ = self.head_.classes_
        return self

    def predict(self, X):
        return self.head_.predict(self._measure(X))
"""


def table(columns=4, labels=(-1, 1)):
    X, y = make_classification(
        100, columns, n_redundant=0, n_clusters_per_class=1, class_sep=2, random_state=0
    )
    return pd.DataFrame(X).add_prefix("x").assign(y=np.array(labels)[y])


class HiddenKernel(ClassifierMixin, BaseEstimator):
    """Nothing shows that it runs circuits until it is fitted."""

    def fit(self, X, y):
        self.svc_ = SVC(kernel=qb.QuantumKernel("iqp")).fit(X, y)
        self.classes_ = self.svc_.classes_
        return self

    def predict(self, X):
        return self.svc_.predict(X)


class Spy(LogisticRegression):
    def fit(self, X, y):
        with Path("seen.txt").open("a") as log:
            print(X.shape[1], sorted(set(y.tolist())), file=log)
        return super().fit(X, y)


def primary(run):
    assert run.failures == []
    return run.verdicts.query("primary and dataset != 'all'").set_index("method")


@pytest.mark.parametrize("columns", [4, 60])  # a circuit on 60 columns would not fit in memory
@pytest.mark.parametrize("model", [SVC(kernel=qb.QuantumKernel("iqp")), HiddenKernel], ids=["seen", "hidden"])
def test_an_estimator_that_runs_our_circuits_is_quantum_without_being_told(run_toml, model, columns):
    run = run_toml(SUITE, data=table(columns), label="y", estimators={"mine": model})
    mine = run.trials.query("method == 'mine'")
    assert set(mine["role"]) == {"quantum"} and set(mine["candidates"]) == {1}
    assert set(mine["reduction"]) == {f"2 principal components of {columns} columns"}
    assert set(mine["circuits"]) == {60 * 59 // 2 + 40 * 60}
    assert list(primary(run).index) == ["mine"] and not run.verdicts["baseline"].str.contains("mine").any()


@pytest.mark.parametrize("labels", [(-1, 1), ("no", "yes")])
def test_estimators_get_the_users_labels_and_classical_ones_all_columns(run_toml, labels):
    options = {"data": table(labels=labels), "label": "y", "repeats": 1}
    run = run_toml(SUITE, estimators={"rival": Spy}, quantum={"mine": Spy()}, **options)
    assert Path("seen.txt").read_text().splitlines() == [f"4 {list(labels)}", f"2 {list(labels)}"]
    trials = run.trials.set_index("method")
    assert trials.loc["rival", "accuracy"] > 0.8 and trials.loc["rival", "circuits"] == 0
    assert np.isnan(trials.loc["mine", "circuits"])


def test_a_suite_gives_an_estimator_its_role_control_and_labels(run_toml):
    entries = """datasets = [{ name = "moons", options = { rows = 60 } }]
    estimators = [
        { name = "mine", path = "sklearn.svm:SVC", role = "quantum", control = "plain", labels = [-1, 1] },
        { name = "plain", path = "sklearn.svm:LinearSVC", role = "control" },
    ]"""
    verdict = primary(run_toml(SUITE + entries)).loc["mine"]
    assert verdict["control"] == "plain" and verdict["baseline"] != "plain"
    with pytest.raises(qb.InputError, match="Did you mean 'plain'"):
        run_toml(SUITE + entries.replace('control = "plain"', 'control = "plane"'))


def test_a_fitted_instance_forgets_the_rows_that_it_saw(run_toml):
    from sklearn.ensemble import RandomForestClassifier

    noise = table().assign(y=np.random.default_rng(0).permutation(100) % 2)
    rows = noise.drop(columns="y").to_numpy()
    fitted = RandomForestClassifier(10, warm_start=True, bootstrap=False).fit(rows, noise["y"])
    trials = run_toml(SUITE, data=noise, label="y", estimators={"mine": fitted}).trials
    assert trials.query("method == 'mine'")["accuracy"].mean() < 0.7


def test_an_estimator_may_take_the_name_and_place_of_a_strong_rival(run_toml):
    entry = 'estimators = [{ name = "linear-all", path = "sklearn.naive_bayes:GaussianNB" }]'
    trials = run_toml(SUITE + entry, data=table(), label="y", repeats=1).trials
    assert trials.query("method == 'linear-all'")["settings"].tolist() == ["{}"]


def test_a_pennylane_model_gets_a_verdict_from_the_command_line(command, workdir):
    (workdir / "pennylane_model.py").write_text(PENNYLANE_MODEL)
    table().to_csv("table.csv", index=False)
    status, printed, _ = command(
        *("run", "--data", "table.csv", "--label", "y", "--quantum", "pennylane_model:Reservoir"),
        *("--method", "linear-all", "--repeats", 5, "--workers", 0, "--no-report", "--out", "out"),
    )
    verdict = primary(qb.load("out")).loc["Reservoir"]
    assert status == 0 and "Reservoir" in printed
    assert (verdict["suite"], verdict["baseline"]) == ("kernel", "linear-all") and verdict["score"] > 0.9


def test_a_class_that_only_a_notebook_knows_reaches_the_workers(workdir):
    table().to_csv("table.csv", index=False)
    cell = f"""{PENNYLANE_MODEL}
import qmlbench as qb
qb.run(data="table.csv", label="y", quantum=Reservoir, methods="linear-all", repeats=2,
       workers=1, out="out", report=False)
"""
    subprocess.run([sys.executable, "-c", cell], check=True, capture_output=True)
    run = qb.load("out")
    assert primary(run).loc["Reservoir", "score"] > 0.9
    assert "pickled" not in (run.path / "run.json").read_text()


def test_method_keeps_those_named_with_their_controls(workdir):
    options = {"data": table(), "label": "y", "repeats": 1, "workers": 0, "report": False}
    trials = qb.run(methods=["zz-svm", "forest"], out="out", **options).trials.query("stage != 'check'")
    assert trials["method"].tolist() == ["zz-svm", "separable-svm", "forest", "constant"]
    with pytest.raises(qb.InputError, match="Did you mean 'forest'"):
        qb.run(methods="forrest", **options)
