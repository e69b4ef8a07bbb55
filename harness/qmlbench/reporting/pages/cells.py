"""A report's table as text, with its headings and numbers written for people."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import pandas as pd

from qmlbench.reporting import wording
from qmlbench.reporting.formats import latex_tabular, latex_text, markdown_table, shown
from qmlbench.tasks.metrics import METRICS

LONG_CELL = 40  # characters from which a cell wraps
_SCORES = {name for name, metric in METRICS.items() if not metric.in_label_units} | {
    *("ari", "nmi", "silhouette", "constant_accuracy", "precision", "recall"),
}
_DIFFERENCES = ("gain", "low", "high")
_BEGINS_WITH_A_NUMBER = re.compile(rf"[<>+{wording.MINUS}]?[\d∞]\S*( to \S+| m?s)?|unknown")


@dataclass(frozen=True)
class Cells:
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]  # by column; numbers are aligned on the right

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        names = [shown(name) for name in frame.columns]
        rows = [
            [_text(value, name) for value, name in zip(row, names, strict=True)]
            for row in frame.astype(object).to_numpy().tolist()
        ]
        numeric = [
            all(_BEGINS_WITH_A_NUMBER.fullmatch(row[place]) for row in rows if row[place])
            for place in range(len(names))
        ]
        return cls([wording.heading(name) for name in names], rows, numeric)

    def markdown(self) -> str:
        return markdown_table([self.header, *self.rows], self.numeric)

    def latex(self) -> str:
        alignment = (
            "r" if is_number else "p{5cm}" if any(len(row[place]) > LONG_CELL for row in self.rows) else "l"
            for place, is_number in enumerate(self.numeric)
        )
        body = [[latex_text(cell) for cell in row] for row in self.rows]
        return latex_tabular("".join(alignment), self.header, body)


def table_of(rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()) -> pd.DataFrame:
    """Without the columns that are empty in every row. By default, `columns` are the first row's."""
    given = list(rows)
    filled = {name for row in given for name, value in row.items() if value != "" and value == value}
    names = columns or (list(given[0]) if given else [])
    return pd.DataFrame(given, columns=[name for name in names if name in filled])


def _text(value: Any, column: str) -> str:
    if isinstance(value, bool) or not isinstance(value, Real):
        return shown(value)
    if column in _SCORES:
        return wording.score(float(value))
    if column in _DIFFERENCES:
        return wording.signed(float(value))
    return wording.number(float(value))
