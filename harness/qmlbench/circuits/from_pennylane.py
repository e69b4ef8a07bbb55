"""Conversion of a PennyLane function, by calling it once on symbols and reading the gates that it queues."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np
import pennylane as qml

from qmlbench.circuits.circuit import Gate, Unitary, as_one_gate, qubits_of
from qmlbench.circuits.encoding import undone
from qmlbench.circuits.formulas.columns import columns_read, depending_on
from qmlbench.circuits.formulas.expression import Formulas, angle_of
from qmlbench.circuits.from_qasm import standard_gate
from qmlbench.circuits.guard import Expected, is_affordable, probe_rows, require_same_results, where_defined
from qmlbench.circuits.lifting import (
    MAX_DENSE_QUBITS,
    Lifted,
    global_phase,
    reading_name,
    refusing,
    unconvertible,
    under_controls,
)
from qmlbench.circuits.pauli import Observable, outcome_projectors
from qmlbench.circuits.pennylane_arguments import Arguments, arguments_of
from qmlbench.circuits.pennylane_calls import Call, answering
from qmlbench.circuits.pennylane_symbols import Imaginary, symbol_array
from qmlbench.circuits.state_preparation import preparation_gates
from qmlbench.errors import InputError
from qmlbench.records.base import Array

_STANDARD = {
    **{getattr(qml, name): name.lower() for name in ("X", "Y", "Z", "H", "S", "T", "SX", "SWAP")},
    **{getattr(qml, name): name.lower() for name in ("RX", "RY", "RZ", "U1", "U2", "U3")},
    qml.PhaseShift: "phase",
    qml.IsingXX: "rxx",
    qml.IsingYY: "ryy",
    qml.IsingZZ: "rzz",
}
_checked: deque[tuple[Any, Lifted]] = deque(maxlen=64)


def lift_pennylane(
    function: Any, features: int, weight_shape: Any = None, row_name: str | None = None
) -> Lifted:
    """Convert a function or QNode of a row x, or of x and weights if `weight_shape` is given.

    The symbols are x[0], x[1] and so on, followed by each array of weights in row-major order, in the order
    of `weight_shape`. A function that cannot take one row, as with `x[:, 0]`, gets a batch of one.
    """
    arguments, failures = arguments_of(function, features, weight_shape, row_name), []
    for batch in (0, 1):
        converter = _Converter(arguments.symbols, is_model=weight_shape is not None)
        try:
            symbols = symbol_array(converter.formulas, arguments.symbols)
            lifted = converter.finish(arguments.call(answering(function, converter.add), symbols, batch))
        except InputError:
            raise
        except Exception as error:  # the user's code may raise anything
            failures.append(error)
            continue
        _require_use(lifted, arguments)
        _require_same_on_numbers(function, arguments, 2 * batch, converter.calls, lifted)
        return lifted
    cause = failures["too many indices" in str(failures[0])]
    name = getattr(function, "__name__", "function")
    raise unconvertible(f"{name}, called with {arguments}", _with_remedy(cause)) from cause


def _with_remedy(error: Exception) -> str:
    text = f"{type(error).__name__}: {error}".rstrip(".")
    if "Tensor" in text or "jax" in text.lower():
        return f"{text}. Features and weights are symbols here, so use qml.math in place of PyTorch or JAX"
    return text


def _flat(results: Any, batch: int = 0) -> list[Any]:
    """A function's results as one list. Of a batch, they are those of the first row."""
    if isinstance(results, list | tuple):
        return [entry for part in results for entry in _flat(part, batch)]
    array = np.asarray(results)
    return list(np.ravel(array[0] if batch and array.ndim else array))


