"""One gradient for a weighted sum of observables, from |0...0> or from given states."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from qmlbench.backends.ledger import Ledger
from qmlbench.backends.program import Noise
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.state_preparation import preparation_angles, preparation_circuit
from qmlbench.errors import InputError

WORDS = ["Z0", "Z1 Z2", "X0 Y2", "X1"]


def layers(qubits, rotations):
    gates = []
    for index, name in enumerate(rotations):
        gates += [Gate(name, (q,), Angle.of((index + q) % 4, 1 + q / 2)) for q in range(qubits)]
        gates += [Gate("x", ((q + 1) % qubits,), controls=(q,)) for q in range(qubits)]
    return Circuit(qubits=qubits, gates=(*gates, Gate("ry", (0,), Angle.of(1), controls=(2,))), columns=4)


def random_states(rng, rows, qubits, kind):
    states = rng.normal(size=(rows, 1 << qubits))
    if kind == "complex":
        states = states + 1j * rng.normal(size=states.shape)
    return states / np.linalg.norm(states, axis=1, keepdims=True)


@pytest.mark.parametrize("kind", ["real", "complex"])
@pytest.mark.parametrize("qubits", [1, 2, 4])
def test_the_preparation_circuit_makes_the_states(qubits, kind):
    states = random_states(np.random.default_rng(0), 4, qubits, kind)
    states[0] = -np.eye(1 << qubits)[1]
    program = get_backend("numpy").compile(preparation_circuit(qubits, kind == "real"))
    overlaps = (program.states(preparation_angles(states)) * states.conj()).sum(axis=1)
    assert_allclose(overlaps if kind == "real" else abs(overlaps), 1, atol=1e-13)


@pytest.mark.parametrize("kind", [None, "real", "complex"])
@pytest.mark.parametrize("rotations", [("ry", "ry"), ("rx", "ry", "rz")])
@pytest.mark.parametrize("qubits", [3, 7])
def test_one_sweep_equals_differences_of_the_reference(qubits, rotations, kind, use_threads):
    use_threads(2)
    rng, circuit = np.random.default_rng(1), layers(qubits, rotations)
    params, weights = rng.normal(size=(2, 19, 4))
    initial = kind and random_states(rng, 19, qubits, kind)
    native, reference = get_backend("native").compile(circuit), get_backend("numpy").compile(circuit)
    expected = reference.expectations(params, WORDS, initial=initial)
    assert_allclose(native.expectations(params, WORDS, initial=initial), expected, atol=1e-12)

    def total(rows):
        return (native.expectations(rows, WORDS, initial=initial) * weights).sum(axis=1)

    differences = np.transpose([(total(params + h) - total(params - h)) / 2e-6 for h in 1e-6 * np.eye(4)])
    assert_allclose(native.gradient(params, WORDS, weights, initial=initial), differences, atol=1e-7)


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize("noise", [None, Noise(depolarizing=0.02, readout=0.05)])
def test_every_method_gives_the_gradient_through_the_same_call(backend, noise):
    if noise and not get_backend(backend).applies_noise:
        pytest.skip("The backend applies no noise.")
    rng = np.random.default_rng(2)
    program = get_backend(backend).compile(layers(3, ("rx", "ry")), noise)
    arguments = rng.normal(size=(2, 4)), WORDS, rng.normal(size=4)
    options = {"columns": [3, 1], "initial": random_states(rng, 2, 3, "complex")}
    expected = program.gradient(*arguments, method="central-difference", **options)
    assert expected.shape == (2, 2)
    assert_allclose(program.gradient(*arguments, **options), expected, atol=1e-8)
    assert_allclose(program.gradient(*arguments, shots=10**8, seed=0, **options), expected, atol=2e-3)


def test_the_sweep_is_charged_as_the_shifts_that_hardware_would_run():
    program, ledgers = get_backend("native").compile(layers(3, ("ry",))), {}
    for method in ("adjoint", "parameter-shift"):
        with Ledger().recording() as ledgers[method]:
            program.gradient(np.ones((5, 4)), ["Z0", "Z1", "X1"], [1, 2, 3], method=method, columns=[1])
    # Column 1 turns one plain gate (2 shifts) and one controlled gate (4), measured in two bases.
    assert ledgers["adjoint"].circuits == ledgers["parameter-shift"].circuits == 5 * 6 * 2
    assert ledgers["adjoint"].simulations == 5


@pytest.mark.parametrize(
    ("weights", "initial", "message"),
    [
        ([1, 2], None, "Weights must have shape"),
        ([1], np.eye(4)[:1], "shape"),
        ([1], np.ones((1, 8)), "length 1"),
    ],
)
def test_bad_weights_and_states_are_refused(weights, initial, message):
    program = get_backend("native").compile(layers(3, ("ry",)))
    with pytest.raises(InputError, match=message):
        program.gradient(np.ones((1, 4)), ["Z0"], weights, initial=initial)
