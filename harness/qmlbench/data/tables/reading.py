"""Files and DataFrames to grids."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from qmlbench.data.tables.delimited import read_delimited
from qmlbench.data.tables.grid import (
    HEADER_SEARCH_ROWS,
    Grid,
    check_bytes,
    check_size,
    find_header,
    holds_names,
    tidy,
    title_notes,
    typed_cells,
)
from qmlbench.errors import InputError

_OTHER_FORMATS = {
    ".xls",
    ".xlsb",
    ".ods",
    ".numbers",
    ".json",
    ".jsonl",
    ".gz",
    ".zip",
    ".npy",
    ".npz",
    ".pkl",
}
_Rows = Iterator[tuple[int, tuple[Any, ...]]]


def read_grid(table: Path | str | pd.DataFrame, wanted: Sequence[str]) -> Grid:
    """The `wanted` column names help to tell the header from a title, and the data's sheet from notes."""
    if isinstance(table, pd.DataFrame):
        grid = _from_frame(table, "The DataFrame")
    elif isinstance(table, Path | str):
        grid = _from_file(Path(table).expanduser(), wanted)
    else:
        raise InputError(f"A table is a file's path or a pandas DataFrame, not a {type(table).__name__}.")
    if not grid.columns or all(column.null_count == len(column) for column in grid.columns):
        raise InputError(f"{grid.origin} has no rows of data.")
    return grid


def _from_file(path: Path, wanted: Sequence[str]) -> Grid:
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(f"Cannot read {suffix} files such as {path.name}. Save it as CSV, .xlsx or Parquet.")
    try:
        check_bytes(path.name, path.stat().st_size)
        if suffix in (".xlsx", ".xlsm"):
            return _from_workbook(path, wanted)
        return _from_parquet(path) if suffix in (".parquet", ".pq") else read_delimited(path, wanted)
    except OSError as error:
        raise InputError(f"Cannot read the table {str(path)!r}: {error.strerror or error}.") from error


def _from_frame(frame: pd.DataFrame, origin: str) -> Grid:
    check_size(origin, *frame.shape)
    index = [str(name) for name in frame.index.names if name is not None]
    return Grid(
        origin=origin,
        names=tuple(tidy(name) for name in frame.columns),
        columns=tuple(typed_cells(column) for _, column in frame.items()),
        place=lambda row: f"the row with index {frame.index[row]}",
        notes=(f"Left out the index ({', '.join(index)}).",) if index else (),
    )


def _from_parquet(path: Path) -> Grid:
    import pyarrow.parquet

    try:
        metadata = pyarrow.parquet.read_metadata(path)
        check_size(path.name, metadata.num_rows, metadata.num_columns)
        return _from_frame(pd.read_parquet(path), path.name)
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {path.name} as Parquet: {error}") from error


def _from_workbook(path: Path, wanted: Sequence[str]) -> Grid:
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # on styles, which we skip
            check_bytes(
                f"{path.name}, unpacked,", sum(item.file_size for item in zipfile.ZipFile(file).filelist)
            )
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return _from_sheets(path, {sheet.title: _filled_rows(sheet) for sheet in book.worksheets}, wanted)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InputError(
            f"Cannot read {path.name} as an Excel workbook ({error}). Save it again, without a password."
        ) from error


def _filled_rows(sheet: Any) -> _Rows:
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut rows off
    for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        if any(tidy(cell) for cell in row):
            yield number, row


def _from_sheets(path: Path, sheets: dict[str, _Rows], wanted: Sequence[str]) -> Grid:
    starts = {title: list(islice(rows, HEADER_SEARCH_ROWS)) for title, rows in sheets.items()}
    tops = {title: [[tidy(cell) for cell in row] for _, row in start] for title, start in starts.items()}
    title = _data_sheet(path, tops, wanted)
    origin = path.name if len(sheets) == 1 else f"{path.name}, sheet {title!r}"
    header = find_header(origin, tops[title], wanted)
    numbers, rows = zip(*chain(starts[title][header:], sheets[title]), strict=True)
    check_size(origin, len(rows), max(map(len, rows)))
    columns = list(zip_longest(*rows))
    chosen = (f"Read the sheet {title!r}, and no other.",) if len(sheets) > 1 else ()
    return Grid(
        origin=origin,
        names=tuple(tidy(column[0]) for column in columns),
        columns=tuple(typed_cells(column[1:]) for column in columns),
        place=lambda row: f"row {numbers[row + 1]}",
        notes=(*chosen, *title_notes(tops[title], header)),
    )


def _data_sheet(path: Path, tops: dict[str, list[list[str]]], wanted: Sequence[str]) -> str:
    def merit(top: list[list[str]]) -> tuple[bool, ...]:
        is_table = sum(sum(map(bool, row)) > 1 for row in top) > 2
        return any(holds_names(row, wanted) for row in top), is_table, bool(top)

    merits = {title: merit(top) for title, top in tops.items()}
    best = [title for title in tops if merits[title] == max(merits.values())]
    if len(best) > 1 and merits[best[0]][0]:
        raise InputError(
            f"{path.name} has a table on each of the sheets {', '.join(map(repr, best))}. "
            "Save the one to use as a file of its own."
        )
    return best[0]
