"""Columns of cells as categories."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from qmlbench.data.tables.grid import NO_VALUE, Column, brief, name_key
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


def find_categories(column: Column, texts: pa.Array) -> tuple[str, ...]:
    """The distinct values, sorted. Two that look like spellings of one are refused."""
    spellings: dict[str, str] = {}
    for text in texts.unique().drop_null().to_pylist():
        key = _category_key(text)
        spelling = key if key in _TRUTH_WORDS else unicodedata.normalize("NFC", text)
        if spellings.setdefault(key, spelling) != spelling:
            column.refuse(
                np.asarray(texts) == text,
                f"is nearly {brief(spellings[key])}, which is higher up. Spell them alike if they are one "
                "category, or further apart than by case and spacing if they are two.",
            )
    return tuple(spellings[key] for key in sorted(spellings))


def category_codes(column: Column, categories: Sequence[str]) -> Array:
    """Each row's place in `categories`, or EMPTY. Shape (rows,)."""
    places = dict.fromkeys(NO_VALUE, EMPTY) | {_category_key(name): at for at, name in enumerate(categories)}
    encoded = column.cells.cast(pa.string()).dictionary_encode()
    known = [places.get(_category_key(text), len(categories)) for text in encoded.dictionary.to_pylist()]
    codes = np.array([*known, EMPTY])[encoded.indices.fill_null(-1).to_numpy()]
    refuse_unknown(column, codes == len(categories), categories)
    return codes


def refuse_unknown(column: Column, unknown: Array, categories: Sequence[str]) -> None:
    column.refuse(unknown, f"was not in the training table. Use one of: {', '.join(categories)}.")


def _category_key(text: str) -> str:
    return name_key(text).rstrip(".")
