"""A user's table as a dataset, and new rows as that dataset's features."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from qmlbench.data.dataset import Dataset
from qmlbench.data.tables.categories import EMPTY, category_codes
from qmlbench.data.tables.columns import REPEATED_ID, choose_feature, default_group
from qmlbench.data.tables.grid import Column, Grid, check_size, name_key
from qmlbench.data.tables.labels import Label, LabelKind, choose_label
from qmlbench.data.tables.reading import Reader, Table
from qmlbench.data.tables.times import read_times
from qmlbench.errors import InputError
from qmlbench.records.base import Array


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

    roles = dict.fromkeys(ignored, "as asked") | {grouped_by: "the group", timed_by: "the time"}
    others = [column for column in grid.columns if column is not labelled_by]
    choices = {column: roles.get(column) or choose_feature(column, keep=column in kept) for column in others}
    if labelled_by and not grouped_by and not timed_by:
        grouped_by = default_group([column for column in others if choices[column] == REPEATED_ID])
    used = {column: choice for column, choice in choices.items() if isinstance(choice, tuple)}
    left_out = "; ".join(f"{column.name!r} ({choices[column]})" for column in others if column not in used)
    if not used:
        raise InputError(f"{grid.origin} has no column to use as a feature. Left out: {left_out or 'none'}.")
    stored: dict[str, Any] = {
        "columns": [{"name": column.name, "categories": list(used[column])} for column in used],
        # The columns, in order, that new rows without a header may have: all, or all but the label.
        "layouts": [[column.name for column in columns] for columns in (grid.columns, others)],
    }

    grids = [grid] if test is None else [grid, _read_new_rows(test, stored, reader)]
    blocks = [_blocks(part, stored) for part in grids]
    features: Array = np.block(blocks)
    targets = [labels.target(part.find(labelled_by.name)) for part in grids] if labelled_by else []
    notes = [*grid.notes, *_feature_notes(used, blocks[0], left_out)]
    if labelled_by:
        stored["labels"] = labels.as_written(labelled_by, targets[0])
        notes += [labels.describe(labelled_by, targets[0]), *_copies(used, blocks[0], targets[0])]
    elif len(used) > 1:  # with no label to miss, a row of dashes or remarks would be imputed into a sample
        valueless = np.asarray(np.isnan(features[: len(others[0].cells)]).all(axis=1))
        others[0].refuse(valueless, "no feature has a value. Fill some in, or remove the row.", quote=False)
    if grouped_by:
        notes.append(f"Rows with the same {grouped_by.name!r} are a group, kept on one side of every split.")
    for part in grids[1:]:
        notes += [f"The test rows are the {len(blocks[1][0]):,} of {part.origin}.", *part.notes]
    return Dataset(
        name=name,
        features=features,
        target=np.concatenate(targets) if targets else None,
        feature_names=tuple(title for column in used for title in _feature_names(column.name, used[column])),
        classes=labels.classes,
        source="a DataFrame" if isinstance(table, pd.DataFrame) else Path(table).name,
        notes=tuple(notes),
        encoding=stored,
        groups=_group_numbers([part.find(grouped_by.name) for part in grids]) if grouped_by else None,
        times=np.concatenate([read_times(part.find(timed_by.name)) for part in grids]) if timed_by else None,
        fixed_test_rows=len(features) - len(blocks[0][0]),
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
    return np.hstack(_blocks(grid, stored))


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
        if categories:
            codes = category_codes(column, categories)[:, None]
            blocks.append(np.where(codes == EMPTY, np.nan, codes == np.arange(len(categories))[-width:]))
        else:
            blocks.append(column.numbers()[:, None])
    return blocks


def _group_numbers(columns: Sequence[Column]) -> Array:
    """A number for each row of the columns in turn, counted from 0 in order of first appearance."""
    texts = [column.texts(["nan"]) for column in columns]
    for column, cells in zip(columns, texts, strict=True):
        column.refuse(np.asarray(cells.is_null()), "no group. Fill it in, or --ignore it.", quote=False)
    encoded = pa.concat_arrays(texts).dictionary_encode()
    # To take two groups for one is safe, and to take one for two is a leak: 7, 007 and 7.0 are one.
    keys = [name_key(text).removesuffix(".0").lstrip("0") for text in encoded.dictionary.to_pylist()]
    return pd.factorize(pd.Index(keys))[0][encoded.indices]


def _feature_notes(used: Mapping[Column, Sequence[str]], blocks: list[Array], left_out: str) -> Iterator[str]:
    names = [repr(item.name) + (f" ({len(used[item])} categories)" if used[item] else "") for item in used]
    yield f"Used all {len(blocks[0]):,} rows, with these columns as features: {', '.join(names)}."
    if left_out:
        yield f"Left out {left_out}."
    counts = zip(used, (np.isnan(block[:, 0]).sum() for block in blocks), strict=True)
    if gaps := [f"{column.name!r} ({count:,})" for column, count in counts if count]:
        yield f"Empty cells will be imputed from training rows: {', '.join(gaps)}."


def _copies(used: Iterable[Column], blocks: list[Array], target: Array) -> Iterator[str]:
    """A note on each column that is the label, or has one value of its own for each class."""
    firsts = np.unique(target, return_index=True)[1]
    for column, block in zip(used, blocks, strict=True):
        restated = block[firsts][target] if target.dtype.kind == "i" else target[:, None]
        if np.array_equal(restated, block) and len(np.unique(block[firsts], axis=0)) == len(firsts):
            yield f"Column {column.name!r} matches the label row for row. If it is a copy, leave it out."
