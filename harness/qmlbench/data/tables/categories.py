"""Columns of cells as categories."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qmlbench.data.tables.grid import Grid, brief, name_key
from qmlbench.data.tables.numbers import NO_VALUE, first_row
from qmlbench.records.base import Array

EMPTY = -1
_TRUTH_WORDS = ("true", "false")  # each program has its own case for them


def category_texts(grid: Grid, column: int) -> pa.DictionaryArray:
    texts = grid.columns[column].cast(pa.string())
    return pc.if_else(pc.is_in(pc.utf8_lower(texts), pa.array(NO_VALUE)), None, texts).dictionary_encode()


def find_categories(grid: Grid, column: int, texts: pa.DictionaryArray) -> tuple[str, ...]:
    """The distinct values, sorted. Two that look like spellings of one are refused."""
    spellings: dict[str, str] = {}
    for code, text in enumerate(texts.dictionary.to_pylist()):
        key = _category_key(text)
        spelling = key if key in _TRUTH_WORDS else unicodedata.normalize("NFC", text)
        if key == "nan":
            problem = f"{brief(text)} is not a category. Correct it, or empty the cell if it has no value."
            raise grid.fault(_first_use(texts, code), column, problem)
        if spellings.setdefault(key, spelling) != spelling:
            problem = (
                f"{brief(text)} is nearly {brief(spellings[key])}, which is higher up. Spell them alike if "
                "they are one category, or further apart than by case and spacing if they are two."
            )
            raise grid.fault(_first_use(texts, code), column, problem)
    return tuple(spellings[key] for key in sorted(spellings))


def category_codes(grid: Grid, column: int, texts: pa.DictionaryArray, categories: Sequence[str]) -> Array:
    """Each row's place in `categories`, or EMPTY."""
    places = {_category_key(category): place for place, category in enumerate(categories)}
    codes = []
    for code, text in enumerate(texts.dictionary.to_pylist()):
        if _category_key(text) not in places:
            problem = f"{brief(text)} was not in the training table. Use one of: {', '.join(categories)}."
            raise grid.fault(_first_use(texts, code), column, problem)
        codes.append(places[_category_key(text)])
    return np.array([*codes, EMPTY])[texts.indices.fill_null(len(codes)).to_numpy()]


def _category_key(text: str) -> str:
    return name_key(text).rstrip(".")


def _first_use(texts: pa.DictionaryArray, code: int) -> int:
    return first_row(pc.equal(texts.indices, code)) or 0
