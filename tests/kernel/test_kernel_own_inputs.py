"""Users' tables, estimators and feature maps, `predict`, and bad input."""

import sys

import numpy as np
import pandas as pd
import pytest

import qmlbench as qb
from qmlbench.data.catalog import load_dataset
from qmlbench.data.dataset import DatasetSpec

QASM = """OPENQASM 3; include "stdgates.inc"; input float a; input float b; qubit[2] q;
ry(a) q[0]; ry(b) q[1]; cx q[0], q[1]; ry(a * b) q[1];"""
MODULE = """import cirq, sympy
a, b = sympy.symbols("a b")
q = cirq.LineQubit.range(2)
CIRCUIT = cirq.Circuit(cirq.ry(a)(q[0]), cirq.ry(b)(q[1]), cirq.CNOT(*q), cirq.ry(a * b)(q[1]))
"""
SDK_MODULE = """import pennylane as qml
from qiskit.circuit.library import zz_feature_map
def two_wires(x):
    qml.IQPEmbedding(x, [0, 1], n_repeats=2)
@qml.qnode(qml.device("default.qubit"))
def node(x):
    qml.IQPEmbedding(x, range(len(x)), n_repeats=2)
    return qml.state()
"""


def frame(name, **options):
    data = load_dataset(DatasetSpec(name=name, options=options))
    table = pd.DataFrame(data.features, columns=data.feature_names)
    return table.assign(kind=np.array(data.classes)[data.target])


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    def write(text):
        (tmp_path / "own_maps.py").write_text(text)
        sys.modules.pop("own_maps", None)

    write(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    return write


def test_predict_repeats_a_trials_test_scores_from_raw_rows(study):
    run = study(
        datasets='[{ name = "wine" }]', methods='["iqp", "projected", "rbf"]', learners='["krr", "svm"]'
    )
    for trial in run.trials.query("has_model == True").itertuples():
        test = frame("wine").iloc[run.arrays(trial.id)["test_rows"]]
        output = qb.predict(run.path, trial.method, test.drop(columns="kind"))
        misses = output.iloc[:, 1:].to_numpy() - pd.get_dummies(test["kind"]).to_numpy()
        assert (output["prediction"].to_numpy() == test["kind"].to_numpy()).mean() == trial.accuracy > 0.8
        assert (misses**2).sum(axis=1).mean() / 2 == pytest.approx(trial.brier)


def test_a_table_with_text_labels_and_empty_cells(study):
    table = frame("moons", rows=80)
    table.iloc[::9, 0] = np.nan
    run = study({"data": table, "label": "kind"}, unscaled='["moons"]')
    assert set(run.trials["status"]) == {"ok"} and run.trials["accuracy"].max() > 0.8


def test_estimators_get_the_same_rows_budget_and_calibration(study):
    estimators = """[
        { name = "svc", path = "sklearn.svm:SVC", params.gamma = 1, params.tol = 1e-8, grid.C = [0.1, 10] },
        { name = "tree", path = "sklearn.tree:DecisionTreeClassifier", grid.max_depth = [1, 2, 3, 4, 5] },
        { name = "line", path = "sklearn.linear_model:Ridge" }]"""
    run = study(learners='["svm"]', bandwidths=[1.0], costs=[0.1, 10.0], estimators=estimators)
    found = run.trials.set_index("method")
    scores = ["accuracy", "brier", "validation_brier"]
    assert found.loc["svc", scores].tolist() == pytest.approx(found.loc["rbf", scores].tolist(), abs=1e-5)
    assert found.loc["svc", "at_grid_edge"] == "C" and found.loc["tree", "candidates"] == 4
    assert found.loc["line", "status"] == "skipped" and "not a classifier" in found.loc["line", "reason"]


def test_own_maps_agree_and_a_stored_run_needs_neither_file_nor_module(study, tmp_path, own_module):
    (tmp_path / "map.qasm").write_text(QASM)
    run = study(
        methods='[{ name = "text", file = "map.qasm" }, { name = "code", feature_map = "own_maps:CIRCUIT" }]'
    )
    briers = run.trials.set_index("method")["brier"]
    assert briers["text"] == pytest.approx(briers["code"]) and briers["text"] < briers["constant"]
    (tmp_path / "map.qasm").unlink()
    own_module(MODULE)
    table = frame("moons", rows=60)
    assert (qb.predict(run.path, "text", table)["prediction"] == table["kind"]).mean() > 0.75
    pd.testing.assert_frame_equal(qb.predict(run.path, "code", table), qb.predict(run.path, "text", table))
    assert "own_maps" not in sys.modules


def test_maps_of_every_source_are_primary_and_score_as_the_built_in_ones(study, own_module):
    pytest.importorskip("qiskit")
    pytest.importorskip("pennylane")
    own_module(SDK_MODULE)
    names = ["zz_feature_map", "two_wires", "node"]
    entries = [f'{{ name = "{name}", feature_map = "own_maps:{name}" }}' for name in names]
    entries.append(f"{{ name = 'text', feature_map = '''{QASM}''' }}")
    run = study(methods=f'["zz", "iqp", "rbf", {", ".join(entries)}]', bandwidths=[0.5, 1.0], repeats=2)
    briers = run.trials.groupby("method")["brier"].mean()
    assert briers[names].tolist() == pytest.approx(briers[["zz", "iqp", "iqp"]].tolist())
    assert set(run.verdicts.query("primary")["method"]) == {*names, "text"}
    table = frame("moons", rows=20)
    pd.testing.assert_frame_equal(qb.predict(run.path, "node", table), qb.predict(run.path, "iqp", table))


def test_the_further_kernels_run_by_name_with_their_controls_and_predict(study):
    names = ["amplitude", "projected-heisenberg", "kitchen-sinks", "aligned"]
    run = study(methods=str([*names, "rbf"]))
    trials = run.trials.set_index("method").drop(["rbf", "constant"])
    controls = {"separable-kernel", "kitchen-sinks-separable", "aligned-separable"}
    assert set(trials.index) == {*names, *controls} and set(trials["status"]) == {"ok"}
    assert (trials["circuits"] > 0).all() and (trials["accuracy"] > 0.7).all()
    table = frame("moons", rows=60)
    for trial in trials.itertuples():
        arrays = run.arrays(trial.id)
        found = qb.predict(run.path, trial.Index, table.iloc[arrays["test_rows"]]).iloc[:, 1:]
        np.testing.assert_allclose(found, arrays["test_probabilities"], atol=1e-9)


def test_a_run_does_not_resume_with_a_changed_circuit(study, own_module):
    entry = '[{ name = "code", feature_map = "own_maps:CIRCUIT" }]'
    first = study(methods=entry)
    assert study({"out": first.path}, methods=entry).records == first.records
    own_module(MODULE.replace("a * b", "a * b * 2"))
    with pytest.raises(qb.InputError, match="circuit_sha256"):
        study({"out": first.path}, methods=entry)
    briers = [run.trials.set_index("method").loc["code", "brier"] for run in (first, study(methods=entry))]
    assert briers[0] != briers[1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"methods": '["zzz"]'}, "Did you mean 'zz'"),
        ({"methods": '[{ name = "m", feature_map = "iqq" }]'}, "Did you mean 'iqp'"),
        ({"methods": '[{ name = "m", kernel = "projected" }]'}, "needs a `feature_map`"),
        ({"methods": '[{ name = "m", file = "absent.qasm" }]'}, "absent.qasm"),
        ({"methods": '[{ name = "m", feature_map = "absent:MAP" }]'}, "No module named 'absent'"),
        ({"methods": '[{ name = "constant", kernel = "rbf" }]'}, "twice"),
        ({"methods": f"[{{ name = 'm', feature_map = '''{QASM}''' }}]", "qubits": 1}, "Set qubits = 2"),
        ({"learners": '["tree"]'}, "tree"),
        ({"lambdas": [1, 2, 3, 4, 5]}, "5 candidates"),
        ({"bandwidths": [-1]}, "greater than 0"),
        ({"scaling": [1, 0]}, "low to high"),
        ({"unscaled": '["moon"]'}, "Did you mean 'moons'"),
        ({"check": '{ backends = ["circ"] }'}, "Did you mean 'cirq'"),
        ({"estimators": '[{ name = "e", path = "sklearn.svm:Absent" }]'}, "Absent"),
        ({"datasets": '[{ name = "iris", options = { classes = ["setosa"] } }]'}, "only one class"),
        ({"datasets": '[{ name = "moons", options = { rows = 6 } }]'}, "too few rows"),
        (
            {"datasets": '[{ name = "noise", options = { features = 50 } }]', "qubits": 50},
            "50 qubits would need",
        ),
        ({"options": {"data": frame("moons").drop(columns="kind")}}, "--label"),
    ],
)
def test_bad_input_is_refused_before_any_work(study, tmp_path, keys, message):
    with pytest.raises(qb.InputError, match=message):
        study(**keys)
    assert not (tmp_path / "run0").exists()
