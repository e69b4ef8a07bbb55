"""Columns of cells as categories."""

import shlex
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from qmlbench.data.tables.grid import NO_NUMBER, NO_VALUE, Column, brief, name_key
from qmlbench.data.tables.numbers import matches
from qmlbench.records.base import Array

EMPTY = -1
_TRUTH_WORDS = ("true", "false")  # each program has its own case for them


def category_texts(column: Column, keep: bool) -> pa.Array:
    """The cells as text. `NA` and its like are empty, unless kept, declared, or a code among such as `EU`."""
    texts = column.texts()
    if keep or column.is_declared:
        return column.texts(["nan"])
    if len(texts.drop_null()) and matches(texts.unique().drop_null(), "[A-Z]{2}").all():
        return column.texts([word for word in NO_VALUE if word != "na"])
    return texts


def find_categories(column: Column, texts: pa.Array, *, as_written: bool) -> tuple[str, ...]:
    """The distinct values, sorted. Two that look like spellings of one are refused, unless `as_written`."""
    spellings = {text: _spelling(text) for text in texts.unique().drop_null().to_pylist()}
    firsts: dict[str, str] = {}
    for text, spelling in spellings.items():
        first = firsts.setdefault(_category_key(text), spelling)
        if first != spelling and not as_written:
            column.refuse(
                np.asarray(texts) == text,
                f"is nearly {brief(first)}, which is higher up. Spell them alike if they are one category, "
                f"or pass --keep {shlex.quote(column.name)} if they are two.",
            )
    return tuple(sorted(set(spellings.values()), key=lambda name: (_category_key(name), name)))


def category_codes(column: Column, categories: Sequence[str]) -> Array:
    """Each row's place in `categories`, or EMPTY. Shape (rows,)."""
    codes = _places(column, categories)
    refuse_unknown(column, codes == len(categories), categories)
    return codes


def ticks(column: Column, mark: str) -> Array:
    """Whether each cell holds the one value, `mark`, of a column that is otherwise blank. Shape (rows,)."""
    is_ticked = _places(column, [mark]) == 0
    with suppress(ValueError):
        is_ticked |= float(mark) == column.parsed[0]
    is_other = np.asarray(column.texts(NO_NUMBER).is_valid()) & ~is_ticked
    refuse_unknown(column, is_other, [mark, "an empty cell"])
    return is_ticked


def refuse_unknown(column: Column, unknown: Array, categories: Sequence[str]) -> None:
    column.refuse(unknown, f"was not in the training table. Use one of: {', '.join(categories)}.")


def _places(column: Column, categories: Sequence[str]) -> Array:
    """Case and spacing count only where they tell categories apart. An unknown value comes after them all."""
    unknown = len(categories)
    exact = {name: at for at, name in enumerate(categories)}
    loose: dict[str, int] = {}
    for name, at in exact.items():
        loose[_category_key(name)] = unknown if _category_key(name) in loose else at
    loose = dict.fromkeys(NO_VALUE, EMPTY) | loose
    encoded = column.cells.cast(pa.string()).dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    places = [exact.get(_spelling(text), loose.get(_category_key(text), unknown)) for text in texts]
    return np.array([*places, EMPTY])[encoded.indices.fill_null(-1).to_numpy()]


def _spelling(text: str) -> str:
    key = _category_key(text)
    return key if key in _TRUTH_WORDS else unicodedata.normalize("NFC", text)


def _category_key(text: str) -> str:
    return name_key(text).rstrip(".")
