"""A table as named columns of cells, whatever it was read from."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qmlbench.data.tables.numbers import parse_numbers
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Array

MAX_CELLS = 100_000_000
MAX_COLUMNS = 10_000
PADDING = ' \t\r\n\x00"\xa0\u200b\u3000\ufeff'
NO_VALUE = ("na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "?")
# These could be categories, so they mean "no value" only among numbers.
NO_NUMBER = (*NO_VALUE, "n.a.", "none", "missing", ".", "-", "--", "\u2013", "\u2014")


@dataclass(eq=False)
class Column:
    name: str
    cells: pa.Array  # numbers, trimmed text or declared categories; null where empty
    where: str  # with an entry of `rows`, where a user finds a cell: "birds.csv, line" and 7
    rows: Sequence[Any]
    original: pd.Series | None = None  # the cells as a DataFrame held them
    is_index: bool = False  # a DataFrame's index, or a column without a name
    decimal_mark: str = "."

    @property
    def is_declared(self) -> bool:
        """Whether a DataFrame or a Parquet file said that this column holds categories."""
        return pa.types.is_dictionary(self.cells.type)

    def texts(self, no_value: Sequence[str] = NO_VALUE) -> pa.Array:
        """The cells as text, with null for the words in `no_value`, whatever their case."""
        texts = self.cells.cast(pa.string())
        return pc.if_else(pc.is_in(pc.ascii_lower(texts), pa.array(no_value)), None, texts)

    @cached_property
    def parsed(self) -> tuple[Array, Array]:
        """Each cell's number or NaN, and whether it holds a word instead. Both have shape (rows,)."""
        cells = numbers = self.cells
        if self.is_declared or pa.types.is_string(cells.type):
            cells = self.texts(NO_NUMBER)
            numbers = parse_numbers(cells, self.decimal_mark, self.refuse)
        values = np.asarray(numbers, dtype=np.float64) + 0.0  # -0.0 would hash apart from 0.0
        self.refuse(np.isinf(values), "is not a finite number. Correct it, or empty the cell.")
        return values, np.isnan(values) & np.asarray(cells.is_valid())

    def numbers(self, advice: str = "") -> Array:
        """The numbers of a column that may hold no words."""
        self.refuse(
            self.parsed[1],
            "is not a number, unlike the rest of the column. Correct it, empty the cell (empty feature cells "
            f"are imputed), or remove the row if it is not data.{advice}",
        )
        return self.parsed[0]

    def unmixed_numbers(self, advice: str) -> Array:
        """As `numbers`, for a column of unknown kind. A few numbers among yes and no are the strays."""
        is_number, words = ~np.isnan(self.parsed[0]), self.cells.filter(self.parsed[1])
        if len(words) > is_number.sum() and len(words.unique()) > 1:
            problem = f"is a number, and most of the column is words such as {brief(words[0])}."
            self.refuse(is_number, f"{problem} Correct it, or empty the cell.{advice}")
        return self.numbers(advice)

    def is_mostly_words(self) -> bool:
        """Both by cells and by distinct values, since measurements may lie among one frequent word."""
        numbers, words = self.parsed[0][~np.isnan(self.parsed[0])], self.cells.filter(self.parsed[1])
        return len(words) > len(numbers) and len(words.unique()) > len(np.unique(numbers))

    def refuse(self, faulty: Array, problem: str, *, quote: bool = True) -> None:
        """Raise an error that places the first cell that `faulty` marks, if there is one."""
        if faulty.any():
            row = int(faulty.argmax())
            cell = f"{brief(self.cells[row])} " if quote else ""
            raise InputError(f"{self.where} {self.rows[row]}, column {self.name!r}: {cell}{problem}")


class Grid:
    def __init__(self, origin: str, columns: Sequence[Column], notes: Sequence[str]) -> None:
        self.origin, self.columns, self.notes = origin, columns, notes
        self._by_key: dict[str, list[Column]] = {}
        for column in columns:
            self._by_key.setdefault(name_key(column.name), []).append(column)

    def find(self, name: str) -> Column:
        """The column of that name, or else the one that differs from it only in case and spacing."""
        alike = self._by_key.get(name_key(name), [])
        found = [column for column in alike if column.name == name.strip()] or alike
        if len(found) > 1:
            raise InputError(f"{self.origin} has {len(found)} columns named {name!r}. Rename all but one.")
        if found:
            return found[0]
        if name == "last":  # a separator at the end of each line makes an empty column
            return next(column for column in reversed(self.columns) if len(column.cells.drop_null()))
        names = [column.name for column in self.columns]
        raise InputError(f"{self.origin}: {unknown_name('column', name, {*names[:20], *names[-20:]})}")


def name_key(name: str) -> str:
    """What is left of a name without its case, its spacing, the form of its accents and a comment sign."""
    plain = unicodedata.normalize("NFKC", name).strip(PADDING).removeprefix("# ")
    return " ".join(plain.casefold().replace("_", " ").split())


def brief(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_size(origin: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{origin} has {rows:,} rows of {columns:,} columns, and the limits are {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} cells. Pass a part of it."
        )
