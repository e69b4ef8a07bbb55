"""From the values of a circuit's symbols to its columns of parameters."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from qmlbench.circuits.circuit import Angle
from qmlbench.errors import InputError
from qmlbench.records.base import Array

# What a step may apply.
FUNCTIONS: tuple[np.ufunc, ...] = (
    *(np.multiply, np.divide, np.power, np.arctan2, np.hypot, np.sin, np.cos, np.tan, np.arcsin),
    *(np.arccos, np.arctan, np.tanh, np.exp, np.log, np.sqrt, np.absolute, np.sign),
)


class Step(NamedTuple):
    """One new column: a function of angles that read only earlier columns."""

    function: np.ufunc
    arguments: tuple[Angle, ...]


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

    def depending_on(self, symbols: Sequence[int]) -> Array:
        """Whether each column changes with any of the numbered symbols, (columns,)."""
        depends = np.zeros(len(self.names) + len(self.steps), dtype=bool)
        depends[list(symbols)] = True
        for column, step in enumerate(self.steps, start=len(self.names)):
            depends[column] = any(depends[read] for angle in step.arguments for read, _ in angle.terms)
        return depends

    @cached_property
    def _stages(self) -> list["_Stage"]:
        """The steps, grouped so that one NumPy call serves all that share a depth and a function."""
        depths = [0] * len(self.names)
        groups: dict[tuple[int, str], dict[int, Step]] = defaultdict(dict)
        for column, step in enumerate(self.steps, start=len(self.names)):
            depths.append(1 + max(depths[read] for angle in step.arguments for read, _ in angle.terms))
            groups[depths[column], step.function.__name__][column] = step
        return [_Stage(groups[key], len(depths)) for key in sorted(groups)]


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


def finite(function: np.ufunc, arguments: Sequence[float] | Array) -> Array:
    """The function's values, or an error that quotes the first arguments at which it has none."""
    with np.errstate(all="ignore"):
        values = function(*arguments)
    if not np.isfinite(values).all():
        index = np.argmin(np.isfinite(values))
        given = ", ".join(f"{column.flat[index]:g}" for column in np.broadcast_arrays(*arguments))
        raise InputError(f"An angle needs {function.__name__}({given}), which is not a finite number.")
    return values
