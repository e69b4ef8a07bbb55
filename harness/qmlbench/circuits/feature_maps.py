"""Feature maps: circuits that turn a row of data into a state."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import combinations, pairwise
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.lifting import Lifted
from qmlbench.circuits.sources import convert, is_name
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Array

Entanglement: TypeAlias = Literal["full", "linear", "ring"]
MAX_FEATURES = 10_000
MAX_FULLY_ENTANGLED = 128  # far more than any simulator holds; refused before thousands of gates are built


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureMap:
    """A circuit's angles are linear in its columns, so `lift` adds the products that a map needs."""

    circuit: Circuit
    features: int
    lift: Callable[[Array], Array] = np.asarray  # (rows, features) -> (rows, circuit.columns)

    def repeated(self, reps: int) -> "FeatureMap":
        require_count(reps, "repeats")
        once = self.circuit
        gates = tuple(gate for copy in once.copies(reps) for gate in copy.gates)
        circuit = Circuit(qubits=once.qubits, gates=gates, columns=once.columns)
        return FeatureMap(circuit=circuit, features=self.features, lift=self.lift)


class MapFamily(ABC):
    """The settings of a feature map that adapts to the number of features. Subclasses must be hashable."""

    @abstractmethod
    def build(self, features: int) -> FeatureMap: ...


def require_count(value: Any, what: str) -> None:
    if not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"The number of {what} must be a whole number of at least 1, not {value!r}.")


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


def coupled_pairs(qubits: int, entanglement: Entanglement) -> list[tuple[int, int]]:
    """Every pair of qubits, each with the next, or those and the first with the last. No pair comes twice."""
    if entanglement == "full":
        if qubits > MAX_FULLY_ENTANGLED:
            raise InputError(
                f"A fully entangled map takes up to {MAX_FULLY_ENTANGLED} features, not {qubits}. "
                "For more, set the entanglement to 'linear' or 'ring'."
            )
        return list(combinations(range(qubits), 2))
    line = list(pairwise(range(qubits)))
    return [*line, (0, qubits - 1)] if entanglement == "ring" and qubits > 2 else line


def _ising(features: int, entanglement: Entanglement, *, scale: float, centre: float) -> FeatureMap:
    """H and RZ(scale x_i) on each qubit, then RZZ(scale (x_i - centre) (x_j - centre)) on each pair."""
    pairs = coupled_pairs(features, entanglement)
    gates = (
        *(Gate("h", (qubit,)) for qubit in range(features)),
        *(Gate("rz", (qubit,), Angle.of(qubit, scale)) for qubit in range(features)),
        *(Gate("rzz", pair, Angle.of(features + index, scale)) for index, pair in enumerate(pairs)),
    )
    first, second = np.array(pairs, dtype=np.intp).reshape(-1, 2).T

    def lift(rows: Array) -> Array:
        moved = rows - centre
        return np.concatenate([rows, moved.take(first, axis=1) * moved.take(second, axis=1)], axis=1)

    circuit = Circuit(qubits=features, gates=gates, columns=features + len(pairs))
    return FeatureMap(circuit=circuit, features=features, lift=lift)


def _separable(features: int) -> FeatureMap:
    gates = tuple(Gate("ry", (qubit,), Angle.of(qubit)) for qubit in range(features))
    return FeatureMap(circuit=Circuit(qubits=features, gates=gates, columns=features), features=features)


# name: (one repeat on a number of features, the usual number of repeats)
NAMED_MAPS: dict[str, tuple[Callable[..., FeatureMap], int]] = {
    "ry-cnot": (_ry_cnot, 1),
    "zz": (partial(_ising, scale=2.0, centre=np.pi), 2),
    "iqp": (partial(_ising, scale=1.0, centre=0.0), 2),
    "separable": (_separable, 1),
}
PAIRED_MAPS = ("zz", "iqp")  # those that take `entanglement`


def feature_map(
    source: Any, features: int, reps: int | None = None, entanglement: Entanglement = "full"
) -> FeatureMap:
    """Build a named map or a `MapFamily` for so many features, or convert the user's own circuit.

    `reps` repeats the map. `entanglement` chooses the pairs of qubits that "zz" and "iqp" couple.
    """
    if entanglement not in get_args(Entanglement):
        raise unknown_name("entanglement", str(entanglement), get_args(Entanglement))
    if entanglement != "full" and not (is_name(source) and source in PAIRED_MAPS):
        raise InputError(f"Only the maps 'zz' and 'iqp' take an entanglement, so leave out {entanglement!r}.")
    if not 1 <= features <= MAX_FEATURES:
        raise InputError(f"A feature map takes 1 to {MAX_FEATURES:,} features, not {features}.")
    if is_name(source):
        return _named(source, features, reps, entanglement)
    if isinstance(source, MapFamily):
        return _member(source, features, reps)
    return _own(convert(source, features), reps)


@lru_cache(maxsize=64, typed=True)
def _named(name: str, features: int, reps: int | None, entanglement: Entanglement) -> FeatureMap:
    if name not in NAMED_MAPS:
        raise unknown_name("feature map", name, NAMED_MAPS)
    build, usual_reps = NAMED_MAPS[name]
    once = build(features, entanglement) if name in PAIRED_MAPS else build(features)
    return once.repeated(usual_reps if reps is None else reps)


@lru_cache(maxsize=64, typed=True)
def _member(family: MapFamily, features: int, reps: int | None) -> FeatureMap:
    return family.build(features).repeated(1 if reps is None else reps)


@lru_cache(maxsize=64, typed=True)
def _own(lifted: Lifted, reps: int | None) -> FeatureMap:
    if not lifted.symbols:
        raise InputError("The feature map has no parameters, so every row would get the same state.")
    once = FeatureMap(circuit=lifted.circuit, features=len(lifted.symbols), lift=lifted.parameters)
    return once.repeated(1 if reps is None else reps)
