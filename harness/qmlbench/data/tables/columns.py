"""Which columns become features, and how."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qmlbench.data.tables.categories import EMPTY, category_codes, category_texts, find_categories
from qmlbench.data.tables.grid import Grid, is_declared, name_key
from qmlbench.data.tables.numbers import column_numbers
from qmlbench.records.base import Array

MAX_CATEGORIES = 100

_ID_NAME = re.compile(r"(.* )?(id|uuid|guid)|id .*|(row ?)?(index|idx|names?)|row|#|unnamed: \d+|")
_NUMBERING_NAME = re.compile(r".*\b(no|nr|num|number|code|key|serial)\b.*|.*(#|id)")
_DATE_NAME = re.compile(r".*\b(date|datetime|timestamp)\b.*")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d\d?:\d\d(:\d\d(\.\d+)?)?"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T,].*)?$"
)


@dataclass(frozen=True)
class Feature:
    """A column that is used: its numbers, or its rows' places in `categories`."""

    name: str
    values: Array
    categories: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [f"{self.name}={self.categories[place]}" for place in self._indicated] or [self.name]

    @property
    def empty(self) -> Array:
        return self.values == EMPTY if self.categories else np.isnan(self.values)

    @property
    def _indicated(self) -> range:
        """Two categories need one indicator, which saves a qubit."""
        return range(len(self.categories) == 2, len(self.categories))

    def block(self) -> Array:
        """(features, rows)."""
        if not self.categories:
            return self.values[None] + 0.0  # -0.0 would hash apart from 0.0
        return np.where(self.empty, np.nan, np.array(self._indicated)[:, None] == self.values)


def choose_feature(grid: Grid, column: int, *, keep: bool) -> Feature | str:
    """The column as a feature, or why it is left out. `keep` overrules the guesses about its meaning."""
    cells, name = grid.columns[column], _words(grid.names[column])
    if cells.null_count == len(cells):
        return "empty"
    if not keep and _ID_NAME.fullmatch(name) and not _has_fractions(cells):
        return "an ID or a row number, by its name" if name else "it has no name"
    if not keep and _holds_dates(cells):
        return "dates or times"
    numbers = column_numbers(grid, column)
    if numbers is None:
        return _category_feature(grid, column, keep)
    values = numbers[~np.isnan(numbers)]
    if not len(values):
        return "empty"
    return (not keep and _why_not_a_quantity(name, values)) or Feature(grid.title(column), numbers)


def read_feature(grid: Grid, name: str, categories: Sequence[str]) -> Feature:
    """A column of new rows, read as the training table's was."""
    column = grid.find(name)
    if categories:
        codes = category_codes(grid, column, category_texts(grid, column), categories)
        return Feature(name, codes, tuple(categories))
    return Feature(name, np.asarray(column_numbers(grid, column, required=True)))


def _words(name: str) -> str:
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", " ", name))


def _has_fractions(cells: pa.Array) -> bool:
    """An inner diameter may be called ID too."""
    start = cells.drop_null()[:1000].cast(pa.string())
    fraction = pc.match_substring_regex(start, r"^-?\d*[.,]\d*[1-9]\d*$")
    return fraction.true_count > fraction.false_count


def _holds_dates(cells: pa.Array) -> bool:
    if not pa.types.is_string(cells.type):
        return False
    dated = pc.match_substring_regex(cells.drop_null()[:1000], _DATE)
    return dated.true_count > dated.false_count


def _why_not_a_quantity(name: str, values: Array) -> str:
    if values.min() == values.max():
        return "the same in every row"
    if _DATE_NAME.fullmatch(name) and values.min() > 10_000:
        return "dates or times"
    if len(values) < 5 or (values != np.rint(values)).any():
        return ""
    steps = np.diff(np.sort(values))
    if (steps == 1).all():
        return "a row number: consecutive whole numbers, each used once"
    if _NUMBERING_NAME.fullmatch(name) and (steps > 0).mean() > 0.9:
        return "an ID, by its name and its distinct whole numbers"
    if len(values) >= 20 and (np.diff(values) > 0).all():
        return "a row number: whole numbers that rise with every row"
    return ""


def _category_feature(grid: Grid, column: int, keep: bool) -> Feature | str:
    texts = category_texts(grid, column)
    distinct, filled = len(texts.dictionary), len(texts) - texts.null_count
    trusted = keep or is_declared(grid.columns[column])
    if not trusted and distinct > min(MAX_CATEGORIES, max(filled / 2, 3)):
        return f"an ID or free text: {distinct:,} different texts in {filled:,} cells"
    categories = find_categories(grid, column, texts)
    if len(categories) < 2:
        return "the same in every row" if categories else "empty"
    return Feature(grid.title(column), category_codes(grid, column, texts, categories), categories)
