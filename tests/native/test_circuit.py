import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.stats import unitary_group

from qmlbench.backends.conformance import ROWS, circuits
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.circuit import Angle, Circuit, Gate, Unitary
from qmlbench.errors import InputError


def states(circuit, params):
    return get_backend("numpy").compile(circuit).states(params)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Gate("rzzz", (0, 1), Angle()), "Did you mean 'rzz'"),
        (lambda: Gate("h", (0, 1)), r"cannot act on \(0, 1\)"),
        (lambda: Gate("x", (0,), controls=(0,)), "cannot act"),
        (lambda: Gate("rx", (0,)), "needs an angle"),
        (lambda: Gate("h", (0,), Angle()), "takes no angle"),
        (lambda: Gate("rx", (0,), 0.5), "Angle.*not 0.5"),
        (lambda: Gate("unitary", (0, 1), unitary=Unitary.of(np.eye(2))), "16 entries"),
        (lambda: Unitary.of(np.ones((2, 8))), "square"),
        (lambda: Unitary.of(np.array([[1, 1], [1, -1]])), "unitary"),
        (lambda: Unitary.of(np.diag([1, 1, 1, 0.999])), "unitary"),
        (lambda: Unitary.of(np.full((2, 2), np.nan)), "unitary"),
        (lambda: Angle.of(0, np.inf), "finite"),
        (lambda: Angle(offset=np.nan), "finite"),
        (lambda: Circuit(qubits=10**12, gates=()), "at most"),
        (lambda: Circuit(qubits=0, gates=()), "at least one qubit"),
        (lambda: Circuit(qubits=2, gates=(Gate("h", (2,)),)), "outside"),
        (lambda: Circuit(qubits=2, gates=(Gate("x", (0,), controls=(-1,)),)), "outside"),
        (lambda: Circuit(qubits=1, gates=(Gate("rx", (0,), Angle.of(1)),), columns=1), "beyond"),
        (lambda: Circuit(qubits=1, gates=(Gate("rx", (0,), Angle.of(-1)),), columns=1), "beyond"),
        (lambda: Circuit(qubits=1, gates=(Gate("rx", (0,), Angle(((0.5, 1.0),))),), columns=1), "beyond"),
    ],
)
def test_a_bad_description_names_its_cause(build, cause):
    with pytest.raises(InputError, match=cause):
        build()


def test_a_matrix_is_kept_by_value_even_from_single_precision():
    matrix = unitary_group.rvs(16, random_state=0).astype(np.complex64)
    assert len({Unitary.of(matrix), Unitary.of(np.asfortranarray(matrix))}) == 1
    assert (Unitary.of(matrix).matrix == matrix).all()


@given(circuits(most_qubits=3))
def test_a_circuit_then_its_inverse_gives_the_overlap(circuit):
    both = states(circuit.then(circuit.inverse()), np.hstack([ROWS, ROWS[::-1]]))
    assert_allclose(both[:, 0], np.vecdot(states(circuit, ROWS[::-1]), states(circuit, ROWS)), atol=1e-12)


@given(circuits(most_qubits=3))
def test_unshared_runs_on_gate_angles(circuit):
    assert_allclose(states(circuit.unshared(), circuit.gate_angles(ROWS)), states(circuit, ROWS), atol=1e-12)


def test_depth_counts_layers_of_gates_on_separate_qubits():
    gates = (
        Gate("h", (0,)),
        Gate("h", (2,)),
        Gate("x", (1,), controls=(0,)),
        Gate("swap", (1, 2)),
        Gate("h", (0,)),
    )
    assert Circuit(qubits=4, gates=(*gates, Gate("global_phase", (), Angle()))).depth == 3
