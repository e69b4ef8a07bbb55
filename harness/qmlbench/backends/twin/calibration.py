"""What is known of a device: from a snapshot that ships with IBM's runtime, a Qiskit backend, or a file."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from math import inf
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from qiskit.circuit import Gate as QiskitGate
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import InstructionProperties, QubitProperties, Target
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2
from qiskit_ibm_runtime.models import BackendProperties

from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import digest

_FILE_TIME_STEP = 1e-12  # a file gives no clock, so its gates are scheduled to the picosecond
_FLIPS = ("prob_meas1_prep0", "prob_meas0_prep1")


@dataclass(frozen=True, eq=False)
class Calibration:
    name: str
    date: str  # such as 2025-02-26, or empty if the device gives none
    target: Target  # without dead couplers and fractional gates
    flips: Mapping[int, tuple[float, float]]  # for each qubit, how often it reads 0 as 1, and 1 as 0

    @cached_property
    def digest(self) -> str:
        """Of every number that a twin uses."""
        gates = [
            [name, qubits, known and [known.error, known.duration]]
            for name, entries in self.target.items()
            for qubits, known in entries.items()
        ]
        lifetimes = [self.lifetimes(qubit) for qubit in range(self.target.num_qubits)]
        return digest([self.date, repr([gates, lifetimes, self.flips])])

    def lifetimes(self, qubit: int) -> tuple[float, float]:
        """T1 and T2 in seconds. A measured T2 may exceed 2 T1, which no real decay allows."""
        known = self.target.qubit_properties and self.target.qubit_properties[qubit]
        t1 = (known and known.t1) or inf
        return t1, min((known and known.t2) or inf, 2 * t1)

    def error_and_seconds(self, gate: str, qubits: tuple[int, ...]) -> tuple[float, float]:
        known = self.target[gate].get(qubits)
        return (known.error or 0.0, known.duration or 0.0) if known else (0.0, 0.0)


def snapshots() -> dict[str, Any]:
    """The classes of the devices that ship with qiskit-ibm-runtime, by their short names."""
    classes: list[Any] = [each for each in vars(fake_provider).values() if isinstance(each, type)]
    return {
        each.backend_name.removeprefix("fake_"): each for each in classes if issubclass(each, FakeBackendV2)
    }


@cache
def find_calibration(name: str) -> Calibration:
    """By a snapshot's name, such as "fez" or "ibm_fez", a JSON file's path, or a backend's `module:name`."""
    if name.lower().endswith(".json"):
        return _from_file(Path(name))
    if ":" in name:
        return calibration_of(_imported(name))
    short = _short_name(name)
    if short not in snapshots():
        error = unknown_name("device", name, snapshots())
        raise InputError(f"{error} Or give the path of a calibration file that ends in .json.")
    return calibration_of(snapshots()[short]())


def calibration_of(backend: Any) -> Calibration:
    """Of any Qiskit backend. Only IBM's give a date, and tell the two kinds of readout error apart."""
    if not isinstance(getattr(backend, "target", None), Target):
        raise InputError(f"A backend must be a name or a Qiskit backend with a `target`, not {backend!r}.")
    properties = backend.properties() if hasattr(backend, "properties") else None
    return _calibration(_short_name(backend.name), backend.target, properties)


def _short_name(name: str) -> str:
    return name.lower().removeprefix("ibm_").removeprefix("ibmq_").removeprefix("fake_")


def _imported(path: str) -> Any:
    try:
        found = resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the device {path!r}: {error}.") from None
    return found() if callable(found) else found


def _from_file(path: Path) -> Calibration:
    try:
        properties = BackendProperties.from_dict(json.loads(path.read_text(encoding="utf-8-sig")))
        target = _target_of(properties)
    except OSError as error:
        raise InputError(f"Cannot read the calibration file {str(path)!r}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{str(path)!r} is not a device's calibration ({type(error).__name__}: {error}). "
            "Save one with json.dump(backend.properties().to_dict(), file, default=str)."
        ) from None
    return _calibration(_short_name(properties.backend_name), target, properties)


def _target_of(properties: BackendProperties) -> Target:
    def value(known: Mapping[str, Any], key: str) -> Any:
        return known[key][0] if key in known else None

    qubits = [properties.qubit_property(qubit) for qubit in range(len(properties.qubits))]
    faulty = set(properties.faulty_qubits())
    entries: dict[str, dict[tuple[int, ...], Any]] = defaultdict(dict)
    for gate in properties.gates:
        if faulty.isdisjoint(gate.qubits) and properties.is_gate_operational(gate.gate, gate.qubits):
            known = properties.gate_property(gate.gate, gate.qubits)
            entries[gate.gate][tuple(gate.qubits)] = InstructionProperties(
                value(known, "gate_length"), value(known, "gate_error")
            )
    working = {(qubit,): known for qubit, known in enumerate(qubits) if qubit not in faulty}
    entries["delay"] = dict.fromkeys(working)
    entries["measure"] = {
        place: InstructionProperties(value(known, "readout_length"), value(known, "readout_error"))
        for place, known in working.items()
    }
    lifetimes = [QubitProperties(t1=value(known, "T1"), t2=value(known, "T2")) for known in qubits]
    target = Target(num_qubits=len(qubits), dt=_FILE_TIME_STEP, qubit_properties=lifetimes)
    for name, operation in get_standard_gate_name_mapping().items():
        if name in entries:
            target.add_instruction(operation, entries[name])
    return target


def _calibration(name: str, target: Target, properties: BackendProperties | None) -> Calibration:
    readings = target.get("measure", {})
    if not any(known and known.error is not None for known in readings.values()):
        raise InputError(f"The device {name!r} reports no error rates, so it has no twin.")
    flips = {}
    for (qubit,), known in readings.items():
        measured = properties.qubit_property(qubit) if properties else {}
        either_way = (known and known.error) or 0.0
        zero_as_one, one_as_zero = (measured[key][0] if key in measured else either_way for key in _FLIPS)
        flips[qubit] = zero_as_one, one_as_zero
    date = str(properties.last_update_date)[:10] if properties else ""
    return Calibration(name, date, _usable(target), flips)


def _usable(target: Target) -> Target:
    """Qiskit's router ignores error rates, so it would send swaps through a coupler that always fails."""
    # Hardware takes its fractional gates over only a part of the circle, and our angles may be anything.
    left_out = {"rx", "rzz"} if {"sx", "rz", "cz"} <= set(target) else set()
    usable = Target(
        num_qubits=target.num_qubits,
        dt=target.dt or _FILE_TIME_STEP,
        qubit_properties=target.qubit_properties,
        **vars(target.timing_constraints()),
    )
    for name in sorted(set(target) - left_out):  # sorted, since IBM's order changes between processes
        operation = target.operation_from_name(name)
        if isinstance(operation, QiskitGate) or name in ("measure", "delay"):
            entries = {
                qubits: known
                for qubits, known in target[name].items()
                if operation.num_qubits == 1 or not (known and known.error and known.error >= 1)
            }
            if entries:
                usable.add_instruction(operation, entries, name=name)
    return usable
