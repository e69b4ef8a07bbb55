"""Conversion from Qiskit, global phase included. Qiskit's qubit i is our qubit i."""

from typing import Any

import qiskit.circuit as qc
from qiskit.circuit import library
from qiskit.circuit.library import UnitaryGate, get_standard_gate_name_mapping
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator

from qmlbench.circuits.circuit import Angle, Gate, Unitary, as_one_gate
from qmlbench.circuits.from_qasm import STANDARD_GATES, standard_gate
from qmlbench.circuits.from_sympy import sympy_angle
from qmlbench.circuits.lifting import (
    MAX_DENSE_QUBITS,
    Formulas,
    Lifted,
    global_phase,
    to_the_power,
    unconvertible,
    under_controls,
)
from qmlbench.circuits.timeline import Timeline
from qmlbench.errors import InputError

_STANDARD = {name: gate for name, gate in get_standard_gate_name_mapping().items() if name in STANDARD_GATES}


def lift_qiskit(circuit: Any) -> Lifted:
    """Convert a `QuantumCircuit`. Its symbols are `circuit.parameters`, in Qiskit's order."""
    if not isinstance(circuit, qc.QuantumCircuit):
        raise InputError(f"Expected a qiskit.QuantumCircuit, not {type(circuit).__name__}.")
    symbols = [parameter.name for parameter in circuit.parameters]
    formulas, timeline = Formulas(symbols), Timeline()
    _Converter(formulas).read(circuit, list(range(circuit.num_qubits)), timeline)
    if circuit.layout is None:
        return formulas.finish(circuit.num_qubits, timeline.gates, symbols)
    # Transpiled for a device: its author's qubits come first again, and the device's idle ones are left out.
    kept = dict.fromkeys([*circuit.layout.final_index_layout(), *timeline.used_qubits])
    return formulas.finish(len(kept), timeline.on_qubits(kept), symbols)


class _Converter:
    def __init__(self, formulas: Formulas) -> None:
        self.formulas = formulas

    def read(self, circuit: Any, qubits: list[int], timeline: Timeline) -> None:
        """Add a circuit, whose qubits are the given ones of ours, to the timeline."""
        places = dict(zip(circuit.qubits, qubits, strict=True))
        timeline.add(global_phase(self._angle(circuit.global_phase)))
        for instruction in circuit.data:
            self._add(instruction.operation, [places[qubit] for qubit in instruction.qubits], timeline)

    def _add(self, operation: Any, qubits: list[int], timeline: Timeline) -> None:
        if isinstance(operation, qc.Barrier | qc.Delay):
            return
        if isinstance(operation, qc.Measure):
            timeline.measure(qubits)
        elif isinstance(operation, qc.Reset):
            timeline.reset(qubits)
        elif isinstance(operation, qc.AnnotatedOperation):
            timeline.add(self._annotated(operation, qubits))
        elif _is_standard(operation):
            timeline.add(standard_gate(operation.name, [self._angle(p) for p in operation.params], qubits))
        elif _is_plainly_controlled(operation):
            timeline.add(self._controlled(operation.base_gate, operation, qubits))
        elif not isinstance(operation, UnitaryGate) and (definition := _definition(operation)) is not None:
            if _is_one_gate(operation):
                pieces = Timeline()
                self.read(definition, qubits, pieces)
                timeline.add(as_one_gate(pieces.gates))
            else:
                self.read(definition, qubits, timeline)
        else:
            timeline.add([_dense(operation, qubits)])

    def _gates(self, operation: Any, qubits: list[int]) -> list[Gate]:
        timeline = Timeline()
        self._add(operation, qubits, timeline)
        return timeline.gates

    def _controlled(self, inner: Any, control: Any, qubits: list[int]) -> list[Gate]:
        count = control.num_ctrl_qubits
        values = [control.ctrl_state >> place & 1 for place in range(count)]
        return under_controls(self._gates(inner, qubits[count:]), qubits[:count], values)

    def _annotated(self, operation: Any, qubits: list[int]) -> list[Gate]:
        if not operation.modifiers:
            return self._gates(operation.base_op, qubits)
        *earlier, last = operation.modifiers
        inner = qc.AnnotatedOperation(operation.base_op, earlier)
        if isinstance(last, qc.ControlModifier):
            return self._controlled(inner, last, qubits)
        power = -1 if isinstance(last, qc.InverseModifier) else last.power
        if power != int(power):
            return [_dense(operation, qubits)]
        return to_the_power(self._gates(inner, qubits), int(power))

    def _angle(self, value: Any) -> Angle:
        formula = value.sympify() if isinstance(value, qc.ParameterExpression) else value
        return sympy_angle(formula, self.formulas)


def _is_standard(operation: Any) -> bool:
    """A user's gate may bear a standard name, so the class must agree too."""
    standard = _STANDARD.get(operation.name)
    return standard is not None and getattr(operation, "base_class", None) is standard.base_class


def _is_one_gate(operation: Any) -> bool:
    """Whether noise counts it once. A block, an evolution or a state preparation counts by its gates."""
    if isinstance(operation, qc.ControlledGate):
        return _is_one_gate(operation.base_gate)
    if isinstance(operation, UnitaryGate | library.DiagonalGate | library.RVGate | library.PauliGate):
        return True
    return getattr(operation, "base_class", object).__module__.startswith(library.standard_gates.__name__)


def _is_plainly_controlled(operation: Any) -> bool:
    """Whether it is just its base gate under controls. Some have ancillas, and CU has a further phase."""
    return (
        isinstance(operation, qc.ControlledGate)
        and (_is_standard(operation.base_gate) or isinstance(operation.base_gate, UnitaryGate))
        and operation.base_gate.name != "u"
        and operation.num_ctrl_qubits + operation.base_gate.num_qubits == operation.num_qubits
    )


def _definition(operation: Any) -> Any:
    try:
        return operation.to_circuit() if operation.name == "clifford" else operation.definition
    except (QiskitError, AttributeError):
        return None


def _dense(operation: Any, qubits: list[int]) -> Gate:
    refusal = unconvertible(
        f"Qiskit's {operation.name!r}",
        "use unitary gates, with no channels or control flow, parameters only in rotations, "
        f"and matrices on up to {MAX_DENSE_QUBITS} qubits",
    )
    if len(qubits) > MAX_DENSE_QUBITS:
        raise refusal
    try:
        matrix = Operator(operation).data
    except (QiskitError, TypeError) as error:
        raise refusal from error
    return Gate("unitary", tuple(reversed(qubits)), unitary=Unitary.of(matrix))  # Qiskit's first bit is least
