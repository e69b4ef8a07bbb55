"""Angles that are any formula of some features.

A circuit's angles are affine in its columns. So each part of a formula that is not affine, such as
x0 * x1, is lifted to a column of its own, and a function fills those columns from the features.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.errors import InputError
from qmlbench.records.base import Array

FUNCTIONS: dict[str, np.ufunc] = {
    name: getattr(np, name)
    for name in ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "tanh", "exp", "log", "sqrt", "abs")
}
FUNCTIONS |= {"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "ln": np.log, "pow": np.power}


class Step(NamedTuple):
    function: np.ufunc
    arguments: tuple[Angle, ...]


@dataclass(frozen=True)
class FeatureColumns:
    """From (rows, features) to a circuit's parameters: the features, then the result of each step."""

    names: tuple[str, ...]
    steps: tuple[Step, ...]

    def __call__(self, features: ArrayLike) -> Array:
        table = np.asarray(features, dtype=np.float64)
        if table.ndim != 2 or table.shape[1] != len(self.names):
            raise InputError(f"The circuit takes rows of features {self.names}, not shape {table.shape}.")
        table = np.pad(table, ((0, 0), (0, len(self.steps))))
        for column, (function, arguments) in enumerate(self.steps, start=len(self.names)):
            values = [sum(s * table[:, c] for c, s in angle.terms) + angle.offset for angle in arguments]
            table[:, column] = _finite(function, values)
        return table


class Lifted(NamedTuple):
    circuit: Circuit
    features: tuple[str, ...]
    parameters: FeatureColumns

    def affine(self) -> Circuit:
        """The circuit, provided that its columns are the features themselves."""
        if self.parameters.steps:
            function, arguments = self.parameters.steps[0]
            names = sorted({self.features[column] for angle in arguments for column, _ in angle.terms})
            raise InputError(
                f"An angle applies {function.__name__} to {', '.join(names)}, but must be a sum of scaled "
                "symbols. Give that part its own symbol, or use the circuit as a kernel's feature map."
            )
        return self.circuit


class Formulas:
    """Arithmetic on angles, which hands out columns as it meets symbols and parts that are not affine."""

    def __init__(self) -> None:
        self._columns: dict[str | Step, int] = {}

    def column(self, source: str | Step) -> Angle:
        return Angle.of(self._columns.setdefault(source, len(self._columns)))

    def apply(self, function: np.ufunc, *arguments: Angle) -> Angle:
        first, last = arguments[0], arguments[-1]
        if not any(angle.terms for angle in arguments):
            return Angle(offset=float(_finite(function, [angle.offset for angle in arguments])))
        if function is np.add or function is np.subtract:
            return _sum(first, last if function is np.add else -last)
        if function is np.multiply and not (first.terms and last.terms):
            return scaled(first, last.offset) if first.terms else scaled(last, first.offset)
        if function is np.divide and not last.terms:
            return scaled(first, float(_finite(np.divide, [1.0, last.offset])))
        return self.column(Step(function, arguments))

    def finish(self, qubits: int, gates: Iterable[Gate]) -> Lifted:
        """Renumber the columns: symbols first, in natural order (a2 before a10)."""
        names = tuple(sorted((name for name in self._columns if isinstance(name, str)), key=_natural))
        steps = [step for step in self._columns if isinstance(step, Step)]
        sources: list[str | Step] = [*names, *steps]
        places = {self._columns[source]: place for place, source in enumerate(sources)}

        def moved(angle: Angle) -> Angle:
            return Angle(tuple(sorted((places[c], scale) for c, scale in angle.terms)), angle.offset)

        circuit = Circuit(
            qubits=qubits,
            gates=tuple(replace(gate, angle=moved(gate.angle)) if gate.angle else gate for gate in gates),
            columns=len(sources),
            column_names=() if steps else names,
        )
        steps = [Step(function, tuple(map(moved, arguments))) for function, arguments in steps]
        return Lifted(circuit, names, FeatureColumns(names, tuple(steps)))


def scaled(angle: Angle, factor: float) -> Angle:
    return Angle(tuple((c, scale * factor) for c, scale in angle.terms if factor), angle.offset * factor)


def under_controls(gates: Iterable[Gate], controls: Sequence[int], values: Sequence[int]) -> list[Gate]:
    """The gates, acting only where each control holds its value."""
    flips = [Gate("x", (qubit,)) for qubit, value in zip(controls, values, strict=True) if not value]
    return [*flips, *(replace(gate, controls=(*controls, *gate.controls)) for gate in gates), *flips]


def _sum(first: Angle, second: Angle) -> Angle:
    scales: dict[int, float] = defaultdict(float)
    for column, scale in first.terms + second.terms:
        scales[column] += scale
    return Angle(tuple(sorted(term for term in scales.items() if term[1])), first.offset + second.offset)


def _finite(function: np.ufunc, arguments: Sequence[Array | float]) -> Array:
    with np.errstate(all="ignore"):
        values = function(*arguments)
    if not np.isfinite(values).all():
        index = np.argmin(np.isfinite(values))
        given = ", ".join(f"{column.flat[index]:g}" for column in np.broadcast_arrays(*arguments))
        raise InputError(f"An angle needs {function.__name__}({given}), which is not a finite number.")
    return values


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
