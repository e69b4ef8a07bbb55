import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

from qmlbench.backends import threads
from qmlbench.backends.ledger import Ledger
from qmlbench.backends.program import Noise, Program
from qmlbench.errors import InputError, OverBudgetError
from qmlbench.models.variational import compiled
from qmlbench.models.variational.classifier import VariationalClassifier
from qmlbench.models.variational.estimator import fit_together
from qmlbench.models.variational.regressor import VariationalRegressor
from qmlbench.models.variational.zoo import MODELS

IRIS = load_iris(return_X_y=True)
LOG_OF_A_WEIGHT = "OPENQASM 2.0; qreg q[1]; ry(x0 + x1 + x2 + ln(w0)) q[0];"


@pytest.mark.parametrize("kind", [VariationalClassifier, VariationalRegressor])
def test_they_are_scikit_learn_estimators(kind):
    results = check_estimator(kind(layers=2, max_steps=200, learning_rate=0.05), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("name", MODELS)
def test_every_model_learns_three_classes_and_is_restored_from_plain_arrays(name, tmp_path):
    X, y = IRIS[0], np.array(["a", "b", "c"], dtype=object)[IRIS[1]]
    model = VariationalClassifier(name, random_state=0).fit(X[::2], y[::2])
    assert model.converged_ and 400 < model.n_iter_ < 10_000
    # A single amplitude-encoded copy and one RY for each qubit cannot isolate the middle class.
    assert model.score(X[1::2], y[1::2]) > (0.6 if name in ("tree-tensor", "real-amplitudes") else 0.8)
    assert log_loss(y[1::2], model.predict_proba(X[1::2])) < np.log(3)
    np.savez(tmp_path / "model.npz", **model.to_arrays())
    with np.load(tmp_path / "model.npz", allow_pickle=False) as arrays:
        restored = clone(model).load_arrays(dict(arrays))
    assert_array_equal(restored.predict_proba(X), model.predict_proba(X))
    assert_array_equal(pickle.loads(pickle.dumps(restored)).predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["re-uploading", "dressed", "separable-variational"])
def test_regression_follows_a_curve_in_its_own_units(name):
    X = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    y = 1000 + 50 * (np.sin(X[:, 0]) + X[:, 1] ** 2 / 4)
    assert VariationalRegressor(name, random_state=0).fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.9


def test_training_stops_at_the_first_step_that_meets_the_rule(two_blobs):
    model = VariationalClassifier(layers=1, convergence_window=50, random_state=0).fit(*two_blobs)
    (losses,) = model.loss_curves_

    def has_converged(steps):
        earlier, later = losses[steps - 100 : steps].reshape(2, 50)
        return abs(later.mean() - earlier.mean()) <= later.std() / (2 * 50**0.5)

    assert [steps for steps in range(102, len(losses) + 1) if has_converged(steps)] == [model.n_iter_]
    assert clone(model).set_params(convergence_window=None, max_steps=1234).fit(*two_blobs).n_iter_ == 1234


def test_the_optimiser_is_adam():
    circuit = "OPENQASM 2.0; qreg q[1]; ry(w0 + x0) q[0];"
    model = VariationalRegressor(circuit, scaling="none", learning_rate=0.1, random_state=0)
    start = clone(model).set_params(max_steps=1, learning_rate=1e-300).fit([[0.3]], [5.0]).weights_[0]
    weights, mean, square = start, 0, 0
    for step in range(1, 21):  # the output is c (a cos(w + x) + b) + d, and the standardised target is 0
        w, a, b, c, d = weights
        inner = a * np.cos(w + 0.3) + b
        slopes = 2 * (c * inner + d) * np.array([-c * a * np.sin(w + 0.3), c * np.cos(w + 0.3), c, inner, 1])
        mean, square = 0.9 * mean + 0.1 * slopes, 0.999 * square + 0.001 * slopes**2
        weights = weights - 0.1 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    # Each step's direction is rounded to 2**-14, before the mean's bias is corrected.
    assert_allclose(model.set_params(max_steps=20).fit([[0.3]], [5.0]).weights_[0], weights, atol=2e-4)


@pytest.mark.parametrize("name", ["iqp-variational", "metric-learner"])
def test_backends_and_exact_methods_train_the_same_weights_for_the_same_circuits(name, two_blobs):
    model = VariationalClassifier(name, layers=1, max_steps=3, batch_size=4, random_state=0)
    fits, ledgers = [], []
    for options in ({}, {"gradient": "parameter-shift"}, {"backend": "numpy"}):
        with Ledger().recording() as ledger:
            fits.append(clone(model).set_params(**options).fit(two_blobs[0][:8], two_blobs[1][:8]).weights_)
        ledgers.append(ledger.circuits)
    assert_array_equal(fits[0], fits[1])
    assert_array_equal(fits[0], fits[2])
    assert len(set(ledgers)) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"shots": 200},
        {"gradient": "spsa"},
        {"gradient": "central-difference"},
        {"noise": Noise(depolarizing=0.01, readout=0.02)},
        {"model": "metric-learner", "shots": 200},
    ],
    ids=str,
)
def test_it_learns_from_inexact_circuits(options, two_blobs):
    settings = {"layers": 1, "max_steps": 60, "batch_size": 8, "learning_rate": 0.1, "random_state": 0}
    with Ledger().recording() as ledger:
        model = VariationalClassifier(**settings, **options).fit(*two_blobs)
    assert model.score(*two_blobs) > 0.9
    assert ledger.shots == ledger.circuits * options.get("shots", 0)


