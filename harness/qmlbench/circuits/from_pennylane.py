"""Conversion of a PennyLane function, by calling it once on symbols and reading the gates that it queues."""

import inspect
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from math import prod
from typing import Any

import numpy as np
import pennylane as qml

from qmlbench.circuits.circuit import Gate, Unitary, as_one_gate, qubits_of
from qmlbench.circuits.encoding import undone
from qmlbench.circuits.formulas.expression import Expression, Formulas, angle_of
from qmlbench.circuits.from_qasm import standard_gate
from qmlbench.circuits.guard import is_affordable, probe_rows, require_same_states, where_defined
from qmlbench.circuits.lifting import (
    MAX_DENSE_QUBITS,
    USUAL_FEATURE_NAMES,
    Lifted,
    global_phase,
    refusing,
    unconvertible,
    under_controls,
)
from qmlbench.circuits.pauli import Observable
from qmlbench.circuits.pennylane_symbols import Imaginary, symbol_array
from qmlbench.circuits.state_preparation import preparation_angles, preparation_circuit
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Array

_STANDARD = {
    **{getattr(qml, name): name.lower() for name in ("X", "Y", "Z", "H", "S", "T", "SX", "SWAP")},
    **{getattr(qml, name): name.lower() for name in ("RX", "RY", "RZ", "U1", "U2", "U3")},
    qml.PhaseShift: "phase",
    qml.IsingXX: "rxx",
    qml.IsingYY: "ryy",
    qml.IsingZZ: "rzz",
}
# The modules of PennyLane's own simulators. A device with a transform, such as a noise model, is of another.
_SIMULATORS = (
    *(f"pennylane.devices.{name}" for name in ("default_", "reference_qubit", "null_qubit")),
    "pennylane_lightning",
)
_checked: deque[tuple[Any, Lifted]] = deque(maxlen=64)


def lift_pennylane(
    function: Any, features: int, weight_shape: Any = None, row_name: str | None = None
) -> Lifted:
    """Convert a function or QNode of a row x, or of x and weights if `weight_shape` is given.

    The symbols are x[0], x[1] and so on, followed by the weights in row-major order.
    """
    formulas = Formulas()
    arguments = _arguments(function, formulas, features, weight_shape, row_name)
    name = getattr(function, "__name__", "function")
    if isinstance(function, qml.QNode):
        _require_noiseless(function.device)
    try:
        tapes, process_results = _record(function, arguments)
    except Exception as error:  # the user's code may raise anything
        shapes = " and ".join(f"{key} of shape {value.shape}" for key, value in arguments.arguments.items())
        raise unconvertible(f"{name}, called with {shapes}", f"{type(error).__name__}: {error}") from error
    if len(tapes) != 1:
        raise unconvertible(name, f"a transform makes {len(tapes)} circuits of it, so leave that out")
    (tape,) = tapes
    if not tape.operations:
        raise unconvertible(name, "it applies no PennyLane gate")
    wires = _wires(function, tape)
    converter = _Converter(wires, formulas)
    with qml.QueuingManager.stop_recording():
        gates = converter.convert(tape.operations)
        observables = () if weight_shape is None else converter.observables(tape.measurements)
    if observables and not _leaves_results_alone(process_results, len(tape.measurements)):
        raise unconvertible(name, "a transform processes its results after the circuit, so leave that out")
    lifted = Lifted.of(formulas, len(wires), gates, formulas.symbols)
    _require_use(lifted, features, arguments.arguments.values())
    circuit = replace(lifted.circuit, prepares_state=converter.prepares_state)
    lifted = replace(lifted, circuit=circuit, observables=observables).on_wires(wires)
    _require_same_on_numbers(function, arguments, tape, lifted)
    return lifted


