"""Observables, written as Pauli words such as "Z0 Z3"."""

import re
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from qmlbench.errors import InputError

PauliWord: TypeAlias = tuple[tuple[int, str], ...]  # (qubit, "X" | "Y" | "Z"), by rising qubit


class Observable(NamedTuple):
    """A constant plus a weighted sum of Pauli words, such as ((0.5, "Z0"), (-1.0, "X0 X1"))."""

    terms: tuple[tuple[float, str], ...]
    constant: float = 0.0


def parse_pauli(text: str, qubits: int) -> PauliWord:
    """
    >>> parse_pauli("Z3 x0", qubits=4)
    ((0, 'X'), (3, 'Z'))
    """
    return _parse(text if isinstance(text, str) else repr(text), qubits)  # a list would not hash


@lru_cache(maxsize=1024)
def _parse(text: str, qubits: int) -> PauliWord:
    if not re.fullmatch(r"(\s*[XYZ]\d+)+\s*", text.upper()):
        raise InputError(f"Unknown observable {text!r}. Write a Pauli word such as 'Z0 X2'.")
    word = sorted((int(qubit), axis) for axis, qubit in re.findall(r"([XYZ])(\d+)", text.upper()))
    if word[-1][0] >= qubits:
        raise InputError(f"Observable {text!r} names qubit {word[-1][0]}, but the last one is {qubits - 1}.")
    if len(dict(word)) != len(word):
        raise InputError(f"Observable {text!r} names a qubit twice.")
    return tuple(word)
