"""Tables as CSV, Markdown and LaTeX. In each, a user's text stays text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"\N{MINUS SIGN}": "$-$", "\N{MULTIPLICATION SIGN}": r"$\times$", "∞": r"$\infty$", "±": r"$\pm$"}
)


def shown(value: Any) -> str:
    """A cell for reading: on one line, with counts in full and other numbers to four digits."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        number = float(value)
        return "" if number != number else f"{number:.0f}" if 1e4 <= abs(number) < 1e12 else f"{number:.4g}"
    return "" if value is None or str(value) in ("<NA>", "NaT") else one_line(str(value))


def one_line(text: str) -> str:
    """Without control characters, which would break a table or drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def shown_rows(frame: "pd.DataFrame") -> Iterator[list[str]]:
    """The header, then each row."""
    yield [shown(name) for name in frame.columns]
    for row in frame.astype(object).to_numpy().tolist():
        yield [shown(value) for value in row]


def numeric_columns(frame: "pd.DataFrame") -> list[bool]:
    return [kind.kind in "iuf" for kind in frame.dtypes]


def markdown_text(text: str) -> str:
    # An underscore between letters is no emphasis, and metric names are full of them.
    return re.sub(r"([\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", one_line(text))


def latex_text(text: str) -> str:
    return re.sub("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", _latex_power, one_line(text).translate(_LATEX))


def _latex_power(raised: re.Match[str]) -> str:
    return f"$^{{{unicodedata.normalize('NFKC', raised[0].replace('⁻', '-'))}}}$"


def as_csv(frame: "pd.DataFrame") -> str:
    """Numbers keep every digit. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.rename(columns=_spreadsheet_text)
    for place, kind in enumerate(frame.dtypes):
        column = safe.iloc[:, place]
        if kind.kind == "O":
            safe.isetitem(place, column.map(_spreadsheet_text))
        elif kind.kind == "f" and column.hasnans and (column.dropna().clip(-1e15, 1e15 + 0.5) % 1 == 0).all():
            safe.isetitem(place, column.map("{:.0f}".format, na_action="ignore"))  # counts with gaps
    return safe.to_csv(index=False, lineterminator="\n")


def as_markdown(frame: "pd.DataFrame") -> str:
    return markdown_table(list(shown_rows(frame)), numeric_columns(frame))


def markdown_table(cells: Sequence[Sequence[str]], numeric: Sequence[bool]) -> str:
    """From plain text, with the header as the first row."""
    header, *rows = ([markdown_text(cell) for cell in row] for row in cells)
    rule = ["--:" if is_number else "---" for is_number in numeric]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def as_latex(frame: "pd.DataFrame") -> str:
    numeric = numeric_columns(frame)
    header, *rows = shown_rows(frame)
    body = [[_latex_number(c) if n else latex_text(c) for c, n in zip(r, numeric, strict=True)] for r in rows]
    return latex_tabular("".join("r" if is_number else "l" for is_number in numeric), header, body)


def latex_tabular(alignment: str, header: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    """For the booktabs package. The header is plain text, and the body is LaTeX already."""
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(latex_text, header)) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in body),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _latex_number(cell: str) -> str:
    number = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", cell).replace("inf", r"\infty")
    return f"${number}$" if number else ""


def _spreadsheet_text(value: Any) -> Any:
    is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if is_formula and not re.fullmatch(r"[-+]\d+(\.\d+)?", value) else value
