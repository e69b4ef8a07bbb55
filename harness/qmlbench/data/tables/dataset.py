"""A user's table as a dataset, and new rows as that dataset's features."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qmlbench.data.dataset import Dataset
from qmlbench.data.tables.categories import EMPTY, category_codes, ticks
from qmlbench.data.tables.columns import TIME, choose_feature
from qmlbench.data.tables.grid import Column, Grid, check_size
from qmlbench.data.tables.groups import group_numbers, named_group, refuse_unnamed_id
from qmlbench.data.tables.labels import Label, LabelKind, choose_label
from qmlbench.data.tables.reading import Reader, Table
from qmlbench.data.tables.times import read_times
from qmlbench.errors import InputError
from qmlbench.records.base import Array

_FEWEST_MARKED_GAPS = 5  # fewer are too few to learn from, and their feature would cost a qubit


def table_dataset(
    table: Table,
    *,
    name: str,
    label: str | None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    label_kind: LabelKind = "auto",
    group: str | None = None,
    time: str | None = None,
    test: Table | None = None,
    header: bool = True,
    encoding: str | None = None,
) -> Dataset:
    """Read a text, Excel or Parquet file, or a DataFrame. The notes say what became of each column.

    The options are the keys of a `DatasetSpec`, and `test` is the table that its `test_file` names.
    """
    reader = Reader(wanted=[] if label is None else [str(label)], header=header, encoding=encoding)
    grid = reader.read(table)
    named = [None if title is None else grid.find(str(title)) for title in (label, group, time)]
    labelled_by, grouped_by, timed_by = named
    if labelled_by and labelled_by in (grouped_by, timed_by):
        raise InputError(f"The label {labelled_by.name!r} cannot be the group or the time too.")
    kept, ignored = ({grid.find(title) for title in titles} for titles in (keep, ignore))
    labels = choose_label(labelled_by, label_kind, labelled_by in kept) if labelled_by else Label()

    roles = dict.fromkeys(ignored, "as asked") | {grouped_by: "the group", timed_by: TIME}
    others = [column for column in grid.columns if column is not labelled_by]
    choices = {column: roles.get(column) or choose_feature(column, keep=column in kept) for column in others}
    used = {column: choice for column, choice in choices.items() if isinstance(choice, tuple)}
    left_out = "; ".join(f"{column.name!r} ({choices[column]})" for column in others if column not in used)
    if not used:
        raise InputError(f"{grid.origin} has no column to use as a feature. Left out: {left_out or 'none'}.")
    stored: dict[str, Any] = {
        "columns": [{"name": column.name, "categories": list(used[column])} for column in used],
        # The columns, in order, that new rows without a header may have: all, or all but the label.
        "layouts": [[column.name for column in columns] for columns in (grid.columns, others)],
    }

    tested = None if test is None else _read_new_rows(test, stored, reader)
    grids = [grid, tested] if tested else [grid]
    targets = [labels.target(part.find(labelled_by.name)) for part in grids] if labelled_by else []
    target = np.concatenate(targets) if targets else None
    if target is not None and not grouped_by:
        grouped_by = named_group(choices, tested, is_timed=bool(timed_by))
        has_classes, settled = bool(labels.classes), kept | ignored
        refuse_unnamed_id(choices, tested, target, has_classes=has_classes, group=grouped_by, settled=settled)

    blocks = _blocks(grid, stored)
    stored["gaps"] = _columns_with_marked_gaps(used, blocks)
    features = _features(blocks, stored)
    if tested:
        features = np.vstack([features, _features(_blocks(tested, stored), stored)])
    rows = len(blocks[0])
    notes = [*grid.notes, *_feature_notes(used, blocks, left_out, stored["gaps"])]
    if labelled_by:
        stored["labels"] = labels.as_written(labelled_by, targets[0])
        notes += [labels.describe(labelled_by, targets[0]), *_copies(used, blocks, targets[0])]
    elif len(used) > 1:  # with no label to miss, a row of dashes or remarks would be imputed into a sample
        valueless = np.asarray(np.isnan(np.hstack(blocks)).all(axis=1))
        others[0].refuse(valueless, "no feature has a value. Fill some in, or remove the row.", quote=False)
    if grouped_by:
        notes.append(f"Rows with the same {grouped_by.name!r} are a group, kept on one side of every split.")
    if tested:
        notes += [f"The test rows are the {len(features) - rows:,} of {tested.origin}.", *tested.notes]
    names = [title for column in used for title in _feature_names(column.name, used[column])]
    return Dataset(
        name=name,
        features=features,
        target=target,
        feature_names=(*names, *(f"{title} is empty" for title in stored["gaps"])),
        classes=labels.classes,
        source="a DataFrame" if isinstance(table, pd.DataFrame) else Path(table).name,
        notes=tuple(notes),
        encoding=stored,
        groups=group_numbers([part.find(grouped_by.name) for part in grids]) if grouped_by else None,
        times=np.concatenate([read_times(part.find(timed_by.name)) for part in grids]) if timed_by else None,
        fixed_test_rows=len(features) - rows,
    )


def table_features(
    table: Table,
    stored: Mapping[str, Any],
    tell: Callable[[str], object] = str,
    *,
    header: bool = True,
    encoding: str | None = None,
) -> Array:
    """New rows, shape (rows, features), by a dataset's stored `encoding`. `tell` hears of skipped rows."""
    grid = _read_new_rows(table, stored, Reader(header=header, encoding=encoding, keeps_blank_rows=True))
    for note in grid.notes:
        tell(note)
    return _features(_blocks(grid, stored), stored)


