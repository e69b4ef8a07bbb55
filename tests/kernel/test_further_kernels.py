import pickle

import cirq
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import qmlbench as qb
from qmlbench.backends.ledger import Ledger
from qmlbench.circuits.ansatz import ansatz
from qmlbench.models.kernels.aligned import AlignedKernel, embedding_circuit
from qmlbench.models.kernels.alignment import Alignment
from qmlbench.models.kernels.amplitude import AmplitudeMap
from qmlbench.models.kernels.kitchen_sinks import KitchenSinksClassifier, episode_circuit
from qmlbench.models.kernels.projected import HeisenbergMap, projected_gram
from qmlbench.models.kernels.separable import SeparableMap

ROWS = np.random.default_rng(0).uniform(-1, 1, (6, 3))
OWN = "OPENQASM 2.0; qreg q[2]; ry(a * x0) q[0]; cx q[0], q[1]; crx(sin(b + x1)) q[0], q[1]; ry(a + x2) q;"


@given(st.integers(1, 9), st.integers(1, 2), st.sampled_from([None, 0.5]))
def test_amplitude_encoding_gives_a_power_of_the_cosine(features, copies, constant):
    rows = np.random.default_rng(features).normal(size=(4, features))
    vectors = np.column_stack([rows, np.full(4, constant or 0)])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    found = qb.QuantumKernel(AmplitudeMap(copies, constant))(rows)
    assert_allclose(found, (vectors @ vectors.T) ** (2 * copies), atol=1e-12)


def test_the_studys_reference_values():
    class Ramp(HeisenbergMap):
        def starting_angles(self, qubits):
            return np.arange(1, 3 * qubits + 1).reshape(qubits, 3) / 10

    x = [[0.2, -0.4]]
    assert_allclose(qb.QuantumKernel(SeparableMap(2))(x, [[0.5, 0.1]]), 0.958769938855, atol=1e-12)
    found = qb.QuantumKernel(Ramp(time=1, steps=3)).projections(x)[0, :3]
    assert_allclose(found, [0.316822786850, 0.176129351166, 0.538446591573], atol=1e-12)


def test_the_projected_kernels_width_comes_from_the_training_rows():
    train, test = np.split(qb.QuantumKernel(HeisenbergMap()).projections(ROWS), [4])
    distances = ((test[:, None] - train) ** 2).sum(axis=2)
    assert_allclose(projected_gram(test, train, 0.1), np.exp(-0.1 * distances / (3 * train.var())))
    assert_allclose(projected_gram(train), projected_gram(train, train))


NOISE = qb.Noise(depolarizing=0.05, two_qubit_depolarizing=0.1, amplitude_damping=0.08, readout=0.04)


@pytest.mark.parametrize(("backend", "noise"), [("native", None), ("native", NOISE), ("numpy", None)])
def test_kitchen_sinks_draw_independent_shots_of_their_circuit(backend, noise):
    sinks = KitchenSinksClassifier(1, backend=backend, noise=noise, random_state=0)
    sinks.fit(np.eye(4), [0, 1, 0, 1])
    sinks.phases_ = np.array([[1.0, 1.4, 1.9, 2.2]])
    with Ledger().recording() as ledger:
        bits = sinks.readings(np.zeros((20_000, 4)))
    assert (ledger.circuits, ledger.shots) == (20_000, 20_000)
    q = cirq.LineQubit.range(4)
    written = cirq.Circuit(
        cirq.Moment(cirq.rx(angle)(qubit) for angle, qubit in zip(sinks.phases_[0], q, strict=True)),
        [cirq.CNOT(q[control], q[target]) for control, target in [(0, 1), (2, 3), (0, 2), (1, 3)]],
    )
    expected = qb.get_backend("numpy").compile(qb.Circuit.from_cirq(written), noise).probabilities([[]])[0]
    counts = np.bincount((bits @ [8, 4, 2, 1]).astype(int), minlength=16)
    assert chisquare(counts, 20_000 * expected).pvalue > 0.001


def test_kitchen_sinks_learn_circles_and_are_stored():
    x, y = make_circles(300, noise=0.05, factor=0.3, random_state=0)
    sinks = KitchenSinksClassifier(500, bandwidth=2, random_state=0).fit(x[:200], y[:200])
    assert sinks.score(x[200:], y[200:]) > 0.95
    assert_array_equal(clone(sinks).load_arrays(sinks.to_arrays()).predict_proba(x), sinks.predict_proba(x))
    assert all(len(gate.qubits) == 1 for gate in episode_circuit(4, entangle=False).gates)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_kitchen_sinks_are_a_scikit_learn_estimator():
    check_estimator(KitchenSinksClassifier(50, alpha=10, random_state=0))


