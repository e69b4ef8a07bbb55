import gc
import weakref

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import qmlbench as qb
from qmlbench.backends import gradients
from qmlbench.backends.conformance import circuits, every_gate
from qmlbench.backends.gradients import differentiate, parameter_shift
from qmlbench.backends.ledger import Ledger
from qmlbench.backends.numpy_backend import NumpyBackend
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.errors import InputError, UnavailableError

ROWS = np.array([[0.3, -1.1, 2.6], [4.9, 0.2, -7.5]])
PLUS = Gate("h", (0,))


def compiled(*gates, qubits=2, columns=1, backend="numpy", noise=None):
    return qb.get_backend(backend).compile(Circuit(qubits=qubits, gates=gates, columns=columns), noise)


def five_point(program, rows, observable, step=1e-3):
    def slope(move):
        near, far = (
            program.expectation(rows + times * move, observable)
            - program.expectation(rows - times * move, observable)
            for times in (1, 2)
        )
        return (8 * near - far) / (12 * step)

    return np.column_stack([slope(move) for move in step * np.eye(rows.shape[1])])


@pytest.mark.parametrize(
    ("gates", "observable", "slope", "count"),
    [
        ([Gate("ry", (0,), Angle.of(0, 3.0, 0.2))], "Z0", lambda a: -3 * np.sin(3 * a + 0.2), 2),
        (
            [Gate("ry", (0,), Angle.of(0)), Gate("ry", (1,), Angle.of(0))],
            "Z0 Z1",
            lambda a: -np.sin(2 * a),
            4,
        ),
        # Two terms would be wrong here: the control sees the half angle.
        ([PLUS, Gate("rx", (1,), Angle.of(0), (0,))], "X0", lambda a: -np.sin(a / 2) / 2, 4),
        ([PLUS, Gate("phase", (0,), Angle.of(0))], "Y0", np.cos, 2),
        ([PLUS, Gate("x", (1,)), Gate("phase", (1,), Angle.of(0), (0,))], "Y0", np.cos, 2),
        ([PLUS, Gate("global_phase", (), Angle.of(0), (0,))], "Y0", np.cos, 2),
        ([PLUS, Gate("global_phase", (), Angle.of(0))], "X0", np.zeros_like, 0),
    ],
)
def test_parameter_shift_in_closed_form(backend_name, gates, observable, slope, count):
    program, angles = compiled(*gates, backend=backend_name), ROWS[:, :1]
    with Ledger().recording() as ledger:
        jacobian = parameter_shift(program, angles, observable)
    assert_allclose(jacobian, slope(angles), atol=1e-12)
    assert ledger.circuits == len(angles) * count
    assert gradients.shifted_circuit_count(program.circuit) == count


@given(circuits(most_qubits=3))
def test_parameter_shift_of_any_circuit(circuit):
    program = qb.get_backend("numpy").compile(circuit)
    assert_allclose(parameter_shift(program, ROWS, "Y0"), five_point(program, ROWS, "Y0", 2e-4), atol=1e-8)


def test_noise_reaches_the_shifted_circuits():
    twice, noise = Gate("ry", (0,), Angle.of(0)), qb.Noise(depolarizing=0.06, readout=0.1)
    jacobian = compiled(twice, twice, noise=noise).jacobian(ROWS[:, :1], "Z0")
    assert_allclose(jacobian, -2 * np.sin(2 * ROWS[:, :1]) * 0.92**2 * 0.8, atol=1e-12)


class Watched(NumpyBackend):
    """The real backend, noting what it compiles and the size of each batch."""

    def __init__(self):
        self.compiles, self.batches = 0, []

    def _compile(self, circuit, noise):
        self.compiles += 1
        program = super()._compile(circuit, noise)
        run = program._expectations
        program._expectations = lambda rows, words: self.batches.append(len(rows)) or run(rows, words)
        return program


def test_shifts_go_as_one_batch_to_a_circuit_compiled_once():
    backend, circuit = Watched(), every_gate(4, 1)
    program = backend.compile(circuit)
    for _ in range(3):
        program.jacobian(ROWS, "Z0")
    assert backend.compiles == 2
    assert backend.batches == [len(ROWS) * gradients.shifted_circuit_count(circuit)] * 3


def test_a_batch_too_large_is_cut_up(monkeypatch):
    backend = Watched()
    program = backend.compile(every_gate(4, 1))
    whole = parameter_shift(program, ROWS, "X1")
    monkeypatch.setattr(gradients, "BATCH_ENTRIES", 7 * program.circuit.unshared().columns)
    assert_allclose(parameter_shift(program, ROWS, "X1"), whole, atol=1e-14)
    assert max(backend.batches[1:]) == 7


