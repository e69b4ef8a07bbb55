"""Which argument of a PennyLane function takes the row, and which take weights of what shape."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, TypeAlias

import numpy as np
import pennylane as qml

from qmlbench.circuits.lifting import USUAL_FEATURE_NAMES
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Array

_USUAL_WEIGHT_NAMES = ("w", "weight", "weights", "params", "parameters", "theta", "thetas")
Path: TypeAlias = tuple[str, ...]  # an argument's name, and then any keys of a dictionary


@dataclass(frozen=True)
class Arguments:
    """Calls a function on one flat vector of values: the row, and then each array of weights in turn."""

    signature: inspect.Signature
    row: str
    features: int
    shapes: dict[Path, tuple[int, ...]]

    @property
    def symbols(self) -> list[str]:
        weights = [name for path in self.shapes for name in self.symbols_of(path).ravel().tolist()]
        return [f"x[{feature}]" for feature in range(self.features)] + weights

    def symbols_of(self, path: Path) -> Array:
        """The names of an array's entries, such as weights[0,2]."""
        stem, shape = "weights.x" if path == ("x",) else ".".join(path), self.shapes[path]  # x is the row
        return np.reshape([f"{stem}[{','.join(map(str, index))}]" for index in np.ndindex(shape)], shape)

    def call(self, function: Callable[..., Any], values: Array, batch: int = 0) -> Any:
        """With a `batch` of so many rows, the given row is the first, and the others differ from it."""
        row, start = values[: self.features].copy(), self.features
        rows = [row, *(np.roll(row, later) for later in range(1, batch))]
        given: dict[str, Any] = {self.row: np.stack(rows) if batch else row}
        for (*holders, name), shape in self.shapes.items():
            holder = given
            for key in holders:
                holder = holder.setdefault(key, {})
            holder[name] = values[start : start + prod(shape)].reshape(shape).copy()
            start += prod(shape)
        bound = inspect.BoundArguments(self.signature, given)
        return function(*bound.args, **bound.kwargs)

    def __str__(self) -> str:
        shapes = {(self.row,): (self.features,), **self.shapes}
        return " and ".join(f"{'.'.join(path)} of shape {shape}" for path, shape in shapes.items())


def arguments_of(function: Any, features: int, weight_shape: Any, row_name: str | None) -> Arguments:
    """A dictionary of shapes goes by argument, or to the one argument of weights if it names none."""
    signature = inspect.signature(function.func if isinstance(function, qml.QNode) else function)
    named = [p for p in signature.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    shapes = dict(weight_shape) if isinstance(weight_shape, Mapping) else {}
    row = _row([p.name for p in named if p.name not in shapes], row_name)
    others = [p.name for p in named if p.name != row]
    required = [p.name for p in named if p.name != row and p.default is p.empty]
    is_by_argument = bool(shapes) and (shapes.keys() <= set(others) or len(required) != 1)
    if weight_shape is not None and weight_shape != {} and not is_by_argument:
        shapes = {others[0] if others else "weights": weight_shape}
    if missing := [name for name in required if name not in shapes]:
        raise InputError(
            f"The PennyLane function also takes {', '.join(missing)}. A feature map takes the row alone, and "
            "a model needs `weight_shape`: a shape, or a dictionary of shapes by argument. If it compares "
            "two rows, give the circuit for one row to AlignedKernel."
        )
    if unknown := shapes.keys() - set(others):
        raise InputError(f"The PennyLane function has no weights: it does not take {min(unknown)!r}.")
    return Arguments(signature, row, features, _flattened(shapes))


def _row(names: list[str], wanted: str | None) -> str:
    if not names:
        raise InputError("A PennyLane function must take a row of features, x.")
    if wanted is not None and wanted not in names:
        raise unknown_name("argument", wanted, names)
    usual = [name for name in names if name.lower() in USUAL_FEATURE_NAMES]
    unlike_weights = [name for name in names if name.lower() not in _USUAL_WEIGHT_NAMES]
    return wanted or (usual or unlike_weights or names)[0]


def _flattened(shapes: Any, path: Path = ()) -> dict[Path, tuple[int, ...]]:
    if isinstance(shapes, Mapping):
        inner = [_flattened(each, (*path, key)) for key, each in shapes.items()]
        return {key: shape for each in inner for key, shape in each.items()}
    sizes = tuple(shapes) if isinstance(shapes, Iterable) else (shapes,)
    if not all(isinstance(size, int | np.integer) and size > 0 for size in sizes):
        raise InputError(f"`weight_shape` must hold whole numbers of at least 1, not {shapes!r}.")
    return {path: sizes}
