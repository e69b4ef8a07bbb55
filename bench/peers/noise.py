"""The workloads under noise, against the density matrices of Aer and MindQuantum, and the cost of shots."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from bench.peers import mindquantum_peer
from bench.peers.gates import layered, random_rows
from bench.peers.sampled_pairs import difference_on_pairs, scaled_from_pairs
from bench.peers.simulators import Batch
from bench.peers.workload import OURS, Case

from qmlbench.backends.program import Noise
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.feature_maps import feature_map
from qmlbench.records.base import Array

NOISE = Noise(depolarizing=0.001, two_qubit_depolarizing=0.01)
_GRAM_SIZES = [("zz", 6, 200), ("iqp", 7, 200), ("zz", 8, 200)]


def _error_rates(circuit: Circuit, noise_first: bool) -> mindquantum_peer.ErrorRates:
    """The error on each qubit at the start, and on each of a gate's qubits after it.

    Aer is quickest with a noise model, which acts after gates. So earlier noise moves to the gate before.
    """
    rates = [NOISE.depolarizing_after(len(gate.qubits)) for gate in circuit.gates]
    coming, after = [0.0] * circuit.qubits, list[tuple[float, ...]]()
    for gate, rate in zip(circuit.gates[::-1], rates[::-1], strict=True):
        after.append(tuple(coming[qubit] if noise_first else rate for qubit in gate.qubits))
        for qubit in gate.qubits if noise_first else ():
            coming[qubit] = rate
    return coming, after[::-1]


def _aer_pairs(circuit: Circuit, params: Array) -> Callable[[Array, Array], Array]:
    program = get_backend("aer").compile(circuit.then(circuit.inverse()), NOISE)

    def save(ended: Any) -> None:
        ended.save_amplitudes_squared([0], label="zeros")

    return lambda rows, columns: np.ravel(
        [saved["zeros"] for saved in program.run(np.hstack([params[rows], params[columns]]), save)]
    )


def _aer_matrices(circuit: Circuit, noise_first: bool) -> Batch:
    from qmlbench.backends.aer_backend import AerProgram

    at_start, after_gates = _error_rates(circuit, noise_first)
    struck = np.flatnonzero(at_start).tolist()
    idling = tuple(Gate("rz", (qubit,), Angle()) for qubit in struck)

    class WithTheseErrors(AerProgram):
        def _rates(self) -> list[tuple[float, ...]]:
            return [(at_start[qubit],) for qubit in struck] + after_gates

    def save(ended: Any) -> None:
        ended.save_density_matrix(label="matrix")

    program = WithTheseErrors(get_backend("aer"), replace(circuit, gates=idling + circuit.gates), NOISE)
    return lambda params: np.array([saved["matrix"].data.ravel("K") for saved in program.run(params, save)])


def _mindquantum_matrices(circuit: Circuit, noise_first: bool) -> Batch:
    return mindquantum_peer.states(circuit, _error_rates(circuit, noise_first))


def _two_simulations(
    build: Callable[[Circuit, bool], Batch], circuit: Circuit, params: Array
) -> Callable[[], Array]:
    """Our own method. Depolarising is its own adjoint, so the reading evolves as a state would."""
    sides = [build(circuit, noise_first) for noise_first in (False, True)]

    def gram() -> Array:
        states, readings = (run(params).reshape(len(params), -1).view(float) for run in sides)
        entries = states @ readings.T
        return np.triu(entries) + np.triu(entries, 1).T

    return gram


def _our_gram(name: str, X: Array) -> Callable[[], Array]:
    from qmlbench import QuantumKernel

    return partial(QuantumKernel(name, noise=NOISE).measure, X)


def _pairs_case(name: str, qubits: int, rows: int) -> Case:
    encoding, X = feature_map(name, qubits), random_rows(rows, qubits)
    peer, entrant = scaled_from_pairs(
        "Aer", partial(_aer_pairs, encoding.circuit, encoding.lift(X)), rows, 2 ** (14 - qubits)
    )
    return Case(
        name=f"Noisy Gram, pair by pair, {name}, {qubits} qubits, {rows} rows",
        entrants={OURS: partial(_our_gram, name, X), peer: entrant},
        target=500,
        difference=difference_on_pairs,
        limit_s=40,
    )


def _gram_case(name: str, qubits: int, rows: int) -> Case:
    encoding, X = feature_map(name, qubits), random_rows(rows, qubits)
    return Case(
        name=f"Noisy Gram, two simulations a row, {name}, {qubits} qubits, {rows} rows",
        entrants={
            OURS: partial(_our_gram, name, X),
            **{
                peer: partial(_two_simulations, build, encoding.circuit, encoding.lift(X))
                for peer, build in (("Aer", _aer_matrices), (mindquantum_peer.NAME, _mindquantum_matrices))
            },
        },
        target=5,
        limit_s=120,
    )


def _expectations_case(kind: str, qubits: int, layers: int, rows: int) -> Case:
    circuit = layered(kind, qubits, layers)
    params = np.pi * random_rows(rows, circuit.columns)

    def on(backend: str) -> Callable[[], Array]:
        words = [f"Z{qubit}" for qubit in range(qubits)]
        return partial(get_backend(backend).compile(circuit, NOISE).expectations, params, words)

    def mindquantum() -> Callable[[], Array]:
        return partial(mindquantum_peer.noisy_expectations(circuit, _error_rates(circuit, False)), params)

    return Case(
        name=f"Noisy expectations, {layers} x {kind}, {qubits} qubits, {rows} rows",
        entrants={OURS: partial(on, "native"), "Aer": partial(on, "aer"), mindquantum_peer.NAME: mindquantum},
        target=5,
        limit_s=30,
    )


def _shots_case(bandwidth: float, *, repaired: bool) -> Case:
    """The yardstick is our own exact matrix. A small bandwidth makes the sampled one indefinite."""
    X = random_rows(1000, 8)

    def entrant(shots: int | None) -> Callable[[], Array]:
        from qmlbench import QuantumKernel

        kernel = QuantumKernel("zz", bandwidth=bandwidth, shots=shots, random_state=0)
        return partial(kernel if repaired else kernel.measure, X)

    form = "repaired" if repaired else "as measured"
    return Case(
        name=f"Gram with 1,000 shots, {form}, bandwidth {bandwidth:g}, 8 qubits, 1000 rows",
        entrants={OURS: partial(entrant, 1000), "exact": partial(entrant, None)},
        target=1 / 4,
        tolerance=0.1,  # six standard errors of an entry near 1/2
    )


def shots_cases() -> list[Case]:
    return [_shots_case(bandwidth, repaired=repaired) for repaired in (False, True) for bandwidth in (2, 0.1)]


def pair_cases() -> list[Case]:
    return [_pairs_case(*size) for size in _GRAM_SIZES]


def gram_cases() -> list[Case]:
    return [_gram_case(*size) for size in _GRAM_SIZES]


def expectation_cases() -> list[Case]:
    sizes = [("ry-cnot", 4, 4, 256), ("ry-rz-cnot", 6, 4, 128), ("rot-cz", 8, 3, 64), ("rx-rzz", 10, 2, 16)]
    return [_expectations_case(*size) for size in sizes]
