"""CSV, TSV and their kin."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from qmlbench.data.tables.grid import (
    HEADER_SEARCH_ROWS,
    Grid,
    check_size,
    counted,
    find_header,
    text_cells,
    tidy,
    title_notes,
)
from qmlbench.errors import InputError

_SEPARATORS = "\t;,|"  # a tie goes to the first, as commas also turn up in numbers and names
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # by preference: a guess from the letters misreads short tables
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class _Record(NamedTuple):
    line: int
    end: int  # the offset of the text after it
    cells: list[str]


def read_delimited(path: Path, wanted: Sequence[str]) -> Grid:
    readings = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1e9)
    decoded = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    text = str(decoded or "")
    if decoded is None or text.count("\0", 0, 100) > 10:
        raise InputError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    tops = {mark: list(islice(_records(path, text, mark), HEADER_SEARCH_ROWS)) for mark in _SEPARATORS}
    separator = max(_SEPARATORS, key=lambda mark: _rows_in_step(tops[mark]))
    top = [record.cells for record in tops[separator]]
    header = find_header(path.name, top, wanted)
    names, body = top[header], text[tops[separator][header].end :]

    def data_records(strict: bool = False) -> Iterator[_Record]:
        return islice(_records(path, text, separator, strict=strict), header + 1, None)

    lines = body.rstrip().count("\n") + 1
    check_size(path.name, lines, len(names))
    try:
        columns = _parse(body, separator, len(names))
    except pa.ArrowInvalid as error:
        _check_widths(path, data_records(strict=True), len(names))
        raise InputError(f"Cannot read {path.name} as a table: {error}") from error
    if '"' in body and (len(columns[0]) < lines or lines == 1):
        # Arrow lets a quote that is never closed swallow the rest of the file.
        _check_widths(path, data_records(strict=True), len(names))
    read_as = () if decoded.encoding == "utf_8" else (f"Read the text as {decoded.encoding}.",)
    grid = Grid(
        origin=path.name,
        names=tuple(names),
        columns=columns,
        place=str,
        separator=separator,
        notes=(*read_as, *title_notes(top, header)),
    ).without_blank_rows()
    # Lines are counted only for a message, as counting takes longer than parsing.
    return grid.placed(lambda row: f"line {next(islice(data_records(), row, None)).line}")


def _records(path: Path, text: str, separator: str, *, strict: bool = False) -> Iterator[_Record]:
    """The rows that are not blank."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for match in _LINE.finditer(text):
            end = match.end()
            yield match.group()

    reader, line = csv.reader(lines(), delimiter=separator, strict=strict), 1
    try:
        for row in reader:
            if any(cells := [tidy(cell) for cell in row]):
                yield _Record(line, end, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(
                f"{path.name}, line {line}: a quotation mark is not closed where its cell ends ({error}). "
                "Close it or remove it."
            ) from error


def _rows_in_step(records: Sequence[_Record]) -> int:
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    return max(widths.values(), default=0)


def _parse(body: str, separator: str, width: int) -> tuple[pa.Array, ...]:
    names = [str(column) for column in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader((body or "\n").encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if tidy(row.text.replace(separator, "")) else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return tuple(text_cells(column.combine_chunks()) for column in table.columns)


def _check_widths(path: Path, records: Iterator[_Record], width: int) -> None:
    for record in records:
        if len(record.cells) != width:
            raise InputError(
                f"{path.name}, line {record.line}: {counted(len(record.cells), 'cell')} where the header has "
                f"{width}. Remove the line if it is not data, or else give it one cell for each column, "
                "with quotes around any that holds the separator."
            )
