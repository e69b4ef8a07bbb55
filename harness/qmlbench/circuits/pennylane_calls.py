"""Calls a PennyLane function, and hands over each circuit that it would run in place of running it."""

from collections.abc import Callable
from threading import RLock, get_ident
from typing import Any, NamedTuple
from unittest.mock import patch
from warnings import catch_warnings

import numpy as np
import pennylane as qml

from qmlbench.circuits.lifting import unconvertible
from qmlbench.circuits.pennylane_symbols import allclose
from qmlbench.errors import InputError

# The modules of PennyLane's own simulators. A device with a transform, such as a noise model, is of another.
_SIMULATORS = (
    *(f"pennylane.devices.{name}" for name in ("default_", "reference_qubit", "null_qubit")),
    "pennylane_lightning",
)
_call_qnode = qml.QNode.__call__
_replacing = RLock()


class Call(NamedTuple):
    """One circuit, after its transforms."""

    tape: Any
    wires: list[Any]
    defers_measurements: bool


def answering(function: Any, answer: Callable[[Call], Any]) -> Callable[..., Any]:
    """The function, with `answer` in place of every device.

    It may be a QNode, call QNodes, or apply gates itself. No device is run, since one may be a paid service.
    """

    def called(*args: Any, **kwargs: Any) -> Any:
        thread, qnodes = get_ident(), []

        def call_qnode(qnode: Any, /, *args: Any, **kwargs: Any) -> Any:
            if get_ident() != thread:
                return _call_qnode(qnode, *args, **kwargs)
            _require_noiseless(qnode.device)
            qnodes.append(qnode)
            tapes, process_results = qml.workflow.construct_batch(qnode, level="user")(*args, **kwargs)
            if len(tapes) != 1:
                raise unconvertible(
                    "the QNode", f"a transform makes {len(tapes)} circuits of it, so leave that out"
                )
            with qml.QueuingManager.stop_recording():
                return process_results((answer(_call(tapes[0], qnode.device.wires)),))[0]

        with (
            _replacing,
            patch.object(qml.QNode, "__call__", call_qnode),
            patch.object(qml.math, "allclose", allclose),
            catch_warnings(action="ignore", category=FutureWarning),  # as qml.compile casts symbols
            qml.queuing.AnnotatedQueue() as queue,
        ):
            returned = function(*args, **kwargs)
        if qnodes:
            return returned
        with qml.QueuingManager.stop_recording():
            return answer(_call(qml.tape.QuantumScript.from_queue(queue), None))

    return called


def _require_noiseless(device: Any) -> None:
    is_plain = type(device).__module__.startswith(_SIMULATORS)
    if not is_plain or getattr(device, "readout_err", None):
        raise unconvertible(
            f"a QNode on the device {device.name!r}",
            "that device has noise or transforms of its own, or may have, and they would be lost. "
            "Give the QNode's `func`, and set `noise` in qmlbench",
        )


def _call(tape: Any, declared: Any) -> Call:
    wires = _wires(tape, declared)
    # Without a device's wires, PennyLane sorts the wires only if they are 0, 1, 2 and so on.
    every = wires if declared is not None or set(wires) == set(range(len(wires))) else tape.wires
    measurements = [
        qml.probs(every) if isinstance(each, qml.measurements.ProbabilityMP) and not each.wires else each
        for each in tape.measurements
    ]
    midway = [operation for operation in tape.operations if operation.name.startswith("MidMeasure")]
    if not midway:
        return Call(qml.tape.QuantumScript(tape.operations, measurements), wires, False)
    if any(each.postselect is not None for each in midway):
        raise unconvertible(
            "qml.measure with `postselect`",
            "discarding runs is not unitary. Return qml.probs with that wire, and divide after the QNode",
        )
    # A wire that is used again is copied to a new one. The identity keeps an idle wire from being taken.
    (tape,), _ = qml.defer_measurements(
        qml.tape.QuantumScript([qml.Identity(wires), *tape.operations], measurements)
    )
    return Call(tape, [*wires, *(wire for wire in tape.wires if wire not in wires)], True)


def _wires(tape: Any, declared: Any) -> list[Any]:
    """A QNode's are its device's. Otherwise numbered wires are sorted, and named ones come as first used."""
    if declared is None:
        is_numbered = all(isinstance(wire, int | np.integer) for wire in tape.wires)
        return sorted(tape.wires) if is_numbered else list(tape.wires)
    if outside := [wire for wire in tape.wires if wire not in declared]:
        raise InputError(f"The QNode uses wires {outside}, which its device does not have.")
    return list(declared)
