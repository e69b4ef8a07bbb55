"""A table as named columns of cells, whatever it was read from."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qmlbench.errors import InputError, unknown_name

MAX_BYTES = 2**30
MAX_CELLS = 100_000_000
MAX_COLUMNS = 10_000
HEADER_SEARCH_ROWS = 100

_PADDING = ' \t\r\n\x00"\xa0\u200b\u3000\ufeff'
_PLAIN_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?")


@dataclass(frozen=True, kw_only=True)
class Grid:
    origin: str  # the file's name, for messages
    names: tuple[str, ...]
    columns: tuple[pa.Array, ...]  # float64, trimmed text or declared categories; null where empty
    place: Callable[[int], str]  # where a user finds a row, such as "line 7"
    separator: str = ""
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return len(self.columns[0])

    def title(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def find(self, name: str) -> int:
        """The column of that name, or else the one that differs from it only in case and spacing."""
        titles = [self.title(column) for column in range(len(self.names))]
        found = [column for column, title in enumerate(titles) if title == name.strip()]
        found = found or [column for column, title in enumerate(titles) if name_key(title) == name_key(name)]
        if len(found) > 1:
            raise InputError(f"{self.origin} has {len(found)} columns named {name!r}. Rename all but one.")
        if not found:
            shown = titles if len(titles) <= 40 else [*titles[:20], *titles[-20:]]
            raise InputError(f"{self.origin}: {unknown_name('column', name, shown)}")
        return found[0]

    def fault(self, row: int, column: int, problem: str) -> InputError:
        return InputError(f"{self.origin}, {self.place(row)}, column {self.title(column)!r}: {problem}")

    def quote(self, row: int, column: int) -> str:
        return brief(self.columns[column][row].as_py())

    def placed(self, place: Callable[[int], str]) -> Self:
        return replace(self, place=place)

    def without_blank_rows(self) -> Self:
        filled = reduce(pc.or_, (column.is_valid() for column in self.columns))
        kept = np.flatnonzero(filled.to_numpy(zero_copy_only=False))
        if len(kept) == self.rows:
            return self
        return replace(
            self,
            columns=tuple(column.take(kept) for column in self.columns),
            place=lambda row: self.place(int(kept[row])),
            notes=(*self.notes, f"Skipped {counted(self.rows - len(kept), 'blank row')}."),
        )


def name_key(name: str) -> str:
    """What is left of a name without its case, its spacing and the form of its accents."""
    return " ".join(unicodedata.normalize("NFKC", tidy(name)).casefold().replace("_", " ").split())


def tidy(cell: object) -> str:
    return "" if cell is None else str(cell).strip(_PADDING)


def brief(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def text_cells(values: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim(values.cast(pa.string()), _PADDING)
    empty = pc.equal(trimmed, "")
    return pc.if_else(empty, None, trimmed) if pc.any(empty).as_py() else trimmed


def typed_cells(values: Any) -> pa.Array:
    """A column of a DataFrame or a sheet. Numbers and declared categories stay so, and the rest is text."""
    try:
        array = pa.array(values, from_pandas=True)
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
            return array.cast(pa.float64(), safe=False)
        return text_cells(array).dictionary_encode() if is_declared(array) else text_cells(array)
    except (pa.ArrowException, OverflowError):  # cells of several types
        return text_cells(pa.array([_as_text(value) for value in values], pa.string()))


def is_declared(column: pa.Array) -> bool:
    """Whether a DataFrame or a Parquet file said that this column holds categories."""
    return pa.types.is_dictionary(column.type)


def _as_text(value: object) -> str | None:
    if value is None or (str(value) in ("nan", "<NA>", "NaT") and not isinstance(value, str)):
        return None
    # A further zero keeps a true 1.234 from being read as thousands among texts such as "5,1".
    return f"{value}0" if isinstance(value, float) and re.search(r"\.\d{3}$", str(value)) else str(value)


def check_size(origin: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{origin} has {rows:,} rows of {columns:,} columns, and the limits are {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} cells. Pass a part of it."
        )


def check_bytes(origin: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{origin} holds {size:,} bytes, and the limit is {MAX_BYTES:,}. Pass a part of it.")


def holds_names(row: Sequence[str], wanted: Sequence[str]) -> bool:
    return {name_key(name) for name in wanted} <= {name_key(cell) for cell in row}


def find_header(origin: str, top: Sequence[Sequence[str]], wanted: Sequence[str]) -> int:
    """Which of the first rows names the columns: the first as wide as the data, with the wanted names."""
    if not top:
        raise InputError(f"{origin} is empty.")
    filled = [[column for column, cell in enumerate(row) if cell] for row in top]
    used = Counter(column for row in filled[-5:] for column in row)
    width = sum(count > 1 for count in used.values()) or len(used)
    named = [index for index, row in enumerate(top) if wanted and holds_names(row, wanted)]
    # A saved index has no name, so an empty first cell counts.
    spans = [min(len(row) + (row[0] == min(used) + 1), width) for row in filled]
    header = max(named or range(len(top)), key=lambda index: spans[index])
    names = [cell for cell in top[header] if cell]
    numbers = [name for name in names if _PLAIN_NUMBER.fullmatch(name)]
    is_default_header = len(numbers) > 1 and numbers == [str(number) for number in range(len(numbers))]
    if not named and 2 * len(numbers) >= len(names) and not is_default_header:
        sought = f" names {wanted[0]!r}" if len(wanted) == 1 else " names the columns"
        raise InputError(
            f"{origin} seems to have no header: no row{sought}, and the first, {brief(', '.join(names))}, "
            "looks like data. Add a row of column names above it."
        )
    return header


def title_notes(top: Sequence[Sequence[str]], header: int) -> tuple[str, ...]:
    if not header:
        return ()
    first = brief(" ".join(cell for cell in top[0] if cell))
    return (f"Skipped {counted(header, 'row')} above the header, starting with {first}.",)
