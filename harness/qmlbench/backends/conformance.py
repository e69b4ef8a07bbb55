"""The tests that every circuit backend must pass. They need pytest and Hypothesis.

    class TestMine(BackendConformance):
        @pytest.fixture
        def backend(self):
            return MyBackend()

Answers come from closed forms and from `numpy`, which is itself held to the closed forms.
"""

from collections.abc import Callable
from math import pi

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from scipy.stats import binom, unitary_group

from qmlbench.backends.ledger import Ledger
from qmlbench.backends.numpy_backend import NumpyBackend
from qmlbench.backends.program import Backend, Noise, Program
from qmlbench.circuits.circuit import ANGLE_GATES, FIXED_GATES, Angle, Circuit, Gate, Unitary, as_one_gate
from qmlbench.errors import InputError, UnavailableError
from qmlbench.records.base import Array

TOLERANCES = {"double": 1e-11, "single": 5e-5}
WIDTHS = FIXED_GATES | ANGLE_GATES
ROWS = np.array([[0.3, -1.1, 2.6], [4.9, 0.0, -7.5], [pi, 2 * pi, 1e-7]])
WORDS = ["Z0", "Y1", "X0 Z2", "Y0 X1 Z2", "Z0"]
ALL_NOISE = Noise(depolarizing=0.004, two_qubit_depolarizing=0.01, amplitude_damping=0.007, readout=0.02)


def make_gate(name: str, qubits: list[int], controls: int, angle: Angle, seed: int = 0) -> Gate:
    """Targets are taken from the front of `qubits`, then controls. "unitary3" is a random 3-qubit gate."""
    width = WIDTHS[name] if name in WIDTHS else int(name.removeprefix("unitary"))
    targets, others = tuple(qubits[:width]), tuple(qubits[width : width + controls])
    if name in WIDTHS:
        return Gate(name, targets, angle if name in ANGLE_GATES else None, others)
    return Gate("unitary", targets, None, others, Unitary.of(unitary_group.rvs(2**width, random_state=seed)))


def every_gate(qubits: int, most_controls: int, seed: int = 0) -> Circuit:
    """Each gate under each number of controls, on shuffled qubits, with shared and scaled parameters."""
    rng = np.random.default_rng(seed)
    gates = [Gate("ry", (qubit,), Angle.of(qubit % 3, 0.7, 0.4 + qubit)) for qubit in range(qubits)]
    for controls in range(most_controls + 1):
        for name in [*WIDTHS, "unitary1", "unitary2", "unitary3"]:
            terms = tuple((int(column), rng.normal()) for column in rng.integers(3, size=rng.integers(3)))
            order = rng.permutation(qubits).tolist()
            gates.append(make_gate(name, order, controls, Angle(terms, rng.normal()), len(gates)))
    return Circuit(qubits=qubits, gates=tuple(gates), columns=3)


@st.composite
def circuits(draw: st.DrawFn, most_qubits: int = 5) -> Circuit:
    """Any gates on three columns, with the round angles that tempt an optimiser to drop a phase."""
    qubits = draw(st.integers(1, most_qubits))
    widths = WIDTHS | {"unitary1": 1, "unitary2": 2}
    numbers = st.sampled_from([0.0, 1.0, -1.0, pi / 2, pi, 2 * pi, 1e-9]) | st.floats(-7, 7)
    gates = st.builds(
        make_gate,
        st.sampled_from([name for name, width in widths.items() if width <= qubits]),
        st.permutations(range(qubits)),
        st.sampled_from([0, 0, 1, 1, 2, 4]),
        st.builds(Angle, st.lists(st.tuples(st.integers(0, 2), numbers), max_size=2).map(tuple), numbers),
        st.integers(0, 3),
    )
    return Circuit(qubits=qubits, gates=tuple(draw(st.lists(gates, min_size=4, max_size=24))), columns=3)


