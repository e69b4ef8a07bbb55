"""Each planted fault must fail the conformance test that is meant for it."""

from dataclasses import replace

import numpy as np
import pytest

from qmlbench.backends.conformance import ALL_NOISE, BackendConformance
from qmlbench.backends.numpy_backend import ArrayProgram, NumpyBackend
from qmlbench.circuits.circuit import Angle

SUITE = BackendConformance()


def changing_gates(change):
    class Faulty(NumpyBackend):
        def _compile(self, circuit, noise):
            gates = tuple(filter(None, (change(gate, circuit.qubits) for gate in circuit.gates)))
            return ArrayProgram(self, replace(circuit, gates=gates), noise)

    return Faulty()


def overriding(**methods):
    program = type("FaultyProgram", (ArrayProgram,), methods)
    return type("Faulty", (NumpyBackend,), {"_compile": lambda *arguments: program(*arguments)})()


def mirrored(gate, qubits):
    targets, controls = (tuple(qubits - 1 - q for q in part) for part in (gate.targets, gate.controls))
    return replace(gate, targets=targets, controls=controls)


def nudged(gate, _):
    return replace(gate, angle=Angle(gate.angle.terms, gate.angle.offset + 1e-9)) if gate.angle else gate


def rounded_shots(program, rows, qubits, shots, rng):
    return np.rint(program._probabilities(rows, qubits) * shots).astype(int)


def same_stream_for_each_row(program, rows, qubits, shots, rng):
    seed = rng.integers(2**32)
    return np.vstack(
        [ArrayProgram._sample(program, r[None], qubits, shots, np.random.default_rng(seed)) for r in rows]
    )


def changing_noise(**changes):
    class Faulty(NumpyBackend):
        def _compile(self, circuit, noise):
            return ArrayProgram(self, circuit, noise.model_copy(update=changes))

    return Faulty()


FAULTS = {
    "reversed qubits": (
        changing_gates(mirrored),
        SUITE.test_qubit_zero_is_the_most_significant_bit_and_idle_qubits_stay,
    ),
    "angles off by 1e-9": (changing_gates(nudged), SUITE.test_jacobian_of_every_gate),
    "no global phase": (
        changing_gates(lambda gate, _: gate if gate.qubits else None),
        SUITE.test_amplitudes_of_every_gate_under_controls,
    ),
    "states negated": (
        overriding(_states=lambda self, rows: -ArrayProgram._states(self, rows)),
        SUITE.test_generated_circuits,
    ),
    "third control dropped": (
        changing_gates(lambda gate, _: replace(gate, controls=gate.controls[:2])),
        SUITE.test_amplitudes_of_every_gate_under_controls,
    ),
    "dense targets reversed": (
        changing_gates(lambda gate, _: replace(gate, targets=gate.targets[::-1])),
        SUITE.test_expectations_probabilities_and_overlaps,
    ),
    "single precision": (
        overriding(_states=lambda self, rows: ArrayProgram._states(self, rows).astype(np.complex64)),
        SUITE.test_a_deep_circuit,
    ),
    "shots without chance": (overriding(_sample=rounded_shots), SUITE.test_shot_noise_has_binomial_variance),
    "rows share shots": (
        overriding(_sample=same_stream_for_each_row),
        SUITE.test_shots_follow_the_probabilities_and_the_seed,
    ),
    "noise ignored": (changing_noise(depolarizing=0), SUITE.test_noise_is_applied_or_refused),
    "no noise on controls": (
        overriding(
            _apply_channel=lambda self, states, channel, qubits: ArrayProgram._apply_channel(
                self, states, channel, qubits[-1:]
            )
        ),
        SUITE.test_noise_is_applied_or_refused,
    ),
    "one error for all gates": (
        changing_noise(two_qubit_depolarizing=None),
        SUITE.test_two_qubit_error_and_damping_in_closed_form,
    ),
    "no damping": (
        changing_noise(amplitude_damping=0),
        SUITE.test_two_qubit_error_and_damping_in_closed_form,
    ),
    "overlap of two noisy states": (
        overriding(_evolve_reading=ArrayProgram._evolve),
        lambda backend: SUITE.test_noisy_overlaps_are_those_of_compute_uncompute(backend, ALL_NOISE),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_caught(fault):
    backend, check = FAULTS[fault]
    with pytest.raises(AssertionError):
        check(backend)