def _require_same_on_numbers(
    function: Any, arguments: Arguments, batch: int, on_symbols: list[Call], lifted: Lifted
) -> None:
    """A kernel converts its function at every call, so each result is checked only once."""
    plain = function.func if isinstance(function, qml.QNode) else function
    if any(checked is plain and result == lifted for checked, result in _checked):
        return
    is_simulated = is_affordable(lifted.circuit)

    def run(values: Array) -> tuple[list[Call], Expected]:
        calls: list[Call] = []
        states: list[Array] = []

        def answer(call: Call) -> Any:
            wires = on_symbols[min(len(calls), len(on_symbols) - 1)].wires
            calls.append(call)
            if not is_simulated or not set(call.wires) <= set(wires):
                return _packed([0.0] * len(call.tape.measurements))
            measured = call.tape.measurements if lifted.observables else []
            script = qml.tape.QuantumScript(call.tape.operations, [qml.state(), *measured])
            (found,) = qml.execute([script], qml.device("default.qubit", wires, seed=0), diff_method=None)
            state, *results = found if measured else [found]
            states.append(np.reshape(state, (-1, 1 << len(wires)))[0])
            return _packed(results)

        returned = where_defined(lambda row: arguments.call(answering(function, answer), row, batch), values)
        if not calls:
            raise ValueError("The function refuses these values.")
        outputs = _flat(returned, batch) if lifted.observables and returned is not None else None
        return calls, Expected(reduce(np.kron, states, np.ones(1)), outputs)

    advice = "It must not depend on the value or the type of a feature or weight, nor mix the rows of a batch"
    require_same_results(lifted, "PennyLane", lambda values: run(values)[1], advice)
    if not is_simulated:  # the list of gates can be compared at any width
        found = where_defined(run, next(iter(probe_rows(len(lifted.symbols)).values())))
        if found is not None and _outline(found[0]) != _outline(on_symbols):
            raise unconvertible("the circuit", f"it has other gates on numbers than on symbols. {advice}")
    _checked.append((plain, lifted))


def _packed(results: list[Any]) -> Any:
    """As a device returns them."""
    return results[0] if len(results) == 1 else tuple(results)


def _outline(calls: Iterable[Call]) -> list[Any]:
    return [(operation.name, operation.wires) for call in calls for operation in call.tape.operations]


