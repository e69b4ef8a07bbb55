"""A setting changes a method's record and its methods text, or the run is refused. It is never ignored."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import qmlbench as qb
from qmlbench.reporting.pages.methods import parts

CIRCUITS = """
import pennylane as qml

def model(x, w):
    qml.AngleEmbedding(x, range(len(x)), rotation="Y")
    qml.BasicEntanglerLayers([[w[0]] * len(x)], range(len(x)))
    return qml.expval(qml.Z(0))

def feature_map(x):
    qml.IQPEmbedding(x, range(len(x)))
    return qml.state()
"""
QUICK = 'task = "kernel"\nrepeats = 1\nlearners = ["svm"]\nbudget = { candidates = 1, circuits = 6000 }\n'
SETTINGS = {
    "shots": "shots = 7",
    "noise": "noise = { depolarizing = 0.125 }",
    "backend": 'backends = ["numpy"]',
    "width": "qubits = 2",
    "scaling": "scaling = [0, 0.5]",
    "batch": "batch_size = 3",
    "steps": "max_steps = 2",
}
CIRCUIT_KEYS = {"shots", "noise", "backend", "width", "scaling"}


class Hidden(ClassifierMixin, BaseEstimator):
    """Its kernel exists only inside `fit`, and in a search that asks for other processes."""

    def fit(self, X, y):
        self.search_ = GridSearchCV(SVC(kernel=qb.QuantumKernel("iqp")), {"C": [1, 9]}, cv=2, n_jobs=2).fit(
            X, y
        )
        self.classes_ = self.search_.classes_
        return self

    def predict(self, X):
        return self.search_.predict(X)


# kind of method: (its entry, the user's estimator, the settings that must reach it)
KINDS = {
    "kernel": ('"iqp"', None, CIRCUIT_KEYS),
    "own-kernel": ('{ name = "mine", feature_map = "circuits:feature_map" }', None, CIRCUIT_KEYS),
    "variational": ('"dressed"', None, set(SETTINGS)),
    "own-circuit": ('{ name = "mine", model = "circuits:model", weight_shape = 1 }', None, set(SETTINGS)),
    "hybrid": ('"hybrid"', None, set(SETTINGS)),
    "single-shots": ('"kitchen-sinks"', None, CIRCUIT_KEYS - {"shots"}),
    "annealed": ('"annealed-kan"', None, {"shots", "width"}),
    "raced": ('"adam"', None, {"width", "batch", "steps"}),
    "rival": ('"linear-all"', None, set()),
    "nested": ("", SVC(kernel=qb.QuantumKernel("iqp")), CIRCUIT_KEYS),
    "hidden": ("", Hidden(), CIRCUIT_KEYS),
    "foreign": ("", LogisticRegression(), {"width", "scaling"}),
}


def table(rows=30):
    X = np.random.default_rng(0).uniform(-1, 1, (rows, 3))
    return pd.DataFrame(X).add_prefix("x").assign(y=(X[:, 2] > 0) * 1)


def methods_text(run):
    return " ".join(part.prose.text for part in parts(run, []))


@pytest.mark.parametrize("kind", KINDS)
def test_each_setting_changes_the_record_and_the_text_or_is_refused(run_toml, kind):
    Path("circuits.py").write_text(CIRCUITS)
    entry, estimator, reaching = KINDS[kind]
    suite = f"{QUICK}methods = [{entry}]\n"
    if kind not in ("kernel", "own-kernel"):
        suite = suite.replace('learners = ["svm"]\n', "")
    if kind == "single-shots":
        suite = suite.replace(", circuits = 6000", "")
    short = "max_steps = 3" if "steps" in reaching else ""
    options = {"data": table(), "label": "y", "quantum": {"mine": estimator} if estimator else ()}

    def described(*keys):
        run = run_toml(suite + "\n".join(keys), **options)
        record = next(each for each in run.records if each.role != "control" and each.method != "constant")
        assert run.failures == [] and record.status == "ok", record.reason
        return record.conditions, record.id, methods_text(run)

    usual = described(short)
    for name, keys in SETTINGS.items():
        if name == "backend" and kind == "single-shots":
            continue  # its thousands of circuits take seconds off the native backend
        if name in reaching:
            changed = described(keys, "" if name == "steps" else short)
            assert all(new != old for new, old in zip(changed, usual, strict=True)), name
        else:
            with pytest.raises(
                qb.InputError, match=r"reaches none|cannot reach|Cannot apply|Unknown backend"
            ):
                described(keys, short)


def test_the_methods_text_states_the_loss_the_limits_and_the_added_head(run_toml):
    Path("circuits.py").write_text(CIRCUITS)
    suite = 'task = "variational"\nrepeats = 1\nmax_steps = 3\nbudget = { candidates = 1 }\nqubits = 2\n'
    text = methods_text(run_toml(f"{suite}methods = [{KINDS['own-circuit'][0]}]", data=table(), label="y"))
    for words in (
        "a trained linear head, which qmlbench adds",
        "loss: logistic",
        "batch size: 32",
        "max steps: 3",
        "stopped training at the limit of steps",
        "2 of 3 columns, by PCA",
        f"qmlbench {qb.__version__}",
    ):
        assert words in text


@pytest.mark.parametrize(
    "model", [SVC(kernel=qb.QuantumKernel("iqp", shots=9999)), Hidden()], ids=["seen", "hidden"]
)
def test_a_sweep_over_shots_reaches_a_users_estimator(run_toml, model):
    suite = 'task = "kernel"\nrepeats = 2\nmethods = ["linear-all"]\nsweep = { shots = [1, 1000] }'
    run = run_toml(suite, data=table(150), label="y", quantum={"mine": model})
    mine = run.trials.query("method == 'mine'")
    assert mine["circuit_shots"].tolist() == mine["shots_per_circuit"].tolist() == [1, 1, 1000, 1000]
    few, many = mine.groupby("shots_per_circuit")["accuracy"].mean()
    assert few < many - 0.1


def test_a_sweep_that_turns_noise_off_overrules_the_estimators_own(run_toml):
    model = SVC(kernel=qb.QuantumKernel("iqp", noise=qb.Noise(readout=0.25)))
    suite = 'task = "kernel"\nrepeats = 1\nmethods = []\nsweep = { depolarizing = [0.0, 0.5] }'
    run = run_toml(suite, data=table(), label="y", quantum={"mine": model})
    assert [each.conditions.noise for each in run.records if each.is_own] == [{}, {"depolarizing": 0.5}]


def test_a_refusal_from_a_worker_stops_the_run_with_status_2(command):
    table().to_csv("table.csv", index=False)
    status, _, message = command(
        *("run", "--data", "table.csv", "--label", "y", "--quantum", "sklearn.svm:SVC", "--shots", 10),
        *("--method", "constant", "--repeats", 1, "--workers", 1, "--no-report"),
    )
    assert status == 2 and "Cannot apply shots to 'SVC', which ran no circuit" in message


def test_a_users_circuit_is_primary_beside_a_built_in_model(run_toml):
    Path("circuits.py").write_text(CIRCUITS)
    suite = 'task = "variational"\nrepeats = 2\nmax_steps = 3\nbudget = { candidates = 1 }\n'
    run = run_toml(f'{suite}methods = [{KINDS["own-circuit"][0]}, "dressed"]', data=table(), label="y")
    assert run.verdicts.query("primary")["method"].tolist() == ["mine"]
