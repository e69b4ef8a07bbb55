"""Columns of cells as numbers, however they are written."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from qmlbench.data.tables.grid import Grid, is_declared
from qmlbench.records.base import Array

NO_VALUE = ("na", "n/a", "#n/a", "<na>", "null", "?")
# These could be categories, so they mean "no value" only among numbers.
_NO_NUMBER = pa.array([*NO_VALUE, "n.a.", "none", "missing", ".", "-", "--", "\u2013", "\u2014"])
_NOT_FINITE = "is not a finite number. Correct it, or empty the cell: empty feature cells are imputed."
_SAMPLE_ROWS = 1000
_GROUPERS = {".": "[, ']", ",": "[. ']"}  # what may part thousands, by decimal mark
_REWRITES = (("\u2212", "-"), ("\u2019", "'"), (r"^\((.+)\)$", r"-\1"), (r"^(.*\d)-$", r"-\1"))
_UNITS = "%$€£¥"


def column_numbers(grid: Grid, column: int, *, required: bool = False) -> Array | None:
    """Floats, with NaN where there is no value. None if it holds mostly words, unless `required`."""
    cells = grid.columns[column]
    if is_declared(cells) and not required:
        return None
    if pa.types.is_floating(cells.type):
        numbers = cells
    elif (numbers := _parse(grid, column, cells.cast(pa.string()), required)) is None:
        return None
    if (row := first_row(pc.invert(pc.is_finite(numbers)))) is not None:
        raise grid.fault(row, column, f"{grid.quote(row, column)} {_NOT_FINITE}")
    return numbers.to_numpy(zero_copy_only=False)


def first_row(mask: pa.Array) -> int | None:
    row = pc.index(mask, True).as_py()
    return None if row < 0 else row


def _parse(grid: Grid, column: int, cells: pa.Array, required: bool) -> pa.Array | None:
    no_number = pc.is_in(pc.ascii_lower(cells), _NO_NUMBER)
    cells = pc.if_else(no_number, None, cells) if no_number.true_count else cells
    marks = _marks_shown(cells[:_SAMPLE_ROWS])
    with suppress(pa.ArrowInvalid):  # most columns hold plain numbers, and need none of the care below
        if marks == {"."} or not pc.match_substring(cells, ".").true_count:
            return _floats(pc.replace_substring(cells, ",", ".") if marks == {","} else cells)
    encoded = cells.dictionary_encode()
    return _parse_distinct(grid, column, encoded.dictionary, encoded.indices, required)


def _floats(cells: pa.Array) -> pa.Array:
    cells[:_SAMPLE_ROWS].cast(pa.float64())  # Arrow is slow to fail on a long column of words
    return cells.cast(pa.float64())


def _parse_distinct(
    grid: Grid, column: int, texts: pa.Array, codes: pa.Array, required: bool
) -> pa.Array | None:
    texts, exponent = _without_unit(_standard_signs(texts))
    fits = {mark: _fits(texts, mark) for mark in _GROUPERS}
    numeric = pc.or_(fits["."], fits[","])
    if not required and all(part.true_count < part.false_count for part in (numeric, numeric.take(codes))):
        return None
    mark = _decimal_mark(grid, column, texts, fits, codes)
    if (row := first_row(pc.invert(fits[mark]).take(codes))) is not None:
        raise grid.fault(row, column, f"{grid.quote(row, column)} {_stray(texts[codes[row].as_py()], mark)}")
    plain = pc.replace_substring(pc.replace_substring_regex(texts, _GROUPERS[mark], ""), mark, ".")
    return pc.binary_join_element_wise(plain, exponent, "").cast(pa.float64()).take(codes)


def _stray(text: pa.Scalar, mark: str) -> str:
    if text.as_py().lower().lstrip("+-") in ("nan", "inf", "infinity", "∞"):
        return _NOT_FINITE
    if _fits(pa.array([text]), "," if mark == "." else ".").true_count:
        return f"does not have the decimal mark {mark!r} of the rest of the column. Write them all alike."
    return (
        "is not a number, unlike the rest of the column. Correct it, remove the row if it is not data, "
        "or empty the cell: empty feature cells are imputed."
    )


def _standard_signs(texts: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring_regex(texts, r"[^ -~]|^\(|-$")).as_py():
        return texts
    texts = pc.utf8_normalize(texts, "NFKC")
    for pattern, replacement in _REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _without_unit(texts: pa.Array) -> tuple[pa.Array, str]:
    """Drop a currency or percent sign that every cell has. A percentage gets the exponent of a fraction."""
    first = "".join(texts[:1].to_pylist())
    for unit in _UNITS:
        if unit in first and not pc.match_substring_regex(texts, f"^[^eE]*[{unit}][^eE]*$").false_count:
            return pc.replace_substring_regex(texts, f" ?[{unit}] ?", ""), "e-2" if unit == "%" else ""
    return texts, ""


def _fits(texts: pa.Array, mark: str) -> pa.Array:
    whole = rf"\d+|[1-9]\d{{0,2}}({_GROUPERS[mark]}\d{{3}})+"
    return pc.match_substring_regex(texts, rf"^[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$")


def _marks_shown(texts: pa.Array) -> set[str]:
    """The decimal marks that some cell cannot be read without."""
    point, comma = _fits(texts, "."), _fits(texts, ",")
    shown = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
    return {mark for mark, cells in shown.items() if cells.true_count}


def _decimal_mark(
    grid: Grid, column: int, texts: pa.Array, fits: dict[str, pa.Array], codes: pa.Array
) -> str:
    """The mark that the column shows, or else the one that the other columns show."""
    points, commas = (fits[mark].take(codes).true_count for mark in ".,")
    either = pc.and_(fits["."], fits[","])
    if max(points, commas) > either.take(codes).true_count:
        return "." if points >= commas else ","
    row = first_row(pc.and_(either, pc.match_substring_regex(texts, "[.,]")).take(codes))
    if row is None:
        return "."
    others = (cells[:_SAMPLE_ROWS] for cells in grid.columns if pa.types.is_string(cells.type))
    marks = set().union(*map(_marks_shown, others))
    if len(marks) == 1:
        return marks.pop()
    if grid.separator != ";" and not pc.any(pc.match_substring(texts, ",")).as_py():
        return "."
    raise grid.fault(
        row,
        column,
        f"{grid.quote(row, column)} may have decimals or thousands, and no other cell shows which. "
        "Save the numbers without thousands separators, or with one more decimal place.",
    )