def _require_use(lifted: Lifted, arguments: Arguments) -> None:
    """Indexing hides a row or a shape that is too long. Gaps within the weights are common, and harmless."""
    angles = [gate.angle for gate in lifted.circuit.gates]
    angles += [angle for step in lifted.parameters.steps for angle in step.arguments]
    read = {lifted.symbols[column] for column in columns_read(angles) if column < len(lifted.symbols)}
    read.update(lifted.postprocessing.columns.names if lifted.postprocessing else ())
    if unread := [name for name in lifted.symbols[: arguments.features] if name not in read]:
        raise InputError(
            f"The data has {arguments.features} features, but the PennyLane function ignores {unread[0]}."
        )
    for path, shape in arguments.shapes.items():
        names = np.atleast_1d(arguments.symbols_of(path))
        if read.isdisjoint(names[-1].ravel().tolist()):
            raise InputError(
                f"The weight shape {shape} is too large: the function never reads {names.flat[-1]}."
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
    """Puts the circuits that a function runs side by side, and answers each with symbols for its results."""

    def __init__(self, symbols: list[str], *, is_model: bool) -> None:
        self.symbols, self.formulas, self.is_model = symbols, Formulas(symbols), is_model
        self.calls: list[Call] = []
        self.gates: list[Gate] = []
        self.observables: list[Observable] = []
        self.qubits = 0
        self.places: dict[Any, int] = {}  # of the latest circuit's wires
        self.prepares_state = False
        self._used: set[int] = set()  # the qubits that need not be at |0>

    def add(self, call: Call) -> Any:
        if not call.tape.operations:
            raise unconvertible("the function", "it applies no PennyLane gate")
        if not self.is_model and (self.calls or call.defers_measurements):
            raise unconvertible(
                "the feature map", "it must make one pure state, so use one circuit and leave out qml.measure"
            )
        self.calls.append(call)
        self.places = {wire: place for place, wire in enumerate(call.wires, start=self.qubits)}
        self.qubits += len(call.wires)
        self.gates += self.convert(call.tape.operations)
        results = [self._result(each) for each in call.tape.measurements if self.is_model]
        return _packed([np.asarray(each)[None] if call.tape.batch_size else each for each in results])

    def finish(self, returned: Any) -> Lifted:
        """`returned` is what the function made of its circuits' results."""
        readings = [self.formulas.column(reading_name(place)) for place in range(len(self.observables))]
        later = depending_on(columns_read(readings), self.formulas.steps)
        if later & columns_read(gate.angle for gate in self.gates):
            raise unconvertible(
                "the function", "one circuit's result turns a gate of another. Make each a qb.TorchLayer"
            )
        outputs = [angle_of(each) for each in _flat(returned) if each is not None] if readings else []
        if readings and later.isdisjoint(columns_read(outputs)):
            raise unconvertible("the function", "it must return its QNode's result, or a formula of that")
        lifted = Lifted.of(self.formulas, self.qubits, self.gates, self.symbols, without=later)
        circuit = replace(
            lifted.circuit,
            prepares_state=self.prepares_state,
            defers_measurements=any(call.defers_measurements for call in self.calls),
        )
        return replace(
            lifted,
            circuit=circuit,
            observables=tuple(self.observables),
            postprocessing=None if outputs == readings else self.formulas.of(outputs),
        ).on_wires(self.calls[0].wires if len(self.calls) == 1 else range(self.qubits))

    def convert(self, operations: Iterable[Any]) -> list[Gate]:
        gates = []
        for operation in operations:
            with refusing(f"PennyLane's {operation.name}"):  # a decomposition may need its angles' values
                pieces = self._operation(operation)
            self._used.update(qubits_of(pieces))
            gates += as_one_gate(pieces) if _is_one_gate(operation) else pieces
        return gates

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
        if isinstance(operation, qml.StatePrep | qml.MottonenStatePreparation) and not is_fixed:
            return self._amplitudes(np.ravel(operation.data[0]), qubits)
        if isinstance(operation, qml.ops.Exp) and isinstance(operation.coeff, Imaginary):
            return self.convert(_pauli_rotations(operation))
        has_matrix = is_fixed and operation.has_matrix and len(qubits) <= MAX_DENSE_QUBITS
        prefers_matrix = len(qubits) <= 2 or isinstance(operation, qml.QubitUnitary | qml.ops.Exp)
        if operation.has_decomposition and (_is_subcircuit(operation) or not (has_matrix and prefers_matrix)):
            return self.convert(operation.decomposition())
        if not has_matrix:
            raise unconvertible(
                f"PennyLane's {operation.name}",
                f"use unitary gates, with no channels, and fixed matrices on up to {MAX_DENSE_QUBITS} qubits",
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
        return preparation_gates(self.formulas, map(angle_of, state), qubits)

    def _result(self, measurement: Any) -> Any:
        if isinstance(measurement, qml.measurements.StateMP):
            return None
        is_probs = isinstance(measurement, qml.measurements.ProbabilityMP)
        if is_probs and measurement.obs is None and measurement.mv is None:
            observables = outcome_projectors([self.places[wire] for wire in measurement.wires])
        elif isinstance(measurement, qml.measurements.ExpectationMP) and measurement.obs is not None:
            observables = [self._observable(measurement.obs)]
        else:
            raise unconvertible(
                f"the measurement {measurement}", "return qml.expval of observables, or qml.probs of wires"
            )
        names = [reading_name(len(self.observables) + place) for place in range(len(observables))]
        self.observables += observables
        symbols = symbol_array(self.formulas, names)
        return symbols if is_probs else symbols[0]

    def _observable(self, operator: Any) -> Observable:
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
