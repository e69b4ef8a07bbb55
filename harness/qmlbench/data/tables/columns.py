"""Which columns become features, and which one tells rows of one patient or customer."""

import re
import shlex
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from qmlbench.data.tables.categories import category_texts, find_categories
from qmlbench.data.tables.grid import Column, name_key
from qmlbench.data.tables.numbers import SAMPLE_ROWS, matches
from qmlbench.data.tables.times import DATE
from qmlbench.errors import InputError
from qmlbench.records.base import Array

MAX_CATEGORIES = 100
REPEATED_ID = "an ID that repeats"
_FEWEST_GROUPS = 5  # an ID with fewer values may as well be a category

_PERSON = "patient|participant|subject|person|speaker|donor|customer|user"
_ID_NAME = re.compile(rf"(.* )?(id|uuid|guid)|id .*|name|({_PERSON}) ?(id|no|nr|number|code|name|#)?")
_ROW_NAME = re.compile(r"(row ?)?(index|idx|names)|row ?(name|no|number)?|#|unnamed: \d+|")
_NUMBERING_NAME = re.compile(r".*\b(no|nr|num|number|code|key|serial)\b.*|.*#")
_R_ROW_NAME = re.compile(r"X(\.\d)?|\.\.\.1")  # as R and readr name a saved table's row names
_DATE_NAME = re.compile(r".*\b(date|datetime|timestamp)\b.*")
_SERIAL_DATES = (36_526, 49_310)  # a spreadsheet's numbers for the first days of 2000 and 2035


def choose_feature(column: Column, *, keep: bool) -> tuple[str, ...] | str:
    """The column's categories (none for numbers), or why it is left out. `keep` overrules all guesses."""
    name = name_key(re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", " ", column.name))
    if column.cells.null_count == len(column.cells):
        return "empty"
    if not keep and (reason := _identifies_rows(column, name)):
        return reason
    if column.is_declared or column.parsed[1].any():
        if not keep and _share(column, DATE) > 0.5:
            return "dates or times"
        if keep or column.is_declared or column.is_mostly_words():
            return _categories(column, keep or column.is_declared)
    numbers = column.numbers(f" If the column holds categories or codes, pass {_choices(column)}.")
    values = numbers[~np.isnan(numbers)]
    if keep or not len(values):
        return () if len(values) else "empty"
    if values.min() == values.max():
        return "the same in every row"
    if _DATE_NAME.fullmatch(name) and values.min() > 10_000:
        return "dates or times"
    if _SERIAL_DATES[0] <= values.min() and values.max() < _SERIAL_DATES[1] and not (values % 1).any():
        raise InputError(f"Column {column.name!r} may hold a spreadsheet's dates. Pass {_choices(column)}.")
    if _may_number_rows(values, bool(_NUMBERING_NAME.fullmatch(name) or _R_ROW_NAME.fullmatch(column.name))):
        raise InputError(f"Column {column.name!r} may be a feature or a row number. Pass {_choices(column)}.")
    return ()


def default_group(repeated_ids: Sequence[Column]) -> Column | None:
    """Rows of one patient are alike, so a model that has seen some of them would know the rest."""
    if len(repeated_ids) > 1 or any(len(column.cells.unique()) < _FEWEST_GROUPS for column in repeated_ids):
        listed = ", ".join(f"{item.name!r} ({len(item.cells.unique()):,} values)" for item in repeated_ids)
        raise InputError(
            f"IDs repeat in {listed}. Pass --group {shlex.quote(repeated_ids[0].name)} to keep each one's "
            f"rows on one side of a split, {_choices(repeated_ids[0])}."
        )
    return repeated_ids[0] if repeated_ids else None


def _identifies_rows(column: Column, name: str) -> str:
    # An inner diameter may be called ID too, and a ratio an index.
    fraction = rf"-?\d*[{column.decimal_mark or '.,'}]\d*[1-9]\d*(e0)?"
    if (_ID_NAME.fullmatch(name) or _ROW_NAME.fullmatch(name)) and _share(column, fraction) <= 0.5:
        filled = column.texts().drop_null()
        if not 1 < len(filled.unique()) < len(filled) or name.startswith("unnamed"):
            return "an ID or a row number, by its name"
        if _ID_NAME.fullmatch(name):
            return REPEATED_ID
        if not column.is_index:
            raise InputError(f"Column {column.name!r} is named like a row number. Pass {_choices(column)}.")
    return "an index, or without a name" if column.is_index else ""


def _may_number_rows(values: Array, is_named_so: bool) -> bool:
    """Judged by the values alone, whatever their order."""
    if (count := len(values)) < 5 or (values != np.rint(values)).any():
        return False
    distinct = len(np.unique(values))
    # Measurements within a span of count**2 / 20 would have about ten repeats by chance.
    is_dense = np.ptp(values) < max(1.5 * count, count**2 / 20)
    return distinct > 0.9 * count if is_named_so else distinct == count and bool(is_dense)


def _categories(column: Column, keep: bool) -> tuple[str, ...] | str:
    texts = category_texts(column, keep)
    distinct, filled = len(texts.unique().drop_null()), len(texts.drop_null())
    if not keep and distinct > min(MAX_CATEGORIES, max(filled / 2, 3)):
        return f"an ID or free text: {distinct:,} different texts in {filled:,} cells"
    categories = find_categories(column, texts)
    return categories if len(categories) > 1 else "the same in every row that has a value"


def _share(column: Column, pattern: str) -> float:
    return float(matches(column.cells.drop_null()[:SAMPLE_ROWS].cast(pa.string()), pattern).mean())


def _choices(column: Column) -> str:
    name = shlex.quote(column.name)
    return f"--keep {name} to use it, or --ignore {name} to leave it out"
