"""The check that a converted circuit makes the states that its own SDK makes.

Conversion works on symbols, and code can act otherwise on numbers: it may ask for their type, or leave out a
gate at zero. So the two are compared on a few rows, among them the values that such code looks for.
"""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.gate_matrices import gate_matrices
from qmlbench.circuits.lifting import Lifted, unconvertible
from qmlbench.errors import InputError
from qmlbench.records.base import Array

Result = TypeVar("Result")
_TOLERANCE = 1e-5  # admits matrices in single precision, and rotations that an SDK drops as negligible
_AMPLITUDES_PER_CALL = 4096  # an SDK's own work for a gate takes about as long as updating so many
_MOST_AMPLITUDES = 20_000_000  # updated for each row, which keeps the check to a few seconds


def is_affordable(circuit: Circuit) -> bool:
    return max(1, len(circuit.gates)) * (_AMPLITUDES_PER_CALL + (1 << circuit.qubits)) <= _MOST_AMPLITUDES


def probe_rows(symbols: int) -> dict[str, Array]:
    """Values for the symbols, by their description. The first lie in the domain of every function."""
    generic = np.random.default_rng(0).uniform(0.1, 0.9, symbols)
    is_odd = np.arange(symbols) % 2
    rows = {
        "between 0 and 1": generic,
        "large, of either sign": 8 * generic * (-1.0) ** is_odd,
        "negative": -generic,
        "all 0": np.zeros(symbols),
        "all 1": np.ones(symbols),
        "0 in every second place": generic * is_odd,
    }
    return rows if symbols else {"absent": generic}


def require_same_states(lifted: Lifted, sdk: str, sdk_state: Callable[[Array], Array], advice: str) -> None:
    """Refuse the conversion if `sdk_state` gives another state for some values, other than by a phase."""
    if not is_affordable(lifted.circuit):
        return
    for description, values in probe_rows(len(lifted.symbols)).items():
        try:
            ours = _state(lifted.circuit, lifted.parameters(values[None]))
        except InputError:  # a formula has no value here, and a run would say so
            continue
        theirs = where_defined(sdk_state, values)
        if theirs is None or not np.isfinite(theirs).all():
            continue
        phase = np.exp(1j * np.angle(np.vdot(ours, theirs)))
        if np.linalg.norm(theirs - phase * ours) > _TOLERANCE:
            raise unconvertible(
                "the circuit", f"where its parameters are {description}, {sdk} gives another state. {advice}"
            )


def where_defined(function: Callable[[Array], Result], values: Array) -> Result | None:
    """The function's result, or None if it refuses these values, as an amplitude encoding does zeros."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            return function(values)
        except Exception:  # the user's code and the SDK may raise anything
            return None


def _state(circuit: Circuit, row: Array) -> Array:
    state = np.zeros((2,) * circuit.qubits, dtype=np.complex128)
    state.flat[0] = 1
    for gate in circuit.gates:
        if gate.qubits:
            in_front = np.moveaxis(state, gate.qubits, range(len(gate.qubits)))
            controls_on: list[Any] = [1] * len(gate.controls)
            active = in_front[(*controls_on, ...)]
            turned = gate_matrices(gate, row) @ active.reshape(1 << len(gate.targets), -1)
            active[...] = turned.reshape(active.shape)
    return state.ravel()