def test_circuits_are_counted_as_hardware_would_run_them(two_blobs):
    model = VariationalClassifier("iqp-variational", layers=2, max_steps=10, batch_size=5, random_state=0)
    with Ledger().recording() as ledger:
        model.fit(*two_blobs)
    weights, calibration = 2 * 3 * 3, len(two_blobs[0])
    assert ledger.circuits == 10 * 5 * (1 + 2 * weights) + calibration
    with pytest.raises(OverBudgetError), Ledger(limits={"circuits": 1000}).recording():
        model.fit(*two_blobs)


def test_a_batch_equals_lone_fits_and_a_failure_costs_one_candidate(two_blobs, monkeypatch):
    X, y = two_blobs
    models = [
        VariationalClassifier("iqp-variational", layers=2, repeats=3, random_state=1),
        VariationalClassifier(LOG_OF_A_WEIGHT, learning_rate=50.0, random_state=0),
        VariationalClassifier("circuit-centric", copies=40),
        VariationalRegressor("dressed", layers=1, max_steps=700, random_state=2),
    ]
    data = [(X[:60], y[:60]), (X, y), (X, y), (X[20:], y[20:])]
    monkeypatch.setattr(threads, "_count", 2)
    errors = fit_together(models, data)
    assert [error is None for error in errors] == [True, False, False, True]
    assert "NaN" in str(errors[1]) and "memory" in str(errors[2])
    assert not hasattr(models[1], "weights_")
    monkeypatch.setattr(compiled, "MOST_STEPS_PER_CALL", 7)
    monkeypatch.setattr(compiled, "EMBEDDED_BYTES", 0)
    for index, cycles_per_share in ((0, 10**9), (3, 1)):  # the second shares each step among threads
        monkeypatch.setattr(compiled, "CYCLES_PER_SHARE", cycles_per_share)
        assert_array_equal(clone(models[index]).fit(*data[index]).weights_, models[index].weights_)


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_thread_that_is_held_up_changes_nothing(has_begun, two_blobs, monkeypatch):
    model = VariationalClassifier("dressed", layers=2, batch_size=29, max_steps=500, random_state=0)
    monkeypatch.setattr(threads, "_count", 1)
    expected = clone(model).fit(*two_blobs)
    new_board, shares = compiled._new_board, []

    def board_of_a_stuck_thread(*arguments):
        board = new_board(*arguments)
        board.marks[:, 1:] = has_begun
        return board

    def first_thread_only(work, count):
        shares.append(count)
        work(0, 1)

    monkeypatch.setattr(threads, "_count", 3)
    monkeypatch.setattr(compiled, "CYCLES_PER_SHARE", 1)
    monkeypatch.setattr(compiled, "_new_board", board_of_a_stuck_thread)
    monkeypatch.setattr(compiled, "in_parallel", first_thread_only)
    assert_array_equal(model.fit(*two_blobs).weights_, expected.weights_)
    assert shares == [min(3, -(-29 // compiled.LANES))]


@pytest.mark.parametrize(
    ("options", "calls"), [({"gradient": "parameter-shift"}, 6), ({"shots": 50}, 6 + 4 + 6)]
)
def test_fits_send_their_circuits_as_one_batch_unless_their_shots_would_mix(
    options, calls, two_blobs, monkeypatch
):
    X, y = two_blobs
    models = [
        VariationalClassifier(
            "dressed", layers=1, max_steps=steps, learning_rate=rate, random_state=seed, **options
        )
        for steps, rate, seed in ((6, 0.1, 0), (4, 0.01, 0), (6, 0.1, 1))
    ]
    data = [(X, y), (X[:50], y[:50]), (X[30:], y[30:])]
    alone = [clone(model).fit(*rows).weights_ for model, rows in zip(models, data, strict=True)]
    gradient, sizes = Program.gradient, []

    def counted(program, params, *arguments, **keywords):
        sizes.append(len(params))
        return gradient(program, params, *arguments, **keywords)

    monkeypatch.setattr(Program, "gradient", counted)
    assert fit_together(models, data) == [None] * 3
    assert_array_equal([model.weights_ for model in models], alone)
    assert (len(sizes), sum(sizes)) == (calls, 32 * (6 + 4 + 6))


def test_a_control_may_be_wider_than_any_state():
    X = np.random.default_rng(0).normal(size=(60, 80))
    model = VariationalClassifier("dressed", layers=1, max_steps=60, random_state=0)
    assert clone(model).set_params(entangle=False).fit(X, X[:, 79] > 0).score(X, X[:, 79] > 0) > 0.9
    with pytest.raises(InputError, match=r"80 qubits.*memory"):
        model.fit(X, X[:, 79] > 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "reuploading"}, "Did you mean 're-uploading'"),
        ({"model": "dressed", "copies": 2}, "has no `copies`"),
        ({"observable": "all"}, "Unknown observable"),
        ({"layers": 0}, "layers == 0"),
        ({"learning_rate": np.nan}, "finite"),
        ({"scaling": "minmax"}, "scaling is"),
        ({"gradient": "adjoint", "shots": 10}, "cannot run with shots"),
        ({"gradient": "backprop"}, "Unknown gradient method"),
        ({"weight_shape": 3}, "your own circuit"),
        ({"model": "OPENQASM 2.0; qreg q[1]; ry(x0 * w0) q[0];"}, "takes 1 features.*has 3"),
        ({"model": "OPENQASM 2.0; qreg q[1]; ry(x0 + x1 + x2) q[0];"}, "no weights"),
        ({"model": LOG_OF_A_WEIGHT, "learning_rate": 50.0}, "NaN"),
        ({"model": LOG_OF_A_WEIGHT, "learning_rate": 50.0, "gradient": "parameter-shift"}, "NaN"),
    ],
)
def test_mistakes_are_named(options, message, two_blobs):
    with pytest.raises(InputError, match=message):
        VariationalClassifier(**options, random_state=0).fit(*two_blobs)


