"""Noisy gates as Pauli transfer matrices, which are real and mostly zero.

Entry (p, q) says how much the coefficient of Pauli word q before the gate adds to that of p after it. Words
count in base 4 over I, X, Y and Z, and the first qubit is the most significant digit.
A matrix depends on at most one angle, and is held as its terms in the sense of `backends/waves.py`.
"""

from functools import cache, lru_cache, reduce
from typing import NamedTuple

import numpy as np

from qmlbench.backends.program import Noise
from qmlbench.backends.waves import SAMPLE_ANGLES, TERMS, wave_terms
from qmlbench.circuits.circuit import Angle, Circuit, Gate, qubits_of, written_gates
from qmlbench.circuits.gate_matrices import X, Y, Z, controlled_matrices, renumbered, widened
from qmlbench.records.base import Array

_COST_OF_A_ROW = 2  # of writing one coefficient, in multiply-adds
_NO_NOISE = Noise()


class Transfer(NamedTuple):
    qubits: tuple[int, ...]
    terms: Array  # (TERMS, 4**qubits, 4**qubits)
    angle: Angle | None  # None if only the first term is not zero

    @property
    def cost(self) -> float:
        """Multiply-adds for each coefficient of a state."""
        return np.count_nonzero(self.terms.any(axis=0)) / self.terms.shape[1] + _COST_OF_A_ROW


def transfers(circuit: Circuit, noise: Noise, *, reading: bool) -> list[Transfer]:
    """The steps that turn the vector (1, 0, 0, ...) into the circuit's noisy state.

    With `reading` they give instead the observable that compute-uncompute measures on another row's state:
    the reading of all zeros, carried back through the noisy inverse of this circuit. That applies our own
    gates in their own order, each after the transpose of its noise. The overlap is the vectors' dot product.
    """
    start = np.zeros((TERMS, 4, 4))
    start[0, [0, 3], 0] = (0.5, 0.5 - noise.readout) if reading else (1, 1)
    steps = [Transfer((qubit,), start, None) for qubit in range(circuit.qubits)]
    for pieces in written_gates(circuit.gates):
        acting = [gate for gate in pieces if gate.qubits]
        if len(acting) == 1:
            steps.append(_transfer(acting[0], noise, reading))
        else:
            turns, errors = list(map(ideal_transfer, acting)), _errors(acting, noise, reading)
            steps += errors + turns if reading else turns + errors
    return fused(steps)


def ideal_transfer(gate: Gate) -> Transfer:
    return _transfer(gate, _NO_NOISE, reading=False)


def constant_transfer(qubits: tuple[int, ...], matrix: Array) -> Transfer:
    return Transfer(qubits, wave_terms(matrix[None]), None)


def _transfer(gate: Gate, noise: Noise, reading: bool) -> Transfer:
    terms = _noisy_terms(renumbered(gate, gate.qubits, 0), noise, reading)
    return Transfer(gate.qubits, terms, gate.angle if gate.is_parametric else None)


def _errors(pieces: list[Gate], noise: Noise, reading: bool) -> list[Transfer]:
    """The noise of a gate in several pieces, as a step for each of its qubits."""
    qubits = qubits_of(pieces)
    channel = _channel(noise, len(qubits))
    return [constant_transfer((qubit,), channel.T if reading else channel) for qubit in qubits]


@lru_cache(maxsize=128)
def _noisy_terms(gate: Gate, noise: Noise, reading: bool) -> Array:
    width = len(gate.qubits)
    unitaries = controlled_matrices(gate, SAMPLE_ANGLES[:, None])[:, None]
    words = _pauli_words(width)
    images = (unitaries @ words @ unitaries.conj().swapaxes(2, 3)).reshape(len(unitaries), len(words), -1)
    samples = (words.reshape(len(words), -1).conj() @ images.swapaxes(1, 2)).real / 2**width
    terms = wave_terms(samples)
    channels = reduce(np.kron, [_channel(noise, width)] * width)
    return terms @ channels.T if reading else channels @ terms


@cache
def _pauli_words(width: int) -> Array:
    return reduce(np.kron, [np.array([np.eye(2), X, Y, Z])] * width)


def _channel(noise: Noise, gate_qubits: int) -> Array:
    """Depolarising shrinks X, Y and Z alike. Damping shrinks them further, and moves Z towards 1."""
    shrink, kept = 1 - 4 * noise.depolarizing_after(gate_qubits) / 3, 1 - noise.amplitude_damping
    channel = np.diag([1, shrink * kept**0.5, shrink * kept**0.5, shrink * kept])
    channel[3, 0] = noise.amplitude_damping
    return channel


def fused(steps: list[Transfer]) -> list[Transfer]:
    """Multiplies neighbouring steps together wherever that saves work."""
    kept: dict[int, Transfer] = {}
    latest: dict[int, int] = {}  # for each qubit, the key of the last step on it
    for key, step in enumerate(steps):
        earlier = sorted({latest.get(qubit, -1) for qubit in step.qubits})
        if len(earlier) == 1 and earlier[0] in kept and (both := _product(kept[earlier[0]], step)):
            kept[earlier[0]] = both
            continue
        for other in filter(kept.__contains__, earlier):
            can_move_here = all(
                qubit in step.qubits and latest[qubit] == other for qubit in kept[other].qubits
            )
            if can_move_here and (both := _product(kept[other], step)):
                step = both
                del kept[other]
        kept[key] = step
        latest |= dict.fromkeys(step.qubits, key)
    return list(kept.values())


def _product(first: Transfer, second: Transfer) -> Transfer | None:
    """One step for two, of which one lies within the other's qubits. None if it gains nothing."""
    if first.angle and second.angle:
        return None
    qubits = max(first.qubits, second.qubits, key=len)
    before, after = (widened(step.terms, step.qubits, qubits, levels=4) for step in (first, second))
    both = Transfer(
        qubits, after[0] @ before if first.angle else after @ before[0], first.angle or second.angle
    )
    return both if both.cost <= first.cost + second.cost else None
