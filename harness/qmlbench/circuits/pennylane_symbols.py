"""Expressions that can stand in for the numbers of a PennyLane function."""

from inspect import currentframe
from numbers import Real
from traceback import walk_stack
from typing import Any

import autoray
import numpy as np

from qmlbench.circuits.formulas.expression import Expression, Formulas
from qmlbench.records.base import Array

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
        if function is np.allclose and _is_asked_by_pennylane():
            return False
        if function is np.allclose or function is np.isclose:
            self._needs_value()
        return function.__wrapped__(*args, **kwargs)


def _is_asked_by_pennylane() -> bool:
    """PennyLane asks `allclose` before it normalises a state or omits a gate, and "no" is always safe there.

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


def symbol_array(formulas: Formulas, name: str, shape: tuple[int, ...]) -> Array:
    """An array of new symbols, named like weights[0,2] and made in row-major order."""
    array = np.empty(shape, dtype=object)
    for index in np.ndindex(shape):
        array[index] = Symbol(formulas, formulas.column(f"{name}[{','.join(map(str, index))}]"))
    return array
