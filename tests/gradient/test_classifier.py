import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import qmlbench as qb
from qmlbench.backends.ledger import Ledger
from qmlbench.models.hybrid.layer import QuantumLayer
from qmlbench.models.hybrid.networks import HybridNetwork, TanhNetwork

IRIS = datasets.load_iris(return_X_y=True)


@given(
    features=st.integers(1, 4),
    qubits=st.integers(1, 4),
    depth=st.integers(0, 3),
    gradient=st.sampled_from(["adjoint", "parameter-shift", "central-difference", "perceptron"]),
    seed=st.integers(0, 99),
)
def test_the_chain_rule_agrees_with_differences_of_the_loss(
    loss_and_gradient, features, qubits, depth, gradient, seed
):
    network = HybridNetwork(features, QuantumLayer(qubits=qubits, depth=depth, gradient=gradient))
    network = TanhNetwork.matching(network, outputs=3) if gradient == "perceptron" else network
    rng, engine = np.random.default_rng(seed), network.engine
    weights, inputs = rng.normal(0, 0.7, engine.network.weight_count), rng.normal(size=(11, features))
    targets = rng.integers(2, size=(network.sharers, 11))

    def loss(at):
        return (
            np.square(network.outputs(network.to_parameters(at[None]), inputs) - targets).mean(axis=1).sum()
        )

    slopes = [(loss(weights + move) - loss(weights - move)) / 2e-6 for move in 1e-6 * np.eye(len(weights))]
    table = engine.network.table(inputs, targets.T)
    found, found_slopes = loss_and_gradient(engine, weights, table, np.column_stack([range(11)] * 2))
    assert found == pytest.approx(loss(weights), abs=1e-14)
    assert_allclose(found_slopes, slopes, atol=1e-8)


@given(
    features=st.integers(1, 64), qubits=st.integers(1, 12), depth=st.integers(0, 8), outputs=st.integers(1, 9)
)
def test_the_matching_perceptron_is_the_smallest_that_is_no_smaller(features, qubits, depth, outputs):
    hybrid = HybridNetwork(features, QuantumLayer(qubits=qubits, depth=depth))
    counterpart = TanhNetwork.matching(hybrid, outputs)
    fewer, enough = (
        (features + 1) * units + (units + 1) * outputs for units in (counterpart.units - 1, counterpart.units)
    )
    assert fewer < outputs * hybrid.size <= enough == counterpart.free_parameters(outputs)


def test_the_perceptrons_outputs_share_a_hidden_layer_and_follow_the_formula():
    network, rng = TanhNetwork(2, 4, sharers=3), np.random.default_rng(0)
    parameters, inputs = network.initial(6, rng), rng.normal(size=(5, 2))
    assert_array_equal(network.to_parameters(network.to_weights(parameters)), parameters)
    for copy_of_it, found in zip(parameters, network.outputs(parameters, inputs), strict=True):
        matrix, bias, top, offset = np.split(copy_of_it, [8, 12, 16])
        assert_allclose(
            found, expit(np.tanh(inputs @ matrix.reshape(2, 4) + bias) @ top + offset), atol=1e-14
        )


