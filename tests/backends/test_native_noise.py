"""Noise on `native` past conformance's three qubits, where a state takes several tiles and passes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qmlbench as qb
from qmlbench.backends import threads
from qmlbench.backends.conformance import ALL_NOISE, WORDS, BackendConformance, circuits, every_gate
from qmlbench.backends.ledger import Ledger
from qmlbench.backends.native import execution, overlaps
from qmlbench.backends.native.noisy import program as noisy
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.feature_maps import feature_map

ROWS = np.random.default_rng(0).uniform(-2, 2, (19, 3))


def both(circuit, noise=ALL_NOISE):
    return (qb.get_backend(name).compile(circuit, noise) for name in ("native", "numpy"))


@pytest.mark.parametrize("backend", ["native", "numpy", "cirq"])
@pytest.mark.parametrize(("readout", "expected"), [(0, 0.29021991), (0.02, 0.27794231)])
def test_a_kernel_entry_is_qiskit_aers(backend, readout, expected):
    kernel = qb.QuantumKernel("zz", backend=backend, noise=qb.Noise(depolarizing=0.01, readout=readout))
    assert kernel([[0.3, -0.7, 0.1]], [[0.5, 0.2, -0.4]])[0, 0] == pytest.approx(expected, abs=5e-9)


def test_two_simulations_a_row_give_what_every_pair_gives_and_are_charged_the_same():
    X, grams, ledgers = np.hstack([ROWS, ROWS[::-1]])[:, :5], [], []
    for fidelity in "overlap", "compute-uncompute":
        with Ledger().recording() as ledger:
            grams.append(qb.QuantumKernel("iqp", noise=ALL_NOISE, fidelity=fidelity).measure(X))
        ledgers.append((ledger.circuits, ledger.simulations))
    assert_allclose(*grams, rtol=0, atol=1e-13)
    assert ledgers == [(190, 38), (190, 190)]


@pytest.mark.parametrize(("qubits", "controls"), [(6, 1), (5, 2)], ids=["tiles", "a gate wider than a tile"])
def test_every_gate_agrees_with_numpy(qubits, controls):
    native, reference = both(every_gate(qubits, controls))
    for ask in (
        lambda program: program.expectations(ROWS[:2], [*WORDS, "X4 Y1"]),
        lambda program: program.probabilities(ROWS[:2], [4, 0, 2]),
        lambda program: program.overlaps(ROWS[:2]),
    ):
        assert_allclose(ask(native), ask(reference), rtol=0, atol=1e-13)


def test_generated_circuits_agree_with_numpy():
    def check(circuit):
        native, reference = both(circuit)
        assert_allclose(native.overlaps(ROWS[:2]), reference.overlaps(ROWS[:2]), rtol=0, atol=1e-12)

    BackendConformance._for_generated(circuits(most_qubits=6), 15, check)


@pytest.mark.parametrize("kept_bytes", [1, 1 << 20, 1 << 30])
@pytest.mark.parametrize("noise", [ALL_NOISE, qb.Noise(depolarizing=0.001, two_qubit_depolarizing=0.75)])
def test_the_adjoint_is_parameter_shift_however_few_states_are_kept(monkeypatch, kept_bytes, noise):
    monkeypatch.setattr(noisy, "KEPT_BYTES", kept_bytes)
    circuit = Circuit(qubits=6, gates=every_gate(6, 1).gates[:-1] + every_gate(6, 0).gates[:6], columns=3)
    program = qb.get_backend().compile(circuit, noise.model_copy(update={"amplitude_damping": 0.1}))
    words, weights = ["Z0", "X5 Z2", "Z0"], ROWS[::-1]
    expected = program.gradient(ROWS, words, weights, method="parameter-shift")
    assert np.abs(expected).max() > 1e-3
    assert_allclose(program.gradient(ROWS, words, weights, method="adjoint"), expected, rtol=0, atol=1e-12)


def test_blocks_and_threads_leave_a_gram_matrix_bit_for_bit(monkeypatch):
    program = qb.get_backend().compile(every_gate(4, 0), ALL_NOISE)
    square, oblong = program.overlaps(ROWS), program.overlaps(ROWS, ROWS[:11])
    monkeypatch.setattr(overlaps, "HELD_BYTES", 1)
    monkeypatch.setattr(threads, "_count", 3)
    for module in overlaps, execution:
        monkeypatch.setattr(module, "CYCLES_PER_THREAD", 1)
    assert_array_equal(program.overlaps(ROWS), square)
    assert_array_equal(program.overlaps(ROWS, ROWS[:11]), oblong)


def test_a_density_matrix_too_large_is_refused():
    with pytest.raises(qb.InputError, match="density matrix of 30 qubits"):
        qb.get_backend().compile(feature_map("zz", 30, 1, "linear").circuit, ALL_NOISE)
