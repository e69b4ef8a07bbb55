"""From the values of a circuit's symbols to its columns of parameters, and back for derivatives."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from qmlbench.circuits.circuit import Angle
from qmlbench.circuits.formulas.functions import FUNCTIONS, STEEPEST, value_and_slopes
from qmlbench.errors import InputError
from qmlbench.records.base import Array


class Step(NamedTuple):
    """One new column: a function of angles that read only earlier columns."""

    function: np.ufunc
    arguments: tuple[Angle, ...]


def columns_read(angles: Iterable[Angle | None]) -> set[int]:
    return {column for angle in angles if angle for column, _ in angle.terms}


def depending_on(columns: Iterable[int], steps: Mapping[int, Step]) -> frozenset[int]:
    """These columns, and every step that reads one of them, directly or not."""
    found = set(columns)
    for column, step in steps.items():
        if not found.isdisjoint(columns_read(step.arguments)):
            found.add(column)
    return frozenset(found)


def needed_for(columns: Iterable[int], steps: Mapping[int, Step]) -> set[int]:
    """These columns, and every column that their values are computed from."""
    found = set(columns)
    for column in reversed(list(steps)):
        if column in found:
            found |= columns_read(steps[column].arguments)
    return found


@dataclass(frozen=True)
class FeatureColumns:
    """From (rows, symbols) to a circuit's parameters: the symbols' values, then the result of each step."""

    names: tuple[str, ...]
    steps: tuple[Step, ...] = ()

    def __call__(self, values: ArrayLike) -> Array:
        given = np.asarray(values, dtype=np.float64)
        if given.ndim != 2 or given.shape[1] != len(self.names):
            raise InputError(f"The circuit takes rows of features {self.names}, not shape {given.shape}.")
        table = np.zeros((len(self.names) + len(self.steps), len(given)))
        table[: len(self.names)] = given.T
        for stage in self._stages:
            table[stage.columns] = finite(stage.function, stage.arguments(table))
        return np.ascontiguousarray(table.T)

    def pull_back(self, parameters: Array, by_column: Array) -> Array:
        """From derivatives by the columns at `parameters`, (rows, columns), to those by the symbols."""
        derivatives = np.array(by_column.T, dtype=np.float64)
        for stage in reversed(self._stages):
            derivatives += stage.pull_back(parameters.T, derivatives)
        return np.ascontiguousarray(derivatives[: len(self.names)].T)

    @property
    def steps_by_column(self) -> dict[int, Step]:
        return dict(enumerate(self.steps, start=len(self.names)))

    @cached_property
    def _stages(self) -> list["_Stage"]:
        """The steps, grouped so that one NumPy call serves all that share a depth and a function."""
        depths = [0] * len(self.names)
        groups: dict[tuple[int, str], dict[int, Step]] = defaultdict(dict)
        for column, step in self.steps_by_column.items():
            depths.append(1 + max(depths[read] for angle in step.arguments for read, _ in angle.terms))
            groups[depths[column], step.function.__name__][column] = step
        return [_Stage(groups[key], len(depths)) for key in sorted(groups)]


class Results(NamedTuple):
    """Some formulas, from (rows, symbols) to (rows, formulas)."""

    columns: FeatureColumns
    angles: tuple[Angle, ...]  # each formula, as a sum of those columns

    def __call__(self, values: ArrayLike) -> Array:
        table = self.columns(values).T
        start = np.zeros(table.shape[1])
        sums = [
            sum((scale * table[c] for c, scale in each.terms), start + each.offset) for each in self.angles
        ]
        return np.column_stack(sums)


class _Stage:
    """Steps that apply one function, with all their arguments as one sparse affine map of the columns."""

    def __init__(self, steps: dict[int, Step], width: int) -> None:
        self.columns = np.array(list(steps))
        self.function = next(iter(steps.values())).function
        angles = [step.arguments[place] for place in range(self.function.nin) for step in steps.values()]
        entries = [(row, column, scale) for row, angle in enumerate(angles) for column, scale in angle.terms]
        rows, columns, scales = zip(*entries, strict=True)
        self.scales = csr_array((scales, (rows, columns)), shape=(len(angles), width))
        self.offsets = np.array([[angle.offset] for angle in angles])

    def arguments(self, table: Array) -> Array:
        """From a table of (columns, rows) to the function's arguments, (arguments, steps, rows)."""
        values = self.scales @ table + self.offsets
        return values.reshape(self.function.nin, len(self.columns), table.shape[1])

    def pull_back(self, table: Array, derivatives: Array) -> Array:
        """What the derivatives by these steps add to those by the columns that they read, (columns, rows)."""
        arguments = self.arguments(table)
        with np.errstate(all="ignore"):
            _, *slopes = value_and_slopes(FUNCTIONS.index(self.function), arguments[0], arguments[-1])
            by_argument = [
                np.clip(slope, -STEEPEST, STEEPEST) * derivatives[self.columns]
                for slope in slopes[: self.function.nin]
            ]
        return self.scales.T @ np.vstack(by_argument)


def finite(function: np.ufunc, arguments: Sequence[float] | Array) -> Array:
    """The function's values, or an error that quotes the first arguments at which it has none."""
    with np.errstate(all="ignore"):
        values = function(*arguments)
    if not np.isfinite(values).all():
        index = np.argmin(np.isfinite(values))
        given = ", ".join(f"{column.flat[index]:g}" for column in np.broadcast_arrays(*arguments))
        raise InputError(f"An angle needs {function.__name__}({given}), which is not a finite number.")
    return values
