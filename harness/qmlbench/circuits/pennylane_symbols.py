"""Expressions that can stand in for the numbers of a PennyLane function."""

from collections.abc import Iterable
from inspect import currentframe
from numbers import Real
from traceback import walk_stack
from typing import Any

import autoray
import numpy as np
from pennylane.math import allclose as _allclose_of_numbers

from qmlbench.circuits.formulas.expression import Expression, Formulas, angle_of
from qmlbench.circuits.guard import probe_rows, where_defined
from qmlbench.records.base import Array

_NEGLIGIBLE = 1e-8
# The modules that only pass a question on to a symbol.
_PASS_ON = (
    f"{__name__}.",
    "numpy.",
    "autoray.",
    "autograd.",
    "pennylane.math.",
    "pennylane.numpy.",
    "functools.",
)


class Symbol(Expression):
    def __mul__(self, other: Any) -> Any:
        if isinstance(other, complex) and not other.real:
            return Imaginary(self * other.imag)
        return super().__mul__(other)

    __rmul__ = __mul__

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.allclose or function is np.isclose:
            self._needs_value()
        return function.__wrapped__(*args, **kwargs)


def allclose(a: Any, b: Any, *args: Any, **kwargs: Any) -> Any:
    """Stands in for `qml.math.allclose`, and says whether formulas are always equal.

    The length of a row that the function has normalised itself is always 1, for example.
    """
    if not any(
        isinstance(each, Symbol) or getattr(each, "dtype", None) == np.dtype(object) for each in (a, b)
    ):
        return _allclose_of_numbers(a, b, *args, **kwargs)
    if not _is_asked_by_pennylane():
        return np.allclose(a, b, *args, **kwargs)
    return all(map(_is_always_zero, np.ravel(np.subtract(a, b))))


def _is_always_zero(difference: Any) -> bool:
    if not isinstance(difference, Symbol) or not difference.angle.terms:
        return bool(abs(angle_of(difference).offset) < _NEGLIGIBLE)
    formula = difference.formulas.of([difference.angle])
    rows = probe_rows(len(formula.columns.names)).values()
    found = [where_defined(lambda row: formula(row[None]), row) for row in rows]
    return found[0] is not None and all(each is None or abs(each.item()) < _NEGLIGIBLE for each in found)


def _is_asked_by_pennylane() -> bool:
    """PennyLane asks `allclose` before it normalises a state or omits a gate. "Not always" is safe there.

    The user's own code may do anything with the answer, so it gets none.
    """
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    return next(name for name in modules if not f"{name}.".startswith(_PASS_ON)).startswith("pennylane.")


class Imaginary:
    """A symbol times i, as in the exponent of exp(-i x H)."""

    def __init__(self, imag: Symbol) -> None:
        self.imag = imag

    def __mul__(self, other: Any) -> Any:
        return Imaginary(self.imag * other) if isinstance(other, Symbol | Real) else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / other)


# PennyLane picks its array library by the type of each number.
autoray.register_backend(Symbol, "numpy")
autoray.register_backend(Imaginary, "numpy")


def symbol_array(formulas: Formulas, names: Iterable[str]) -> Array:
    return np.array([Symbol(formulas, formulas.column(name)) for name in names], dtype=object)
