"""A user's table as a dataset, and new rows as that dataset's features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qmlbench.data.dataset import Dataset
from qmlbench.data.tables.columns import Feature, choose_feature, read_feature
from qmlbench.data.tables.grid import Grid, check_size, name_key, tidy
from qmlbench.data.tables.labels import Label, LabelKind, read_label
from qmlbench.data.tables.reading import read_grid
from qmlbench.errors import InputError
from qmlbench.records.base import Array

_SUMMARY_WORDS = ("total", "totals", "grand total", "sum", "mean", "average")


def table_dataset(
    table: Path | str | pd.DataFrame,
    *,
    name: str,
    label: str | None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    label_kind: LabelKind = "auto",
    group: str | None = None,
    time: str | None = None,
    test: Path | str | pd.DataFrame | None = None,
    header: bool = True,
    encoding: str | None = None,
) -> Dataset:
    """Read a CSV, TSV, Excel or Parquet file, or a DataFrame. Its notes say what became of each column.

    `ignore` leaves columns out, and `keep` uses ones that would be left out as IDs, dates or free text.
    """
    if group or time or test is not None or not header or encoding:
        raise InputError("Groups, times, test files, headerless files and encodings cannot be read yet.")
    grid = read_grid(table, [] if label is None else [str(label)]).without_blank_rows()
    _refuse_summary_row(grid)
    label_column = None if label is None else grid.find(str(label))
    labels = None if label_column is None else read_label(grid, label_column, label_kind)
    features, left_out = _choose_features(grid, label_column, ignore, keep)
    if labels is None and len(features) > 1:
        _refuse_valueless_rows(grid, features)
    return Dataset(
        name=name,
        features=_matrix(grid, features),
        target=labels.target if labels else None,
        feature_names=tuple(title for feature in features for title in feature.names),
        classes=labels.classes if labels else (),
        source="a DataFrame" if isinstance(table, pd.DataFrame) else Path(table).name,
        notes=(*grid.notes, *_notes(grid, features, left_out, labels)),
        encoding={
            "columns": [{"name": item.name, "categories": list(item.categories)} for item in features],
            "labels": _label_values(table, label_column, labels),
        },
    )


def table_features(
    table: Path | str | pd.DataFrame,
    stored: Mapping[str, Any],
    tell: Callable[[str], object] = str,
    *,
    header: bool = True,
    encoding: str | None = None,
) -> Array:
    """New rows as features. Columns are found by name, in any order, and `tell` hears of skipped rows."""
    if not header or encoding:
        raise InputError("Headerless files and encodings cannot be read yet.")
    grid = read_grid(table, [column["name"] for column in stored["columns"]])
    _refuse_summary_row(grid)
    for note in grid.notes:
        tell(note)
    columns = stored["columns"]
    return _matrix(grid, [read_feature(grid, item["name"], item.get("categories", ())) for item in columns])


def _label_values(table: Path | str | pd.DataFrame, column: int | None, label: Label | None) -> list[Any]:
    """Each class as its owner wrote it, so that predictions can be compared with the labels."""
    if label is None or not label.classes:
        return []
    if not isinstance(table, pd.DataFrame):
        return list(label.values)
    cells = table.iloc[:, column].dropna()
    cells = cells[cells.astype(str).map(tidy) != ""] if len(cells) > len(label.target) else cells
    firsts = cells.iloc[np.unique(label.target, return_index=True)[1]].tolist()
    return [value if isinstance(value, int | float | str) else str(value) for value in firsts]


def _choose_features(
    grid: Grid, label_column: int | None, ignore: Sequence[str], keep: Sequence[str]
) -> tuple[list[Feature], list[str]]:
    ignored, kept = ({grid.find(name) for name in names} for names in (ignore, keep))
    features: dict[str, Feature] = {}
    left_out = []
    for column in range(len(grid.columns)):
        if column == label_column:
            continue
        choice = "as asked" if column in ignored else choose_feature(grid, column, keep=column in kept)
        if isinstance(choice, Feature):
            if features.setdefault(choice.name, choice) is not choice:
                raise InputError(f"{grid.origin} has two columns named {choice.name!r}. Rename one.")
        elif grid.names[column] or choice != "empty":
            left_out.append(f"{grid.title(column)!r} ({choice})")
    if not features:
        reasons = f" Left out: {'; '.join(left_out)}." if left_out else ""
        raise InputError(f"{grid.origin} has no column to use as a feature.{reasons}")
    return list(features.values()), left_out


def _matrix(grid: Grid, features: Sequence[Feature]) -> Array:
    ends = np.cumsum([len(feature.names) for feature in features])
    check_size(f"{grid.origin}, with a column for each category,", grid.rows, int(ends[-1]))
    matrix = np.empty((grid.rows, ends[-1]))
    for feature, end in zip(features, ends, strict=True):
        matrix[:, end - len(feature.names) : end] = feature.block().T
    return matrix


def _refuse_summary_row(grid: Grid) -> None:
    for column, cells in enumerate(grid.columns):
        last = cells[-1].as_py()
        is_word = pa.types.is_string(cells.type) and name_key(last or "").rstrip(":") in _SUMMARY_WORDS
        # In a short list of new rows, "average" may be a category that occurs once.
        follows_blanks = all(not earlier[-1].is_valid for earlier in grid.columns[:column])
        if is_word and follows_blanks and grid.rows > 2 and pc.equal(cells, last).true_count == 1:
            problem = f"{last!r} seems to start a summary of the rows above. Remove that row."
            raise grid.fault(grid.rows - 1, column, problem)


def _refuse_valueless_rows(grid: Grid, features: Sequence[Feature]) -> None:
    """With no label to miss, a row of dashes or remarks would be imputed into a sample."""
    valueless = np.logical_and.reduce([feature.empty for feature in features])
    if valueless.any():
        place = grid.place(int(valueless.argmax()))
        raise InputError(f"{grid.origin}, {place}: no feature has a value. Fill some in, or remove the row.")


def _notes(
    grid: Grid, features: Sequence[Feature], left_out: list[str], label: Label | None
) -> Iterator[str]:
    used = [
        repr(item.name) + (f" ({len(item.categories)} categories)" if item.categories else "")
        for item in features
    ]
    yield f"Used all {grid.rows:,} rows, with these columns as features: {', '.join(used)}."
    if label:
        yield label.note
    if left_out:
        yield f"Left out {'; '.join(left_out)}."
    gaps = [f"{item.name!r} ({count:,})" for item in features if (count := int(item.empty.sum()))]
    if gaps:
        yield f"Empty cells will be imputed from training rows: {', '.join(gaps)}."
    for item in features:
        if label and _restates(item, label):
            yield f"Column {item.name!r} matches the label row for row. If it is a copy, leave it out."


def _restates(feature: Feature, label: Label) -> bool:
    if not label.classes:
        return np.array_equal(feature.values, label.target)
    by_class = np.zeros(len(label.classes))
    by_class[label.target] = feature.values
    return np.array_equal(by_class[label.target], feature.values) and len(set(by_class)) == len(by_class)
