"""Rows of text: how a file's lines split into them, and which of them is the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import TypeAlias

from qmlbench.data.tables.grid import PADDING, brief, check_size, counted, name_key
from qmlbench.errors import InputError

Row: TypeAlias = tuple[int, list[str]]  # its line's number, and its cells
TOP_ROWS = 200  # how many are looked at to find the separator and the header

_TOP_CHARACTERS = 2**22  # enough for a dozen rows of the greatest width
_SEPARATORS = "\t;,| "  # a tie goes to the first, as commas and spaces also turn up in numbers and names
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+\.?([eE][+-]?\d+)?")


def split_text(origin: str, text: str, header: bool) -> tuple[Iterator[Row], str]:
    """The rows, and the separator that gives the most rows of one width. A space stands for any blanks."""
    # numpy.savetxt starts its header with "# ". In a file without a header such lines are comments.
    comment = r"(?m)^# (?!of )" if header else r"(?m)^#.*"
    end = len(re.findall(r"\A(?:#(?: .*)?\r?\n)*", text)[0])
    text = re.sub(comment, "", text[:end]) + text[end:]
    widths = {separator: _common_width(text[:_TOP_CHARACTERS], separator) for separator in _SEPARATORS}
    if widths[" "][0] < max(widths.values())[0]:  # the spaces are inside cells
        del widths[" "]
    separator = max(widths, key=lambda separator: widths[separator][1])
    check_size(origin, text.rstrip().count("\n"), widths[separator][0])
    return _split(origin, text, separator), separator


def _split(origin: str, text: str, separator: str) -> Iterator[Row]:
    lines: Iterable[str] = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    if separator == " ":
        lines = (line.replace("\t", " ").replace("\xa0", " ").strip() for line in lines)
    else:  # the csv module lets nothing follow a closing quote
        lines = (re.sub(r'" +(?=[\t;,|\r\n]|$)', '"', line) if '" ' in line else line for line in lines)
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        problem = f"a quotation mark is not closed where its cell ends ({error}). Close it or remove it."
        raise InputError(f"{origin}, line {number}: {problem}") from error


def _common_width(text: str, separator: str) -> tuple[int, int]:
    """The commonest number of cells above one, and how many of the top rows have it."""
    top: list[list[str]] = []
    with suppress(InputError):
        top.extend(cells for _, cells in islice(_split("", text, separator), TOP_ROWS) if cells)
    if separator == " " and top and (len(top[-1]) < 2 or top[-1][0][-1:] in _SEPARATORS):
        return 1, 0  # the spaces are in a title, or follow the true separator
    if separator == "\t" and top and any(re.fullmatch(r"[-\d.]+(  +[-\d.]+)+ *", cell) for cell in top[-1]):
        return 1, 0  # spaces line up the numbers, and the tab is one more blank
    widths = Counter(len(row) for row in top if len(row) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def find_sheet(origin: str, sheets: Mapping[str, Sequence[list[str]]], wanted: Sequence[str]) -> str:
    """The title of the one sheet that has the wanted names, or else of the one that holds a table."""
    merits = {}
    for title, rows in sheets.items():
        top = _top(rows).values()
        merits[title] = any(_holds_names(row, wanted) for row in top), sum(_span(row) > 1 for row in top) > 2
    best = [title for title in sheets if merits[title] == max(merits.values())]
    if len(best) > 1 and any(merits[best[0]]):
        listed = ", ".join(map(repr, best))
        raise InputError(f"{origin} has a table on each of the sheets {listed}. Save one as its own file.")
    return max(best, key=lambda title: len(sheets[title]))


def split_header(
    origin: str, rows: Iterator[Row], wanted: Sequence[str], header: bool
) -> tuple[list[str], Iterator[Row], list[str]]:
    """The columns' names, the rows of data, and a note on any rows above the header."""
    start = list(islice(rows, TOP_ROWS))
    if not (filled := _top(cells for _, cells in start)):
        raise InputError(f"{origin} is empty.")
    top = list(filled.values())
    if not header:
        return [str(number + 1) for number in range(len(top[0]))], chain(start, rows), []
    width, merits = max(map(_span, top[-5:])), {}
    for index, row in enumerate(top):  # of the rows above the data, the widest with the wanted names
        if not _looks_like_data(row, [other for other in top[index:] if other != row], wanted):
            merits[index] = _holds_names(row, wanted), min(_span(row), width)
        elif _span(row) >= width:
            break
    if not any(is_named or 2 * span > width for is_named, span in merits.values()):
        raise InputError(
            f"{origin} seems to have no header: its first row, {brief(', '.join(top[0]))}, does not look "
            "like column names. Pass --no-header, which names the columns 1, 2, ..., or add a row of names."
        )
    index = max(merits, key=merits.__getitem__)
    title = brief(" ".join(filter(None, top[0])))
    notes = [f"Skipped {counted(index, 'row')} above the header, starting with {title}."] if index else []
    return top[index], chain(start[list(filled)[index] + 1 :], rows), notes


def _top(rows: Iterable[list[str]]) -> dict[int, list[str]]:
    """The top rows that are not blank, by their index, with their cells trimmed."""
    trimmed = ([cell.strip(PADDING) for cell in cells] for cells in islice(rows, TOP_ROWS))
    return {index: cells for index, cells in enumerate(trimmed) if any(cells)}


def _span(row: Sequence[str]) -> int:
    """How many cells are filled. The first always counts, as a saved index has no name."""
    return 1 + sum(map(bool, row[1:]))


def _holds_names(row: Sequence[str], wanted: Sequence[str]) -> bool:
    return bool(wanted) and set(map(name_key, wanted)) <= set(map(name_key, row))


def _looks_like_data(row: Sequence[str], below: Sequence[Sequence[str]], wanted: Sequence[str]) -> bool:
    """Half of its cells recur in their columns, or else are numbers that cannot be taken for names."""
    filled = {column: cell for column, cell in enumerate(row) if cell}
    recurring = {at for at, cell in filled.items() if any([cell] == other[at : at + 1] for other in below)}
    numbers = {at: cell for at, cell in filled.items() if _NUMBER.fullmatch(cell)}
    # Columns may be named by years or wavelengths, or be numbered as pandas numbers them.
    whole = [int(cell) for cell in numbers.values() if cell.isdecimal()]
    count_up = len(whole) == len(numbers) > 1 and whole == list(range(whole[0], whole[0] + len(whole)))
    words = [cell for at, cell in filled.items() if at not in numbers and at not in recurring]
    if count_up or _holds_names(row if len(wanted) > 1 else words, wanted):
        return 2 * len(recurring) > len(filled)
    return 2 * len(recurring | numbers.keys()) >= len(filled)
