"""Circuits that could become others: each converts as its SDK runs it, or is refused by its cause."""

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import qmlbench as qb
from qmlbench.circuits.ansatz import ansatz
from qmlbench.circuits.sources import convert
from qmlbench.circuits.storage import circuit_arrays, circuit_from_arrays

qml = pytest.importorskip("pennylane")
qiskit = pytest.importorskip("qiskit")
from qiskit.circuit import Parameter, ParameterExpression, library  # noqa: E402
from qiskit.quantum_info import Statevector  # noqa: E402

ROWS = np.random.default_rng(0).uniform(-1, 1, (4, 4))
LABELS = [0, 1, 0, 1]


def embed(x):
    qml.AmplitudeEmbedding(x, [0, 1], normalize=True)


def turn_each(x, angle=lambda value: value, is_skipped=lambda value: False):
    for wire, value in enumerate(x):
        if not is_skipped(value):
            qml.RY(angle(value), wire)


def is_number_and(test):
    return lambda value: isinstance(value, float) and test(value)


REFUSED = {
    "amplitudes twice": (lambda x: (embed(x), embed(x)), "AmplitudeEmbedding.*come first"),
    "amplitudes after a gate": (lambda x: (qml.H(1), embed(x)), "AmplitudeEmbedding.*come first"),
    "amplitudes inverted": (lambda x: qml.adjoint(embed)(x), "AmplitudeEmbedding.*come first"),
    "amplitudes controlled": (lambda x: qml.ctrl(embed, 2)(x), "AmplitudeEmbedding.*come first"),
    "allclose": (lambda x: turn_each(x, is_skipped=lambda v: np.allclose(v, 0.37)), "compared"),
    "their allclose": (lambda x: turn_each(x, is_skipped=lambda v: qml.math.allclose(v, 0.37)), "compared"),
    "isclose": (lambda x: turn_each(x, is_skipped=lambda v: np.isclose(v, 0.37)), "compared"),
    "type": (lambda x: turn_each(x, lambda v: 2 * v if isinstance(v, float) else v), "another state.*type"),
    "negatives": (lambda x: turn_each(x, is_skipped=is_number_and(lambda v: v < 0)), "either sign"),
    "zeros": (lambda x: turn_each(x, np.cos, is_number_and(lambda v: v == 0)), "all 0"),
    "ones": (lambda x: turn_each(x, is_skipped=is_number_and(lambda v: v == 1)), "all 1"),
    "equal": (lambda x: (turn_each(x), x.dtype == float and x[0] == x[1] and qml.H(0)), "all 0"),
    "another wire": (lambda x: (turn_each(x), x.dtype == float and qml.H(9)), "another state"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_function_that_acts_otherwise_on_numbers_is_refused(name):
    function, message = REFUSED[name]
    with pytest.raises(qb.InputError, match=message):
        qb.QuantumKernel(function)(ROWS)


def test_gates_are_compared_where_states_are_too_large():
    convert(turn_each, 40)
    with pytest.raises(qb.InputError, match="other gates on numbers"):
        convert(lambda x: (turn_each(x), x.dtype == float and qml.H(0)), 40)


def test_amplitudes_on_fresh_wires_and_pennylanes_own_comparisons_still_convert():
    @qml.transforms.cancel_inverses
    @qml.qnode(qml.device("default.qubit", wires=4))
    def copies(x):
        embed(x)
        qml.RX(x[0], 0), qml.H(0), qml.H(0)
        qml.AmplitudeEmbedding(x, [2, 3], normalize=True)
        return qml.state()

    states = np.array([copies(row) for row in ROWS])
    assert_allclose(qb.QuantumKernel(copies)(ROWS), np.abs(states @ states.conj().T) ** 2, atol=1e-12)


def test_a_state_preparation_cannot_be_repeated():
    initialised = qiskit.QuantumCircuit(1)
    initialised.initialize([0.6, 0.8])
    initialised.rx(Parameter("x"), 0)
    stored = circuit_from_arrays(circuit_arrays(convert(embed, 4)))
    for source, rows in (embed, ROWS), (stored, ROWS), (initialised, ROWS[:, :1]):
        with pytest.raises(qb.InputError, match="cannot be repeated"):
            qb.QuantumKernel(source, reps=2)(rows)
    model = qb.VariationalClassifier(lambda x, w: (embed(x), qml.RY(w, 0)), weight_shape=(), layers=2)
    with pytest.raises(qb.InputError, match="cannot be repeated"):
        model.check_model(4)


def model(x, w):
    qml.RY(x.sum() + w, 0)
    return qml.expval(qml.Z(0)), qml.expval(qml.X(0))


def test_a_transform_may_process_results_but_not_make_several_circuits():
    qnode = qml.QNode(model, qml.device("default.qubit"))
    swapped_sizes = qml.transform(lambda tape: ([tape], lambda results: np.abs(results[0][::-1])))
    postprocessing = ansatz(swapped_sizes(qnode), 4, weight_shape=()).lifted.postprocessing
    assert postprocessing([[0.3, -0.4]]).tolist() == [[0.4, 0.3]]
    with pytest.raises(qb.InputError, match="makes 2 circuits"):
        ansatz(qml.transforms.split_non_commuting(qnode), 4, weight_shape=())


def test_a_noisy_device_is_refused_and_plain_ones_are_not():
    mixed = qml.device("default.mixed", wires=1)
    for device in mixed, qml.device("lightning.qubit", wires=1):
        assert len(ansatz(qml.QNode(model, device), 4, weight_shape=()).observables) == 2
    misreading = qml.device("default.mixed", wires=1, readout_prob=0.1)
    for device in misreading, qml.noise.insert(mixed, qml.DepolarizingChannel, 0.3):
        with pytest.raises(qb.InputError, match=r"has noise.*`func`"):
            ansatz(qml.QNode(model, device), 4, weight_shape=())


def on_wires_one_and_two(x, w):
    qml.RY(x[0] + w, 1), qml.RY(x[1], 2)


NUMBERED = {
    "pennylane": (on_wires_one_and_two, ()),
    "reversed device": (
        qml.QNode(
            lambda x, w: (on_wires_one_and_two(x, w), qml.state())[1],
            qml.device("default.qubit", wires=[2, 1]),
        ),
        (),
    ),
    "cirq": (
        cirq.Circuit(cirq.ry(sympy.sympify("x0 + w"))(cirq.q(1)), cirq.ry(sympy.Symbol("x1"))(cirq.q(2))),
        None,
    ),
    "physical qubits": ("input float x0; input float x1; input float w; ry(x0 + w) $1; ry(x1) $2;", None),
}


@pytest.mark.parametrize("name", NUMBERED)
def test_an_observable_names_the_sources_own_wires(name):
    (source, shape), X = NUMBERED[name], ROWS[:, :2]
    settings = {"weight_shape": shape, "scaling": "none", "max_steps": 1}
    fitted = qb.VariationalClassifier(source, observable="Z1", **settings).fit(X, LABELS)
    restored = qb.VariationalClassifier(None, observable="Z1").load_arrays(fitted.to_arrays())
    weight, scale, shift = fitted.weights_[0]
    assert_allclose(restored.decision_function(X), scale * np.cos(X[:, 0] + weight) + shift)
    with pytest.raises(qb.InputError, match="names wire 0"):
        qb.VariationalClassifier(source, observable="Z0", **settings).check_model(2)


@pytest.mark.parametrize(("seed", "level"), [(0, 0), (1, 1), (2, 2), (3, 3)])
def test_a_routed_circuit_repeats_as_the_written_one(seed, level):
    written = library.zz_feature_map(4, reps=1).compose(library.real_amplitudes(4, reps=1))
    written.swap(0, 2)
    line = qiskit.transpiler.CouplingMap.from_line(7)
    options = {"initial_layout": [0, 5, 2, 3], "seed_transpiler": seed, "optimization_level": level}
    routed = qiskit.transpile(written, coupling_map=line, basis_gates=["cx", "rz", "sx"], **options)
    stored, wide = circuit_from_arrays(circuit_arrays(convert(routed, 12))), np.tile(ROWS, 3)
    assert stored.circuit.routed_from
    assert_allclose(*(qb.QuantumKernel(each, reps=3)(wide) for each in (written, stored)), atol=1e-10)
    settings = {"layers": 3, "observable": "Z0 X1", "max_steps": 1, "random_state": 0}
    models = [qb.VariationalClassifier(each, **settings).fit(ROWS, LABELS) for each in (written, routed)]
    assert_allclose(*(each.decision_function(ROWS) for each in models), atol=1e-10)


def test_loose_parameters_take_the_columns_by_their_numbers():
    def chain(parameters):
        circuit = qiskit.QuantumCircuit(1)
        for parameter in parameters:
            circuit.ry(parameter, 0)
            circuit.t(0)
        return circuit

    names, wide = tuple(f"x{index}" for index in range(12)), np.tile(ROWS, 3)
    loose, vector = chain(map(Parameter, names)), chain(qiskit.circuit.ParameterVector("x", 12))
    assert_allclose(qb.QuantumKernel(loose)(wide), qb.QuantumKernel(vector)(wide))
    trainable = chain(map(Parameter, [*names, "w"]))
    for source in trainable, qb.Circuit.from_qiskit(trainable), qiskit.qasm3.dumps(trainable):
        for chosen in None, "x":
            assert ansatz(source, 12, feature_parameters=chosen).lifted.symbols == (*names, "w")


def test_a_formula_that_qiskit_misreports_is_refused_at_any_width(monkeypatch):
    a, b = Parameter("a"), Parameter("b")
    circuit, swapped = qiskit.QuantumCircuit(40), (2 * b - a).sympify()
    circuit.ry(a - 2 * b, 0)
    monkeypatch.setattr(ParameterExpression, "sympify", lambda self: swapped)  # as Qiskit 2.2 does
    with pytest.raises(qb.InputError, match="upgrade qiskit"):
        qb.Circuit.from_qiskit(circuit)


def test_a_gate_whose_matrix_and_parts_disagree_is_refused():
    class Mistaken(cirq.Gate):
        def _num_qubits_(self):
            return 7

        def _unitary_(self):
            return np.eye(128)

        def _decompose_(self, qubits):
            return [cirq.X(qubits[0])]

    with pytest.raises(qb.InputError, match="Cirq gives another state"):
        qb.Circuit.from_cirq(cirq.Circuit(Mistaken().on(*cirq.LineQubit.range(7))))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("controls", [3, 4])
def test_a_chain_with_dirty_ancillas(controls):
    gate = library.MCXVChain(controls, dirty_ancillas=True)
    circuit = library.real_amplitudes(gate.num_qubits, reps=0)
    circuit.append(gate, circuit.qubits)
    values = np.linspace(1, 2, gate.num_qubits)
    (ours,) = qb.get_backend("numpy").compile(qb.Circuit.from_qiskit(circuit)).states([values])
    assert_allclose(ours, Statevector(circuit.assign_parameters(values)).reverse_qargs().data, atol=1e-12)


def test_a_gate_that_needs_its_parameters_value_is_refused_by_name():
    circuit = qiskit.QuantumCircuit(1)
    circuit.append(library.HamiltonianGate(np.diag([1.0, -1]), Parameter("x")), [0])
    with pytest.raises(qb.InputError, match=r"'hamiltonian'.*parameters only in rotations"):
        qb.Circuit.from_qiskit(circuit)
