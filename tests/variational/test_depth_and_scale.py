"""The depth and the input scale of a user's circuit, in estimators and in suites."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qmlbench as qb

HEAD = 'task = "variational"\nqubits = 2\nrepeats = 1\nsplit = { test_rows = 40 }\n'
QASM = "OPENQASM 2.0; qreg q[2]; ry(x0) q[0]; ry(w0) q[0]; ry(x1) q[1]; cx q[0], q[1]; rx(w1) q[1];"
MODULE = """
import pennylane as qml

@qml.qnode(qml.device("default.qubit"))
def circuit(weights, x):
    qml.AngleEmbedding(x, range(2))
    qml.BasicEntanglerLayers(weights, range(2))
    return qml.probs(wires=0)

def model(params, x):
    return circuit(params["weights"], x)[1] + params["bias"]
"""


def run(folder, text, **options):
    (folder / "suite.toml").write_text(HEAD + text)
    return qb.run(folder / "suite.toml", out=folder / "run", workers=0, report=False, **options)


def test_depth_repeats_the_ansatz_and_not_the_feature_map(two_blobs):
    library = pytest.importorskip("qiskit.circuit.library")
    from qiskit.quantum_info import Pauli, Statevector

    X, y = two_blobs
    encoding, block = library.zz_feature_map(3), library.real_amplitudes(3, reps=1)
    model = qb.VariationalClassifier(
        encoding.compose(block), depth=3, observable="Z0", scaling="none", input_scale=0.3, max_steps=2
    ).fit(X, y)
    *weights, scale, shift = model.weights_[0]
    state = Statevector(encoding.assign_parameters(0.3 * X[0]))
    for each in np.reshape(weights, (3, 6)):
        state = state.evolve(block.assign_parameters(each))
    expected = scale * state.expectation_value(Pauli("IIZ")).real + shift
    assert model.decision_function(X[:1])[0] == pytest.approx(expected)


def test_arrays_without_an_input_scale_predict_at_the_scale_as_written(two_blobs):
    X, y = two_blobs[0][:, :2], two_blobs[1]
    model = qb.VariationalClassifier(QASM, max_steps=2).fit(X, y)
    arrays = {name: each for name, each in model.to_arrays().items() if name != "input_scale"}
    restored = qb.VariationalClassifier(QASM).load_arrays(arrays)
    assert_array_equal(restored.decision_function(X), model.decision_function(X))


def test_a_circuit_that_needs_narrow_inputs_gets_them(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(160, 2)), columns=["a", "b"])
    fast = QASM.replace("(x0)", "(20 * x0)")
    methods = (
        f'[{{ name = "mine", model = "{fast}" }}, {{ name = "fixed", model = "{fast}", input_scale = 1 }}]'
    )
    text = f"max_steps = 200\nbudget.candidates = 8\nmethods = {methods}"
    stored = run(tmp_path, text, data=rows.assign(y=rows["a"] > 0), label="y")
    trials = stored.trials.set_index("method")
    assert trials.loc["mine", "input_scale"] < 0.2
    assert trials.loc["mine", "accuracy"] > 0.9 and trials.loc["fixed", "accuracy"] < 0.7
    arrays = stored.arrays(trials.loc["mine", "id"])
    found = qb.predict(stored, "mine", rows.iloc[arrays["test_rows"]])
    assert_array_equal(found["prediction"].astype(str) == "True", arrays["test_predicted"])


def test_a_sweep_of_depth_moves_each_model_that_leaves_it_open(tmp_path, monkeypatch):
    pytest.importorskip("pennylane")
    (tmp_path / "dict_model.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    text = """
        datasets = [{ name = "moons" }]
        max_steps = 2
        budget.candidates = 1
        sweep.depth = [1, 3]
        methods = [
            { name = "mine", model = "dict_model:model", weight_shape = { weights = [1, 2], bias = [] } },
            { name = "fixed", model = "dressed", layers = 2 },
            "dressed", "linear-all",
        ]
    """
    trials = run(tmp_path, text).trials.sort_values("depth").groupby("method")
    mine = trials.get_group("mine")
    assert mine["parameters"].tolist() == [5, 9] and mine["input_scale"].tolist() == [1, 1]
    assert_allclose(trials.get_group("dressed")["layers"], [1, 3])
    assert trials.size()[["fixed", "linear-all"]].tolist() == [1, 1]


def test_a_circuit_with_nothing_after_its_encoding_has_no_depth(tmp_path):
    entry = '{ name = "mine", model = "OPENQASM 2.0; qreg q[1]; ry(w * x0 + x1) q[0];", depth = [1, 2] }'
    with pytest.raises(qb.InputError, match=r"this circuit has none\. Use `layers`"):
        run(tmp_path, f'datasets = [{{ name = "moons" }}]\nmethods = [{entry}]')
