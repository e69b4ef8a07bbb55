import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

from qmlbench.backends.registry import get_backend
from qmlbench.circuits.ansatz import ansatz
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.formulas.columns import FeatureColumns, Step
from qmlbench.circuits.formulas.functions import FUNCTIONS
from qmlbench.errors import InputError

TWO = "OPENQASM 2.0; qreg q[2];"
MODEL = TWO + "ry(a * x1 + b) q[0]; cx q[0], q[1]; rx(sin(a * x0) * b + x0^2) q[1]; ry(c) q[1];"


def differences(function, point, step=1e-6):
    shifts = step * np.eye(point.shape[-1])
    return np.stack([function(point + shift) - function(point - shift) for shift in shifts], -1) / (2 * step)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_each_function_pulls_back_like_finite_differences(function):
    arguments = (Angle(((0, 0.5), (2, 0.3)), 0.1), Angle.of(1, 2.0, 0.2))[: function.nin]
    steps = (Step(np.multiply, (Angle.of(0), Angle.of(1))), Step(function, arguments))
    columns = FeatureColumns(("a", "b"), steps)
    rng = np.random.default_rng(0)
    values, gradient = rng.uniform(0.1, 0.9, (5, 2)), rng.normal(size=(5, 4))
    expected = differences(lambda point: (columns(point) * gradient).sum(axis=1), values)
    assert_allclose(columns.pull_back(columns(values), gradient), expected, atol=1e-8)


def test_the_gradient_by_weights_passes_through_formulas_of_both():
    model = ansatz(MODEL, 2)
    program = get_backend("numpy").compile(model.circuit)
    x, weights = np.array([[0.3, -0.8], [-1.1, 0.4]]), np.array([0.7, -0.2, 1.3])
    parameters = model.parameters(x, weights)
    by_column = program.jacobian(parameters, "Z1") * model.trainable_columns
    found = model.lifted.parameters.pull_back(parameters, by_column)[:, 2:]
    expected = differences(lambda point: program.expectation(model.parameters(x, point), "Z1"), weights)
    assert_allclose(found, expected, atol=1e-8)
    assert model.trainable_columns.sum() == model.circuit.columns - 3  # all but x0, x1 and x0^2


def test_a_feature_at_the_edge_of_a_function_leaves_the_gradient_finite():
    model = ansatz(TWO + "ry(sqrt(w * x) + w * sqrt(x) + x^w + w) q[0];", 1)
    parameters = model.parameters(np.zeros((1, 1)), np.array([0.5]))
    assert model.lifted.parameters.pull_back(parameters, model.circuit.angle_map[0].T)[0, 1] == 1.0


@pytest.mark.parametrize(
    ("chosen", "symbols"),
    [
        (None, "x0 x1 a b c"),
        ("x", "x0 x1 a b c"),
        (["c", "x0"], "c x0 a b x1"),
        (sympy.symbols("b a"), "b a c x0 x1"),
        ([4, 0], "x1 a b c x0"),
    ],
)
def test_the_user_says_which_parameters_are_features(chosen, symbols):
    model = ansatz(MODEL, 2, feature_parameters=chosen)
    assert model.lifted.symbols == tuple(symbols.split())
    value = {"a": 0.1, "b": 0.2, "c": 0.3, "x0": 0.4, "x1": 0.5}
    given = np.array([value[name] for name in symbols.split()])
    found = model.circuit.gate_angles(model.parameters(given[None, :2], given[2:]))
    assert_allclose(found, [[0.25, np.sin(0.04) * 0.2 + 0.16, 0.3]])


def test_an_unnamed_circuit_takes_its_features_first():
    circuit = Circuit(qubits=1, gates=tuple(Gate("ry", (0,), Angle.of(c)) for c in range(3)), columns=3)
    model = ansatz(circuit, 1)
    assert (model.circuit, model.weights) == (circuit, 2)


@pytest.mark.parametrize(
    ("source", "features", "chosen", "message"),
    [
        (MODEL, 3, None, r"takes 2 features \(x0, x1\), but the data has 3"),
        (MODEL, 1, "y", "Unknown parameter 'y'"),
        (MODEL, 2, ["a", "a"], "twice"),
        (TWO + "ry(x0) q[0];", 1, None, "no weights to train"),
        (cirq.Circuit(cirq.rx(sympy.Symbol("a"))(cirq.q(0))), 1, None, "feature_parameters"),
    ],
)
def test_a_wrong_division_is_named(source, features, chosen, message):
    with pytest.raises(InputError, match=message):
        ansatz(source, features, feature_parameters=chosen)
