"""What `Program` does for every backend: validation, counting, shots and readout error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qmlbench.backends.ledger import Ledger
from qmlbench.backends.program import Noise, marginal
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.errors import InputError, OverBudgetError

TWO_TURNS = Circuit(qubits=2, gates=(Gate("ry", (0,), Angle.of(0)), Gate("ry", (1,), Angle.of(1))), columns=2)
ROWS = np.array([[0.3, 1.9], [2.5, -0.8], [1.0, 0.0]])


@pytest.fixture
def program():
    return get_backend().compile(TWO_TURNS)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda p: p.states([0.1, 0.2]), r"shape \(rows, 2\), not \(2,\)"),
        (lambda p: p.states(np.ones((4, 3))), r"not \(4, 3\)"),
        (lambda p: p.states([[0.1, 0.2], [0.3]]), "same length"),
        (lambda p: p.states([[1j, 0]]), "real numbers, not complex128"),
        (lambda p: p.states([["a", "b"]]), "real numbers"),
        (lambda p: p.overlaps(ROWS, [[0, 0], [0, np.inf]]), r"\[1, 1\] is inf"),
        (lambda p: p.jacobian([[np.nan, 0]], "Z0"), r"\[0, 0\] is nan"),
        (lambda p: p.expectation(ROWS, "Q0"), "Unknown observable 'Q0'"),
        (lambda p: p.expectation(ROWS, "Z2"), "names qubit 2"),
        (lambda p: p.expectation(ROWS, "Z0 X0"), "twice"),
        (lambda p: p.expectation(ROWS, ["Z0"]), "Unknown observable"),
        (lambda p: p.expectations(ROWS, "Z0"), "list of observables"),
        (lambda p: p.expectation(ROWS, "Z0", shots=0), "at least 1, not 0"),
        (lambda p: p.sample(ROWS, 2.5), "not 2.5"),
        (lambda p: p.probabilities(ROWS, [0, 0]), r"measure qubits \(0, 0\)"),
        (lambda p: p.probabilities(ROWS, [-1]), "measure"),
        (lambda p: p.probabilities(ROWS, [0.5]), "measure"),
        (lambda p: p.probabilities(ROWS, []), "measure"),
        (lambda p: p.overlaps(np.zeros((3_000_000, 2))), "Gram matrix would need"),
    ],
)
def test_bad_input_names_its_cause_and_costs_nothing(program, call, cause):
    with Ledger().recording() as ledger, pytest.raises(InputError, match=cause):
        call(program)
    assert ledger.circuits == 0


@pytest.mark.parametrize("qubits", [60, np.int64(70), 10**5])
def test_a_state_too_large_is_refused_at_compilation(qubits):
    with pytest.raises(InputError, match=f"{qubits} qubits would need"):
        get_backend().compile(Circuit(qubits=qubits, gates=()))


@pytest.mark.parametrize(
    ("call", "circuits", "shots", "simulations"),
    [
        (lambda p: p.states(ROWS), 3, 0, 3),
        (lambda p: p.overlaps(np.tile(ROWS, (2, 1))), 15, 0, 6),
        (lambda p: p.overlaps(ROWS, ROWS[:2]), 6, 0, 5),
        (lambda p: p.sample(ROWS, 10), 3, 30, 3),
        (lambda p: p.expectations(ROWS, ["Z0", "Z0 X1", "X0"]), 6, 0, 3),
        (lambda p: p.expectations(ROWS, ["Z0", "Z0 X1", "X0"], shots=10), 6, 60, 3),  # two bases
        (lambda p: p.jacobian(ROWS, "Z0"), 15, 0, 3),
    ],
)
def test_calls_are_charged_what_hardware_would_need(program, call, circuits, shots, simulations):
    with Ledger().recording() as ledger:
        call(program)
    assert (ledger.circuits, ledger.shots, ledger.simulations) == (circuits, shots, simulations)


def test_a_budget_refuses_a_call(program):
    with Ledger(limits={"shots": 29}).recording(), pytest.raises(OverBudgetError, match="30 shots"):
        program.sample(ROWS, 10)


def test_shots_follow_the_seed_and_the_exact_value(program):
    estimates = program.expectation(ROWS, "Z1", shots=10_000, seed=4)
    assert_array_equal(estimates, program.expectation(ROWS, "Z1", shots=10_000, seed=4))
    assert 0 < np.abs(estimates - np.cos(ROWS[:, 1])).max() < 0.05
    counts = program.sample(ROWS, 10_000, seed=4, qubits=[1])
    assert_allclose(counts[:, 1] / 10_000, np.sin(ROWS[:, 1] / 2) ** 2, atol=0.025)
    assert_array_equal(counts.sum(axis=1), 10_000)


def test_readout_error_flips_each_measured_bit():
    program = get_backend("numpy").compile(TWO_TURNS, Noise(readout=0.1))
    assert_allclose(program.probabilities([[np.pi, 0]]), [[0.09, 0.01, 0.81, 0.09]])
    assert_allclose(program.expectation(ROWS, "Z0 Z1"), 0.64 * np.cos(ROWS).prod(axis=1))
    with pytest.raises(InputError, match="no state vector"):
        program.states(ROWS)


def test_a_marginal_puts_qubits_in_the_order_asked():
    assert_array_equal(marginal(np.arange(8.0)[None], (2, 0)), [[0 + 2, 4 + 6, 1 + 3, 5 + 7]])
