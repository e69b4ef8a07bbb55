"""A control has no entanglement, and can still see all that its model sees."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import qmlbench as qb
from qmlbench.circuits.ansatz import ansatz
from qmlbench.models.variational.blind_spots import features_to_restore
from qmlbench.models.variational.engines import Execution
from qmlbench.models.variational.graph import Graph
from qmlbench.models.variational.own_circuit import own_model
from qmlbench.models.variational.zoo import MODELS

qml = pytest.importorskip("pennylane")

WIRES = range(4)
X = np.random.default_rng(0).uniform(-1, 1, (300, 4))


def around_cnots(first, second):
    first(), qml.CNOT([0, 1]), qml.CNOT([2, 3]), second()


# name: (how the features enter, whether the circuit loses sight of some without entanglement)
ENCODINGS = {
    "angles": (lambda x: qml.AngleEmbedding(x, WIRES, rotation="Y"), False),
    "phases": (lambda x: qml.IQPEmbedding(x, WIRES), False),
    "amplitudes": (lambda x: qml.AmplitudeEmbedding(x, range(3), pad_with=0.5), True),
    "controlled": (
        lambda x: (qml.H(0), qml.RY(x[0], 0), [qml.CRY(x[i], [0, i]) for i in (1, 2, 3)]),
        True,
    ),
    "couplings": (lambda x: [qml.IsingXY(x[i], [i, (i + 1) % 4]) for i in WIRES], True),
    "two on a qubit": (
        lambda x: around_cnots(
            lambda: qml.AngleEmbedding(x[:2], [0, 1]), lambda: qml.AngleEmbedding(x[2:], [0, 1])
        ),
        True,
    ),
    "phases after a CNOT": (
        lambda x: around_cnots(
            lambda: (qml.H(0), qml.H(2)), lambda: qml.AngleEmbedding(x, WIRES, rotation="Z")
        ),
        True,
    ),
}


def model_with(encode, observable=lambda: qml.Z(0)):
    def model(x, w):
        encode(x)
        qml.StronglyEntanglingLayers(w, WIRES)
        return qml.expval(observable())

    return model


def control_accuracy(model, y):
    control = qb.VariationalClassifier(
        model, weight_shape=(2, 4, 3), entangle=False, learning_rate=0.1, max_steps=600, random_state=0
    )
    return control.fit(X[:200], y[:200]).score(X[200:], y[200:])


def directions_seen(network, features):
    """How many independent directions of the row change the outputs, over many draws of the weights."""
    assert all(len(qubits) < 2 for qubits in network.circuit.noisy_qubits)
    rng, engine = np.random.default_rng(1), Execution().engine(network)
    row, steps = rng.uniform(0.1, 0.9, features), 1e-5 * np.eye(features)
    table = network.table(np.vstack([row + steps, row - steps, row / 2]))
    examples = np.column_stack([range(2 * features), [2 * features] * 2 * features])
    outputs = [engine.outputs(rng.normal(size=network.weight_count), table, examples) for _ in range(30)]
    return np.linalg.matrix_rank(np.subtract(*np.split(np.hstack(outputs), 2)) / 2e-5, tol=1e-6)


@pytest.mark.parametrize("name", ENCODINGS)
def test_an_own_circuits_control_sees_every_feature_however_it_enters(name):
    encode, is_blind = ENCODINGS[name]
    converted = ansatz(model_with(encode), 4, weight_shape=(2, 4, 3))
    assert features_to_restore(converted) == ([*WIRES] if is_blind else [])
    network = own_model(converted).network(Graph(4, entangle=False), {}, regression=False)
    assert directions_seen(network, 4) == 4
    for column in X.T:
        assert control_accuracy(model_with(encode), column > 0) >= 0.9


def test_a_control_is_not_shown_what_its_model_cannot_see():
    summed = model_with(lambda x: (qml.RY(x[0] + x[1], 0), qml.RY(x[2], 1), qml.RY(x[3], 2)))
    assert features_to_restore(ansatz(summed, 4, weight_shape=(2, 4, 3))) == []


def test_a_feature_that_enters_a_dropped_gate_as_a_step_is_restored():
    text = "OPENQASM 2.0; qreg q[2]; ry(x0 + w) q[0]; cry(sign(x1)) q[0], q[1];"
    assert features_to_restore(ansatz(text, 2)) == [0, 1]


def test_a_control_keeps_a_parity_that_needs_no_entanglement():
    parity = model_with(ENCODINGS["angles"][0], lambda: qml.Z(0) @ qml.Z(1))
    assert control_accuracy(parity, X[:, 0] * X[:, 1] > 0) >= 0.9


SETTINGS = [(name, {}) for name in MODELS] + [
    (name, {key: value})
    for name, model in MODELS.items()
    for key, values in model.space.items()
    for value in values[:2]
]


@pytest.mark.parametrize(("name", "settings"), SETTINGS, ids=str)
def test_a_built_in_control_sees_every_feature_at_any_setting(network_of, name, settings):
    assert directions_seen(network_of(name, 7, entangle=False, **settings), 7) == 7


def test_a_built_in_rot_is_as_noisy_as_the_users():
    def own(x, w):
        qml.Rot(*w[:3], 0), qml.RY(x[0], 0), qml.Rot(*w[3:], 0)

    settings = {"noise": qb.Noise(depolarizing=0.06), "layers": 1, "max_steps": 1, "scaling": "none"}
    fitted = qb.VariationalClassifier("separable-variational", **settings).fit(X[:9, :1], X[:9, 0] > 0)
    exact = qml.QNode(
        lambda x: (own(x, fitted.weights_[0]), qml.expval(qml.Z(0)))[1], qml.device("default.qubit")
    )
    assert_allclose(fitted.decision_function(X[:1, :1]), 0.92**3 * exact(X[0]))


@pytest.mark.parametrize("case", ["own control", "own, noisy", "re-uploading control", "built-in, noisy"])
def test_models_that_version_one_stored_predict_as_they_did(case):
    with np.load(Path(__file__).with_name("models_version_1.npz")) as stored:
        arrays = {key.partition("/")[2]: stored[key] for key in stored if key.startswith(f"{case}/")}
    noise = qb.Noise(depolarizing=0.05) if "noisy" in case else None
    model = qb.VariationalClassifier(**json.loads(arrays["settings"].item()), noise=noise).load_arrays(arrays)
    for each in model, clone(model).load_arrays(model.to_arrays()):
        assert_allclose(each.decision_function(X[:8]), arrays["expected"], atol=1e-12)
