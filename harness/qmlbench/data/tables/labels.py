"""The label column as classes, or as a regression target."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from qmlbench.data.tables.categories import EMPTY, category_codes, category_texts, find_categories
from qmlbench.data.tables.grid import Grid, counted
from qmlbench.data.tables.numbers import column_numbers
from qmlbench.errors import InputError
from qmlbench.records.base import Array

LabelKind: TypeAlias = Literal["auto", "classes", "numbers"]
MAX_CLASSES = 1000


class Label(NamedTuple):
    target: Array
    classes: tuple[str, ...]
    note: str
    values: tuple[str | float, ...] = ()  # the classes, as numbers if they are numbers


def read_label(grid: Grid, column: int, kind: LabelKind) -> Label:
    name = grid.title(column)
    numbers = _label_numbers(grid, column, kind)
    if numbers is None:
        texts = category_texts(grid, column)
        _check_class_count(grid, column, len(texts.dictionary))
        classes = find_categories(grid, column, texts)
        target = category_codes(grid, column, texts, classes)
        _refuse_missing(grid, column, target == EMPTY)
    else:
        _refuse_missing(grid, column, np.isnan(numbers))
        values, target, counts = np.unique(numbers + 0.0, return_inverse=True, return_counts=True)
        if kind == "numbers" or (kind == "auto" and not _are_class_codes(values, counts)):
            return Label(numbers + 0.0, (), f"Label {name!r} is a regression target: {len(values):,} values.")
        _check_class_count(grid, column, len(values))
        classes = tuple(np.format_float_positional(value, trim="-") for value in values)
    if len(classes) < 2:
        raise InputError(f"{grid.origin}: the label {name!r} is {classes[0]!r} in every row.")
    sizes = [f"{title} ({size:,})" for title, size in zip(classes, np.bincount(target), strict=True)]
    listed = ", ".join(sizes[:20]) + (", ..." if len(sizes) > 20 else "")
    written = classes if numbers is None else tuple(int(v) if v.is_integer() else float(v) for v in values)
    return Label(target, classes, f"Label {name!r} has {len(classes)} classes: {listed}.", written)


def _label_numbers(grid: Grid, column: int, kind: LabelKind) -> Array | None:
    try:
        return column_numbers(grid, column, required=kind == "numbers")
    except InputError:
        if kind == "classes":  # such as 1, 2 and "other"
            return None
        raise


def _are_class_codes(values: Array, counts: Array) -> bool:
    """Two values; a few whole numbers that recur; or a full run of codes from 0 or 1, none of them rare."""
    if len(values) <= 2:
        return True
    if (values != np.rint(values)).any():
        return False
    is_run = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    if len(values) <= 10:
        return bool(counts.mean() >= (2 if is_run else 5))
    return bool(is_run and len(values) <= 100 and counts.min() >= 5)


def _refuse_missing(grid: Grid, column: int, missing: Array) -> None:
    if missing.any():
        raise grid.fault(
            int(missing.argmax()),
            column,
            f"the label is missing ({counted(int(missing.sum()), 'row')} in all). Labels are not imputed and "
            "rows are not dropped: fill it in, or remove the row.",
        )


def _check_class_count(grid: Grid, column: int, count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"{grid.origin}: the label {grid.title(column)!r} has {count:,} different values, and the limit "
            f"is {MAX_CLASSES:,} classes. Is it the right column?"
        )