@pytest.mark.parametrize(
    ("name", "entangle", "features", "message"),
    [
        ("tree-tensor", True, 257, "amplitudes of 16 qubits"),
        ("dressed", False, 4000, "limit is 10,000,000"),
        ("separable-variational", False, 12_000, "over 200,000"),
    ],
)
def test_a_model_past_a_limit_is_refused(name, entangle, features, message):
    with pytest.raises(InputError, match=message):
        VariationalClassifier(name, entangle=entangle).check_model(features)


def test_after_a_fit_only_the_way_of_running_can_be_changed(two_blobs):
    model = VariationalClassifier("iqp-variational", layers=1, max_steps=20, random_state=0).fit(*two_blobs)
    exact = model.decision_function(two_blobs[0])
    assert_array_equal(model.set_params(layers=9, entangle=False).decision_function(two_blobs[0]), exact)
    assert 0 < np.abs(model.set_params(shots=10_000).decision_function(two_blobs[0]) - exact).max() < 0.05


def test_arrays_of_another_model_are_refused(two_blobs):
    arrays = VariationalClassifier(layers=1, max_steps=1).fit(*two_blobs).to_arrays()
    with pytest.raises(InputError, match=r"hold 14 weights.*has 20"):
        VariationalClassifier(layers=2).load_arrays(arrays)
    with pytest.raises(InputError, match="cannot predict a number"):
        VariationalRegressor("metric-learner").fit(*two_blobs)


def test_a_bad_table_does_not_stop_the_other_fits(two_blobs):
    X, y = two_blobs
    data = [(np.where(X > 1.5, np.nan, X), y), (X, y), (X, y[:-1]), (X, X[:, 0]), (np.full(X.shape, "a"), y)]
    estimators = [VariationalClassifier(layers=1, max_steps=5, random_state=0) for _ in data]
    errors = fit_together(estimators, data)
    assert [isinstance(error, InputError) for error in errors] == [True, False, True, True, True]
    assert "NaN" in str(errors[0])
    assert_array_equal(estimators[1].weights_, clone(estimators[1]).fit(X, y).weights_)
