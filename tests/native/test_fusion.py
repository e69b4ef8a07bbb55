"""Circuits aimed at each rule that fuses, reorders or skips work."""

from itertools import combinations

import cirq
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from qmlbench.backends.conformance import WIDTHS, every_gate, make_gate
from qmlbench.backends.native.fusion import stages
from qmlbench.backends.native.kernels import layout
from qmlbench.backends.native.plan import make_plan
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.circuit import Angle, Circuit, Gate, Unitary
from qmlbench.circuits.feature_maps import feature_map

# family: its moves, each (gate, number of controls)
FAMILIES = {
    "one-qubit runs": [(name, 0) for name in ("h", "x", "y", "z", "rx", "ry", "rz", "phase", "unitary1")]
    + [("x", 1)],
    "real": [
        ("h", 0),
        ("ry", 0),
        ("x", 0),
        ("z", 0),
        ("swap", 0),
        ("swap", 1),
        ("ry", 1),
        ("x", 1),
        ("z", 1),
        ("z", 3),
    ],
    "phases in a frame": [
        ("h", 0),
        ("x", 1),
        ("x", 1),
        ("rz", 0),
        ("rzz", 0),
        ("rzz", 2),
        ("phase", 2),
        ("global_phase", 1),
    ],
    "runs beside phases": [
        ("ry", 0),
        ("rx", 0),
        ("rz", 0),
        ("phase", 0),
        ("z", 1),
        ("rzz", 0),
        ("global_phase", 0),
    ],
    "controlled runs": [
        ("h", 0),
        ("rx", 1),
        ("ry", 1),
        ("rz", 1),
        ("x", 1),
        ("phase", 3),
        ("unitary1", 1),
        ("x", 2),
    ],
    "two targets": [
        ("ry", 0),
        ("rxx", 0),
        ("ryy", 0),
        ("ryy", 1),
        ("swap", 0),
        ("unitary2", 0),
        ("unitary2", 1),
    ],
}
ANGLES = st.sampled_from(
    [Angle.of(0), Angle.of(1, -0.7, 0.3), Angle(((0, 2.0), (1, 0.5), (0, 1.0))), Angle(offset=0.9)]
)


def cnot(control, target):
    return Gate("x", (target,), controls=(control,))


def on_two_columns(qubits, gates):
    return Circuit(qubits=qubits, gates=tuple(gates), columns=2)


@st.composite
def circuits(draw, moves):
    qubits = draw(st.integers(2, 5))
    gates = [
        Gate("ry", (qubit,), Angle.of(qubit % 2, offset=qubit))
        for qubit in range(draw(st.integers(0, qubits)))
    ]
    order = list(range(qubits))
    for name, controls in draw(st.lists(st.sampled_from(moves), min_size=6, max_size=20)):
        order = draw(st.permutations(order)) if draw(st.booleans()) else order  # repeats make runs
        gates.append(make_gate(name, order, controls, draw(ANGLES)))
    return on_two_columns(qubits, gates)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=20)
@given(data=st.data())
def test_generated_circuits(check_against_numpy, family, data):
    check_against_numpy(data.draw(circuits(FAMILIES[family])))


@pytest.mark.parametrize(
    "middle",
    [
        Gate("rz", (0,), Angle.of(0)),
        Gate("rz", (1,), Angle.of(0)),
        Gate("rz", (1,), Angle.of(0), (2,)),
        Gate("phase", (1,), Angle.of(0)),
    ],
)
@pytest.mark.parametrize("closing", [cnot(0, 1), cnot(1, 0), cnot(2, 1)])
def test_only_a_true_cnot_rz_cnot_becomes_zz(check_against_numpy, middle, closing):
    start = [Gate("ry", (qubit,), Angle.of(1, 1 + qubit)) for qubit in range(3)]
    check_against_numpy(on_two_columns(3, [*start, cnot(0, 1), middle, closing, *start]))


@pytest.mark.parametrize(
    "between", [Gate("h", (0,)), Gate("h", (1,)), cnot(1, 2), cnot(2, 0), Gate("h", (2,))]
)
def test_controlled_gates_fuse_only_when_nothing_comes_between(check_against_numpy, between):
    start = [Gate("ry", (qubit,), Angle.of(1, 1 + qubit)) for qubit in range(3)]
    first, second = (Gate(name, (1,), Angle.of(0), (0,)) for name in ("rx", "ry"))
    check_against_numpy(on_two_columns(3, [*start, first, between, second]))


@pytest.mark.parametrize("qubits", [7, 8, 9, 11])
def test_phases_on_any_parity_across_table_blocks(check_against_numpy, qubits):
    rng = np.random.default_rng(qubits)
    mixing = [Gate("rx", (qubit,), Angle(offset=1.0 + qubit)) for qubit in range(qubits)]
    phases = []
    for index in range(12):
        links = [cnot(*rng.permutation(qubits)[:2].tolist()) for _ in range(3)]
        phases += [*links, Gate("rz", links[-1].targets, Angle.of(index % 2, rng.normal()))]
    check_against_numpy(on_two_columns(qubits, [*mixing, *phases, *mixing]), rows=2)


