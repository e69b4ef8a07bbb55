import pickle

import cirq
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from qmlbench.backends.registry import get_backend
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.from_cirq import lift_cirq
from qmlbench.errors import InputError

a, b = sympy.symbols("a b")
QUBITS = cirq.LineQubit.range(5)
POWERS = [
    *(cirq.XPowGate, cirq.YPowGate, cirq.ZPowGate, cirq.HPowGate, cirq.CXPowGate, cirq.CZPowGate),
    *(cirq.XXPowGate, cirq.YYPowGate, cirq.ZZPowGate, cirq.SwapPowGate, cirq.ISwapPowGate),
    *(cirq.CCXPowGate, cirq.CCZPowGate),
]
OTHERS = [
    *(cirq.I, cirq.S, cirq.T**-1, cirq.CSWAP, cirq.SQRT_ISWAP, cirq.X**-1, cirq.Y**3, cirq.ms(0.3)),
    *(cirq.rx(a), cirq.ry(2 * a - b + 1), cirq.rz(-b / 3), cirq.rx(np.pi), cirq.cphase(a), cirq.givens(a)),
    *(cirq.FSimGate(a, b), cirq.FSimGate(0.3, 0.8), cirq.PhasedFSimGate(a, 0.2, b, 0.4, 0.5)),
    cirq.PhasedXPowGate(phase_exponent=a, exponent=b),
    cirq.PhasedXPowGate(phase_exponent=0.2, exponent=b, global_shift=0.3),
    cirq.PhasedXZGate(x_exponent=a, z_exponent=b, axis_phase_exponent=0.3),
    cirq.PhasedISwapPowGate(phase_exponent=a, exponent=b),
    cirq.MatrixGate(cirq.testing.random_unitary(8, random_state=1)),
    *(
        cirq.QuantumFourierTransformGate(3),
        cirq.ParallelGate(cirq.ry(a), 3),
        cirq.DensePauliString("XYZ") * 1j,
    ),
    cirq.PauliStringPhasorGate(cirq.DensePauliString("XZY"), exponent_neg=a, exponent_pos=-a),
    *(cirq.DiagonalGate([0.1, a, b, 0.7]), cirq.TwoQubitDiagonalGate([0.1, a, b, 0.7])),
    *(cirq.GlobalPhaseGate(1j), cirq.GlobalPhaseGate(-1), cirq.GlobalPhaseGate(sympy.exp(sympy.I * a))),
    cirq.ry(a).controlled(2, control_values=[0, 1]),
    cirq.ControlledGate(cirq.Y**b, control_values=cirq.SumOfProducts([[0, 1], [1, 0]])),
    cirq.ControlledGate(cirq.H, control_values=[(0, 1)]),
]


def assert_same_state(circuit):
    """From a generic state, so that every entry of each gate counts."""
    start = cirq.MatrixGate(cirq.testing.random_unitary(32, random_state=0)).on(*QUBITS)
    circuit = cirq.Circuit(start, circuit)
    converted, names, parameters = lift_cirq(circuit)
    values = np.random.default_rng(0).uniform(-3, 3, (1, len(names)))
    expected = cirq.resolve_parameters(circuit, dict(zip(names, values[0], strict=True))).unitary()[:, 0]
    assert_allclose(
        get_backend("numpy").compile(converted).states(parameters(values))[0], expected, atol=1e-12
    )


def place(gate, order=(3, 0, 2, 1)):
    return gate.on(*(QUBITS[index] for index in order[: cirq.num_qubits(gate)]))


@pytest.mark.parametrize("kind", POWERS)
def test_powers_keep_their_phase(kind):
    gates = [kind(exponent=t, global_shift=s) for t in (1, 0.37, 2 * a - b) for s in (0, -0.5, 0.2)]
    assert_same_state([place(gate) for gate in gates])


@pytest.mark.parametrize("gate", OTHERS, ids=lambda gate: type(gate).__name__)
def test_other_gates_alone_and_controlled(gate):
    assert_same_state([place(gate), cirq.ControlledOperation([QUBITS[4]], place(gate))])


