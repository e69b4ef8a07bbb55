import pickle
from itertools import combinations

import cirq
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import qmlbench as qb
from qmlbench.backends.ledger import Ledger
from qmlbench.models.kernels.quantum import nearest_psd

ROWS = np.random.default_rng(0).uniform(-1, 1, (7, 3))


def written_out(name, x):
    """One repeat of each map, gate by gate from its definition."""
    q = cirq.LineQubit.range(len(x))
    if name == "separable":
        return [cirq.ry(angle)(qubit) for angle, qubit in zip(x, q, strict=True)]
    if name == "ry-cnot":
        half = max(2, -(-len(x) // 2))
        q, angles = cirq.LineQubit.range(half), np.resize(np.pi * (x + 1) / 2, 2 * half)
        turns = [cirq.ry(angle)(q[slot % half]) for slot, angle in enumerate(angles)]
        return [*turns[:half], *map(cirq.CNOT, q, q[1:]), *turns[half:]]
    gates = [[cirq.H(q[i]), cirq.rz(x[i] * (2 if name == "zz" else 1))(q[i])] for i in range(len(x))]
    for i, j in combinations(range(len(x)), 2):
        angle = 2 * (np.pi - x[i]) * (np.pi - x[j]) if name == "zz" else x[i] * x[j]
        gates += [cirq.CNOT(q[i], q[j]), cirq.rz(angle)(q[j]), cirq.CNOT(q[i], q[j])]
    return gates


def states(name, rows, reps):
    circuits = (cirq.Circuit(written_out(name, row) * reps) for row in rows)
    return np.array([circuit.final_state_vector(dtype=np.complex128) for circuit in circuits])


@given(st.sampled_from(["zz", "iqp", "ry-cnot", "separable"]), st.integers(1, 5), st.integers(1, 3))
def test_named_maps_match_their_definitions_in_cirq(name, features, reps):
    rows = np.random.default_rng(features).uniform(-1, 1, (3, features))
    kets = states(name, 0.7 * rows, reps)
    found = qb.QuantumKernel(name, reps, bandwidth=0.7)(rows)
    np.testing.assert_allclose(found, np.abs(kets @ kets.conj().T) ** 2, atol=1e-12)


def test_the_reference_value_of_the_zz_map():
    assert qb.QuantumKernel()([[0.3, -0.7]], [[0.5, 0.2]])[0, 0] == pytest.approx(0.57209625, abs=5e-9)


def test_projections_are_one_qubit_pauli_expectations():
    bloch = [[cirq.bloch_vector_from_state_vector(ket, q) for q in range(3)] for ket in states("zz", ROWS, 2)]
    expected = np.transpose(bloch, (0, 2, 1)).reshape(len(ROWS), -1)
    np.testing.assert_allclose(qb.QuantumKernel().projections(ROWS), expected, atol=1e-6)


@pytest.mark.parametrize(("others", "pairs"), [(None, 21), (ROWS[:2] + 0.1, 14)])
@pytest.mark.parametrize("fidelity", ["overlap", "compute-uncompute"])
def test_both_ways_to_a_fidelity_agree_cost_the_same_and_have_binomial_shot_noise(fidelity, others, pairs):
    exact = qb.QuantumKernel(bandwidth=0.1, backend="numpy")(ROWS, others)
    np.testing.assert_allclose(
        qb.QuantumKernel(bandwidth=0.1, fidelity=fidelity)(ROWS, others), exact, atol=1e-12
    )
    kernel = qb.QuantumKernel(
        bandwidth=0.1, fidelity=fidelity, shots=200, random_state=np.random.default_rng(0)
    )
    with Ledger().recording() as ledger:
        draws = np.array([kernel.measure(ROWS, others) for _ in range(50)])
    assert (ledger.circuits, ledger.shots) == (50 * pairs, 50 * pairs * 200)
    varies = exact < 1 - 1e-9
    residuals = (draws - exact)[:, varies] / np.sqrt(exact * (1 - exact).clip(0) / 200)[varies]
    assert abs(residuals.mean()) < 0.15 and residuals.std() == pytest.approx(1, abs=0.1)


def test_shots_break_definiteness_and_the_repair_is_the_clipped_spectrum():
    rows = np.random.default_rng(1).uniform(-1, 1, (30, 2))
    kernel = qb.QuantumKernel(shots=50, random_state=1)
    values, vectors = np.linalg.eigh(kernel.measure(rows))
    assert values[0] < -0.1
    np.testing.assert_allclose(kernel(rows), vectors * values.clip(0) @ vectors.T, atol=1e-12)
    np.testing.assert_array_equal(nearest_psd(np.eye(3)), np.eye(3))


def test_noise_matches_its_closed_form_and_is_never_ignored():
    noise, x = qb.Noise(depolarizing=0.1, readout=0.05), ROWS[:, :1]
    shrunk = (1 - 4 * 0.1 / 3) ** 2 * (1 - 2 * 0.05)
    found = qb.QuantumKernel("separable", backend="numpy", noise=noise)(x)
    np.testing.assert_allclose(found, (1 + shrunk * np.cos(x - x.T)) / 2, atol=1e-12)
    with pytest.raises(qb.InputError, match="cannot apply noise"):
        qb.QuantumKernel(noise=noise)(x)


def test_own_maps_in_cirq_and_openqasm_may_multiply_features():
    (a, b), q = sympy.symbols("x2 x10"), cirq.LineQubit.range(2)
    circuit = cirq.Circuit(cirq.ry(a)(q[0]), cirq.CNOT(*q), cirq.rx(a * b)(q[1]), cirq.ry(b)(q[0]))
    qasm = """OPENQASM 3; include "stdgates.inc"; input float x2; input float x10; qubit[2] q;
        ry(x2) q[0]; cx q[0], q[1]; rx(x2 * x10) q[1]; ry(x10) q[0];"""
    bound = (cirq.resolve_parameters(circuit, {a: x, b: y}) for x, y in ROWS[:, :2])
    kets = np.array([each.final_state_vector(dtype=np.complex128) for each in bound])
    for source in (circuit, qasm):
        kernel = pickle.loads(pickle.dumps(clone(qb.QuantumKernel(source))))
        np.testing.assert_allclose(kernel(ROWS[:, :2]), np.abs(kets @ kets.conj().T) ** 2, atol=1e-12)
        with pytest.raises(qb.InputError, match="takes 2 features, not 3"):
            kernel(ROWS)


def test_it_is_a_kernel_for_svc_that_a_grid_search_can_tune_and_pickle():
    x, y = make_circles(60, noise=0.05, factor=0.4, random_state=0)
    search = GridSearchCV(SVC(kernel=qb.QuantumKernel()), {"kernel__bandwidth": [1e-4, 1.0]}, cv=2).fit(x, y)
    assert search.best_params_ == {"kernel__bandwidth": 1.0}
    assert pickle.loads(pickle.dumps(search.best_estimator_)).score(x, y) == 1


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"feature_map": "zzz"}, [ROWS], "Did you mean 'zz'"),
        ({"feature_map": 3}, [ROWS], "not 3"),
        ({"reps": 0}, [ROWS], "not 0"),
        ({"shots": 0}, [ROWS], "not 0"),
        ({"bandwidth": "wide"}, [ROWS], "'wide'"),
        ({"fidelity": "swap"}, [ROWS], "Unknown fidelity"),
        ({}, [ROWS[0]], r"shape \(3,\)"),
        ({}, [ROWS, ROWS[:, :2]], "3 features, not 2"),
        ({}, [[[0.1, np.nan]]], "finite"),
        ({}, [np.zeros((2, 45))], "45 qubits would need"),
        ({}, [np.zeros((2, 5000))], "not 5000"),
    ],
)
def test_bad_input_is_named(settings, arguments, message):
    with pytest.raises(qb.InputError, match=message):
        qb.QuantumKernel(**settings)(*arguments)
