"""Conversion of a PennyLane function, by calling it once on symbols and reading the gates that it queues."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import autoray
import numpy as np
import pennylane as qml

from qmlbench.circuits.circuit import Gate, Unitary, as_one_gate
from qmlbench.circuits.encoding import undone
from qmlbench.circuits.from_qasm import standard_gate
from qmlbench.circuits.lifting import (
    MAX_DENSE_QUBITS,
    USUAL_FEATURE_NAMES,
    Formulas,
    Lifted,
    global_phase,
    unconvertible,
    under_controls,
)
from qmlbench.circuits.pauli import Observable
from qmlbench.circuits.state_preparation import preparation_angles, preparation_circuit
from qmlbench.circuits.traced import Imaginary, Traced, angle_of, traced_array
from qmlbench.errors import InputError, unknown_name

# PennyLane picks its array library by the type of each number.
autoray.register_backend(Traced, "numpy")
autoray.register_backend(Imaginary, "numpy")

_STANDARD = {
    **{getattr(qml, name): name.lower() for name in ("X", "Y", "Z", "H", "S", "T", "SX", "SWAP")},
    **{getattr(qml, name): name.lower() for name in ("RX", "RY", "RZ", "U1", "U2", "U3")},
    qml.PhaseShift: "phase",
    qml.IsingXX: "rxx",
    qml.IsingYY: "ryy",
    qml.IsingZZ: "rzz",
}


def lift_pennylane(
    function: Any, features: int, weight_shape: Any = None, row_name: str | None = None
) -> Lifted:
    """Convert a function or QNode of a row x, or of x and weights if `weight_shape` is given.

    The symbols are x[0], x[1] and so on, followed by the weights in row-major order.
    """
    formulas = Formulas()
    arguments = _arguments(function, formulas, features, weight_shape, row_name)
    name = getattr(function, "__name__", "function")
    try:
        if isinstance(function, qml.QNode):
            tape = qml.workflow.construct_tape(function, level="user")(*arguments.args, **arguments.kwargs)
        else:
            tape = qml.tape.make_qscript(function)(*arguments.args, **arguments.kwargs)
    except Exception as error:  # the user's code may raise anything
        shapes = " and ".join(f"{key} of shape {value.shape}" for key, value in arguments.arguments.items())
        raise unconvertible(f"{name}, called with {shapes}", f"{type(error).__name__}: {error}") from error
    if not tape.operations:
        raise unconvertible(name, "it applies no PennyLane gate")
    converter = _Converter(_wires(function, tape), formulas)
    with qml.QueuingManager.stop_recording():
        gates = converter.convert(tape.operations)
        observables = () if weight_shape is None else converter.observables(tape.measurements)
    lifted = formulas.finish(len(converter.places), gates, formulas.symbols)
    _require_use(lifted, features, arguments.arguments.values())
    return replace(lifted, observables=observables)


def _arguments(
    function: Any, formulas: Formulas, features: int, weight_shape: Any, row_name: str | None
) -> inspect.BoundArguments:
    """Symbols for the function's arguments. The row is `row_name`, one with a usual name, or the first."""
    signature = inspect.signature(function.func if isinstance(function, qml.QNode) else function)
    named = [p for p in signature.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if not named:
        raise InputError("A PennyLane function must take a row of features, x.")
    if row_name is None:
        row = next((p for p in named if p.name.lower() in USUAL_FEATURE_NAMES), named[0])
    elif row_name in signature.parameters:
        row = signature.parameters[row_name]
    else:
        raise unknown_name("argument", row_name, signature.parameters)
    others = [p for p in named if p is not row]
    if weight_shape is None or isinstance(weight_shape, Mapping):
        shapes = dict(weight_shape or {})
    else:
        shapes = {others[0].name if others else "weights": weight_shape}
    if missing := [p.name for p in others if p.default is p.empty and p.name not in shapes]:
        raise InputError(
            f"The PennyLane function also takes {', '.join(missing)}. A feature map takes the row alone, and "
            "a model needs `weight_shape`: a shape, or a dictionary of shapes by argument."
        )
    if unknown := shapes.keys() - {p.name for p in others}:
        raise InputError(f"The PennyLane function has no weights: it does not take {min(unknown)!r}.")
    values = {row.name: traced_array(formulas, "x", (features,))}
    values |= {name: traced_array(formulas, name, _checked_shape(shape)) for name, shape in shapes.items()}
    return inspect.BoundArguments(signature, values)


def _checked_shape(shape: Any) -> tuple[int, ...]:
    sizes = tuple(shape) if isinstance(shape, Iterable) else (shape,)
    if not all(isinstance(size, int | np.integer) and size > 0 for size in sizes):
        raise InputError(f"`weight_shape` must hold whole numbers of at least 1, not {shape!r}.")
    return sizes


def _wires(function: Any, tape: Any) -> list[Any]:
    """A QNode's are its device's. Otherwise numbered wires are sorted, and named ones come as first used."""
    declared = function.device.wires if isinstance(function, qml.QNode) else None
    if declared is None:
        is_numbered = all(isinstance(wire, int | np.integer) for wire in tape.wires)
        return sorted(tape.wires) if is_numbered else list(tape.wires)
    if outside := [wire for wire in tape.wires if wire not in declared]:
        raise InputError(f"The QNode uses wires {outside}, which its device does not have.")
    return list(declared)


def _require_use(lifted: Lifted, features: int, arguments: Iterable[Any]) -> None:
    """Indexing hides a row or a shape that is too long. Gaps within the weights are common, and harmless."""
    angles = [gate.angle for gate in lifted.circuit.gates if gate.angle]
    angles += [angle for step in lifted.parameters.steps for angle in step.arguments]
    read = {lifted.symbols[c] for angle in angles for c, _ in angle.terms if c < len(lifted.symbols)}
    if unread := [name for name in lifted.symbols[:features] if name not in read]:
        raise InputError(f"The data has {features} features, but the PennyLane function ignores {unread[0]}.")
    start = features
    for weights in list(arguments)[1:]:
        names = np.reshape(lifted.symbols[start : start + weights.size], weights.shape or 1)
        start += weights.size
        if read.isdisjoint(names[-1:].ravel()):
            raise InputError(
                f"The weight shape {weights.shape} is too large: the function never reads {names.flat[-1]}."
            )


def _pauli_rotations(exponential: Any) -> list[Any]:
    """exp(i t H) as a rotation for each Pauli word of H, which is exact only if the words commute."""
    words, time = exponential.base.pauli_rep, exponential.coeff.imag
    if words is None or not all(first.commutes_with(second) for first, second in combinations(words, 2)):
        raise unconvertible(
            f"PennyLane's {exponential.name}", "use commuting Pauli words, or qml.ApproxTimeEvolution"
        )
    return [
        qml.PauliRot(-2 * time * scale, "".join(word.values()), list(word))
        if word
        else qml.GlobalPhase(-time * scale)
        for word, scale in zip(words, np.real_if_close(list(words.values())), strict=True)
    ]


def _is_subcircuit(operation: Any) -> bool:
    is_template = type(operation).__module__.startswith("pennylane.templates")
    return is_template or isinstance(operation, qml.ops.Prod | qml.StatePrep | qml.BasisState)


def _is_one_gate(operation: Any) -> bool:
    """Whether noise counts it once. A template, or the user's own decomposition, counts by its gates."""
    if isinstance(operation, qml.ops.Controlled | qml.ops.Adjoint | qml.ops.Pow):
        return _is_one_gate(operation.base)
    return type(operation).__module__.startswith("pennylane.ops.qubit") and not _is_subcircuit(operation)


class _Converter:
    def __init__(self, wires: list[Any], formulas: Formulas) -> None:
        self.places = {wire: place for place, wire in enumerate(wires)}
        self.formulas = formulas

    def convert(self, operations: Iterable[Any]) -> list[Gate]:
        gates = []
        for operation in operations:
            try:
                pieces = self._operation(operation)
            except InputError:
                raise
            except Exception as error:  # a decomposition that needs the values of its angles
                raise unconvertible(f"PennyLane's {operation.name}", str(error)) from error
            gates += as_one_gate(pieces) if _is_one_gate(operation) else pieces
        return gates

    def observables(self, measurements: Iterable[Any]) -> tuple[Observable, ...]:
        kept = [m for m in measurements if not isinstance(m, qml.measurements.StateMP)]
        return tuple(map(self._observable, kept))

    def _operation(self, operation: Any) -> list[Gate]:
        qubits = [self.places[wire] for wire in operation.wires]
        is_fixed = not any(np.asarray(entry).dtype == object for entry in operation.data)
        if isinstance(operation, qml.Identity | qml.Barrier | qml.WireCut | qml.Snapshot):
            return []
        if type(operation) in _STANDARD:
            return standard_gate(_STANDARD[type(operation)], list(map(angle_of, operation.data)), qubits)
        if isinstance(operation, qml.MultiRZ) and len(qubits) == 2:
            return [Gate("rzz", tuple(qubits), angle_of(operation.data[0]))]
        if isinstance(operation, qml.GlobalPhase):
            return global_phase(-angle_of(operation.data[0]))
        if isinstance(operation, qml.ops.Controlled):
            controls = [self.places[wire] for wire in operation.control_wires]
            return under_controls(self.convert([operation.base]), controls, operation.control_values)
        if isinstance(operation, qml.ops.Adjoint):
            return list(undone(self.convert([operation.base])))
        if isinstance(operation, qml.StatePrep) and not is_fixed:
            return self._amplitudes(operation.data[0], qubits)
        if isinstance(operation, qml.ops.Exp) and isinstance(operation.coeff, Imaginary):
            return self.convert(_pauli_rotations(operation))
        has_matrix = is_fixed and operation.has_matrix and len(qubits) <= MAX_DENSE_QUBITS
        prefers_matrix = len(qubits) <= 2 or isinstance(operation, qml.QubitUnitary | qml.ops.Exp)
        if operation.has_decomposition and (_is_subcircuit(operation) or not (has_matrix and prefers_matrix)):
            return self.convert(operation.decomposition())
        if not has_matrix:
            raise unconvertible(
                f"PennyLane's {operation.name}",
                "use unitary gates, with no channels or measurements before the end, "
                f"and fixed matrices on up to {MAX_DENSE_QUBITS} qubits",
            )
        return [Gate("unitary", tuple(qubits), unitary=Unitary.of(operation.matrix()))]

    def _amplitudes(self, state: Any, qubits: list[int]) -> list[Gate]:
        """Amplitude encoding, with the angles of its rotations as formulas of the amplitudes."""
        amplitudes = np.array([[Traced(self.formulas, angle_of(entry)) for entry in state]])
        angles = [angle_of(entry) for entry in preparation_angles(amplitudes)[0]]
        gates = [gate.moved_to(qubits) for gate in preparation_circuit(len(qubits), real=True).gates]
        return [replace(gate, angle=angles[gate.angle.terms[0][0]]) if gate.angle else gate for gate in gates]

    def _observable(self, measurement: Any) -> Observable:
        operator = measurement.obs
        if not isinstance(measurement, qml.measurements.ExpectationMP) or operator is None:
            raise unconvertible(f"the measurement {measurement}", "return one or more qml.expval")
        if any(np.asarray(entry).dtype == object for entry in operator.data):
            raise unconvertible(f"the observable {operator.name}", "it changes with a feature or weight")
        words = operator.pauli_rep
        if words is None:
            words = qml.pauli_decompose(qml.matrix(operator), wire_order=operator.wires, pauli=True)
        terms = {
            " ".join(f"{axis}{self.places[wire]}" for wire, axis in word.items()): float(np.real(coefficient))
            for word, coefficient in words.items()
        }
        constant = terms.pop("", 0.0)
        return Observable(tuple((coefficient, word) for word, coefficient in terms.items()), constant)
