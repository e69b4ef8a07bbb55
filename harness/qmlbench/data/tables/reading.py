"""Files and DataFrames to grids."""

import gzip
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from qmlbench.data.tables.grid import PADDING, Column, Grid, check_size, counted
from qmlbench.data.tables.numbers import SAMPLE_ROWS, decimal_mark, matches
from qmlbench.data.tables.rows import Row, find_sheet, split_header, split_text
from qmlbench.errors import InputError

Table: TypeAlias = Path | str | pd.DataFrame
MAX_BYTES = 2**30

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp932", "gb18030")
_LETTERS_ONLY = bytes.maketrans(bytes(range(64)), b" " * 64)
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".zip", ".npy", ".npz", ".pkl")
_ARFF_HEADER = re.compile(r"(?i)(?:%[^\r\n]*+|\s)*+@relation\s")  # after any comments
_BATCH_CELLS = 100_000  # so many at most are held as Python strings, which take five times Arrow's memory


@dataclass(frozen=True, kw_only=True)
class Reader:
    wanted: Sequence[str] = ()  # column names, which tell the header from a title, and the data's sheet
    header: bool = True
    encoding: str | None = None
    keeps_blank_rows: bool = False  # of a DataFrame or Parquet file, so that results line up with its index

    def read(self, table: Table) -> Grid:
        if isinstance(table, pd.DataFrame):
            return self._from_frame("The DataFrame", table)
        if not isinstance(table, Path | str):
            raise InputError(f"A table is a file's path or a pandas DataFrame, not a {type(table).__name__}.")
        path = Path(table).expanduser()
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix in _OTHER_FORMATS:
            raise InputError(f"Cannot read {path.name} in this format. Save it as CSV, .xlsx or Parquet.")
        try:
            _check_bytes(path.name, path.stat().st_size)
            if suffix in (".xlsx", ".xlsm"):
                return self._from_workbook(path)
            return self._from_parquet(path) if suffix in (".parquet", ".pq") else self._from_text(path)
        except pa.ArrowException as error:
            raise InputError(f"Cannot read {path.name} as Parquet: {error}") from error
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read the table {str(path)!r}: {cause}.") from error

    def _from_text(self, path: Path) -> Grid:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        _check_bytes(path.name, len(content))
        # Digits and repeats would drown the few letters that show the encoding.
        words = b" ".join(dict.fromkeys(content.translate(_LETTERS_ONLY).split()))
        guess = chardet.detect(words, include_encodings=_ENCODINGS, max_bytes=MAX_BYTES, compat_names=False)
        encoding = self.encoding or str(guess["encoding"])
        advice = "Name its encoding with --encoding, such as cp1250, or save it as CSV UTF-8."
        try:
            text = content.decode(encoding).removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{path.name} is not text in {encoding} ({error}). {advice}") from error
        if text.count("\0", 0, 100) > 10:
            raise InputError(f"{path.name} is not text in {encoding}. {advice}")
        if _ARFF_HEADER.match(text):
            raise InputError(
                f"Cannot read {path.name}, which is in Weka's ARFF format. Save it as CSV, as Weka can, or "
                "pass a DataFrame to qb.run, such as the `frame` of scikit-learn's fetch_openml."
            )
        is_sure = self.encoding or encoding.startswith("utf") or content.isascii()
        notes = [] if is_sure else [f"Read the text as {encoding}. If letters look wrong, pass --encoding."]
        rows, separator = split_text(path.name, text, self.header)
        return self._from_rows(path.name, f"{path.name}, line", rows, notes, semicolons=separator == ";")

    def _from_workbook(self, path: Path) -> Grid:
        import openpyxl

        sheets = {}
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # on styles, which we skip
            try:
                _check_bytes(path.name, sum(item.file_size for item in zipfile.ZipFile(file).filelist))
                for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                    sheet.reset_dimensions()  # some programs write a wrong size, which would cut rows off
                    sheets[sheet.title] = [list(map(_as_text, row)) for row in sheet.values]
            except Exception as error:  # damage shows as errors of a dozen types
                raise InputError(f"Cannot read {path.name} as an Excel workbook: {error}") from error
        title = find_sheet(path.name, sheets, self.wanted)
        width = max(map(len, sheets[title]), default=0)
        check_size(path.name, len(sheets[title]), width)
        rows = enumerate((cells + [""] * (width - len(cells)) for cells in sheets[title]), start=1)
        notes = [f"Read the sheet {title!r}, and no other."] if len(sheets) > 1 else []
        return self._from_rows(path.name, f"{path.name}, row", rows, notes)

    def _from_rows(
        self, origin: str, where: str, rows: Iterator[Row], notes: list[str], semicolons: bool = False
    ) -> Grid:
        names, body, titles = split_header(origin, rows, self.wanted, self.header)
        numbers, batches, batch, blank_rows = [], [], [], 0
        for number, cells in body:
            if not "".join(cells).strip(PADDING):
                blank_rows += 1
                continue
            if len(cells) != len(names):
                raise InputError(
                    f"{where} {number}: {counted(len(cells), 'cell')} where the "
                    f"{'header' if self.header else 'first row'} has {len(names)}. Remove the line if it is "
                    "not data, or give it a cell for each column, quoting any that holds the separator."
                )
            numbers.append(number)
            batch += cells
            if len(batch) > _BATCH_CELLS:
                batches.append(pa.array(batch, pa.large_string()))
                batch = []
        flat = pa.concat_arrays([*batches, pa.array(batch, pa.large_string())])
        columns = []
        for at, name in enumerate(names):
            texts = _trimmed(flat.take(np.arange(at, len(flat), len(names))))
            columns.append(Column(name or f"column {at + 1}", texts, where, numbers, is_index=not name))
        return _grid(origin, columns, notes + titles, blank_rows, semicolons)

    def _from_parquet(self, path: Path) -> Grid:
        metadata = pyarrow.parquet.read_metadata(path)
        check_size(path.name, metadata.num_rows, metadata.num_columns)
        return self._from_frame(path.name, pd.read_parquet(path))

    def _from_frame(self, origin: str, whole: pd.DataFrame) -> Grid:
        check_size(origin, *whole.shape)
        frame = whole if self.keeps_blank_rows else whole.dropna(how="all")
        levels = [name for name in frame.index.names if name and name not in frame and self.header]
        columns, where = [], f"{origin}, the row with index"
        for at, (name, values) in enumerate(frame.reset_index(levels).items()):
            title, is_index = str(name).strip(PADDING) if self.header else str(at + 1), at < len(levels)
            columns.append(Column(title, _typed(values), where, frame.index, values, is_index))
        return _grid(origin, columns, [], len(whole) - len(frame))


