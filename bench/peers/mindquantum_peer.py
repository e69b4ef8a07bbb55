"""MindQuantum, in double precision. One parametric circuit is built once, and bound to each row in C++."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from bench.peers.simulators import Batch, with_angles

from qmlbench.backends.threads import thread_count
from qmlbench.circuits.circuit import Circuit
from qmlbench.records.base import Array

NAME = "MindQuantum"
# The error on each qubit at the start, and on each of a gate's qubits after it.
ErrorRates = tuple[list[float], list[tuple[float, ...]]]


def _program(circuit: Circuit, errors: ErrorRates | None = None) -> Any:
    """It counts qubits from the other end. Its `DepolarizingChannel` hangs on a density matrix in 0.12."""
    from mindquantum.core import circuit as circuits
    from mindquantum.core import gates

    program, last = circuits.Circuit(), circuit.qubits - 1

    def add_errors(qubits: Sequence[int], rates: Sequence[float]) -> None:
        for qubit, rate in zip(qubits, rates, strict=False):
            if rate:
                program.append(gates.PauliChannel(*[rate / 3] * 3).on(last - qubit))

    at_start, after_gates = errors or ([], [()] * len(circuit.gates))
    add_errors(range(circuit.qubits), at_start)
    names = (f"a{index}" for index in range(circuit.unshared().columns))
    for (gate, angle), rates in zip(with_angles(circuit, names), after_gates, strict=True):
        kind = gates.Rzz if gate.name == "rzz" else getattr(gates, gate.name.upper())
        wires = ([last - qubit for qubit in each] for each in (gate.targets, gate.controls))
        program.append((kind(*angle) if angle else kind).on(*wires))
        add_errors(gate.qubits, rates)
    return program


def _parity(circuit: Circuit, qubits: Sequence[int]) -> Any:
    from mindquantum.core.operators import Hamiltonian, QubitOperator

    return Hamiltonian(QubitOperator(" ".join(f"Z{circuit.qubits - 1 - qubit}" for qubit in qubits)))


def _row_by_row(circuit: Circuit, read: Callable[[Any], Any], errors: ErrorRates | None = None) -> Batch:
    from mindquantum.simulator import Simulator

    program, simulator = (
        _program(circuit, errors),
        Simulator("mqmatrix" if errors else "mqvector", circuit.qubits),
    )

    def run(angles: Array) -> Any:
        simulator.reset()
        simulator.apply_circuit(program, angles)
        return read(simulator)

    return lambda params: np.array([run(angles) for angles in circuit.gate_angles(params)])


def states(circuit: Circuit, errors: ErrorRates | None = None) -> Batch:
    """Vectors, or with `errors` density matrices."""
    return _row_by_row(circuit, lambda simulator: simulator.get_qs(), errors)


def noisy_expectations(circuit: Circuit, errors: ErrorRates) -> Batch:
    """Of Z on each qubit."""
    words = [_parity(circuit, [qubit]) for qubit in range(circuit.qubits)]
    return _row_by_row(
        circuit, lambda simulator: [simulator.get_expectation(word).real for word in words], errors
    )


def jacobian(circuit: Circuit, measured: Sequence[int]) -> Batch:
    """By its adjoint method, with the whole batch in one call that shares the rows among threads."""
    from mindquantum.simulator import Simulator

    differentiate = Simulator("mqvector", circuit.qubits).get_expectation_with_grad(
        _parity(circuit, measured), _program(circuit).as_encoder(), parallel_worker=thread_count()
    )
    return lambda params: differentiate(circuit.gate_angles(params))[1][:, 0].real @ circuit.angle_map[0].T
