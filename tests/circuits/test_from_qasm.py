import cirq
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from qmlbench.backends.registry import get_backend
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.from_qasm import lift_qasm
from qmlbench.errors import InputError

TWO = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[3];\n'
THREE = 'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[3] q;\n'


def u(theta, phi, lam, phase=0):
    cos, sin = np.cos(theta / 2), np.sin(theta / 2)
    matrix = [[cos, -np.exp(1j * lam) * sin], [np.exp(1j * phi) * sin, np.exp(1j * (phi + lam)) * cos]]
    return cirq.MatrixGate(np.exp(1j * phase) * np.array(matrix))


MATRICES = {
    **dict.fromkeys(["U(.3, .5, .9)", "u(.3, .5, .9)", "u3(.3, .5, .9)"], u(0.3, 0.5, 0.9)),
    **dict.fromkeys(["p(.3)", "u1(.3)", "phase(.3)"], u(0, 0, 0.3)),
    **dict.fromkeys(["cp(.3)", "cu1(.3)", "cphase(.3)"], cirq.cphase(0.3)),
    **dict.fromkeys(["cx", "CX", "ctrl @ x"], cirq.CNOT),
    **{name.lower(): getattr(cirq, name) for name in ("X", "Y", "Z", "H", "S", "T", "CZ", "SWAP", "CSWAP")},
    **{f"{name}(.3)": getattr(cirq, name)(0.3) for name in ("rx", "ry", "rz")},
    **{f"c{name}(.3)": getattr(cirq, name)(0.3).controlled() for name in ("rx", "ry", "rz")},
    "id": cirq.I,
    "sdg": cirq.S**-1,
    "tdg": cirq.T**-1,
    "sx": cirq.X**0.5,
    "sxdg": cirq.X**-0.5,
    "cy": cirq.Y.controlled(),
    "ch": cirq.H.controlled(),
    "csx": cirq.CNOT**0.5,
    "ccx": cirq.CCX,
    "c3x": cirq.X.controlled(3),
    "c4x": cirq.X.controlled(4),
    "rxx(.6)": cirq.ms(0.3),
    "c3sqrtx": (cirq.X**0.5).controlled(3),
    "rccx": cirq.MatrixGate(block_diag(np.eye(4), [[1, 0], [0, -1]], [[0, -1j], [1j, 0]])),
    "rc3x": cirq.MatrixGate(block_diag(np.eye(12), [[1j, 0], [0, -1j]], [[0, 1], [-1, 0]])),
    "u2(.5, .9)": u(np.pi / 2, 0.5, 0.9),
    "cu3(.3, .5, .9)": u(0.3, 0.5, 0.9).controlled(),
    "cu(.3, .5, .9, .2)": u(0.3, 0.5, 0.9, 0.2).controlled(),
    "negctrl @ ctrl @ inv @ sx": (cirq.X**-0.5).controlled(2, control_values=[0, 1]),
    "pow(-3) @ t": cirq.T**-3,
    "pow(0) @ x": cirq.I,
    "ctrl @ gphase(.3)": u(0, 0, 0.3),
}


def state(text, values=()):
    lifted = lift_qasm(text)
    return get_backend("numpy").compile(lifted.circuit).states(lifted.parameters([values]))[0]


@pytest.mark.parametrize("call", MATRICES)
def test_standard_gates_have_their_exact_matrix(call):
    gate = MATRICES[call]
    qubits = cirq.LineQubit.range(cirq.num_qubits(gate))
    start = "".join(f"ry({1 + qubit.x}) q[{qubit.x}];" for qubit in qubits)
    operands = ", ".join(f"q[{qubit.x}]" for qubit in reversed(qubits))
    expected = cirq.Circuit([cirq.ry(1 + qubit.x)(qubit) for qubit in qubits], gate(*reversed(qubits)))
    actual = state(f"qubit[{len(qubits)}] q; {start} {call} {operands};")
    assert_allclose(actual, expected.unitary()[:, 0], atol=1e-13)


@given(st.integers(0, 1000), st.sampled_from(["2.0", "3.0"]))
def test_what_cirq_writes_is_read_back(seed, version):
    circuit = cirq.testing.random_circuit(3, n_moments=3, op_density=1, random_state=seed)
    overlap = np.vdot(state(circuit.to_qasm(version=version, precision=14)), circuit.unitary()[:, 0])
    assert abs(overlap) == pytest.approx(1, abs=1e-12)  # Cirq drops the global phase when it writes


