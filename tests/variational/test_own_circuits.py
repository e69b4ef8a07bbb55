"""Users' circuits as models, and the chain rule and shortcuts that must hold for any circuit."""

import pickle

import cirq
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from qmlbench.circuits.ansatz import ansatz
from qmlbench.circuits.circuit import ANGLE_GATES, FIXED_GATES, Angle, Circuit, Gate
from qmlbench.circuits.formulas.functions import FUNCTIONS
from qmlbench.models.variational.classifier import VariationalClassifier
from qmlbench.models.variational.engines import Execution
from qmlbench.models.variational.graph import Graph, uniform
from qmlbench.models.variational.own_circuit import own_model

ONE_ROW = np.array([[0]])


def of_formula(formula):
    graph = Graph(1)
    graph.allocate(1)
    graph.gate("ry", 0, angle=formula(graph, graph.inputs()[0], graph.weights(uniform(0, 1), 2)))
    (z,) = graph.measure(["Z0"])
    return Execution().engine(graph.finish([z], z))


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_every_function_of_an_angle_has_its_value_and_slope(loss_and_gradient, function):
    def expected(w):
        return np.cos(w[1] + function(*[w[0] - 0.1, w[1] + 0.25][: function.nin]))

    engine = of_formula(
        lambda graph, x, w: w[1] + graph.apply(function, *[w[0] - 0.1, w[1] + x][: function.nin])
    )
    weights = np.array([0.7, 0.4])
    loss, gradient = loss_and_gradient(engine, weights, np.array([[0.25]]), ONE_ROW)
    assert loss == pytest.approx(expected(weights), abs=1e-14)
    assert_allclose(
        gradient,
        [(expected(weights + h) - expected(weights - h)) / 2e-6 for h in 1e-6 * np.eye(2)],
        atol=1e-8,
    )


def test_an_infinite_slope_behind_a_zero_one_is_no_nan(loss_and_gradient):
    engine = of_formula(lambda graph, x, w: graph.apply(np.sqrt, w[0] * x) + w[1])
    _, gradient = loss_and_gradient(engine, np.array([0.7, 0.4]), np.zeros((1, 1)), ONE_ROW)
    assert_allclose(gradient, [0, -np.sin(0.4)])


@st.composite
def circuits(draw):
    gates = [Gate("ry", (qubit,), Angle.of(qubit % 2, 1 + qubit)) for qubit in range(4)]
    for _ in range(draw(st.integers(1, 10))):
        name, width = draw(st.sampled_from(sorted((FIXED_GATES | ANGLE_GATES).items())))
        qubits = tuple(draw(st.permutations(range(4))))
        angle = Angle.of(draw(st.integers(0, 3)), 0.7) if name in ANGLE_GATES else None
        gates.append(Gate(name, qubits[:width], angle, qubits[width : width + draw(st.integers(0, 1))]))
    return Circuit(qubits=4, gates=(*gates, Gate("rx", (1,), Angle.of(3))), columns=4)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(circuits(), st.sampled_from([None, "Z0", "X1 Z3", "Y2 Z0 Z1"]))
def test_shortcuts_change_no_value_or_gradient(loss_and_gradient, circuit, observable):
    network = own_model(ansatz(circuit, 2)).network(Graph(2), {"observable": observable}, regression=False)
    rng = np.random.default_rng(0)
    weights, table = rng.normal(size=network.weight_count), rng.normal(size=(3, 3))
    quick, plain = (
        np.hstack(loss_and_gradient(Execution(backend=name).engine(network), weights, table, np.c_[0:3]))
        for name in ("native", "numpy")
    )
    assert_allclose(quick, plain, atol=1e-12)


def test_a_qiskit_circuit_trains_and_equals_qiskits_simulator(two_blobs):
    qiskit = pytest.importorskip("qiskit")
    from qiskit.circuit.library import efficient_su2
    from qiskit.quantum_info import Pauli, Statevector

    data, scales = qiskit.circuit.ParameterVector("data", 3), qiskit.circuit.ParameterVector("a", 3)
    circuit = qiskit.QuantumCircuit(3)
    for qubit in range(3):
        circuit.ry(scales[qubit] * data[qubit], qubit)
    circuit.compose(efficient_su2(3, reps=1), inplace=True)
    model = VariationalClassifier(circuit, observable="Z0 Z1 Z2", scaling="none", random_state=0).fit(
        *two_blobs
    )
    assert model.score(*two_blobs) > 0.95
    *weights, scale, shift = model.weights_[0]
    row = two_blobs[0][0]
    state = Statevector(circuit.assign_parameters([*weights[:3], *row, *weights[3:]]))
    assert model.decision_function([row])[0] == pytest.approx(
        scale * state.expectation_value(Pauli("ZZZ")).real + shift
    )


def test_a_cirq_circuit_trains_and_equals_cirqs_simulator(two_blobs):
    qubits, x, w = cirq.LineQubit.range(3), sympy.symbols("x:3"), sympy.symbols("w:3")
    circuit = cirq.Circuit(
        [cirq.ry(x[index] + w[index]).on(qubit) for index, qubit in enumerate(qubits)],
        cirq.CZ(*qubits[:2]) ** (w[0] * x[2]),
        cirq.CNOT(*qubits[1:]),
    )
    model = VariationalClassifier(circuit, observable="X0 Z2", scaling="none", random_state=0).fit(*two_blobs)
    assert model.score(*two_blobs) > 0.95
    *weights, scale, shift = model.weights_[0]
    row = two_blobs[0][0]
    (expected,) = cirq.Simulator(dtype=np.complex128).simulate_expectation_values(
        circuit, cirq.X(qubits[0]) * cirq.Z(qubits[2]), dict(zip((*x, *w), (*row, *weights), strict=True))
    )
    assert model.decision_function([row])[0] == pytest.approx(scale * expected.real + shift)


def test_a_pennylane_function_trains_and_is_restored_without_its_source(two_blobs):
    qml = pytest.importorskip("pennylane")

    @qml.qnode(qml.device("default.qubit"))
    def circuit(x, weights):
        qml.AngleEmbedding(x, range(3))
        qml.StronglyEntanglingLayers(weights, range(3))
        return qml.expval(0.5 * qml.Z(0) + qml.X(1) @ qml.Z(2))

    model = VariationalClassifier(circuit, weight_shape=(2, 3, 3), scaling="none", random_state=0).fit(
        *two_blobs
    )
    X = two_blobs[0]
    assert model.score(*two_blobs) > 0.95
    *weights, scale, shift = model.weights_[0]
    assert model.decision_function(X[:1])[0] == pytest.approx(
        scale * circuit(X[0], np.reshape(weights, (2, 3, 3))) + shift
    )
    for restored in (
        VariationalClassifier(None).load_arrays(model.to_arrays()),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_array_equal(restored.predict_proba(X), model.predict_proba(X))
