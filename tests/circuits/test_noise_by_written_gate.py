"""Noise follows a gate once, however many of our gates it takes. References are the SDKs' own simulators."""

from dataclasses import replace

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import qmlbench as qb
from qmlbench.backends.numpy_backend import NumpyBackend
from qmlbench.circuits.circuit import Circuit, Gate
from qmlbench.circuits.sources import convert
from qmlbench.circuits.storage import circuit_arrays, circuit_from_arrays

NOISE = qb.Noise(depolarizing=0.03, two_qubit_depolarizing=0.08, amplitude_damping=0.05)
ROWS = np.array([[0.5, -0.9], [1.3, 0.4]])


def assert_has_readings(source, expected):
    """Of the first row, on two backends, and after the circuit has been stored."""
    lifted = circuit_from_arrays(circuit_arrays(convert(source, 2)))
    for backend in "native", "numpy":
        program = qb.get_backend(backend).compile(lifted.circuit, NOISE)
        assert_allclose(program.probabilities(lifted.parameters(ROWS[:1]))[0], expected, atol=1e-12)


def test_pennylane_gates_count_once_and_templates_by_their_gates():
    qml = pytest.importorskip("pennylane")

    def gates(x):
        return [
            qml.Rot(x[0], x[1], 0.3, 0),
            qml.SX(1),
            qml.CRot(x[1], 0.2, x[0], [0, 2]),
            qml.adjoint(qml.IsingXY(x[0], [1, 2])),
            qml.ctrl(qml.U3(x[0], 1, 2, 0), 1, control_values=0),
            qml.PauliRot(x[1], "XYZ", [0, 1, 2]),
            qml.pow(qml.Rot(x[0], 1, x[1], 1), 2),
            qml.Toffoli([2, 0, 1]),
        ]

    def template(x):
        return qml.StronglyEntanglingLayers(np.ones((1, 2, 3)) * x[0], [0, 1])

    def noisy(operations):
        for operation in operations:
            qml.apply(operation)
            for wire in operation.wires:
                qml.DepolarizingChannel(NOISE.depolarizing_after(len(operation.wires)), wire)
                qml.AmplitudeDamping(NOISE.amplitude_damping, wire)

    first, second = ([*gates(row), *template(row).decomposition()] for row in ROWS)
    inverse = [qml.adjoint(operation) for operation in reversed(second)]
    run = qml.QNode(
        lambda operations: (noisy(operations), qml.probs())[1], qml.device("default.mixed", wires=3)
    )
    source = lambda x: (gates(x), template(x))  # noqa: E731
    assert_has_readings(source, run(first))
    expected = run(first + inverse)[0]
    for settings in {}, {"backend": "numpy"}, {"fidelity": "compute-uncompute"}:
        assert_allclose(qb.QuantumKernel(source, noise=NOISE, **settings)(ROWS[:1], ROWS[1:]), expected)


def test_qiskit_gates_count_once_even_as_exported_and_blocks_by_their_gates():
    qiskit = pytest.importorskip("qiskit")
    from qiskit.circuit import library
    from qiskit.quantum_info import DensityMatrix, Kraus

    a, b = qiskit.circuit.ParameterVector("x", 2)
    flat, block = qiskit.QuantumCircuit(3), qiskit.QuantumCircuit(3)
    flat.u(a, b, 0.3, 0)
    flat.sx(1)
    flat.r(a, b, 2)
    flat.ecr(0, 1)
    flat.rzx(a, 1, 2)
    flat.cu(a, b, 0.1, 0.2, 2, 0)
    flat.cx(0, 2, ctrl_state=0)
    flat.append(library.XXPlusYYGate(b, 0.4), [0, 1])
    flat.rccx(0, 1, 2)
    block.append(flat.to_gate(), range(3))
    state = DensityMatrix.from_label("000")
    for item in flat.assign_parameters(ROWS[0]).data:
        qubits = [flat.find_bit(qubit).index for qubit in item.qubits]
        state = state.evolve(item.operation, qubits)
        for qubit in qubits:
            for channel in cirq_channels(len(qubits)):
                state = state.evolve(Kraus(list(cirq.kraus(channel))), [qubit])
    for source in flat, block, qiskit.qasm3.dumps(flat):
        assert_has_readings(source, state.reverse_qargs().probabilities())


def cirq_channels(gate_qubits):
    return cirq.depolarize(NOISE.depolarizing_after(gate_qubits)), cirq.amplitude_damp(
        NOISE.amplitude_damping
    )


def test_cirq_gates_count_once_and_subcircuits_by_their_gates():
    (a, b), q = sympy.symbols("a b"), cirq.LineQubit.range(3)
    operations = [
        cirq.H(q[0]) ** a,
        cirq.PhasedXPowGate(phase_exponent=0.2, exponent=b)(q[1]),
        cirq.ISWAP(q[0], q[2]) ** a,
        cirq.FSimGate(a, b)(q[1], q[2]),
        cirq.CNOT(q[2], q[0]) ** b,
        cirq.SWAP(q[0], q[1]) ** 0.3,
        cirq.rx(a)(q[2]).controlled_by(q[1], control_values=[0]),
        cirq.CSWAP(*q),
    ]
    noisy = cirq.Circuit(
        [each, [channel.on_each(each.qubits) for channel in cirq_channels(len(each.qubits))]]
        for each in operations
    )
    result = cirq.DensityMatrixSimulator(dtype=np.complex128).simulate(
        noisy, dict(zip("ab", ROWS[0], strict=True))
    )
    for source in operations, cirq.CircuitOperation(cirq.FrozenCircuit(operations)):
        assert_has_readings(cirq.Circuit(source), result.final_density_matrix.diagonal().real)


def test_an_inverted_subcircuit_still_counts_by_its_gates():
    forward, back = (cirq.qft(*cirq.LineQubit.range(3), inverse=inverse) for inverse in (False, True))
    counts = [sum(map(bool, Circuit.from_cirq(cirq.Circuit(each)).noisy_qubits)) for each in (forward, back)]
    assert counts[0] == counts[1] > 1


@pytest.mark.parametrize("qubits", [1, 6], ids=["whole", "as a product"])
@pytest.mark.parametrize("spelling", ["u3(a, 0, 0)", "inv @ U(-a, 0, 0)", "pow(2) @ ry(a / 2)"])
def test_the_spelling_of_an_openqasm_gate_changes_no_noisy_kernel(spelling, qubits):
    def kernel(gate):
        text = f"OPENQASM 3; input float a; qubit[{qubits}] q; sx q; {gate} q;"
        return qb.QuantumKernel(text, noise=NOISE).measure(ROWS[:, :1])

    assert_allclose(kernel(spelling), kernel("ry(a)"), atol=1e-13)


def test_a_backend_that_makes_every_piece_noisy_refuses_such_gates():
    class EveryPiece(NumpyBackend):
        def _compile(self, circuit, noise):
            gates = tuple(replace(gate, piece="whole") for gate in circuit.gates)
            return super()._compile(replace(circuit, gates=gates), noise)

    EveryPiece().compile(Circuit.from_qasm("qubit q; x q;"), NOISE)
    with pytest.raises(qb.InputError, match="noisy_qubits"):
        EveryPiece().compile(Circuit.from_qasm("qubit q; u3(1, 2, 3) q;"), NOISE)


@pytest.mark.parametrize("piece", ["first", "middle", "last"])
def test_a_stray_piece_is_refused(piece):
    with pytest.raises(qb.InputError, match="piece"):
        qb.get_backend().compile(Circuit(qubits=1, gates=(Gate("x", (0,), piece=piece),)), NOISE)
