import cirq
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import qmlbench as qb
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.from_qasm import lift_qasm
from qmlbench.circuits.qasm_upgrade import inputs_in_name_order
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
    "ctrl @ U(.3, .5, .9)": u(0.3, 0.5, 0.9, 0.3 / 2).controlled(),
    "ctrl @ u3(.3, .5, .9)": u(0.3, 0.5, 0.9, -0.7).controlled(),
    "ctrl @ u2(.5, .9)": u(np.pi / 2, 0.5, 0.9, -0.7).controlled(),
    "ctrl @ cu3(.3, .5, .9)": u(0.3, 0.5, 0.9).controlled(2),
    "u0(3)": cirq.I,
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


def test_inputs_keep_their_declared_order_unless_a_stored_run_sorted_them():
    text = THREE + "input float[64] bias; input float[64] _x_0_; ry(bias) q[0]; rx(2*_x_0_) q[1];"
    rows = [[0, 0], [1, 0]]
    assert qb.QuantumKernel(text)(rows)[0, 1] == pytest.approx(np.cos(0.5) ** 2)
    assert qb.QuantumKernel(inputs_in_name_order(text))(rows)[0, 1] == pytest.approx(np.cos(1) ** 2)


def test_a_stored_program_keeps_its_arrays_and_its_controlled_phases():
    text = """// input float z;
        OPENQASM 3.0; const int n = 2; qubit[n] q; input angle b10; h q; rx(b10) q[0];
        input array[float[64], n] b2; input float a; ctrl @ U(a, b2[0], b2[1]) q[0], q[1];"""
    upgraded, q = inputs_in_name_order(text), cirq.LineQubit.range(2)
    assert lift_qasm(upgraded).symbols == ("a", "b2[0]", "b2[1]", "b10")
    expected = cirq.Circuit(cirq.H.on_each(q), cirq.rx(0.2)(q[0]), u(0.3, 0.5, 0.9).controlled()(*q))
    assert_allclose(state(upgraded, [0.3, 0.5, 0.9, 0.2]), expected.unitary()[:, 0], atol=1e-13)


@pytest.mark.parametrize(
    "text",
    [
        "OPENQASM 3.0; h $45; delay[40dt] $3; barrier $3, $45; cx $45, $126;",
        "OPENQASM 3.0; qubit[2] q; reset q; h q[0]; reset q[1]; cx q[0], q[1];",
        "OPENQASM 3.0; qubit[2] q; stretch s; duration d = 2ns; box { h q[0]; delay[d] q; } cx q[0], q[1];",
        "OPENQASM 3.0; qubit a; qubit b; let q = b ++ a; let r = q[{1, 0}]; h r[0]; cx r[0], r[1];",
        "OPENQASM 2.0; qreg input[1]; qreg output[1]; h input[0]; cx input[0],output[0];",
        "OPENQASM 2.0; qreg cal[1]; qreg pragma[1]; gate box(angle) in { ry(angle) in; } box(pi/2) cal;"
        "cx cal, pragma;",
        "OPENQASM 2.0; opaque delay(t) a; qreg q[2]; h q[0]; delay(40.0) q[0]; cx q[0], q[1];",
        "OPENQASM 3.0; gate mine a { U(pi, 0, pi) a; gphase(-pi/2); } h $0; ctrl @ mine $0, $1;",
    ],
)
def test_ways_to_write_a_bell_pair(text):
    assert_allclose(state(text), np.array([1, 0, 0, 1]) / np.sqrt(2), atol=1e-15)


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
        (THREE + "h q[1]; reset q;", "Cannot convert reset after a gate"),
        (THREE + "h $0;", "mixes declared qubits with physical"),
        (TWO + "opaque mine(t) a;\nmine(1) q[0];", "line 5: Unknown gate 'mine'"),
        (TWO + "qreg input[1]; h input[1];", r"input\[1\] lies outside 'input'"),
        (THREE + "for int i in [0:10**30] { x q; }", r"larger than 2\*\*53"),
        (THREE + "pow(10**30) @ id q;", r"larger than 2\*\*53"),
        (THREE + f"rx({'9' * 5000}) q;", "Invalid OpenQASM"),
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
