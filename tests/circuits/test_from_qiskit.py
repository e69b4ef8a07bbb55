import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone

import qmlbench as qb
from qmlbench.circuits.ansatz import ansatz
from qmlbench.circuits.sources import convert

qiskit = pytest.importorskip("qiskit")
from qiskit import QuantumCircuit, qasm2, qasm3, quantum_info  # noqa: E402
from qiskit.circuit import Gate, Parameter, ParameterVector, library  # noqa: E402
from qiskit.circuit.random import random_circuit  # noqa: E402

a, b = Parameter("a"), Parameter("b")
STANDARD = {n: g for n, g in library.get_standard_gate_name_mapping().items() if isinstance(g, Gate)}


def holding(operation):
    """After a generic state, on qubits out of order, so that every entry of the gate counts."""
    circuit = QuantumCircuit(max(2, operation.num_qubits))
    circuit.unitary(quantum_info.random_unitary(2**circuit.num_qubits, seed=0), circuit.qubits)
    circuit.append(operation, np.roll(range(circuit.num_qubits), 1).tolist()[: operation.num_qubits])
    return circuit


def block(name="block"):
    circuit = QuantumCircuit(2, name=name, global_phase=a / 2)
    circuit.ry(a * b, 1)
    circuit.cx(1, 0)
    return circuit.to_gate()


def states(circuit, source=None, reference=None):
    """Ours from `source` and Qiskit's from `reference`, at the same random values."""
    lifted = convert(source or circuit, circuit.num_parameters)
    values = np.random.default_rng(0).uniform(0.1, 0.9, (1, circuit.num_parameters))
    ours = qb.get_backend("numpy").compile(lifted.circuit).states(lifted.parameters(values))[0]
    bound = (reference or circuit).assign_parameters(values[0])
    return ours, quantum_info.Statevector(bound).reverse_qargs().data


@pytest.mark.parametrize("name", STANDARD)
def test_standard_gates_alone_and_controlled(name):
    assert_allclose(*states(holding(STANDARD[name])), atol=1e-12)
    assert_allclose(*states(holding(STANDARD[name].control(1, ctrl_state=0, annotated=True))), atol=1e-12)


OPERATIONS = {
    "open controls": lambda: library.RYGate(0.4).control(3, ctrl_state=0b011, annotated=False),
    "open cu": lambda: library.CUGate(a, b, 0.3, 0.7, ctrl_state=0),
    "controlled cu": lambda: library.CUGate(0.1, 0.2, 0.3, 0.7).control(1, annotated=False),
    "mcp": lambda: library.MCPhaseGate(a * b, 3),
    "mcmt": lambda: library.MCMTGate(library.RYGate(0.3), 2, 2),
    "controlled matrix": lambda: library.UnitaryGate(quantum_info.random_unitary(4, seed=1)).control(1),
    "block": block,
    "block with a standard name": lambda: block("rzz"),
    "controlled block": lambda: block().control(1, annotated=False),
    "annotated": lambda: block().inverse(annotated=True).power(-2, annotated=True).control(annotated=True),
    "root": lambda: library.CXGate().power(0.5, annotated=True),
    "permutation": lambda: library.PermutationGate([2, 0, 1]),
    "clifford": lambda: quantum_info.random_clifford(3, seed=0),
    "qft": lambda: library.QFTGate(3),
    "diagonal": lambda: library.DiagonalGate(np.exp(1j * np.arange(4.0)).tolist()),
    "evolution": lambda: library.PauliEvolutionGate(quantum_info.SparsePauliOp(["XYI", "YXZ"], [1, 2]), a),
}


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")  # in Qiskit's own exponential
@pytest.mark.parametrize("name", OPERATIONS)
def test_composite_operations(name):
    assert_allclose(*states(holding(OPERATIONS[name]())), atol=1e-10)


LIBRARY = {
    "zz": lambda: library.zz_feature_map(3),
    "z": lambda: library.z_feature_map(11, reps=1),
    "pauli": lambda: library.pauli_feature_map(3, paulis=["Y", "XZ", "ZYX"], insert_barriers=True),
    "real amplitudes": lambda: library.zz_feature_map(3).compose(library.real_amplitudes(3)),
    "su2": lambda: library.efficient_su2(3, entanglement="sca"),
    "excitation": lambda: library.excitation_preserving(3, mode="fsim", reps=1),
    "two-design": lambda: library.pauli_two_design(3, seed=0),
    "qaoa": lambda: library.qaoa_ansatz(quantum_info.SparsePauliOp(["ZZI", "IZZ"]), reps=2),
}


@pytest.mark.parametrize("name", LIBRARY)
def test_library_circuits_directly_and_as_exported(name):
    circuit = LIBRARY[name]()
    assert_allclose(*states(circuit), atol=1e-12)
    assert abs(np.vdot(*states(circuit, qasm3.dumps(circuit)))) == pytest.approx(1, abs=1e-12)


