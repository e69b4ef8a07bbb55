import pickle
from itertools import combinations

import cirq
import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import qmlbench as qb
from qmlbench.backends.ledger import Ledger
from qmlbench.circuits.feature_maps import feature_map
from qmlbench.models.kernels.quantum import nearest_psd

ROWS = np.random.default_rng(0).uniform(-1, 1, (7, 3))


def written_out(name, x, pairs=None):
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
    for i, j in combinations(range(len(x)), 2) if pairs is None else pairs:
        angle = 2 * (np.pi - x[i]) * (np.pi - x[j]) if name == "zz" else x[i] * x[j]
        gates += [cirq.CNOT(q[i], q[j]), cirq.rz(angle)(q[j]), cirq.CNOT(q[i], q[j])]
    return gates


def states(name, rows, reps, pairs=None):
    circuits = (cirq.Circuit(written_out(name, row, pairs) * reps) for row in rows)
    return np.array([circuit.final_state_vector(dtype=np.complex128) for circuit in circuits])


@given(st.sampled_from(["zz", "iqp", "ry-cnot", "separable"]), st.integers(1, 5), st.integers(1, 3))
def test_named_maps_match_their_definitions_in_cirq(name, features, reps):
    rows = np.random.default_rng(features).uniform(-1, 1, (3, features))
    kets = states(name, 0.7 * rows, reps)
    found = qb.QuantumKernel(name, reps, bandwidth=0.7)(rows)
    np.testing.assert_allclose(found, np.abs(kets @ kets.conj().T) ** 2, atol=1e-12)


@pytest.mark.parametrize("name", ["zz", "iqp"])
@pytest.mark.parametrize(
    ("entanglement", "features", "pairs"),
    [
        ("linear", 4, [(0, 1), (1, 2), (2, 3)]),
        ("ring", 4, [(0, 1), (1, 2), (2, 3), (3, 0)]),
        ("ring", 2, [(0, 1)]),
        ("ring", 1, []),
    ],
)
def test_entanglement_chooses_the_coupled_pairs(name, entanglement, features, pairs):
    rows = np.random.default_rng(0).uniform(-1, 1, (3, features))
    kets = states(name, rows, 2, pairs)
    found = qb.QuantumKernel(name, entanglement=entanglement)(rows)
    np.testing.assert_allclose(found, np.abs(kets @ kets.conj().T) ** 2, atol=1e-12)


def test_a_line_of_a_thousand_features_can_be_built():
    line = feature_map("zz", 1000, entanglement="linear")
    assert (line.circuit.qubits, line.lift(np.zeros((2, 1000))).shape) == (1000, (2, 1999))


def test_shots_are_independent_however_the_entries_are_asked_for():
    def kernel():
        return qb.QuantumKernel("separable", shots=100, random_state=0)

    one, many = np.zeros((1, 1)), np.full((200, 1), np.pi / 2)  # each fidelity is 0.5
    by_pair = pairwise_kernels(one, many, metric=kernel())
    np.testing.assert_array_equal(by_pair, pairwise_kernels(one, many, metric=kernel()))
    shifts = np.arange(200.0)[:, None, None]
    by_row = [kernel()(one + shift, many[:1] + shift) for shift in shifts]
    projected = [kernel().projections(many[:1] + 2 * np.pi * shift)[0, 2] / 2 for shift in shifts]
    for draws in (kernel()(one, many), by_pair, by_row, projected):
        assert np.std(draws) == pytest.approx(0.05, abs=0.008)


def test_a_sampled_square_matrix_is_never_built_pair_by_pair():
    y = ROWS[:, 0]
    with pytest.raises(qb.InputError, match='kernel="precomputed"'):
        KernelRidge(kernel=qb.QuantumKernel(shots=100, random_state=0)).fit(ROWS, y)
    by_pair = KernelRidge(kernel=qb.QuantumKernel()).fit(ROWS, y)
    whole = KernelRidge(kernel="precomputed").fit(qb.QuantumKernel()(ROWS), y)
    np.testing.assert_allclose(by_pair.dual_coef_, whole.dual_coef_, atol=1e-12)


def test_frames_may_mix_floats_booleans_and_nullable_types():
    frame = pd.get_dummies(pd.DataFrame({"size": [0.1, 0.7, 0.4], "count": [1, 2, 3], "kind": list("aba")}))
    expected = qb.QuantumKernel()(frame.astype(float).to_numpy())
    for table in (frame, frame.convert_dtypes(), frame.convert_dtypes(dtype_backend="pyarrow")):
        np.testing.assert_array_equal(qb.QuantumKernel()(table), expected)
    with pytest.raises(qb.InputError, match=r"\[0, 0\] is <NA>"):
        qb.QuantumKernel()(frame.convert_dtypes().shift())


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


def test_noise_matches_its_closed_form():
    noise, x = qb.Noise(depolarizing=0.1, readout=0.05), ROWS[:, :1]
    shrunk = (1 - 4 * 0.1 / 3) ** 2 * (1 - 2 * 0.05)
    found = qb.QuantumKernel("separable", noise=noise)(x)
    np.testing.assert_allclose(found, (1 + shrunk * np.cos(x - x.T)) / 2, atol=1e-12)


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
        ({"entanglement": "line"}, [ROWS], "Did you mean 'linear'"),
        ({"feature_map": "separable", "entanglement": "ring"}, [ROWS], "Only the maps"),
        ({}, [[[0.1, 0.2], [0.3]]], "same number of features"),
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
