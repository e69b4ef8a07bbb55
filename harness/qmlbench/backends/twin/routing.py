"""Qiskit lays out, routes and schedules our circuits for a device, once and repeatably."""

import warnings
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit import ParameterVector, library
from qiskit.transpiler import PassManager, TranspilerError, generate_preset_pass_manager
from qiskit.transpiler.passes import ALAPScheduleAnalysis, ConstrainedReschedule, PadDelay

from qmlbench.backends.twin.calibration import Calibration
from qmlbench.circuits.circuit import Circuit, Gate
from qmlbench.errors import UnavailableError

_SEED = 0
_GATES = {
    "h": library.HGate,
    "x": library.XGate,
    "y": library.YGate,
    "z": library.ZGate,
    "swap": library.SwapGate,
    "rx": library.RXGate,
    "ry": library.RYGate,
    "rz": library.RZGate,
    "rxx": library.RXXGate,
    "ryy": library.RYYGate,
    "rzz": library.RZZGate,
    "phase": library.PhaseGate,
}


@dataclass(frozen=True, eq=False)
class Route:
    """A circuit in a device's own gates and qubits, with a delay wherever a qubit idles.

    `parameters[k]` is the angle of the k-th parametric gate of our circuit, which is column k of
    `Circuit.gate_angles(rows)`. Shifted circuits therefore run on the same route.
    """

    calibration: Calibration
    isa: QuantumCircuit  # without measurements
    parameters: tuple[Any, ...]
    starts: tuple[int, ...]  # for each of our qubits, the device's qubit on which it starts
    ends: tuple[int, ...]  # and the one on which it is read

    @cached_property
    def qubits(self) -> tuple[int, ...]:
        """All that it uses: `ends`, and then the spare qubits that its swaps pass through."""
        touched = {self.isa.find_bit(qubit).index for gate in self._gates for qubit in gate.qubits}
        return (*self.ends, *sorted(touched.union(self.starts).difference(self.ends)))

    @cached_property
    def depth(self) -> int:
        return self.isa.depth(_is_gate)

    @cached_property
    def two_qubit_gates(self) -> int:
        return sum(len(gate.qubits) == 2 for gate in self._gates)

    @cached_property
    def seconds(self) -> float:
        """The length of one shot's gates, before its measurement."""
        return self.isa.estimate_duration(self.calibration.target)

    @cached_property
    def inverse(self) -> "Route":
        """The routed gates undone in reverse, so that the swaps undo themselves. It has new parameters."""
        gates = self.isa.copy_empty_like()
        for gate in self._gates:
            gates.append(gate)
        parameters = tuple(ParameterVector("back", len(self.parameters)))
        renamed = dict(zip(self.parameters, parameters, strict=True))
        backwards = gates.inverse().assign_parameters(renamed, strict=False)
        isa = _scheduled(_translator(self.calibration).run(backwards), self.calibration)
        return Route(self.calibration, isa, parameters, self.ends, self.starts)

    @cached_property
    def there_and_back(self) -> "Route":
        """This route, a barrier and its inverse, whose parameters come after ours."""
        back, isa = self.inverse, self.isa.copy()
        isa.barrier(self.qubits)
        isa.compose(back.isa, inplace=True)
        return Route(self.calibration, isa, self.parameters + back.parameters, self.starts, back.ends)

    def measured(self, bases: str = "") -> QuantumCircuit:
        """Ready to run, with bit q of the register `c` reading our qubit q along `bases[q]` (X, Y or Z)."""
        isa = self.isa.copy()
        isa.add_register(ClassicalRegister(len(self.ends), "c"))
        isa.barrier(self.qubits)
        for qubit, axis in zip(self.ends, bases, strict=False):
            isa.compose(turn_to_read(self.calibration, qubit, axis), inplace=True)
        isa.measure(self.ends, isa.clbits)
        return isa

    @property
    def _gates(self) -> list[Any]:
        return list(filter(_is_gate, self.isa.data))


def route(circuit: Circuit, calibration: Calibration) -> Route:
    """Circuits that differ only in which columns turn their gates share a route."""
    if circuit.qubits > calibration.target.num_qubits:
        raise UnavailableError(
            f"The circuit has {circuit.qubits} qubits, and the device {calibration.name} has "
            f"{calibration.target.num_qubits}. Use fewer qubits, or a larger device."
        )
    return _route(circuit.unshared(), calibration)


@lru_cache(maxsize=1024)
def turn_to_read(calibration: Calibration, qubit: int, axis: str) -> QuantumCircuit:
    """The device's own gates after which a qubit's reading is along this axis."""
    turn = QuantumCircuit(calibration.target.num_qubits)
    if axis == "Y":
        turn.sdg(qubit)
    if axis not in "XY":
        return turn
    turn.h(qubit)
    return _translator(calibration).run(turn)


@lru_cache(maxsize=16)
def _translator(calibration: Calibration) -> PassManager:
    """Puts gates that are already on their qubits into the device's basis."""
    passes = generate_preset_pass_manager(1, target=calibration.target, seed_transpiler=_SEED)
    passes.init = passes.layout = passes.routing = passes.scheduling = None
    return passes


@lru_cache(maxsize=64)
def _route(unshared: Circuit, calibration: Calibration) -> Route:
    parameters = tuple(ParameterVector("angle", unshared.columns))
    logical = QuantumCircuit(unshared.qubits)
    for gate in unshared.gates:
        if gate.qubits:  # a global phase changes no reading
            logical.append(_operation(gate, parameters), [*gate.controls, *reversed(gate.targets)])
    logical.measure_all()  # so that the layout weighs readout errors too
    try:
        routed = transpile(
            logical,
            target=calibration.target,
            optimization_level=2,
            seed_transpiler=_SEED,
            qubits_initially_zero=False,
        )
        isa = QuantumCircuit(routed.num_qubits)
        for gate in filter(_is_gate, routed.data):
            isa.append(gate.operation, [routed.find_bit(qubit).index for qubit in gate.qubits])
        isa = _scheduled(isa, calibration)
    except TranspilerError as error:
        raise UnavailableError(f"Qiskit cannot fit the circuit to {calibration.name}: {error}") from error
    starts, ends = (
        routed.layout.initial_index_layout(filter_ancillas=True),
        routed.layout.final_index_layout(),
    )
    return Route(calibration, isa, parameters, tuple(starts), tuple(ends))


def _operation(gate: Gate, parameters: tuple[Any, ...]) -> Any:
    angles = []
    if gate.angle is not None:
        angles.append(parameters[gate.angle.terms[0][0]] if gate.is_parametric else gate.angle.offset)
    if gate.name == "global_phase":  # under controls, it is a phase on the last of them
        operation, controls = library.PhaseGate(*angles), len(gate.controls) - 1
    elif gate.unitary is not None:
        operation, controls = library.UnitaryGate(gate.unitary.matrix, check_input=False), len(gate.controls)
    else:
        operation, controls = _GATES[gate.name](*angles), len(gate.controls)
    return operation.control(controls, annotated=False) if controls else operation


def _scheduled(isa: QuantumCircuit, calibration: Calibration) -> QuantumCircuit:
    """Every gate as late as possible, since a qubit that is still at 0 loses nothing by waiting."""
    target = calibration.target
    passes = [ALAPScheduleAnalysis(target=target), PadDelay(target=target)]
    if target.pulse_alignment > 1:
        passes.insert(1, ConstrainedReschedule(target=target))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Duration is rounded")  # to the device's clock
        return PassManager(passes).run(isa)


def _is_gate(instruction: Any) -> bool:
    return instruction.name not in ("barrier", "delay", "measure")
