"""Observables, written as Pauli words such as "Z0 Z3"."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from qmlbench.errors import InputError

PauliWord: TypeAlias = tuple[tuple[int, str], ...]  # (qubit, "X" | "Y" | "Z"), by rising qubit
_MOST_QUBITS_READ = 10  # every outcome has a term for every set of them


class Observable(NamedTuple):
    """A constant plus a weighted sum of Pauli words, such as ((0.5, "Z0"), (-1.0, "X0 X1"))."""

    terms: tuple[tuple[float, str], ...]
    constant: float = 0.0


def outcome_projectors(qubits: Sequence[int]) -> list[Observable]:
    """Observables whose expectations are the outcomes' probabilities. The first qubit is most significant.

    >>> outcome_projectors([3])[1]
    Observable(terms=((-0.5, 'Z3'),), constant=0.5)
    """
    if len(qubits) > _MOST_QUBITS_READ:
        raise InputError(
            f"The probabilities of {len(qubits)} qubits are {1 << len(qubits):,} outputs. "
            f"Read at most {_MOST_QUBITS_READ} qubits, or return expectations."
        )
    count, signed_terms = 1 << len(qubits), {}
    for mask in range(1, count):
        word = " ".join(f"Z{qubit}" for bit, qubit in enumerate(reversed(qubits)) if mask >> bit & 1)
        signed_terms[mask] = ((1 / count, word), (-1 / count, word))
    return [
        Observable(
            tuple(pair[(mask & outcome).bit_count() % 2] for mask, pair in signed_terms.items()), 1 / count
        )
        for outcome in range(count)
    ]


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