def _read_new_rows(table: Table, stored: Mapping[str, Any], reader: Reader) -> Grid:
    """Without a header, the columns get the training table's names by their places."""
    wanted = [item["name"] for item in stored["columns"]]
    grid = replace(reader, wanted=wanted).read(table)
    if reader.header:
        return grid
    layouts = {len(names): names for names in [*stored.get("layouts", []), wanted]}
    if len(grid.columns) not in layouts:
        expected = " or ".join(map(str, layouts))
        raise InputError(f"{grid.origin} has {len(grid.columns)} columns, where {expected} are expected.")
    named = zip(grid.columns, layouts[len(grid.columns)], strict=True)
    return Grid(grid.origin, [replace(column, name=name) for column, name in named], grid.notes)


def _feature_names(name: str, categories: Sequence[str]) -> list[str]:
    """Two categories need only the second one's indicator, which saves a qubit."""
    indicated = categories[1:] if len(categories) == 2 else categories
    return [f"{name}={category}" for category in indicated] or [name]


def _blocks(grid: Grid, stored: Mapping[str, Any]) -> list[Array]:
    """Each used column's part of the feature matrix: its numbers, or its categories' indicators."""
    columns = [(grid.find(item["name"]), item.get("categories", ())) for item in stored["columns"]]
    widths = [len(_feature_names("", categories)) for _, categories in columns]
    check_size(f"{grid.origin}, with a column for each category,", len(grid.columns[0].cells), sum(widths))
    blocks = []
    for (column, categories), width in zip(columns, widths, strict=True):
        if len(categories) == 1:
            blocks.append(ticks(column, categories[0])[:, None].astype(float))
        elif categories:
            codes = category_codes(column, categories)[:, None]
            blocks.append(np.where(codes == EMPTY, np.nan, codes == np.arange(len(categories))[-width:]))
        else:
            blocks.append(column.numbers()[:, None])
    return blocks


def _features(blocks: list[Array], stored: Mapping[str, Any]) -> Array:
    """The columns' blocks, and after them a 0/1 feature for each column whose gaps are marked."""
    by_name = {item["name"]: block for item, block in zip(stored["columns"], blocks, strict=True)}
    return np.hstack([*blocks, *(np.isnan(by_name[name][:, :1]) for name in stored.get("gaps", ()))])


def _columns_with_marked_gaps(used: Iterable[Column], blocks: list[Array]) -> list[str]:
    """Chosen without the labels. Of columns that are empty in the same rows, the first stands for all."""
    firsts: dict[bytes, str] = {}
    for column, block in zip(used, blocks, strict=True):
        is_empty = np.isnan(block[:, 0])
        if is_empty.sum() >= _FEWEST_MARKED_GAPS:
            firsts.setdefault(is_empty.tobytes(), column.name)
    return list(firsts.values())


def _feature_notes(
    used: Mapping[Column, Sequence[str]], blocks: list[Array], left_out: str, marked: Sequence[str]
) -> Iterator[str]:
    kinds = {0: "", 1: " (filled in or blank)"}
    names = [
        repr(item.name) + kinds.get(len(used[item]), f" ({len(used[item])} categories)") for item in used
    ]
    yield f"Used all {len(blocks[0]):,} rows, with these columns as features: {', '.join(names)}."
    if left_out:
        yield f"Left out {left_out}."
    counts = zip(used, (np.isnan(block[:, 0]).sum() for block in blocks), strict=True)
    if gaps := [f"{column.name!r} ({count:,})" for column, count in counts if count]:
        yield f"Empty cells will be imputed from training rows: {', '.join(gaps)}."
    if marked:
        yield f"One more feature each says whether these are empty: {', '.join(map(repr, marked))}."


def _copies(used: Iterable[Column], blocks: list[Array], target: Array) -> Iterator[str]:
    """A note on each column that is the label, or has one value of its own for each class."""
    firsts = np.unique(target, return_index=True)[1]
    for column, block in zip(used, blocks, strict=True):
        restated = block[firsts][target] if target.dtype.kind == "i" else target[:, None]
        if np.array_equal(restated, block) and len(np.unique(block[firsts], axis=0)) == len(firsts):
            yield f"Column {column.name!r} matches the label row for row. If it is a copy, leave it out."