@pytest.mark.parametrize("scale", [1.0, 2.0])
def test_a_differentiated_program_can_be_collected(scale):
    program = compiled(Gate("ry", (0,), Angle.of(0, scale)))
    parameter_shift(program, [[0.1]], "Z0")
    alive = weakref.ref(program)
    del program
    gc.collect()
    assert alive() is None


def test_chosen_columns_shift_only_their_gates():
    gates = [Gate("ry", (column % 2,), Angle.of(column)) for column in (0, 1, 2, 2)]
    program = compiled(*gates, columns=3)
    with Ledger().recording() as ledger:
        chosen = parameter_shift(program, ROWS, "Z0 X1", columns=[2, 1])
    assert_allclose(chosen, five_point(program, ROWS, "Z0 X1")[:, [2, 1]], atol=1e-9)
    assert ledger.circuits == len(ROWS) * 6


def test_shots_give_an_unbiased_estimate_with_binomial_spread():
    program, angles, shots = compiled(Gate("ry", (0,), Angle.of(0))), np.full((20_000, 1), 0.7), 50
    with Ledger().recording() as ledger:
        estimates = parameter_shift(program, angles, "Z0", shots, seed=0)
    variance = np.cos(0.7) ** 2 / (2 * shots)
    assert estimates.mean() == pytest.approx(-np.sin(0.7), abs=5 * (variance / len(angles)) ** 0.5)
    assert estimates.var() == pytest.approx(variance, rel=0.05)
    assert ledger.shots == len(angles) * 2 * shots
    assert_array_equal(estimates, parameter_shift(program, angles, "Z0", shots, seed=0))


def test_central_differences_have_their_known_bias():
    program, angles = compiled(Gate("ry", (0,), Angle.of(0))), ROWS[:, :1]
    assert_allclose(differentiate("central-difference", program, angles, "Z0")[1], -np.sin(angles), atol=1e-9)
    shots, step = 9 * 2**6, 0.5  # the step is (9 / shots)^(1/6)
    _, estimates = differentiate("central-difference", program, np.ones((20_000, 1)), "Z0", shots, seed=0)
    assert_allclose(estimates.mean(), -np.sin(1) * np.sin(step) / step, atol=1e-3)


def test_spsa_is_right_on_average_from_two_circuits_a_row():
    program, rows = qb.get_backend("native").compile(every_gate(3, 0)), np.tile(ROWS[0], (20_000, 1))
    with Ledger().recording() as ledger:
        _, estimates = differentiate("spsa", program, rows, "Z0", seed=0)
    exact = five_point(program, ROWS[:1], "Z0")[0]
    assert_allclose(estimates.mean(axis=0), exact, atol=5 * np.linalg.norm(exact) / len(rows) ** 0.5)
    assert ledger.circuits == (1 + 2) * len(rows)  # the first gives the value


@pytest.mark.parametrize("method", gradients.GRADIENT_METHODS)
@pytest.mark.parametrize(
    ("params", "observable", "message"),
    [
        ([0.1], "Z0", r"shape \(rows, 1\)"),
        ([[0.1, 0.2]], "Z0", r"not \(1, 2\)"),
        ([[np.nan]], "Z0", "finite"),
        ([[0.1]], "Q0", "Unknown observable 'Q0'"),
        (np.empty((0, 1)), "Z7", "qubit 7"),
    ],
)
def test_bad_input_is_named(method, params, observable, message):
    with pytest.raises(InputError, match=message):
        differentiate(method, compiled(Gate("ry", (0,), Angle.of(0)), backend="native"), params, observable)


def test_impossible_requests_are_refused():
    program = compiled(Gate("ry", (0,), Angle.of(0)), backend="native")
    with pytest.raises(UnavailableError, match="cannot run with shots"):
        differentiate("adjoint", program, [[0.1]], "Z0", shots=10)
    with pytest.raises(InputError, match="Did you mean 'parameter-shift'"):
        differentiate("parameter_shift", program, [[0.1]], "Z0")
    with pytest.raises(InputError, match="Shots"):
        differentiate("spsa", program, [[0.1]], "Z0", shots=-5)
    with pytest.raises(InputError, match=r"\[1\]"):
        parameter_shift(program, [[0.1]], "Z0", columns=[1])
