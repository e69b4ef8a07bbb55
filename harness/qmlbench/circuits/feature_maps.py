"""Feature maps: circuits that turn a row of data into a state."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np

from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Array

MAX_FEATURES = 128  # far more than any simulator holds; refused before thousands of gates are built


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureMap:
    """A circuit's angles are linear in its columns, so `lift` adds the products that a map needs."""

    circuit: Circuit
    features: int
    lift: Callable[[Array], Array] = np.asarray  # (rows, features) -> (rows, circuit.columns)

    def repeated(self, reps: int) -> "FeatureMap":
        if not isinstance(reps, int | np.integer) or reps < 1:
            raise InputError(f"A feature map needs a whole number of repeats, at least 1, not {reps!r}.")
        once = self.circuit
        circuit = Circuit(qubits=once.qubits, gates=once.gates * reps, columns=once.columns)
        return FeatureMap(circuit=circuit, features=self.features, lift=self.lift)


def _ry_cnot(features: int) -> FeatureMap:
    """Two RY(pi (x + 1) / 2) layers around a chain of CNOTs. Features fill them in order, and wrap round."""
    qubits = max(2, (features + 1) // 2)
    turns = [
        Gate("ry", (slot % qubits,), Angle.of(slot % features, np.pi / 2, np.pi / 2))
        for slot in range(2 * qubits)
    ]
    chain = [Gate("x", (qubit + 1,), controls=(qubit,)) for qubit in range(qubits - 1)]
    gates = (*turns[:qubits], *chain, *turns[qubits:])
    return FeatureMap(circuit=Circuit(qubits=qubits, gates=gates, columns=features), features=features)


def _ising(features: int, scale: float, centre: float) -> FeatureMap:
    """H and RZ(scale x_i) on each qubit, then RZZ(scale (x_i - centre) (x_j - centre)) on each pair."""
    pairs = list(combinations(range(features), 2))
    gates = (
        *(Gate("h", (qubit,)) for qubit in range(features)),
        *(Gate("rz", (qubit,), Angle.of(qubit, scale)) for qubit in range(features)),
        *(Gate("rzz", pair, Angle.of(features + index, scale)) for index, pair in enumerate(pairs)),
    )
    first, second = np.triu_indices(features, 1)

    def lift(rows: Array) -> Array:
        moved = rows - centre
        return np.concatenate([rows, moved.take(first, axis=1) * moved.take(second, axis=1)], axis=1)

    circuit = Circuit(qubits=features, gates=gates, columns=features + len(pairs))
    return FeatureMap(circuit=circuit, features=features, lift=lift)


def _separable(features: int) -> FeatureMap:
    gates = tuple(Gate("ry", (qubit,), Angle.of(qubit)) for qubit in range(features))
    return FeatureMap(circuit=Circuit(qubits=features, gates=gates, columns=features), features=features)


# name: (one repeat on a number of features, the usual number of repeats)
NAMED_MAPS: dict[str, tuple[Callable[[int], FeatureMap], int]] = {
    "ry-cnot": (_ry_cnot, 1),
    "zz": (lambda features: _ising(features, 2.0, np.pi), 2),
    "iqp": (lambda features: _ising(features, 1.0, 0.0), 2),
    "separable": (_separable, 1),
}


def feature_map(source: Any, features: int, reps: int | None = None) -> FeatureMap:
    """From a name, OpenQASM text, a `Circuit` or a `cirq.Circuit`. Only a named map adapts to `features`."""
    if hasattr(source, "freeze"):  # a Cirq circuit hashes only once frozen
        source = source.freeze()
    if not (isinstance(source, str | Circuit) or hasattr(source, "all_operations")):
        raise InputError(f"A feature map is a name, OpenQASM text or a circuit, not {source!r}.")
    return _build(source, features, reps)


@lru_cache(maxsize=64, typed=True)
def _build(source: Any, features: int, reps: int | None) -> FeatureMap:
    if isinstance(source, str) and ";" not in source:
        if source not in NAMED_MAPS:
            raise unknown_name("feature map", source, NAMED_MAPS)
        if not 1 <= features <= MAX_FEATURES:
            raise InputError(f"Feature map {source!r} takes 1 to {MAX_FEATURES} features, not {features}.")
        build, usual_reps = NAMED_MAPS[source]
        return build(features).repeated(usual_reps if reps is None else reps)
    if isinstance(source, Circuit):
        own = FeatureMap(circuit=source, features=source.columns)
    else:
        from qmlbench.circuits.from_cirq import lift_cirq
        from qmlbench.circuits.from_qasm import lift_qasm

        circuit, names, lift = lift_qasm(source) if isinstance(source, str) else lift_cirq(source)
        own = FeatureMap(circuit=circuit, features=len(names), lift=lift)
    if not own.features:
        raise InputError("The feature map has no parameters, so every row would get the same state.")
    return own.repeated(1 if reps is None else reps)
