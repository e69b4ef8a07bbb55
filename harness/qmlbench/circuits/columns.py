"""From the values of a circuit's symbols to its columns of parameters, and derivatives back again."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import xlogy

from qmlbench.circuits.circuit import Angle
from qmlbench.errors import InputError
from qmlbench.records.base import Array

# The partial derivatives of each function that a step may apply, given its arguments.
SLOPES: dict[np.ufunc, Callable[..., tuple[Array, ...]]] = {
    np.multiply: lambda a, b: (b, a),
    np.divide: lambda a, b: (1 / b, -a / b**2),
    np.power: lambda a, b: (b * a ** (b - 1), xlogy(a**b, a)),
    np.arctan2: lambda a, b: (b / _or_one(a**2 + b**2), -a / _or_one(a**2 + b**2)),
    np.hypot: lambda a, b: (a / _or_one(np.hypot(a, b)), b / _or_one(np.hypot(a, b))),
    np.sin: lambda a: (np.cos(a),),
    np.cos: lambda a: (-np.sin(a),),
    np.tan: lambda a: (1 / np.cos(a) ** 2,),
    np.arcsin: lambda a: (1 / np.sqrt(1 - a**2),),
    np.arccos: lambda a: (-1 / np.sqrt(1 - a**2),),
    np.arctan: lambda a: (1 / (1 + a**2),),
    np.tanh: lambda a: (1 - np.tanh(a) ** 2,),
    np.exp: lambda a: (np.exp(a),),
    np.log: lambda a: (1 / a,),
    np.sqrt: lambda a: (0.5 / np.sqrt(a),),
    np.absolute: lambda a: (np.sign(a),),
    np.sign: lambda a: (np.zeros_like(a),),
}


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

    def pull_back(self, parameters: Array, gradient: Array) -> Array:
        """Apply the chain rule, from derivatives by the circuit's columns to derivatives by its symbols.

        `parameters` is what calling this object returned, and `gradient` has the same shape,
        (rows, columns). The result has shape (rows, symbols).
        """
        table = np.ascontiguousarray(parameters.T)
        total = np.array(gradient.T, dtype=np.float64, order="C")
        with np.errstate(all="ignore"):
            for stage in reversed(self._stages):
                slopes = np.array(SLOPES[stage.function](*stage.arguments(table)))
                # A slope of zero wins over an infinite one further out, as in sqrt(w * x) at x = 0.
                flows = np.where(slopes == 0, 0.0, slopes * total[stage.columns])
                total += stage.transposed @ flows.reshape(len(stage.offsets), table.shape[1])
        return total[: len(self.names)].T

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
        self.transposed = self.scales.T.tocsr()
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


def _or_one(divisor: Array) -> Array:
    return np.where(divisor == 0, 1.0, divisor)
