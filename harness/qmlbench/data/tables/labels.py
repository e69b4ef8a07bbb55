"""The label column as classes, or as a regression target."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from qmlbench.data.tables import categories
from qmlbench.data.tables.grid import Column
from qmlbench.data.tables.numbers import matches
from qmlbench.errors import InputError
from qmlbench.records.base import Array

LabelKind: TypeAlias = Literal["auto", "classes", "numbers"]
MAX_CLASSES = 1000
_CODE = r"0\d+(\.\d+)?|\d+\.\d*[1-9]0+"  # such as 01 and 1.10, whose zeros a number would lose


class Label(NamedTuple):
    classes: tuple[str, ...] = ()  # empty for a regression target
    numbers: Array | None = None  # the classes, if they are numbers

    def target(self, column: Column) -> Array:
        """Each row's class number or value, for the training table or a test table."""
        is_text = bool(self.classes) and self.numbers is None
        values = categories.category_codes(column, self.classes) if is_text else column.parsed[0]
        column.refuse(
            values == categories.EMPTY if is_text else np.isnan(values) & ~column.parsed[1],
            "the label is missing. Labels are not imputed and rows are not dropped: fill it in, or remove "
            "the row. If NA is a class, --keep the column.",
            quote=False,
        )
        if self.numbers is None:
            return values if is_text else column.numbers()
        categories.refuse_unknown(column, ~np.isin(values, self.numbers), self.classes)
        return self.numbers.searchsorted(values)

    def as_written(self, column: Column, target: Array) -> list[Any]:
        """The classes as text, numbers or booleans, so that predictions can be compared with the labels."""
        if self.classes and column.original is not None:
            firsts = column.original.iloc[np.unique(target, return_index=True)[1]].tolist()
            return [value if isinstance(value, int | float | str) else str(value) for value in firsts]
        if self.numbers is None:
            return list(self.classes)
        return [int(value) if value.is_integer() else value for value in self.numbers.tolist()]

    def describe(self, column: Column, target: Array) -> str:
        if not self.classes:
            return f"Label {column.name!r} is a regression target: {len(np.unique(target)):,} values."
        sizes = [f"{name} ({size:,})" for name, size in zip(self.classes, np.bincount(target), strict=True)]
        listed = ", ".join(sizes if len(sizes) <= 20 else [*sizes[:20], "..."])
        return f"Label {column.name!r} has {len(sizes)} classes: {listed}."


def choose_label(column: Column, kind: LabelKind, keep: bool) -> Label:
    if kind == "numbers":
        return Label()
    (numbers, is_word), is_code = column.parsed, matches(column.texts(), _CODE)
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if kind == "auto" and not column.is_declared and not column.is_mostly_words():
        column.unmixed_numbers(" If the labels are classes, pass --label-kind classes.")
        if len(values) <= min(100, len(numbers) / 5):
            advice = "Pass --label-kind classes to tell them apart, or --label-kind numbers."
            column.refuse(is_code & np.isin(numbers, numbers[~is_code]), f"equals another label. {advice}")
        if not _are_class_codes(values, counts):
            return Label()
    if (
        column.is_declared
        or is_code.any()
        or is_word.any()
        or (kind == "classes" and np.isnan(numbers).any())
    ):
        texts = categories.category_texts(column, keep)
        label = Label(categories.find_categories(column, texts, as_written=keep or kind == "classes"))
    else:
        label = Label(tuple(np.format_float_positional(value, trim="-") for value in values), values)
    if len(label.classes) == 1:
        label.target(column)  # an empty cell may be the cause
        raise InputError(f"The label {column.name!r} is {label.classes[0]!r} in every row.")
    if not 2 <= len(label.classes) <= MAX_CLASSES:
        raise InputError(
            f"The label {column.name!r} needs from 2 to {MAX_CLASSES:,} different values, and has "
            f"{len(label.classes):,}. Is it the right column?"
        )
    return label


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
