"""The value of an OpenQASM expression, found by walking its syntax tree. No text is ever executed."""

import operator
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from openqasm3 import ast, dumps

from qmlbench.circuits.circuit import Angle
from qmlbench.circuits.formulas.expression import Formulas
from qmlbench.circuits.formulas.functions import BY_NAME
from qmlbench.errors import InputError, unknown_name

Value: TypeAlias = int | Angle
# A name stands for a number, an array of inputs, or a register's qubits.
Scope: TypeAlias = Mapping[str, Value | list[Angle] | tuple[int, ...]]

_CONSTANTS = {"pi": np.pi, "π": np.pi, "tau": 2 * np.pi, "τ": 2 * np.pi, "euler": np.e, "ℇ": np.e}
_REAL = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power}
_WHOLE = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv, "%": operator.mod}
_LARGEST_WHOLE = 2**53


class Evaluator:
    def __init__(self, version_two: bool) -> None:
        self.version_two = version_two
        self.formulas = Formulas()

    def angle(self, node: Any, scope: Scope) -> Angle:
        value = self.value(node, scope)
        return value if isinstance(value, Angle) else Angle(offset=float(value))

    def whole(self, node: Any, scope: Scope) -> int:
        angle = self.angle(node, scope)
        if angle.terms or not angle.offset.is_integer():
            raise InputError(f"Expected a whole number, not {dumps(node)}.")
        return _bounded(int(angle.offset))

    def indices(self, node: Any, scope: Scope, size: int | None = None) -> range | list[int]:
        """Of a set, a range (which includes its end) or one index. `size` closes an open range."""
        if isinstance(node, ast.DiscreteSet):
            return [self.whole(value, scope) for value in node.values]
        if not isinstance(node, ast.RangeDefinition):
            return [self.whole(node, scope)]
        step = self.whole(node.step, scope) if node.step else 1
        if not step or not (size or (node.start and node.end)):
            raise InputError(f"Cannot count through [{dumps(node)}].")
        start, end = (0, -1) if step > 0 else (-1, 0)
        start = self.whole(node.start, scope) if node.start else start
        end = self.whole(node.end, scope) if node.end else end
        start, end = (edge + size if size and edge < 0 else edge for edge in (start, end))
        return range(start, end + (1 if step > 0 else -1), step)

    def select(self, name: str, items: Any, index: Any, scope: Scope) -> list[Any]:
        if isinstance(index, list) and len(index) != 1:
            raise InputError(f"{name!r} takes one index, not {len(index)}.")
        places = self.indices(index[0] if isinstance(index, list) else index, scope, len(items))
        for place in places:
            if not -len(items) <= place < len(items):
                raise InputError(f"{name}[{place}] lies outside {name!r}, which has {len(items)} entries.")
        return [items[place] for place in places]

    def value(self, node: Any, scope: Scope) -> Value:
        match node:
            case ast.IntegerLiteral():
                return _bounded(node.value)
            case ast.FloatLiteral():
                return Angle(offset=node.value)
            case ast.Identifier():
                return self._named(node.name, scope)
            case ast.IndexExpression(collection=ast.Identifier(name=name)):
                entries = scope.get(name)
                chosen = self.select(name, entries, node.index, scope) if isinstance(entries, list) else []
                if len(chosen) == 1:
                    return chosen[0]
            case ast.UnaryExpression() if node.op.name == "-":
                return -self.value(node.expression, scope)
            case ast.BinaryExpression() if node.op.name in _REAL | _WHOLE:
                return self._binary(node, self.value(node.lhs, scope), self.value(node.rhs, scope))
            case ast.FunctionCall():
                if node.name.name not in BY_NAME:
                    raise unknown_name("function", node.name.name, BY_NAME)
                function = BY_NAME[node.name.name]
                if function.nin == len(node.arguments):
                    return self.formulas.apply(function, *(self.angle(a, scope) for a in node.arguments))
        raise InputError(f"Cannot evaluate {dumps(node)}.")

    def _named(self, name: str, scope: Scope) -> Value:
        if name in scope:
            value = scope[name]
            if isinstance(value, list | tuple):
                raise InputError(f"{name!r} is not a single number.")
            return value
        if name in _CONSTANTS:
            return Angle(offset=_CONSTANTS[name])
        if self.version_two:  # it cannot declare inputs, so any free name is one
            return self.formulas.column(name)
        raise InputError(f"{name!r} is not declared. For a parameter, write: input float {name};")

    def _binary(self, node: Any, left: Value, right: Value) -> Value:
        symbol = node.op.name
        if isinstance(left, int) and isinstance(right, int) and symbol in _WHOLE:
            if symbol in "/%" and not right:
                raise InputError(f"{dumps(node)} divides by zero.")
            if symbol != "/" or left % right == 0:
                return _bounded(_WHOLE[symbol](left, right))
            if not self.version_two:  # version 3 would round it down, which its author rarely means
                raise InputError(
                    f"{dumps(node)} divides whole numbers. For a fraction write {left}.0/{right}."
                )
        if symbol not in _REAL:
            raise InputError(f"{dumps(node)} needs whole numbers.")
        angles = (side if isinstance(side, Angle) else Angle(offset=float(side)) for side in (left, right))
        return self.formulas.apply(_REAL[symbol], *angles)


def _bounded(number: int) -> int:
    if abs(number) > _LARGEST_WHOLE:
        raise InputError("A whole number is larger than 2**53.")
    return number
