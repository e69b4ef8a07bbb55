"""Train, validation and test rows. They depend on the dataset and the seed alone."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError
from qmlbench.records.base import Array, Strict


class SplitSpec(Strict):
    train: float = Field(default=0.6, gt=0, lt=1)
    validation: float = Field(default=0.2, ge=0, lt=1)
    shuffle: bool = True

    @model_validator(mode="after")
    def _leaves_test_rows(self) -> Self:
        if self.train + self.validation >= 1:
            raise ValueError("train and validation must sum to less than 1, to leave rows for testing.")
        return self


@dataclass(frozen=True, kw_only=True)
class Split:
    train: Array
    validation: Array
    test: Array


@lru_cache(maxsize=1)  # paired methods follow one another, and ask for the same split
def split_rows(dataset: Dataset, spec: SplitSpec, seed: int) -> Split:
    """Split each class in proportion. Rows with equal features stay together, so none leaks into a test."""
    group_of_row, first_rows = _duplicate_groups(dataset.features)
    labelled = bool(dataset.classes) and dataset.target is not None
    stratum = np.asarray(dataset.target)[first_rows] if labelled else np.zeros(len(first_rows), dtype=int)
    rng = np.random.default_rng(seed)
    parts: tuple[list[Array], ...] = ([], [], [])
    for index, name in enumerate(dataset.classes or [""]):
        groups = np.flatnonzero(stratum == index)
        # The nudge keeps 0.7 * 90 = 62.99... from losing a row.
        train, validation = (int(share * len(groups) + 1e-9) for share in (spec.train, spec.validation))
        if not train or (spec.validation and not validation):
            needed = int(np.ceil(1 / min(spec.train, spec.validation or 1) - 1e-9))
            owner = f"Class {name!r} of {dataset.name!r}" if labelled else f"Dataset {dataset.name!r}"
            raise InputError(f"{owner} has too few rows: {len(groups)} distinct, and a split needs {needed}.")
        order = rng.permutation(groups) if spec.shuffle else groups
        for part, chosen in zip(parts, np.split(order, [train, train + validation]), strict=True):
            part.append(chosen)
    train_rows, validation_rows, test_rows = (_rows_of(np.concatenate(part), group_of_row) for part in parts)
    return Split(train=train_rows, validation=validation_rows, test=test_rows)


def _duplicate_groups(features: Array) -> tuple[Array, Array]:
    """Each row's group, numbered by first appearance, and each group's first row."""
    # Adding zero turns -0.0 into 0.0, so that equal rows have equal bytes.
    rows = np.ascontiguousarray(np.where(np.isnan(features), np.inf, features + 0.0))
    as_bytes = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, first_rows, sorted_group = np.unique(as_bytes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[sorted_group], np.sort(first_rows)


def _rows_of(groups: Array, group_of_row: Array) -> Array:
    place = np.full(group_of_row.max() + 1, -1)
    place[groups] = np.arange(len(groups))
    rows = np.flatnonzero(place[group_of_row] >= 0)
    ordered = rows[np.argsort(place[group_of_row[rows]], kind="stable")]
    ordered.flags.writeable = False  # trials share it
    return ordered
