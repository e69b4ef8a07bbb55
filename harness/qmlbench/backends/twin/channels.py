"""A routed circuit and its device's errors, as the steps that the noisy engine of `native` runs.

Gates have the errors that Qiskit Aer's `NoiseModel.from_backend` gives them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression, ParameterVector
from qiskit.quantum_info import Operator

from qmlbench.backends.native.noisy.transfer import Transfer, constant_transfer, fused, ideal_transfer
from qmlbench.backends.twin.calibration import Calibration
from qmlbench.backends.twin.routing import Route, turn_to_read
from qmlbench.circuits.circuit import Angle, Circuit, Gate, Unitary
from qmlbench.records.base import Array

_ZERO = np.array([1.0, 0, 0, 1])  # the Pauli expectations of |0>
_UNREAD = np.array([1.0, 0, 0, 0])  # the observable of a qubit whose reading does not matter


def state_steps(route: Route, angles: Sequence[Angle]) -> list[Transfer]:
    """To the state before any reading. `angles` stand for the route's parameters.

    The engine's qubit q is `route.qubits[q]`, which is where the circuit's own qubit q ends.
    """
    starts = [_starting_as(place, _ZERO) for place in range(len(route.qubits))]
    return fused([*starts, *_steps(route.calibration, route.isa, route.qubits, _named(route, angles))])


def measuring_steps(route: Route, flips: Array) -> list[Transfer]:
    """From a state to the vector whose entry for a Pauli word is the mean that the device would measure."""
    steps = []
    for place, qubit in enumerate(route.ends):
        rows = [_UNREAD]
        for axis in "XYZ":
            row = _sign_read(flips[place])
            turn = turn_to_read(route.calibration, qubit, axis)
            for step in reversed(list(_steps(route.calibration, turn, (qubit,), {}))):
                row = row @ step.terms[0]
            rows.append(row)
        steps.append(constant_transfer((place,), np.array(rows)))
    return steps


def reading_steps(route: Route, angles: Sequence[Angle], flips: Array) -> list[Transfer]:
    """To the observable "all zeros are read after the inverse route", carried back to where that starts."""
    back = route.inverse
    zeros = {qubit: (_UNREAD + _sign_read(own)) / 2 for qubit, own in zip(back.ends, flips, strict=True)}
    starts = [_starting_as(place, zeros.get(qubit, _UNREAD)) for place, qubit in enumerate(route.qubits)]
    steps = list(_steps(route.calibration, back.isa, route.qubits, _named(back, angles)))
    return fused([*starts, *(step._replace(terms=step.terms.swapaxes(1, 2)) for step in reversed(steps))])


def relaxation(calibration: Calibration, qubit: int, seconds: float) -> Array:
    along, across = np.exp(-seconds / np.array(calibration.lifetimes(qubit)))
    matrix = np.diag([1, across, across, along])
    matrix[3, 0] = 1 - along
    return matrix


@lru_cache(maxsize=4096)
def gate_error(calibration: Calibration, gate: str, qubits: tuple[int, ...]) -> Array:
    """Joint depolarising and then relaxation, which together have the error that the device reports."""
    (error, seconds), size = calibration.error_and_seconds(gate, qubits), 2 ** len(qubits)
    relaxed = reduce(np.kron, [relaxation(calibration, qubit, seconds) for qubit in qubits])
    fidelity = (np.trace(relaxed) / size + 1) / (size + 1)
    excess = min(error, size / (size + 1)) - (1 - fidelity)
    mixing = min(size * excess / (size * fidelity - 1), size**2 / (size**2 - 1)) if excess > 0 else 0.0
    return relaxed @ np.diag([1] + [1 - mixing] * (size**2 - 1))


def _sign_read(flips: Array) -> Array:
    """The observable that counts a reading of 0 as 1, and a reading of 1 as -1."""
    zero_as_one, one_as_zero = flips
    return np.array([one_as_zero - zero_as_one, 0, 0, 1 - zero_as_one - one_as_zero])


def _starting_as(place: int, vector: Array) -> Transfer:
    return constant_transfer((place,), np.outer(vector, _UNREAD))


def _named(route: Route, angles: Sequence[Angle]) -> dict[Any, Angle]:
    return dict(zip(route.parameters, angles, strict=True))


def _steps(
    calibration: Calibration, isa: QuantumCircuit, qubits: Sequence[int], angles: Mapping[Any, Angle]
) -> Iterator[Transfer]:
    for instruction in isa.data:
        physical = tuple(isa.find_bit(qubit).index for qubit in instruction.qubits)
        if instruction.name == "barrier" or physical[0] not in qubits:  # the rest of the device only idles
            continue
        places = tuple(map(qubits.index, physical))
        if instruction.name == "delay":
            seconds = instruction.operation.duration * calibration.target.dt
            yield constant_transfer(places, relaxation(calibration, physical[0], seconds))
            continue
        error = gate_error(calibration, instruction.name, physical)
        if instruction.is_parameterized():
            for gate in _turns(instruction.operation, angles):
                yield ideal_transfer(gate.moved_to(places))
            yield constant_transfer(places, error)
        else:
            matrix = Unitary.of(Operator(instruction.operation).reverse_qargs().data)
            ideal = ideal_transfer(Gate("unitary", places, unitary=matrix))
            yield constant_transfer(places, error @ ideal.terms[0])


def _turns(operation: Any, angles: Mapping[Any, Angle]) -> Iterator[Gate]:
    """A device's gate as ours, each turned by at most one of the route's parameters."""
    for gate in _as_our_gates(operation.base_class, len(operation.params), operation.num_qubits):
        if not gate.is_parametric:
            yield gate
            continue
        assert gate.angle is not None
        total: Any = gate.angle.offset + sum(
            scale * operation.params[place] for place, scale in gate.angle.terms
        )
        symbols = sorted(total.parameters, key=str) if isinstance(total, ParameterExpression) else []
        offset = float(total.bind(dict.fromkeys(symbols, 0)) if symbols else total)
        yield replace(gate, angle=Angle(offset=offset))
        for symbol in symbols:
            if rate := complex(total.gradient(symbol)).real:
                terms = tuple((column, rate * scale) for column, scale in angles[symbol].terms)
                yield replace(gate, angle=Angle(terms, rate * angles[symbol].offset))


@cache
def _as_our_gates(kind: type, parameters: int, qubits: int) -> list[Gate]:
    alone = QuantumCircuit(qubits)
    alone.append(kind(*ParameterVector("p", parameters)), range(qubits))
    return [gate for gate in Circuit.from_qiskit(alone).gates if gate.qubits]