def _grid(
    origin: str, columns: list[Column], notes: list[str], blank_rows: int, semicolons: bool = False
) -> Grid:
    if all(column.cells.null_count == len(column.cells) for column in columns):
        raise InputError(f"{origin} has no rows of data.")
    first = next((column for column in columns if column.cells[-1].is_valid), columns[0])
    if len(first.cells) > 2 and pa.types.is_string(first.cells.type):
        is_summary = matches(first.cells, r"(?i)((grand )?totals?|sum|mean|average):?")
        if not is_summary[:-1].any():  # else it is a category
            first.refuse(is_summary, "seems to start a summary of the rows above. Remove that row.")
    tops = [column.cells[:SAMPLE_ROWS] for column in columns if pa.types.is_string(column.cells.type)]
    mark = decimal_mark(pa.chunked_array(tops, pa.string()).combine_chunks(), semicolons)
    for column in columns:
        column.decimal_mark = mark
    skipped = [f"Skipped {counted(blank_rows, 'blank row')}."] if blank_rows else []
    return Grid(origin, columns, notes + skipped)


def _check_bytes(origin: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{origin} is too large: the limit is {MAX_BYTES:,} bytes. Pass a part of it.")


def _trimmed(cells: pa.Array) -> pa.Array:
    texts = pc.utf8_trim(cells.cast(pa.string()), PADDING)
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _typed(values: pd.Series) -> pa.Array:
    """A column of a DataFrame. Numbers and declared categories stay so, and the rest is text."""
    try:
        array = pa.array(values, from_pandas=True)
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
            return array if pa.types.is_integer(array.type) else array.cast(pa.float64())
        return _trimmed(array).dictionary_encode() if pa.types.is_dictionary(array.type) else _trimmed(array)
    except (pa.ArrowException, OverflowError):  # cells of several types
        return _trimmed(pa.array([_as_text(value) for value in values]))


def _as_text(value: object) -> str:
    # The exponent keeps a true 1.234 from being read as thousands among texts such as "5,1".
    if isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", str(value)):
        return f"{value}e0"
    return "" if value is None or value is pd.NaT else str(value)
