"""Numbers that record the arithmetic done on them, so that code which computes an angle yields its formula.

An angle is affine in the columns. So each part of a formula that is not affine, such as x0 * x1, becomes a
step, which fills a column of its own.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any, NoReturn, Self

import numpy as np

from qmlbench.circuits.circuit import Angle
from qmlbench.circuits.formulas.columns import FeatureColumns, Results, Step, columns_read, finite, needed_for
from qmlbench.circuits.formulas.functions import FUNCTIONS


class Formulas:
    """Arithmetic on angles, which hands out columns as it meets symbols and parts that are not affine."""

    def __init__(self, symbols: Iterable[str] = ()) -> None:
        """`symbols` get a column even if no gate comes to read them."""
        self.sources: list[str | Step] = list(symbols)  # of each column
        self._columns = {source: column for column, source in enumerate(self.sources)}

    @property
    def symbols(self) -> list[str]:
        """In the order in which they were met."""
        return [source for source in self.sources if isinstance(source, str)]

    @property
    def steps(self) -> dict[int, Step]:
        """By column, in the order in which they must run."""
        return {column: source for column, source in enumerate(self.sources) if isinstance(source, Step)}

    def column(self, source: str | Step) -> Angle:
        """The value of a symbol or a step. Equal ones share a column."""
        if source not in self._columns:
            self._columns[source] = self.new_column(source)
        return Angle.of(self._columns[source])

    def new_column(self, source: str | Step) -> int:
        """The number of a column that nothing else shares."""
        self.sources.append(source)
        return len(self.sources) - 1

    def of(self, angles: Sequence[Angle]) -> Results:
        """These angles alone, as a function of the symbols that they read."""
        steps = self.steps
        needed = sorted(needed_for(columns_read(angles), steps), key=lambda column: (column in steps, column))
        places = {column: place for place, column in enumerate(needed)}

        def moved(angles: Sequence[Angle]) -> tuple[Angle, ...]:
            return tuple(angle.moved_to(places) for angle in angles)

        names = tuple(str(self.sources[column]) for column in needed if column not in steps)
        kept = tuple(Step(steps[c].function, moved(steps[c].arguments)) for c in needed if c in steps)
        return Results(FeatureColumns(names, kept), moved(angles))

    def apply(self, function: np.ufunc, *arguments: Angle) -> Angle:
        first, last = arguments[0], arguments[-1]
        if not any(angle.terms for angle in arguments):
            return Angle(offset=float(finite(function, [angle.offset for angle in arguments])))
        if function is np.add or function is np.subtract:
            return added(first, last if function is np.add else -last)
        if function is np.multiply and not (first.terms and last.terms):
            return scaled(first, last.offset) if first.terms else scaled(last, first.offset)
        if function is np.divide and not last.terms:
            return scaled(first, float(finite(np.divide, [1.0, last.offset])))
        return self.column(Step(function, arguments))


def _operator(function: np.ufunc, *, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Expression", *others: Any) -> Any:
        if not all(isinstance(other, Expression | Real) for other in others):
            return NotImplemented  # an array then applies the operator to each of its entries
        angles = [self.angle, *map(angle_of, others)]
        return type(self)(
            self.formulas, self.formulas.apply(function, *(angles[::-1] if reflected else angles))
        )

    return method


class Expression:
    """A real number whose value is not known yet. Anything that needs the value raises `TypeError`."""

    def __init__(self, formulas: Formulas, angle: Angle) -> None:
        self.formulas, self.angle = formulas, angle

    __add__ = __radd__ = _operator(np.add)
    __mul__ = __rmul__ = _operator(np.multiply)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, reflected=True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, reflected=True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, reflected=True)
    __abs__ = _operator(np.absolute)

    def __neg__(self) -> Self:
        return type(self)(self.formulas, -self.angle)

    def conjugate(self) -> Self:
        return self

    def squared(self) -> Self:
        return self * self

    def _needs_value(self, *_: Any) -> NoReturn:
        raise TypeError("a feature or weight is compared, rounded or cast, but may only enter formulas")

    __bool__ = __float__ = __int__ = __complex__ = __index__ = __round__ = _needs_value
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _needs_value
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return "<formula>"


for _function in FUNCTIONS:  # on an array of objects, np.sin calls each one's `sin` method
    setattr(Expression, _function.__name__, _operator(_function))


def angle_of(value: Any) -> Angle:
    """The formula of an expression, or the constant of a plain number."""
    if isinstance(value, np.ndarray):
        value = value.item()
    return value.angle if isinstance(value, Expression) else Angle(offset=float(value))


def scaled(angle: Angle, factor: float) -> Angle:
    return Angle(tuple((c, scale * factor) for c, scale in angle.terms if factor), angle.offset * factor)


def added(*angles: Angle) -> Angle:
    scales: dict[int, float] = defaultdict(float)
    for angle in angles:
        for column, scale in angle.terms:
            scales[column] += scale
    terms = tuple(sorted(term for term in scales.items() if term[1]))
    return Angle(terms, sum(angle.offset for angle in angles))
