"""The stored test predictions, as tables with a row for each trial and test row."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from qmlbench.errors import InputError
from qmlbench.records.base import Array
from qmlbench.records.run import DatasetInfo
from qmlbench.records.store import VERDICTS, array_path
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.stored import StoredRun

_COORDINATES = ("suite", "dataset", "method", "backend", "seed", "stage")


def prediction_tables(run: StoredRun) -> Iterator[pd.DataFrame]:
    """A table for each dataset in turn, so that a large run need not fit in memory. All share their columns.

    `row` counts the dataset's rows from 0, or those of its test file. `label` and `prediction` hold the
    dataset's own labels.
    """
    records = [record for record in run.records if "test_predicted" in record.arrays]
    if not records:
        older = "was made before predictions were stored" if run.manifest.stored_version == 1 else None
        raise InputError(f"{run.path} has no test predictions: it {older or 'finished no supervised trial'}.")
    if (run.path / VERDICTS).exists() or not all(array_path(run.path, each.id).exists() for each in records):
        raise InputError(f"{run.path} lacks its predictions, as a baseline does. Export the whole run.")
    infos = {(info.suite, info.name): info for info in run.manifest.datasets}
    tested = dict.fromkeys((record.suite, record.dataset) for record in records)
    coordinates = list(dict.fromkeys([*_COORDINATES, *(key for record in records for key in record.params)]))
    probabilities = dict.fromkeys(f"probability_{name}" for key in tested for name in infos[key].classes)
    columns = [*coordinates, "row", "label", "prediction", *probabilities]
    for key, trials in groupby(records, key=lambda record: (record.suite, record.dataset)):
        yield _table(run, infos[key], list(trials), coordinates).reindex(columns=columns)


def _table(
    run: StoredRun, info: DatasetInfo, records: Sequence[TrialRecord], coordinates: Sequence[str]
) -> pd.DataFrame:
    stored: list[Mapping[str, Array]] = [run.test_arrays(record.id) for record in records]

    def joined(name: str) -> Array:
        return np.concatenate([arrays[name] for arrays in stored])

    # As categories, a trial's coordinates are held once, and not once for each of its rows.
    trials = pd.DataFrame([record.columns for record in records]).reindex(columns=list(coordinates))
    trials = trials.astype({name: "category" for name, kind in trials.dtypes.items() if kind.kind == "O"})
    table = trials.loc[trials.index.repeat([len(arrays["test_rows"]) for arrays in stored])]
    rows = joined("test_rows")
    columns: dict[str, Any] = {"row": rows - rows.min() if info.design == "fixed" else rows}
    for column, name in (("label", "test_truth"), ("prediction", "test_predicted")):
        values = joined(name)
        columns[column] = pd.Categorical.from_codes(values, list(info.classes)) if info.classes else values
    if info.classes:
        by_class = zip(info.classes, joined("test_probabilities").T, strict=True)
        columns |= {f"probability_{name}": values for name, values in by_class}
    return table.reset_index(drop=True).assign(**columns)
