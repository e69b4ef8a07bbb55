"""Circuits that entangle nothing, which `native` runs a few qubits at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qmlbench as qb
from qmlbench.backends.conformance import ALL_NOISE, ROWS, every_gate
from qmlbench.backends.native.product import ProductProgram
from qmlbench.circuits.circuit import Circuit


@pytest.mark.parametrize(
    ("qubits", "noise"), [(10, None), (11, None), (5, ALL_NOISE), (5, qb.Noise(readout=0.1))]
)
def test_every_question_agrees_with_numpy(qubits, noise):
    gates = tuple(gate for gate in every_gate(qubits, 1).gates if len(gate.qubits) < 2)
    circuit = Circuit(qubits=qubits, gates=gates, columns=3)
    native, reference = (qb.get_backend(name).compile(circuit, noise) for name in ("native", "numpy"))
    assert isinstance(native, ProductProgram)
    words = [f"X0 Z2 X{qubits - 1}", "Z1", f"X1 Z{qubits - 1}"]
    questions = [
        lambda program: program.overlaps(ROWS),
        lambda program: program.overlaps(ROWS[:2], ROWS),
        lambda program: program.expectations(ROWS, words),
        lambda program: program.probabilities(ROWS, [qubits - 1, 0, 1]),
        lambda program: program.jacobian(ROWS, words[0]),
        lambda program: program.gradient(ROWS, words, ROWS.T),
    ]
    if not noise:
        questions.append(lambda program: program.states(ROWS))
    for ask in questions:
        assert_allclose(ask(native), ask(reference), rtol=0, atol=1e-12)


@pytest.mark.parametrize("backend", ["native", "mps"])
def test_the_separable_kernel_on_a_thousand_qubits(backend):
    X = np.random.default_rng(0).uniform(-0.1, 0.1, (5, 1000))
    kernel = qb.QuantumKernel("separable", backend=backend)
    assert_allclose(kernel(X), np.prod(np.cos((X[:, None] - X) / 2) ** 2, axis=2), rtol=1e-11)
    assert_allclose(kernel.projections(X), np.hstack([np.sin(X), 0 * X, np.cos(X)]), atol=1e-12)