def _record(function: Any, arguments: inspect.BoundArguments) -> tuple[Any, Callable[[Any], Any]]:
    """The function's tapes after its transforms, and what those would make of the tapes' results."""
    if isinstance(function, qml.QNode):
        return qml.workflow.construct_batch(function, level="user")(*arguments.args, **arguments.kwargs)
    return [qml.tape.make_qscript(function)(*arguments.args, **arguments.kwargs)], tuple


def _leaves_results_alone(process_results: Callable[[Any], Any], count: int) -> bool:
    def is_kept(results: Array) -> bool:
        processed = np.ravel(process_results((tuple(results) if count > 1 else results[0],)))
        return np.array_equal(processed, results)

    return all(where_defined(is_kept, results) for results in probe_rows(count).values())


def _require_noiseless(device: Any) -> None:
    """Only its wires are read. It is never run to find out, since it may be a paid service."""
    is_plain = type(device).__module__.startswith(_SIMULATORS)
    if not is_plain or getattr(device, "readout_err", None):
        raise unconvertible(
            f"a QNode on the device {device.name!r}",
            "that device has noise or transforms of its own, or may have, and they would be lost. "
            "Give the QNode's `func`, and set `noise` in qmlbench",
        )


def _require_same_on_numbers(
    function: Any, symbols: inspect.BoundArguments, tape: Any, lifted: Lifted
) -> None:
    """A kernel converts its function at every call, so each result is checked only once."""
    plain = function.func if isinstance(function, qml.QNode) else function
    if any(checked is plain and result == lifted for checked, result in _checked):
        return
    wires = _wires(function, tape)

    def operations(values: Array) -> list[Any]:
        shapes = {key: array.shape for key, array in symbols.arguments.items()}
        parts = np.split(values.copy(), np.cumsum([prod(shape) for shape in shapes.values()])[:-1])
        numbers = {key: part.reshape(shape) for (key, shape), part in zip(shapes.items(), parts, strict=True)}
        return _record(function, inspect.BoundArguments(symbols.signature, numbers))[0][0].operations

    def state(values: Array) -> Array:
        script = qml.tape.QuantumScript(operations(values), [qml.state()])
        if not set(script.wires) <= set(wires):
            return np.zeros(1 << len(wires))
        return qml.execute([script], qml.device("default.qubit", wires=wires, seed=0), diff_method=None)[0]

    advice = "Its gates must not depend on the value or the type of a feature or weight"
    with qml.QueuingManager.stop_recording():
        require_same_states(lifted, "PennyLane", state, advice)
        if not is_affordable(lifted.circuit):  # the list of gates can be compared at any width
            found = where_defined(operations, next(iter(probe_rows(len(lifted.symbols)).values())))
            if found is not None and _outline(found) != _outline(tape.operations):
                raise unconvertible("the circuit", f"it has other gates on numbers than on symbols. {advice}")
    _checked.append((plain, lifted))


def _outline(operations: Iterable[Any]) -> list[Any]:
    return [(operation.name, operation.wires) for operation in operations]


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
    values = {row.name: symbol_array(formulas, "x", (features,))}
    values |= {name: symbol_array(formulas, name, _checked_shape(shape)) for name, shape in shapes.items()}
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
        self.prepares_state = False
        self._used: set[int] = set()  # the qubits that need not be at |0>

    def convert(self, operations: Iterable[Any]) -> list[Gate]:
        gates = []
        for operation in operations:
            with refusing(f"PennyLane's {operation.name}"):  # a decomposition may need its angles' values
                pieces = self._operation(operation)
            self._used.update(qubits_of(pieces))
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
        if isinstance(operation, qml.ops.Controlled | qml.ops.Adjoint):
            self._used.update(qubits)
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
        if self._used.intersection(qubits):
            raise unconvertible(
                "PennyLane's AmplitudeEmbedding or StatePrep of features",
                "it must come first on its wires, with no qml.adjoint or qml.ctrl. "
                "Elsewhere PennyLane chooses its gates by the features' values",
            )
        self.prepares_state = True
        amplitudes = np.array([[Expression(self.formulas, angle_of(entry)) for entry in state]])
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