@given(st.lists(st.tuples(st.sampled_from(OTHERS), st.permutations(range(5))), max_size=3))
def test_generated_circuits(placed):
    assert_same_state([place(gate, order) for gate, order in placed])


def test_sub_circuits_and_tags():
    inner = cirq.FrozenCircuit(cirq.ry(a).on(QUBITS[0]).with_tags("mine"), cirq.CNOT(*QUBITS[:2]))
    block = cirq.CircuitOperation(inner).with_params({a: 2 * b}).with_qubits(QUBITS[3], QUBITS[1])
    assert_same_state([block.repeat(2), block.repeat(-1).controlled_by(QUBITS[0])])


def test_usual_gates_stay_one_gate_each_and_symbols_sort_naturally():
    first, second = cirq.GridQubit(0, 1), cirq.GridQubit(2, 0)
    a2, a10 = sympy.symbols("a2 a10")
    source = [cirq.rx(a10)(second), cirq.rz(2 * a2 + a10)(first), cirq.CNOT(second, first), cirq.H(first)]
    circuit = Circuit.from_cirq(cirq.Circuit(map(cirq.Moment, source), cirq.measure(first, second)))
    assert circuit.column_names == ("a2", "a10")
    assert circuit.gates == (
        Gate("rx", (1,), Angle.of(1)),
        Gate("rz", (0,), Angle(((0, 2.0), (1, 1.0)))),
        Gate("x", (0,), controls=(1,)),
        Gate("h", (0,)),
    )


def test_an_opening_reset_and_an_inverted_measurement_read_as_in_cirq():
    qubits = QUBITS[:3]
    measurement = cirq.measure(*qubits, key="m", invert_mask=(True, True))
    circuit = cirq.Circuit(cirq.reset_each(*qubits), cirq.X(qubits[1]), measurement)
    (reading,) = cirq.Simulator().run(circuit).histogram(key="m")
    program = get_backend("numpy").compile(Circuit.from_cirq(circuit))
    assert program.probabilities([[]])[0, reading] == 1


def test_formulas_are_lifted_to_columns():
    formulas = [a * b, (sympy.pi - a) * (np.pi - b), sympy.sin(a * b) / b + a**2, sympy.Abs(a) ** 0.5]
    circuit = cirq.Circuit(
        cirq.ry(formula).on(qubit) for formula, qubit in zip(formulas, QUBITS, strict=False)
    )
    assert_same_state(circuit)
    lifted = lift_cirq(circuit)
    assert pickle.loads(pickle.dumps(lifted)) == lifted  # estimators that hold one go to workers
    with pytest.raises(InputError, match=r"multiply to a, b.*sum of scaled symbols"):
        Circuit.from_cirq(circuit)
    with pytest.raises(InputError, match=r"power\(0, -1\)"):
        lifted.parameters([[1, 1], [1, 0]])
    with pytest.raises(InputError, match=r"not shape \(1, 3\)"):
        lifted.parameters([[1, 2, 3]])


@pytest.mark.parametrize(
    ("operations", "message"),
    [
        ([], "at least one qubit"),
        ([cirq.depolarize(0.1)(QUBITS[0])], "Cannot convert depolarize"),
        ([cirq.H(QUBITS[0]), cirq.reset(QUBITS[0])], "Cannot convert reset"),
        ([cirq.measure(QUBITS[0], confusion_map={(0,): np.full((2, 2), 0.5)})], "confusion map"),
        ([cirq.measure(QUBITS[0]), cirq.X(QUBITS[0])], "after measuring"),
        (
            [cirq.measure(QUBITS[0], key="m"), cirq.X(QUBITS[1]).with_classical_controls("m")],
            "Cannot convert",
        ),
        ([cirq.IdentityGate(qid_shape=[3])(cirq.LineQid(0, 3))], "3 levels"),
        ([cirq.rx(sympy.gamma(a))(QUBITS[0])], "Cannot evaluate gamma"),
        ([cirq.rx(sympy.I * a)(QUBITS[0])], "must be real"),
        ([cirq.rx(np.nan)(QUBITS[0])], "finite"),
    ],
)
def test_the_rest_is_refused_by_name(operations, message):
    with pytest.raises(InputError, match=message):
        Circuit.from_cirq(cirq.Circuit(operations))
