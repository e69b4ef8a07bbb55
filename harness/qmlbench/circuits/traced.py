"""Numbers that record the arithmetic done on them, so that a user's function yields its angles' formulas."""

from collections.abc import Callable
from inspect import currentframe
from numbers import Real
from traceback import walk_stack
from typing import Any, NoReturn

import numpy as np

from qmlbench.circuits.circuit import Angle
from qmlbench.circuits.columns import FUNCTIONS
from qmlbench.circuits.lifting import Formulas
from qmlbench.records.base import Array

# The modules that only pass a question on to a traced number.
_PASS_ON = (
    f"{__name__}.",
    "numpy.",
    "autoray.",
    "autograd.",
    "pennylane.math.",
    "pennylane.numpy.",
    "functools.",
)


def _operator(function: np.ufunc, *, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Traced", *others: Any) -> Any:
        if not all(isinstance(other, Traced | Real) for other in others):
            return NotImplemented  # an array then applies the operator to each of its entries
        angles = [self.angle, *map(angle_of, others)]
        return Traced(self.formulas, self.formulas.apply(function, *(angles[::-1] if reflected else angles)))

    return method


class Traced:
    """A real number whose value is not known yet. Anything that needs the value raises `TypeError`."""

    def __init__(self, formulas: Formulas, angle: Angle) -> None:
        self.formulas, self.angle = formulas, angle

    __add__ = __radd__ = _operator(np.add)
    _times = _operator(np.multiply)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, reflected=True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, reflected=True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, reflected=True)
    __abs__ = _operator(np.absolute)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, complex) and not other.real:
            return Imaginary(self._times(other.imag))
        return self._times(other)

    __rmul__ = __mul__

    def __neg__(self) -> "Traced":
        return Traced(self.formulas, -self.angle)

    def conjugate(self) -> "Traced":
        return self

    def _needs_value(self, *_: Any) -> NoReturn:
        raise TypeError("a feature or weight is compared, rounded or cast, but may only enter formulas")

    __bool__ = __float__ = __int__ = __complex__ = __index__ = __round__ = _needs_value
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _needs_value
    __hash__ = object.__hash__

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.allclose and _is_asked_by_pennylane():
            return False
        if function is np.allclose or function is np.isclose:
            self._needs_value()
        return function.__wrapped__(*args, **kwargs)

    def __repr__(self) -> str:
        return "<formula>"


def _is_asked_by_pennylane() -> bool:
    """PennyLane asks `allclose` before it normalises a state or omits a gate, and "no" is always safe there.

    The user's own code may do anything with the answer, so it gets none.
    """
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    return next(name for name in modules if not f"{name}.".startswith(_PASS_ON)).startswith("pennylane.")


class Imaginary:
    """A traced number times i, as in the exponent of exp(-i x H)."""

    def __init__(self, imag: Traced) -> None:
        self.imag = imag

    def __mul__(self, other: Any) -> Any:
        return Imaginary(self.imag * other) if isinstance(other, Traced | Real) else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / other)


for _function in FUNCTIONS:  # on an array of objects, np.sin calls each one's `sin` method
    setattr(Traced, _function.__name__, _operator(_function))


def traced_array(formulas: Formulas, name: str, shape: tuple[int, ...]) -> Array:
    """An array of new symbols, named like weights[0,2] and made in row-major order."""
    array = np.empty(shape, dtype=object)
    for index in np.ndindex(shape):
        array[index] = Traced(formulas, formulas.column(f"{name}[{','.join(map(str, index))}]"))
    return array


def angle_of(value: Any) -> Angle:
    """The formula of a traced number, or the constant of a plain one."""
    if isinstance(value, np.ndarray):
        value = value.item()
    return value.angle if isinstance(value, Traced) else Angle(offset=float(value))
