"""Which column tells the rows of one patient or customer, so that a split can keep them together."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from qmlbench.data.tables.columns import (
    DATES,
    ID_OR_ROW_NUMBER,
    REPEATED_ID,
    TIME,
    Choice,
    is_named_as_id,
    options_for,
)
from qmlbench.data.tables.grid import Column, Grid, counted, name_key
from qmlbench.data.tables.individuals import FEWEST_INDIVIDUALS, Neighbours, Values
from qmlbench.errors import InputError
from qmlbench.records.base import Array

_EDGE_COLUMNS = 25  # of a wide table, so many at each end are searched for an ID, which seldom lies between


def group_numbers(columns: Sequence[Column]) -> Array:
    """A number for each row of the columns in turn, counted from 0 in order of first appearance."""
    for column in columns:
        is_empty = np.asarray(column.texts(["nan"]).is_null())
        column.refuse(is_empty, "no group. Fill it in, or --ignore it.", quote=False)
    return _id_codes(columns)


def named_group(choices: Mapping[Column, Choice], test: Grid | None, is_timed: bool) -> Column | None:
    """The column that is named like an ID and repeats. Where that may not be what is wanted, ask."""
    for column, choice in choices.items():
        if test and choice in (REPEATED_ID, ID_OR_ROW_NUMBER) and is_named_as_id(column):
            _refuse_shared_ids(_with_test_rows(column, test))
    repeated = [column for column in choices if choices[column] == REPEATED_ID]
    if not repeated:
        return None
    first, name = repeated[0], shlex.quote(repeated[0].name)
    if is_timed:
        raise InputError(
            f"IDs repeat in {first.name!r}, so a model could know a later row by the earlier ones of its ID. "
            f"Pass --group {name} to test on new IDs only, or --ignore {name} to forecast for the same ones."
        )
    if len(repeated) > 1 or len(first.cells.unique()) < FEWEST_INDIVIDUALS:
        listed = ", ".join(f"{item.name!r} ({len(item.cells.unique()):,} values)" for item in repeated)
        raise InputError(f"IDs repeat in {listed}. Pass {options_for(first)}.")
    return first


def refuse_unnamed_id(
    choices: Mapping[Column, Choice],
    test: Grid | None,
    target: Array,
    *,
    has_classes: bool,
    group: Column | None,
    settled: Collection[Column],
) -> None:
    """Ask about a column whose rows behave like those of an ID, unless the user has `settled` its use."""
    searched = [column for column in choices if choices[column] not in (DATES, TIME)]
    searched = searched[:_EDGE_COLUMNS] + searched[_EDGE_COLUMNS:][-_EDGE_COLUMNS:]
    if group:
        searched.append(group)
    columns = {item: _values(_with_test_rows(item, test), choices[item], len(target)) for item in searched}
    if not any(values.may_be_id for values in columns.values()):
        return
    neighbours = Neighbours(columns, target, has_classes)
    if group:
        neighbours.set_aside(group)
    if found := neighbours.likeliest_id([column for column in columns if column in settled]):
        where = ", here or in the test file," if test else ""
        raise InputError(
            f"Column {found.name!r} may be the ID of a patient, a customer or the like: rows that share its "
            f"value{where} give each other's labels away, and a split that parts them would score too well. "
            f"Pass {options_for(found, repeats=True)}."
        )


def _with_test_rows(column: Column, test: Grid | None) -> list[Column]:
    with suppress(InputError):  # a test table needs only the features and the label
        return [column, test.find(column.name)] if test else [column]
    return [column]


def _refuse_shared_ids(columns: Sequence[Column]) -> None:
    own, tested = np.split(_id_codes(columns), [len(columns[0].cells)])
    shared = np.intersect1d(own[own >= 0], tested)
    if not len(shared):
        return
    texts = columns[1].texts().to_pylist()
    if any(texts == [str(start + row) for row in range(len(texts))] for start in (0, 1)):
        return  # each file numbers its own rows
    name = shlex.quote(columns[0].name)
    raise InputError(
        f"The table and the test file overlap: both have {counted(len(shared), 'value')} of "
        f"{columns[0].name!r}, so a model could know a test row by the other rows of its ID. Pass --group "
        f"{name} to leave those out of training, or --ignore {name} if the overlap is meant or harmless."
    )


def _values(columns: Sequence[Column], choice: Choice, rows: int) -> Values:
    if choice == ():
        numbers = np.concatenate([column.parsed[0] for column in columns])
        codes, distinct = pd.factorize(numbers, sort=True)
        may_be_id = not (distinct % 1).any()
    else:
        codes, may_be_id = _id_codes(columns), True
    codes = np.pad(codes.astype(np.int32), (0, rows - len(codes)), constant_values=-1)
    return Values(codes, is_ordered=choice == (), is_feature=isinstance(choice, tuple), may_be_id=may_be_id)


def _id_codes(columns: Sequence[Column]) -> Array:
    """As `group_numbers`, with -1 for an empty cell."""
    encoded = pa.concat_arrays([column.texts(["nan"]) for column in columns]).dictionary_encode()
    # To take two groups for one is safe, and to take one for two is a leak: 7, 007 and 7.0 are one.
    keys = [name_key(text).removesuffix(".0").lstrip("0") for text in encoded.dictionary.to_pylist()]
    return np.append(pd.factorize(pd.Index(keys))[0], -1)[encoded.indices.fill_null(-1)]