def test_it_is_a_scikit_learn_estimator():
    results = check_estimator(qb.HybridClassifier(steps=40, restarts=2), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize(
    "table",
    [
        IRIS,
        datasets.load_wine(return_X_y=True),
        datasets.load_breast_cancer(return_X_y=True),
        datasets.load_digits(return_X_y=True),
        datasets.make_classification(1500, 300, n_informative=10, random_state=0),
    ],
)
def test_by_default_it_keeps_up_with_logistic_regression(table):
    train, test, train_labels, test_labels = train_test_split(*table, test_size=0.4, random_state=0)
    scores = [
        model.fit(train, train_labels).score(test, test_labels)
        for model in (
            qb.HybridClassifier(random_state=0),
            make_pipeline(StandardScaler(), LogisticRegression()),
        )
    ]
    assert scores[0] > scores[1] - 0.05


@pytest.mark.parametrize("make", [datasets.make_moons, datasets.make_circles])
def test_by_default_it_learns_curved_boundaries_in_any_units(make):
    (train, train_labels), (test, test_labels) = (make(300, noise=0.04, random_state=seed) for seed in (0, 1))
    model = qb.HybridClassifier(random_state=0).fit(train * [1e6, 1e-6] + 5, train_labels)
    assert model.score(test * [1e6, 1e-6] + 5, test_labels) > 0.95


def test_chaotic_training_gives_one_model_on_two_backends_at_one_cost():
    table, models, costs = datasets.load_breast_cancer(return_X_y=True), [], []
    for backend in ("native", "numpy"):
        model = qb.HybridClassifier(2, 1, backend=backend, steps=150, learning_rate=0.5, random_state=0)
        with Ledger().recording() as ledger:
            models.append(model.set_params(restarts=1, batch_size=8).fit(*table))
        costs.append(ledger.circuits)
    assert_array_equal(models[0].parameters_, models[1].parameters_)
    assert costs == [150 * 8 * 13] * 2


def test_layers_follow_the_formula():
    features, labels = IRIS[0][50:], IRIS[1][50:]
    model = qb.HybridClassifier(2, 0, steps=20, random_state=0).fit(features, labels)
    weights, bias, turns, (scale, offset) = np.split(model.parameters_[0], [8, 10, 12])
    angles = np.pi * np.tanh(StandardScaler().fit_transform(features) @ weights.reshape(4, 2) + bias)
    expectation = np.cos(angles + turns).prod(axis=1)
    layers = model.layers(features)
    assert list(layers) == ["hidden", "angle", "expectation", "logit", "output"]
    assert_allclose(layers["angle"][0], angles, atol=1e-12)
    assert_allclose(layers["expectation"][0], expectation, atol=1e-12)
    assert_allclose(model.predict_proba(features)[:, 1], expit(scale * expectation + offset), atol=1e-12)


@pytest.mark.parametrize(
    "settings",
    [
        {"qubits": np.int64(2), "random_state": np.random.RandomState(0)},
        {"shots": 100, "gradient": "spsa"},
        {"backend": "numpy", "noise": qb.Noise(depolarizing=0.01), "qubits": 2, "entangle": False},
    ],
)
def test_a_checkpoint_reloads_to_identical_outputs(tmp_path, settings):
    frame, names = pd.DataFrame(IRIS[0], columns=list("abcd")), np.array(["x", "y", "z"])[IRIS[1]]
    model = qb.HybridClassifier(steps=3, restarts=1, **settings).fit(frame, names)
    model.save(tmp_path / "model")
    loaded = qb.HybridClassifier.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert_array_equal(loaded.predict(frame), model.predict(frame))
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(frame[list("dcba")])


def test_a_fitted_model_can_be_copied_on_any_backend(backend_name):
    model = qb.HybridClassifier(2, 1, backend=backend_name, steps=1, restarts=1).fit([[0], [1]], [0, 1])
    assert_array_equal(copy.deepcopy(model).predict_proba([[0.4]]), model.predict_proba([[0.4]]))


def test_a_bad_checkpoint_is_refused(tmp_path):
    qb.HybridClassifier(steps=1).fit(*IRIS).save(tmp_path / "good")
    arrays = dict(np.load(tmp_path / "good"))
    (tmp_path / "torn.npz").write_bytes((tmp_path / "good").read_bytes()[:200])
    np.savez(tmp_path / "objects.npz", **arrays | {"parameters": arrays["parameters"].astype(object)})
    np.savez(tmp_path / "short.npz", **arrays | {"parameters": arrays["parameters"][:, 1:]})
    np.savez(tmp_path / "newer.npz", **arrays | {"header": '{"version": 2}'})
    causes = {"torn": "damaged", "objects": "damaged", "short": "damaged", "newer": "version is 2"}
    for name, cause in (causes | {"absent": "No such file"}).items():
        with pytest.raises(qb.InputError, match=cause):
            qb.HybridClassifier.load(tmp_path / f"{name}.npz")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"qubits": 0}, "qubits == 0"),
        ({"qubits": 1000}, "qubits == 1000"),
        ({"depth": 1.5}, "depth"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": np.nan}, "learning_rate"),
        ({"penalty": np.inf}, "penalty"),
        ({"gradient": "backprop"}, "Unknown gradient method 'backprop'"),
        ({"backend": "nativ"}, "Did you mean 'native'"),
        ({"shots": 0}, "Shots"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(qb.InputError, match=message):
        qb.HybridClassifier(**settings).fit(*IRIS)
