"""The functions that a formula may apply, with their derivatives."""

from typing import Any

import numpy as np

FUNCTIONS: tuple[np.ufunc, ...] = (
    *(np.positive, np.multiply, np.divide, np.power, np.logaddexp, np.arctan2, np.hypot, np.tanh, np.exp),
    *(np.log, np.sqrt, np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.absolute, np.sign),
)
# Their places in FUNCTIONS, by which compiled code knows them.
COPY, MULTIPLY, DIVIDE, POWER, LOGADDEXP, ARCTAN2, HYPOT, TANH, EXP = range(9)
LOG, SQRT, SIN, COS, TAN, ARCSIN, ARCCOS, ARCTAN, ABSOLUTE, SIGN = range(9, 19)
# By NumPy's names, and by the others that OpenQASM and SymPy have for them.
BY_NAME = {function.__name__: function for function in FUNCTIONS}
BY_NAME |= {"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "atan2": np.arctan2}
BY_NAME |= {"abs": np.absolute, "ln": np.log, "pow": np.power}
# An infinite slope is cut to this, so that a slope of zero further in wins, as in sqrt(w * x) at x = 0.
STEEPEST = 1e100


def value_and_slopes(function: int, a: Any, b: Any) -> tuple[Any, Any, Any]:
    """f(a, b) for the function at this place in FUNCTIONS, and its derivatives by a and by b.

    NumPy runs this on arrays, and the training loop compiles it for numbers. So it never branches on a or b:
    adding a comparison, as in `a + (a == 0)`, steps round a zero.
    """
    if function == LOGADDEXP:
        ratio = np.exp(-np.abs(a - b))
        share = ((a > b) + (a <= b) * ratio) / (1 + ratio)
        return np.maximum(a, b) + np.log(1 + ratio), share, 1 - share
    if function == TANH:
        value = np.tanh(a)
        return value, 1 - value * value, 0.0
    if function == LOG:
        return np.log(a), 1 / a, 0.0
    if function == EXP:
        return np.exp(a), np.exp(a), 0.0
    if function == DIVIDE:
        return a / b, 1 / b, -a / (b * b)
    if function == POWER:
        return a**b, b * a ** (b - 1), a**b * np.log(a + (a == 0))
    if function == ARCTAN2:
        square = a * a + b * b + ((a == 0) & (b == 0))
        return np.arctan2(a, b), b / square, -a / square
    if function == HYPOT:
        length = np.hypot(a, b)
        return length, a / (length + (length == 0)), b / (length + (length == 0))
    if function == SQRT:
        return np.sqrt(a), 0.5 / np.sqrt(a), 0.0
    if function == SIN:
        return np.sin(a), np.cos(a), 0.0
    if function == COS:
        return np.cos(a), -np.sin(a), 0.0
    if function == TAN:
        return np.tan(a), 1 / np.cos(a) ** 2, 0.0
    if function == ARCSIN:
        return np.arcsin(a), 1 / np.sqrt(1 - a * a), 0.0
    if function == ARCCOS:
        return np.arccos(a), -1 / np.sqrt(1 - a * a), 0.0
    if function == ARCTAN:
        return np.arctan(a), 1 / (1 + a * a), 0.0
    if function == ABSOLUTE:
        return np.abs(a), np.sign(a), 0.0
    if function == SIGN:
        return np.sign(a), 0.0, 0.0
    if function == MULTIPLY:
        return a * b, b, a
    return a, 1.0, 0.0