@pytest.mark.parametrize("names", [("ry",), ("ry", "rz")])
def test_walks_long_enough_to_be_reordered_and_prefetched(check_against_numpy, names):
    turns = [Gate(name, (qubit,), Angle(offset=0.3 + qubit)) for qubit in range(14) for name in names]
    ring = [cnot(qubit, (qubit + 5) % 14) for qubit in range(14)]
    driven = [Gate("ry", (3,), Angle.of(0)), Gate("ry", (9,), Angle.of(1)), Gate("z", (0,), controls=(13,))]
    check_against_numpy(on_two_columns(14, [*turns, *ring, *driven, *ring, *turns, *ring]), rows=1)


@pytest.mark.parametrize(("targets", "rows"), [(3, 5), (4, 2), (5, 1), (5, 3), (6, 5), (7, 1)])
def test_dense_gates_with_controls(check_against_numpy, targets, rows):
    turns = [Gate("rx", (qubit,), Angle.of(0) if qubit < 2 else Angle(offset=qubit)) for qubit in range(8)]
    dense = make_gate(f"unitary{targets}", [5, 0, 7, 2, 4, 1, 6, 3], 1, Angle())
    check_against_numpy(on_two_columns(8, [*turns, cnot(0, 5), dense, cnot(3, 2), *turns]), rows=rows)


@pytest.mark.parametrize("controls", [(), (1,), (1, 0)])
def test_a_matrix_on_no_targets_is_a_phase(controls):
    gates = [
        Gate("h", (0,)),
        Gate("h", (1,)),
        Gate("unitary", (), None, controls, Unitary.of(np.array([[1j]]))),
    ]
    state = get_backend().compile(Circuit(qubits=2, gates=tuple(gates))).states(np.empty((1, 0)))[0]
    expected = {0: [1j, 1j, 1j, 1j], 1: [1, 1j, 1, 1j], 2: [1, 1, 1, 1j]}[len(controls)]
    assert_allclose(state, np.array(expected) / 2, atol=1e-15)


def test_every_gate_under_up_to_four_controls(check_against_numpy):
    check_against_numpy(every_gate(7, 4), rows=2, jacobian=False)


def test_a_circuit_without_gates(check_against_numpy):
    check_against_numpy(on_two_columns(1, []), jacobian=False)


@pytest.mark.parametrize("name", sorted(WIDTHS))
def test_a_lone_gate_on_untouched_qubits(check_against_numpy, name):
    check_against_numpy(on_two_columns(3, [make_gate(name, [2, 0, 1], 0, Angle.of(0))]), jacobian=False)


def test_amplitudes_match_cirq():
    wires, symbols = cirq.LineQubit.range(9), sympy.symbols("a0:3")
    circuit = cirq.testing.random_circuit(wires, 12, 0.9, random_state=3)
    for index, (first, second) in enumerate(combinations(wires[::2], 2)):
        angle = symbols[index % 3]
        circuit += [
            cirq.rx(angle)(first),
            cirq.CNOT(first, second),
            cirq.rz(2 * angle)(second),
            cirq.CNOT(first, second),
        ]
    values = [0.4, -2.2, 1.3]
    simulator = cirq.Simulator(dtype=np.complex128)
    expected = simulator.simulate(circuit, dict(zip(symbols, values, strict=True))).final_state_vector
    assert_allclose(
        get_backend().compile(Circuit.from_cirq(circuit)).states([values])[0], expected, atol=1e-12
    )


def steps(circuit):
    code = make_plan(circuit).code
    at = code[layout.STEPS_AT]
    return [code[record] for record in code[at + 1 : at + 1 + code[at]]]


def test_a_zz_map_takes_one_pass_for_all_its_phases_however_it_is_written():
    circuit = feature_map("zz", 6, 2).circuit
    spelt_out = []
    for gate in circuit.gates:
        is_zz = gate.name == "rzz"
        spelt_out += (
            [cnot(*gate.targets), Gate("rz", gate.targets[1:], gate.angle), cnot(*gate.targets)]
            if is_zz
            else [gate]
        )
    spelt_out = Circuit(qubits=6, gates=tuple(spelt_out), columns=circuit.columns)
    turns = [layout.TURN] * (6 // layout.REAL_GATES_PER_TURN)
    assert steps(circuit) == steps(spelt_out) == 2 * [*turns, layout.DIAGONAL]
    assert all(gate.name == "h" for layer in stages(spelt_out)[::2] for node in layer for gate in node.gates)


def test_cnots_and_swaps_take_no_pass():
    assert steps(on_two_columns(3, [Gate("h", (0,)), cnot(0, 1), Gate("swap", (1, 2)), cnot(2, 0)])) == [
        layout.TURN
    ]