def test_version_two_takes_free_names_as_parameters():
    text = TWO + "creg c[3]; gate pair(t) a, b { cx a, b; rz(t / 2) b; }\n"
    text += "pair(x10 + 1/2) q[2], q[0]; rx(-2*3^2*x2) q[1]; barrier q; measure q -> c; // ^ is a power"
    circuit = Circuit.from_qasm("\ufeff/* saved on Windows */\r\n" + text.replace("\n", "\r\n"))
    assert circuit.column_names == ("x2", "x10")
    assert circuit.gates == (
        Gate("x", (0,), controls=(2,)),
        Gate("rz", (0,), Angle.of(1, 0.5, 0.25)),
        Gate("rx", (1,), Angle.of(0, -18)),
    )


def test_version_three_with_loops_arrays_and_formulas():
    text = """OPENQASM 3; const int n = 3; input array[float[64], n] x; qubit[n] q; qubit spare; bit[n] c;
        gate pair(t) a, b { cx a, b; p(2 * t) b; cx a, b; }
        h q;
        for int i in [0:n - 1] { float t = (pi - x[i]) * (π - x[(i + 1) % n]); pair(t) q[i], q[(i + 1) % n]; }
        ry(arcsin(x[-1])) q[1:2];
        c = measure q;"""
    x, q = [0.3, -1.2, 0.8], cirq.LineQubit.range(4)
    expected = cirq.Circuit(cirq.H.on_each(q[:3]), cirq.I(q[3]))
    for i, j in (0, 1), (1, 2), (2, 0):
        expected += cirq.ZZ(q[i], q[j]) ** (2 * (np.pi - x[i]) * (np.pi - x[j]) / np.pi)
    expected += cirq.ry(np.arcsin(0.8)).on_each(q[1:3])
    assert lift_qasm(text).symbols == ("x[0]", "x[1]", "x[2]")
    assert_allclose(state(text, x), expected.unitary()[:, 0], atol=1e-13)
    with pytest.raises(InputError, match="sum of scaled symbols"):
        Circuit.from_qasm(text)
    with pytest.raises(InputError, match=r"arcsin\(2\)"):
        state(text, [0, 0, 2])


def test_a_files_own_definitions_win_without_changing_the_standard_ones():
    circuit = Circuit.from_qasm("qubit q; gate x a { x a; z a; } gate p(t) a { U(0, 0, t) a; } x q; p(1) q;")
    assert [gate.name for gate in circuit.gates] == ["x", "z", "phase", "ry", "phase"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("// nothing", "empty"),
        ("OPENQASM 3;", "at least one qubit"),
        ("OPENQASM 4; qubit q;", "version 4"),
        (THREE + "h q[0]\nh q[1];", "line 5"),
        (THREE + "h ` q;", "line 4"),
        (THREE + "cnot q[0], q[1];", "line 4: Unknown gate 'cnot'"),
        (THREE + "rx q[0];", "takes 1 angles"),
        (THREE + "cx q[0];", "2 qubits, not 0 and 1"),
        (THREE + "cx q[0], q[0];", "twice"),
        (THREE + "h q[3];", r"q\[3\] lies outside"),
        (THREE + "h r;", "'r' is not a declared"),
        (THREE + "qubit q;", "declared twice"),
        (THREE + "qubit[2] r; cx q, r;", r"sizes \[2, 3\]"),
        (THREE + "rx(theta) q;", "input float theta"),
        (THREE + "rx(1/2) q;", r"1\.0/2"),
        (THREE + "rx(1/0) q;", "by zero"),
        (THREE + "rx(9**9**9) q;", "not a finite number"),
        (THREE + "rx(1e999) q;", "must be finite"),
        (THREE + "rx(print(1)) q;", "Unknown function 'print'"),
        (THREE + "pow(0.5) @ x q;", "whole number, not 0.5"),
        (THREE + "reset q;", "Cannot convert `reset q;`"),
        (THREE + "float t = 1; t = 2; rx(t) q;", "Cannot convert `t = 2;`"),
        (THREE + 'include "mine.inc";', "mine.inc"),
        (THREE + "measure q[0]; x q[0];", "after its measurement"),
        (TWO + "creg c[1]; if (c == 1) x q[0];", "Cannot convert `if"),
        (THREE + "gate f a { f a; } f q;", "Unknown gate 'f'"),
        (THREE + "for int i in [0:10000000000] { x q; }", "more than 500,000 steps"),
        (THREE + "pow(10000000000) @ x q;", "more than 500,000 steps"),
        ("qubit[1000000000] q;", "from 1 to 10,000"),
        (THREE + f"rx({'-' * 1200}1) q;", "nested too deeply"),
    ],
    ids=lambda value: value[-24:],
)
def test_the_rest_is_refused_by_name(text, message, capsys):
    with pytest.raises(InputError, match=message):
        Circuit.from_qasm(text)
    assert capsys.readouterr().err == ""
