"""The workloads under noise, against Qiskit Aer's density-matrix simulator."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from bench.peers.gates import layered, random_rows
from bench.peers.sampled_pairs import difference_on_pairs, scaled_from_pairs
from bench.peers.simulators import gate_label, with_angles
from bench.peers.workload import OURS, Case

from qmlbench.backends.program import Noise
from qmlbench.backends.registry import get_backend
from qmlbench.backends.threads import thread_count
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.feature_maps import feature_map
from qmlbench.records.base import Array

NOISE = Noise(depolarizing=0.001, two_qubit_depolarizing=0.01)
_GRAM_SIZES = [("zz", 6, 200), ("iqp", 7, 200), ("zz", 8, 200)]


def _aer_batch(
    circuit: Circuit, save: Callable[[Any], object], *, noise_first: bool = False
) -> Callable[[Array], list[Any]]:
    """Runs all rows as one job, bound inside Aer and shared among its threads. Returns what each saved."""
    from qiskit.circuit import ParameterVector, QuantumCircuit
    from qiskit_aer import AerSimulator
    from qiskit_aer.noise import depolarizing_error

    # Aer's parameter is the probability of complete mixing, which is 4/3 of that of an error.
    one, two = (depolarizing_error(4 / 3 * NOISE.depolarizing_after(width), 1) for width in (1, 2))
    errors = {1: one.to_instruction(), 2: two.tensor(two).to_instruction()}
    program, symbols = QuantumCircuit(circuit.qubits), ParameterVector("a", circuit.unshared().columns)
    for gate, angle in with_angles(circuit, symbols):
        if noise_first:
            program.append(errors[len(gate.qubits)], gate.qubits)
        getattr(program, gate_label(gate))(*angle, *gate.qubits)
        if not noise_first:
            program.append(errors[len(gate.qubits)], gate.qubits)
    save(program)
    simulator = AerSimulator(
        method="density_matrix", max_parallel_threads=thread_count(), max_parallel_experiments=0
    )

    def run(params: Array) -> list[Any]:
        bindings = dict(zip(symbols, circuit.gate_angles(params).T.tolist(), strict=True))
        result = simulator.run(program, parameter_binds=[bindings], shots=1).result()
        return [[value for _, value in sorted(result.data(row).items())] for row in range(len(params))]

    return run


def _aer_pairs(circuit: Circuit, params: Array) -> Callable[[Array, Array], Array]:
    run = _aer_batch(circuit.then(circuit.inverse()), lambda program: program.save_amplitudes_squared([0]))
    return lambda rows, columns: np.ravel(run(np.hstack([params[rows], params[columns]])))


def _aer_two_simulations(circuit: Circuit, params: Array) -> Callable[[], Array]:
    """Our own method. Depolarising is its own adjoint, so the reading evolves as a state would."""
    sides = [
        _aer_batch(circuit, lambda program: program.save_density_matrix(), noise_first=first)
        for first in (False, True)
    ]

    def gram() -> Array:
        states, readings = (
            np.array([saved[0].data.ravel("K") for saved in run(params)]).view(float) for run in sides
        )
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
            "Aer": partial(_aer_two_simulations, encoding.circuit, encoding.lift(X)),
        },
        target=5,
        limit_s=60,
    )


def _expectations_case(kind: str, qubits: int, layers: int, rows: int) -> Case:
    circuit = layered(kind, qubits, layers)
    params = np.pi * random_rows(rows, circuit.columns)

    def ours() -> Callable[[], Array]:
        words = [f"Z{qubit}" for qubit in range(qubits)]
        return partial(get_backend().compile(circuit, NOISE).expectations, params, words)

    def aer() -> Callable[[], Any]:
        from qiskit.quantum_info import Pauli

        def save(program: Any) -> None:
            for qubit in range(qubits):
                program.save_expectation_value(Pauli("Z"), [qubit], label=f"Z{qubit}")

        return partial(_aer_batch(circuit, save), params)

    return Case(
        name=f"Noisy expectations, {layers} x {kind}, {qubits} qubits, {rows} rows",
        entrants={OURS: ours, "Aer": aer},
        target=5,
        limit_s=30,
    )


def pair_cases() -> list[Case]:
    return [_pairs_case(*size) for size in _GRAM_SIZES]


def gram_cases() -> list[Case]:
    return [_gram_case(*size) for size in _GRAM_SIZES]


def expectation_cases() -> list[Case]:
    sizes = [("ry-cnot", 4, 4, 256), ("ry-rz-cnot", 6, 4, 128), ("rot-cz", 8, 3, 64), ("rx-rzz", 10, 2, 16)]
    return [_expectations_case(*size) for size in sizes]