def written_alignment(gram, targets):
    centring = np.eye(len(gram)) - 1 / len(gram)
    kernel, ideal = centring @ gram @ centring, centring @ targets @ targets.T @ centring
    return np.trace(kernel @ ideal) / np.sqrt(np.trace(kernel @ kernel) * np.trace(ideal @ ideal))


@pytest.mark.parametrize("source", [embedding_circuit(3), OWN], ids=["paper", "own"])
def test_the_alignments_gradient_matches_finite_differences(source):
    model, rng = ansatz(source, 3), np.random.default_rng(0)
    weights, targets = rng.uniform(0, 6, model.weights), np.eye(3)[[0, 1, 2, 0, 1, 1]]
    reference = qb.get_backend("numpy").compile(model.circuit)

    def value(point):
        return written_alignment(reference.overlaps(model.parameters(ROWS, point)), targets)

    expected = [
        (value(weights + shift) - value(weights - shift)) / 2e-6 for shift in 1e-6 * np.eye(len(weights))
    ]
    circuits = []
    for backend in ("native", "numpy"):  # by a backward sweep, and by parameter shift
        with Ledger().recording() as ledger:
            found, gradient = Alignment(model, backend, None, None, rng)(ROWS, targets, weights)
        assert found == pytest.approx(value(weights), abs=1e-12)
        assert_allclose(gradient, expected, atol=1e-8)
        circuits.append(ledger.circuits)
    assert circuits[0] == circuits[1]


def test_training_raises_the_alignment_on_new_rows_and_is_stored():
    x, y = make_circles(120, noise=0.05, factor=0.4, random_state=0)
    kernel = AlignedKernel(bandwidth=1.5, random_state=0)
    untrained = clone(kernel).set_params(steps=1, learning_rate=1e-9).fit(x[:60], y[:60])
    kernel.fit(x[:60], y[:60])
    before, after = (written_alignment(each(x[60:]), np.eye(2)[y[60:]]) for each in (untrained, kernel))
    assert after > before + 0.1
    assert SVC(kernel=kernel).fit(x[:60], y[:60]).score(x[60:], y[60:]) > 0.95
    for copy in (clone(kernel).load_arrays(kernel.to_arrays()), pickle.loads(pickle.dumps(kernel))):
        assert_allclose(copy(x[:5]), kernel(x[:5]), atol=1e-14)


def test_training_is_charged_for_every_shifted_pair():
    with Ledger().recording() as ledger:
        AlignedKernel(layers=2, steps=2, shots=10, random_state=0).fit(ROWS, ROWS[:, 0])
    shifts = 3 * 2 + 3 * 4  # two for each RY, and four for each controlled RZ
    circuits = 2 * (6 * 5 // 2 + shifts * 6 * 6)
    assert (ledger.circuits, ledger.shots) == (circuits, 10 * circuits)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qb.QuantumKernel(AmplitudeMap())([[1, 2], [0, 0]]), "Row 1 is all zeros"),
        (lambda: qb.QuantumKernel(AmplitudeMap())([[1, np.inf]]), "finite"),
        (lambda: qb.QuantumKernel(AmplitudeMap(copies=0))(ROWS), "copies"),
        (lambda: qb.QuantumKernel(SeparableMap(1.5))(ROWS), "layers"),
        (lambda: qb.QuantumKernel(HeisenbergMap(steps=0))(ROWS), "Trotter steps"),
        (lambda: KitchenSinksClassifier(0).fit(ROWS, ROWS[:, 0] > 0), "episodes"),
        (lambda: AlignedKernel(layers=1).fit(ROWS, ROWS[:, 0]), "at least 2"),
        (lambda: AlignedKernel(OWN, entangle=False).fit(ROWS, ROWS[:, 0]), "not your own"),
        (lambda: AlignedKernel(OWN, layers=5).fit(ROWS, ROWS[:, 0]), "not your own"),
        (lambda: AlignedKernel(weight_shape=3).fit(ROWS, ROWS[:, 0]), "describe your own circuit"),
        (lambda: AlignedKernel(OWN).fit(ROWS[:, :2], ROWS[:, 0]), "takes 3 features"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(qb.InputError, match=message):
        call()