def textbook_state(circuit: Circuit, row: Array) -> Array:
    """By full matrices and matrix exponentials, with nothing in common with any backend."""
    paulis = {"x": [[0, 1], [1, 0]], "y": [[0, -1j], [1j, 0]], "z": [[1, 0], [0, -1]]}
    fixed = {name: np.array(matrix) for name, matrix in paulis.items()}
    generators = {f"r{name}": -matrix / 2 for name, matrix in fixed.items()}
    generators |= {f"r{name * 2}": -np.kron(matrix, matrix) / 2 for name, matrix in fixed.items()}
    generators |= {"phase": np.diag([0, 1]), "global_phase": np.eye(1)}
    fixed["swap"] = (np.eye(4) + sum(np.kron(matrix, matrix) for matrix in fixed.values())) / 2
    fixed["h"] = np.array([[1, 1], [1, -1]]) / 2**0.5
    bits = np.arange(2**circuit.qubits)[:, None] >> np.arange(circuit.qubits)[::-1] & 1
    state = np.eye(len(bits), dtype=complex)[0]
    for gate in circuit.gates:
        if gate.angle:
            angle = gate.angle.offset + sum(scale * row[column] for column, scale in gate.angle.terms)
            matrix = expm(1j * angle * generators[gate.name])
        else:
            matrix = gate.unitary.matrix if gate.unitary else fixed[gate.name]
        local = bits[:, list(gate.targets)] @ 2 ** np.arange(len(gate.targets))[::-1]
        rest = np.delete(bits, list(gate.targets), axis=1)
        full = matrix[np.ix_(local, local)] * (rest[:, None] == rest).all(axis=2)
        state = np.where(bits[:, list(gate.controls)].all(axis=1), full @ state, state)
    return state


def assert_agrees(backend: Backend, actual: Array, expected: Array | float) -> None:
    assert_allclose(actual, expected, rtol=0, atol=TOLERANCES[backend.precision])


def assert_matches_reference(
    backend: Backend, circuit: Circuit, noise: Noise | None, *questions: Callable[[Program], Array]
) -> None:
    program, reference = backend.compile(circuit, noise), NumpyBackend().compile(circuit, noise)
    for ask in questions:
        actual, expected = ask(program), ask(reference)
        assert actual.shape == expected.shape
        assert_agrees(backend, actual, expected)


def assert_drawn_from(counts: Array, chances: Array, shots: int) -> None:
    """Each count lies in its exact binomial range, which a sound sampler leaves once in 10^9 cells."""
    low, high = binom.interval(1 - 1e-9, shots, np.clip(chances, 1e-15, 1 - 1e-15))
    assert counts.shape == chances.shape
    assert (counts.sum(axis=1) == shots).all()
    assert ((low <= counts) & (counts <= high)).all(), f"{counts} is no sample of {chances}"


def _require_noise(backend: Backend) -> None:
    if not backend.applies_noise:
        pytest.skip(f"Backend {backend.name!r} applies no noise.")


