"""A SymPy formula as an angle. Cirq's angles are such formulas, and Qiskit's convert to them."""

from functools import reduce
from typing import Any

import numpy as np
import sympy

from qmlbench.circuits.circuit import Angle
from qmlbench.circuits.formulas.expression import Formulas
from qmlbench.circuits.formulas.functions import BY_NAME
from qmlbench.errors import InputError

_OPERATORS = {sympy.Add: np.add, sympy.Mul: np.multiply}


def sympy_angle(formula: Any, formulas: Formulas) -> Angle:
    """Convert a number or a formula, whose symbols stand for real numbers."""
    if isinstance(formula, sympy.Symbol):
        return formulas.column(formula.name)
    if not getattr(formula, "free_symbols", None):
        number = complex(formula)
        if abs(number.imag) > 1e-12:
            raise InputError(f"Angles must be real, but one contains {formula}.")
        return Angle(offset=number.real)
    if formula.func is sympy.conjugate:
        return sympy_angle(formula.args[0], formulas)
    function = _OPERATORS.get(formula.func) or BY_NAME.get(formula.func.__name__.lower())
    if function is None:
        raise InputError(f"Cannot evaluate {formula}. Angles may use: {', '.join(BY_NAME)}.")
    arguments = [sympy_angle(argument, formulas) for argument in formula.args]
    if function.nin == 1:
        return formulas.apply(function, *arguments)
    return reduce(lambda left, right: formulas.apply(function, left, right), arguments)
