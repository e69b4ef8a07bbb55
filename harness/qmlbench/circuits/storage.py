"""A converted circuit as plain data, so that a stored model needs neither the user's code nor their SDK."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from qmlbench.circuits.circuit import Angle, Circuit, Gate, Piece, Unitary
from qmlbench.circuits.formulas.columns import FeatureColumns, Results, Step
from qmlbench.circuits.formulas.functions import BY_NAME
from qmlbench.circuits.lifting import Lifted
from qmlbench.circuits.pauli import Observable
from qmlbench.errors import InputError
from qmlbench.records.base import Array

CIRCUIT_KEY = "circuit_json"


def circuit_json(lifted: Lifted) -> str:
    """The circuit as JSON. Equal circuits give equal text in every process, so it can be hashed."""
    rare = {
        "wires": lifted.wires,
        "routed_from": lifted.circuit.routed_from,
        "prepares_state": lifted.circuit.prepares_state,
        "defers_measurements": lifted.circuit.defers_measurements,
        "postprocessing": lifted.postprocessing and _plain_results(lifted.postprocessing),
    }
    return json.dumps(
        {
            "qubits": lifted.circuit.qubits,
            "symbols": lifted.symbols,
            "steps": _plain_steps(lifted.parameters),
            "gates": [_plain_gate(gate) for gate in lifted.circuit.gates],
            "observables": lifted.observables,
            **{key: value for key, value in rare.items() if value},
        },
        default=int,  # a qubit's number may be one of NumPy's integers
    )


def with_plain_columns(circuit: Circuit) -> Lifted:
    """A circuit in the form that is stored, with each column as a symbol of its own."""
    return Lifted(circuit, FeatureColumns(tuple(f"x{column}" for column in range(circuit.columns)), ()))


def circuit_arrays(lifted: Lifted) -> dict[str, Array]:
    """One array of bytes, to be stored among a model's own."""
    return {CIRCUIT_KEY: np.frombuffer(circuit_json(lifted).encode(), dtype=np.uint8)}


def circuit_from_arrays(arrays: Mapping[str, Array]) -> Lifted:
    """Undo `circuit_arrays`. Functions are looked up in a fixed table, and nothing is imported or run."""
    try:
        stored = json.loads(arrays[CIRCUIT_KEY].tobytes())
        steps = _steps(stored["steps"])
        circuit = Circuit(
            qubits=stored["qubits"],
            gates=tuple(_gate(*gate) for gate in stored["gates"]),
            columns=len(stored["symbols"]) + len(steps),
            routed_from=tuple(stored.get("routed_from", ())),
            prepares_state=stored.get("prepares_state", False),
            defers_measurements=stored.get("defers_measurements", False),
        )
        observables = tuple(
            Observable(tuple(map(tuple, terms)), constant) for terms, constant in stored["observables"]
        )
        return Lifted(
            circuit,
            FeatureColumns(tuple(stored["symbols"]), steps),
            observables,
            tuple(stored.get("wires", ())),
            _results(*stored["postprocessing"]) if "postprocessing" in stored else None,
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The stored circuit is damaged: {error!r}.") from error


def _plain_angle(angle: Angle) -> list[Any]:
    return [angle.terms, angle.offset]


def _plain_steps(columns: FeatureColumns) -> list[Any]:
    return [[step.function.__name__, list(map(_plain_angle, step.arguments))] for step in columns.steps]


def _plain_results(results: Results) -> list[Any]:
    return [results.columns.names, _plain_steps(results.columns), list(map(_plain_angle, results.angles))]


def _plain_gate(gate: Gate) -> list[Any]:
    matrix = gate.unitary.matrix.view(np.float64).tolist() if gate.unitary else None
    plain = [gate.name, gate.targets, gate.controls, _plain_angle(gate.angle) if gate.angle else None, matrix]
    return plain if gate.piece == "whole" else [*plain, gate.piece]


def _angle(plain: list[Any]) -> Angle:
    terms, offset = plain
    return Angle(tuple(map(tuple, terms)), offset)


def _steps(plain: list[Any]) -> tuple[Step, ...]:
    return tuple(Step(BY_NAME[name], tuple(map(_angle, angles))) for name, angles in plain)


def _results(names: list[str], steps: list[Any], angles: list[Any]) -> Results:
    return Results(FeatureColumns(tuple(names), _steps(steps)), tuple(map(_angle, angles)))


def _gate(
    name: str, targets: list[int], controls: list[int], angle: Any, matrix: Any, piece: Piece = "whole"
) -> Gate:
    unitary = Unitary.of(np.array(matrix, dtype=np.float64).view(np.complex128)) if matrix else None
    return Gate(name, tuple(targets), _angle(angle) if angle else None, tuple(controls), unitary, piece)