class BackendConformance:
    """Subclass this as `Test...` and give it a `backend` fixture."""

    examples = 12  # generated circuits; half as many run under noise

    def test_qubit_zero_is_the_most_significant_bit_and_idle_qubits_stay(self, backend: Backend) -> None:
        circuit = Circuit(qubits=4, gates=(Gate("x", (0,)), Gate("ry", (2,), Angle.of(0))), columns=1)
        program, expected = backend.compile(circuit), np.zeros((1, 16))
        expected[0, [0b1000, 0b1010]] = np.cos(0.35), np.sin(0.35)
        assert_agrees(backend, program.states([[0.7]]), expected)
        values = program.expectations([[0.7]], ["Z0", "Z1", "Z2", "X2", "Y2", "Z3", "X3", "Z0 X2"])
        assert_agrees(backend, values, np.array([[-1, 1, np.cos(0.7), np.sin(0.7), 0, 1, 0, -np.sin(0.7)]]))

    def test_amplitudes_of_every_gate_under_controls(self, backend: Backend) -> None:
        circuit = every_gate(qubits=5, most_controls=3)
        expected = np.array([textbook_state(circuit, row) for row in ROWS])
        assert_agrees(backend, backend.compile(circuit).states(ROWS), expected)

    def test_generated_circuits(self, backend: Backend) -> None:
        def check(circuit: Circuit) -> None:
            expected = np.array([textbook_state(circuit, row) for row in ROWS])
            assert_agrees(backend, backend.compile(circuit).states(ROWS), expected)

        self._for_generated(circuits(), self.examples, check)

    def test_a_deep_circuit(self, backend: Backend) -> None:
        gates = tuple(gate for seed in range(12) for gate in every_gate(3, 1, seed).gates)
        circuit = Circuit(qubits=3, gates=gates, columns=3)
        assert_matches_reference(backend, circuit, None, lambda program: program.states(ROWS))

    def test_a_wide_circuit(self, backend: Backend) -> None:
        assert_matches_reference(backend, every_gate(13, 1), None, lambda program: program.states(ROWS[:1]))

    def test_expectations_probabilities_and_overlaps(self, backend: Backend) -> None:
        assert_matches_reference(
            backend,
            every_gate(qubits=4, most_controls=1),
            None,
            lambda program: program.expectations(ROWS, WORDS),
            lambda program: program.probabilities(ROWS),
            lambda program: program.probabilities(ROWS, [3, 0]),
            lambda program: program.overlaps(ROWS),
            lambda program: program.overlaps(ROWS[:2], ROWS[::-1] + 0.2),
        )

    def test_overlaps_and_jacobian_in_closed_form(self, backend: Backend) -> None:
        gates = (Gate("ry", (0,), Angle(((0, 1.0), (2, -2.0)))), Gate("x", (1,), controls=(0,)))
        program = backend.compile(Circuit(qubits=2, gates=gates, columns=3))
        angles = ROWS[:, 0] - 2 * ROWS[:, 2]
        assert_agrees(backend, program.overlaps(ROWS), np.cos((angles[:, None] - angles) / 2) ** 2)
        assert_agrees(backend, program.jacobian(ROWS, "Z1"), np.outer(-np.sin(angles), [1, 0, -2]))

    def test_jacobian_of_every_gate(self, backend: Backend) -> None:
        circuit = every_gate(qubits=3, most_controls=1)
        reference, step = NumpyBackend().compile(circuit), 1e-3
        stencil = {-3: -1, -2: 9, -1: -45, 1: 45, 2: -9, 3: 1}  # central differences of sixth order
        expected = sum(
            weight * reference.expectation(ROWS[0] + steps * step * np.eye(3), "X0 Z2") / (60 * step)
            for steps, weight in stencil.items()
        )
        assert_agrees(backend, backend.compile(circuit).jacobian(ROWS[:1], "X0 Z2")[0], expected)

    def test_no_rows_no_columns_no_gates_and_many_rows(self, backend: Backend) -> None:
        program = backend.compile(Circuit(qubits=1, gates=()))
        assert_agrees(backend, program.states(np.empty((2, 0))), np.array([[1, 0], [1, 0]]))
        assert_agrees(backend, program.expectation(np.empty((2, 0)), "Z0"), np.ones(2))
        assert program.states(np.empty((0, 0))).shape == (0, 2)
        assert program.expectation(np.empty((0, 0)), "Z0").shape == (0,)
        assert program.probabilities(np.empty((0, 0))).shape == (0, 2)
        program = backend.compile(Circuit(qubits=1, gates=(Gate("rx", (0,), Angle.of(0)),), columns=1))
        whole_numbers = np.arange(131)
        assert_agrees(backend, program.expectation(whole_numbers[:, None], "Y0"), -np.sin(whole_numbers))

    def test_shots_follow_the_probabilities_and_the_seed(self, backend: Backend) -> None:
        circuit, rows, shots = every_gate(qubits=3, most_controls=0), ROWS[[0, 0, 1]], 4000
        program, reference = backend.compile(circuit), NumpyBackend().compile(circuit)
        counts = program.sample(rows, shots, seed=2**40, qubits=[2, 0])
        assert_drawn_from(counts, reference.probabilities(rows, [2, 0]), shots)
        assert_array_equal(counts, program.sample(rows, shots, seed=2**40, qubits=[2, 0]))
        assert (counts != program.sample(rows, shots, seed=0, qubits=[2, 0])).any()
        assert (counts[0] != counts[1]).any(), "Equal rows must get independent shots."
        assert_drawn_from(program.sample(rows, shots, seed=1), reference.probabilities(rows), shots)

    def test_shot_noise_has_binomial_variance(self, backend: Backend) -> None:
        program, rows = backend.compile(Circuit(qubits=1, gates=(Gate("h", (0,)),))), np.empty((200, 0))
        from_counts = program.sample(rows, 25, seed=3) @ [1, -1] / 25
        for values in from_counts, program.expectation(rows, "Z0", shots=25, seed=3):
            assert 0.5 < np.mean(values**2) * 25 < 1.7  # five standard errors

    def test_work_is_counted_once(self, backend: Backend) -> None:
        with Ledger().recording() as ledger:
            program = backend.compile(Circuit(qubits=1, gates=(Gate("h", (0,)),), columns=3))
            program.expectation(ROWS, "X0")
            program.sample(ROWS, 10)
        assert (ledger.circuits, ledger.shots) == (6, 30)

    def test_bad_parameters_are_refused(self, backend: Backend) -> None:
        program = backend.compile(Circuit(qubits=1, gates=(), columns=3))
        for rows in ROWS[:, :2], np.tile(ROWS, 2), ROWS[0], ROWS * np.nan:
            with pytest.raises(InputError):
                program.expectation(rows, "Z0")

    def test_noise_is_applied_or_refused(self, backend: Backend) -> None:
        """Each channel scales a Pauli on its qubit by 1 - 4p/3, and a misreading scales it by 1 - 2r."""
        flip, cnot = Gate("x", (0,)), Gate("x", (1,), controls=(0,))
        pair = Gate("rzz", (1, 2), Angle(offset=0.4), controls=(0,))
        circuit = Circuit(qubits=4, gates=(flip, flip, cnot, cnot, pair, Gate("global_phase", (), Angle())))
        noise, rows = Noise(depolarizing=0.09, readout=0.05), np.empty((1, 0))
        if not backend.applies_noise:
            with pytest.raises(UnavailableError):
                backend.compile(circuit, noise)
            return
        expected = 0.9 * 0.88 ** np.array([[5, 4, 1, 0]])  # how many channels reach each qubit's Z
        program = backend.compile(circuit, noise)
        assert_agrees(backend, program.expectations(rows, ["Z0", "Z1", "Z2", "Z3"]), expected)
        assert_agrees(backend, program.probabilities(rows, [1]) @ [1, -1], expected[:, 1])
        assert_agrees(backend, backend.compile(circuit).expectation(rows, "Z0"), 1.0)  # none is left on

    def test_a_gate_in_pieces_is_noisy_once(self, backend: Backend) -> None:
        """The noise follows the last piece, on the qubits of all of them, and also in the inverse."""
        _require_noise(backend)
        phase, turn = Gate("global_phase", (), Angle.of(0)), Gate("ry", (0,), Angle.of(0))
        single = as_one_gate([phase, Gate("z", (0,)), turn, phase])
        pair = as_one_gate([Gate("x", (1,)), Gate("x", (2,), controls=(1,)), Gate("x", (1,))])
        circuit, rows = Circuit(qubits=3, gates=(*single, *pair), columns=1), ROWS[:, :1]
        noise = Noise(depolarizing=0.075, two_qubit_depolarizing=0.15, amplitude_damping=0.1)
        before_damping = np.column_stack([0.9 * np.cos(rows), np.tile([0.8, -0.8], (3, 1))])
        for each in circuit, circuit.inverse():
            values = backend.compile(each, noise).expectations(rows, ["Z0", "Z1", "Z2"])
            assert_agrees(backend, values, 0.1 + 0.9 * before_damping)
        there_and_back = NumpyBackend().compile(circuit.then(circuit.inverse()), noise)
        expected = there_and_back.probabilities([[rows[0, 0], rows[1, 0]]])[:, :1]
        assert_agrees(backend, backend.compile(circuit, noise).overlaps(rows[:1], rows[1:2]), expected)

    def test_two_qubit_error_and_damping_in_closed_form(self, backend: Backend) -> None:
        """Damping follows depolarising. It takes <Z> to g + (1 - g) <Z>, and scales <X> by sqrt(1 - g)."""
        _require_noise(backend)
        gates = (Gate("x", (0,)), Gate("h", (1,)), Gate("rzz", (0, 2), Angle(offset=0.4)))
        circuit, rows, words = Circuit(qubits=3, gates=gates), np.empty((1, 0)), ["Z0", "X1", "Z2"]
        program = backend.compile(circuit, Noise(two_qubit_depolarizing=0.15))
        assert_agrees(backend, program.expectations(rows, words), np.array([[-0.8, 1, 0.8]]))
        program = backend.compile(circuit, Noise(depolarizing=0.075, two_qubit_depolarizing=0))
        assert_agrees(backend, program.expectations(rows, words), np.array([[-0.9, 0.9, 1]]))
        noise = Noise(depolarizing=0.075, two_qubit_depolarizing=0.15, amplitude_damping=0.36)
        expected = [0.36 + 0.64 * 0.8 * (0.36 - 0.64 * 0.9), 0.8 * 0.9, 0.36 + 0.64 * 0.8]
        assert_agrees(
            backend, backend.compile(circuit, noise).expectations(rows, words), np.array([expected])
        )

    @pytest.mark.parametrize("noise", [ALL_NOISE, Noise(readout=0.1)], ids=["all", "readout"])
    def test_noisy_overlaps_are_those_of_compute_uncompute(self, backend: Backend, noise: Noise) -> None:
        _require_noise(backend)
        circuit = Circuit(qubits=3, gates=every_gate(qubits=3, most_controls=1).gates[::3], columns=3)
        pairs = np.hstack([np.repeat(ROWS, 3, axis=0), np.tile(ROWS, (3, 1))])
        there_and_back = NumpyBackend().compile(circuit.then(circuit.inverse()), noise)
        expected = there_and_back.probabilities(pairs)[:, 0].reshape(3, 3)
        program = backend.compile(circuit, noise)
        with Ledger().recording() as ledger:
            assert_agrees(backend, program.overlaps(ROWS[1:], ROWS), expected[1:])
            assert_agrees(backend, program.overlaps(ROWS), np.triu(expected) + np.triu(expected, 1).T)
        assert ledger.circuits == 6 + 6

    @pytest.mark.parametrize("noise", [ALL_NOISE, Noise(readout=0.1)], ids=["all", "readout"])
    def test_noisy_jacobian(self, backend: Backend, noise: Noise) -> None:
        _require_noise(backend)
        circuit = Circuit(qubits=3, gates=every_gate(qubits=3, most_controls=1).gates[::2], columns=3)
        assert_matches_reference(backend, circuit, noise, lambda program: program.jacobian(ROWS[:1], "X0 Z2"))

    def test_noise_on_every_gate(self, backend: Backend) -> None:
        _require_noise(backend)
        assert_matches_reference(
            backend,
            every_gate(qubits=3, most_controls=2),
            ALL_NOISE,
            lambda program: program.expectations(ROWS[:2], WORDS),
            lambda program: program.probabilities(ROWS[:2], [2, 0]),
        )

    @pytest.mark.parametrize("noise", [Noise(depolarizing=0.3), Noise(readout=0.2)], ids=["gate", "readout"])
    def test_noisy_shots(self, backend: Backend, noise: Noise) -> None:
        _require_noise(backend)
        program = backend.compile(Circuit(qubits=2, gates=(Gate("x", (0,)),)), noise)
        chances = np.kron([0.2, 0.8], [1 - noise.readout, noise.readout])
        assert_drawn_from(program.sample(np.empty((1, 0)), 4000, seed=5), chances[None], 4000)

    def test_generated_noisy_circuits(self, backend: Backend) -> None:
        _require_noise(backend)

        def check(circuit: Circuit) -> None:
            noise = Noise(depolarizing=0.02, readout=0.01)
            assert_matches_reference(backend, circuit, noise, lambda program: program.probabilities(ROWS[:1]))

        self._for_generated(circuits(most_qubits=3), self.examples // 2, check)

    @staticmethod
    def _for_generated(
        strategy: st.SearchStrategy[Circuit], examples: int, check: Callable[[Circuit], None]
    ) -> None:
        # No shrinking: it would compile hundreds of circuits, and the failing one is printed anyway.
        options = settings(
            max_examples=examples,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        options(given(strategy)(check))()