@given(st.integers(0, 1000))
def test_generated_circuits_directly_and_as_exported(seed):
    circuit = random_circuit(4, 2, seed=seed)
    assert_allclose(*states(circuit), atol=1e-12)
    for text in (qasm2.dumps(circuit), qasm3.dumps(circuit)):
        assert abs(np.vdot(*states(circuit, text))) == pytest.approx(1, abs=1e-9)


def test_formulas_and_an_opening_initialisation():
    circuit = QuantumCircuit(2)
    circuit.initialize([0.6, 0, 0, 0.8j])
    circuit.delay(20, 0)
    for formula in (
        (a * b).sin() / b,
        2**a - a.arccos(),
        (a - b).abs() * b.sign(),
        (1 / a).conjugate().log(),
    ):
        circuit.cry(formula, 0, 1)
    measured = circuit.measure_all(inplace=False)
    assert_allclose(*states(circuit, measured), atol=1e-12)


def test_a_circuit_transpiled_for_a_device_is_the_same_map():
    circuit = library.zz_feature_map(3)
    line = qiskit.transpiler.CouplingMap.from_line(127)
    options = {"initial_layout": [40, 42, 41], "seed_transpiler": 0, "optimization_level": 1}
    routed = qiskit.transpile(circuit, coupling_map=line, basis_gates=["rz", "sx", "x", "ecr"], **options)
    assert_allclose(*states(circuit, routed), atol=1e-10)
    rows = np.random.default_rng(0).uniform(-1, 1, (4, 3))
    assert_allclose(qb.QuantumKernel(qasm3.dumps(routed))(rows), qb.QuantumKernel("zz")(rows), atol=1e-10)


def test_a_kernel_clones_pickles_and_follows_edits_to_its_circuit():
    circuit, rows = library.zz_feature_map(2, reps=1), [[0.3, -0.7], [0.5, 0.2]]
    kernel = qb.QuantumKernel(circuit)
    assert_allclose(pickle.loads(pickle.dumps(clone(kernel)))(rows), qb.QuantumKernel("zz", reps=1)(rows))
    assert convert(circuit, 2) is convert(circuit, 2)
    assert kernel(rows)[0, 1] != pytest.approx(0.57209625)
    circuit.compose(circuit.copy(), inplace=True)
    assert kernel(rows)[0, 1] == pytest.approx(0.57209625)


def test_circuits_that_differ_slightly_or_deep_inside_are_not_confused():
    def nested(scale, wrap):
        circuit = QuantumCircuit(1)
        circuit.ry(scale * a, 0)
        outer = QuantumCircuit(1)
        outer.compose(circuit, wrap=wrap, inplace=True)
        return outer

    for wrap in (False, True):
        for scale in (2.0, 2 + 1e-13):
            assert convert(nested(scale, wrap), 1).circuit.gates[0].angle.terms == ((0, scale),)


def test_features_and_weights_follow_qiskits_names():
    circuit = library.zz_feature_map(2).compose(library.real_amplitudes(2, reps=1))
    assert ansatz(circuit, 2).lifted.symbols == ("x[0]", "x[1]", "θ[0]", "θ[1]", "θ[2]", "θ[3]")
    data = ParameterVector("z", 2)
    circuit = library.z_feature_map(2).assign_parameters(data).compose(library.real_amplitudes(2, reps=1))
    assert ansatz(circuit, 2, feature_parameters=data).weights == 4
    assert qb.Circuit.from_qiskit(library.z_feature_map(11)).column_names[-1] == "x[10]"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda circuit: circuit.reset(0), "reset after a gate"),
        (lambda circuit: (circuit.measure(0, 0), circuit.x(0)), "after its measurement"),
        (lambda circuit: circuit.if_test((0, 1), QuantumCircuit(1), [0], []), "'if_else'"),
        (lambda circuit: circuit.append(Gate("mine", 1, [a]), [0]), "'mine'"),
        (lambda circuit: circuit.append(quantum_info.Kraus([np.eye(2) / 2**0.5] * 2), [0]), "'kraus'"),
    ],
)
def test_the_rest_is_refused_by_name(spoil, message):
    circuit = QuantumCircuit(1, 1)
    circuit.ry(a, 0)
    spoil(circuit)
    with pytest.raises(qb.InputError, match=f"{message}.*--quantum"):
        qb.Circuit.from_qiskit(circuit)


def test_a_raw_feature_vector_is_the_row_as_amplitudes():
    library = pytest.importorskip("qiskit_machine_learning.circuit.library")
    rows = np.random.default_rng(0).normal(size=(3, 8))
    circuit, _, parameters = convert(library.raw_feature_vector(8), 8)
    states = qb.get_backend("numpy").compile(circuit).states(parameters(rows))
    in_qiskits_order = states.reshape(3, 2, 2, 2).transpose(0, 3, 2, 1).reshape(3, 8)
    assert_allclose(in_qiskits_order, rows / np.linalg.norm(rows, axis=1, keepdims=True), atol=1e-12)
