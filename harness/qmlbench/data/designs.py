"""Which design a dataset gets: how its repeats share out the rows. docs/statistics.md explains each."""

from math import ceil, isclose
from typing import Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from qmlbench.data.dataset import Dataset
from qmlbench.data.units import units_of
from qmlbench.errors import InputError
from qmlbench.records.base import Strict

Design: TypeAlias = Literal["draws", "folds", "blocks", "fixed", "ordered", "resampled"]

FEWEST_BLOCKS = 10
# Where a design has only one set of training rows, each repeat after the first keeps this share of them.
KEPT_OF_ONE_SPLIT = 0.8
_SHARED_OF_ONE_SPLIT = 0.85  # more than that, since the first repeat has every row of the others
_REPEATS = {"draws": 8, "folds": 5, "blocks": 5, "fixed": 5, "ordered": 5, "resampled": 10}
_SHORT_TABLE = 1000  # rows; on fewer, fits are quick and vary most
_FEWEST_FITS_ON_A_SHORT_TABLE = 10
_MOST_FOLDS = 20
_LARGE_IN_BLOCKS = 4  # a table is cut into blocks from this many times `block_rows`
_FEWEST_OF_A_CLASS_IN_A_BLOCK = 25


class SplitSpec(Strict):
    design: Literal["auto", "draws", "folds", "blocks", "resampled"] = "auto"
    train: float = Field(default=0.6, gt=0, lt=1)
    validation: float = Field(default=0.2, ge=0, lt=1)
    shuffle: bool = True
    test_rows: int = Field(default=1000, ge=2)  # for a draw or a block, where rows are to spare
    block_rows: int | None = Field(default=None, ge=50)  # a block trains as a table of this size would

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        if self.train + self.validation >= 1:
            raise ValueError("train and validation must sum to less than 1, to leave rows for testing.")
        if self.design in ("folds", "blocks") and not self.shuffle:
            raise ValueError(f"the design {self.design!r} shuffles the rows, so shuffle cannot be false.")
        if self.design == "folds" and not self.folds:
            raise ValueError("for folds, the test share must be one fold and validation whole folds.")
        return self

    @property
    def test(self) -> float:
        return 1 - self.train - self.validation

    @property
    def folds(self) -> int:
        """How many rotating folds give these shares, or 0 if no number does."""
        count = round(1 / self.test)
        in_folds = self.test * count, self.validation * count
        whole = all(isclose(share, round(share), abs_tol=0.02) for share in in_folds)
        return count if whole and round(self.train * count) >= 1 and 2 <= count <= _MOST_FOLDS else 0


def design_of(dataset: Dataset, spec: SplitSpec) -> Design:
    """A test file or a time column always holds. Otherwise the design is the one named, or the best."""
    if dataset.fixed_test_rows:
        return "draws" if dataset.generated else "fixed"
    if dataset.times is not None:
        return "ordered"
    if spec.design == "draws":
        raise InputError(f"The design 'draws' needs a generator, and {dataset.name!r} is one table.")
    if spec.design != "auto":
        return spec.design
    if not spec.shuffle:
        return "resampled" if _is_bundled_by_class(dataset) else "ordered"
    if _suffices_for_blocks(dataset, spec):
        return "blocks"
    return "folds" if spec.folds else "resampled"


def usual_repeats(design: Design, spec: SplitSpec, rows: int) -> int:
    """How many repeats a dataset of so many rows gets, unless its suite says. No score has a part in it."""
    if design == "folds" and rows < _SHORT_TABLE:
        return spec.folds * ceil(_FEWEST_FITS_ON_A_SHORT_TABLE / spec.folds)
    return _REPEATS[design]


def has_one_training_set(design: str, spec: SplitSpec, *, has_times: bool) -> bool:
    """Whether the design's cut gives every seed the same rows to train on."""
    is_dealt_anew = not has_times and spec.shuffle and spec.validation > 0
    return design == "ordered" or (design == "fixed" and not is_dealt_anew)


def shared_training_rows(design: str, spec: SplitSpec, *, has_times: bool) -> float:
    """The share of one repeat's training rows that another repeat on the same table has too."""
    if has_one_training_set(design, spec, has_times=has_times):
        return _SHARED_OF_ONE_SPLIT
    if design == "fixed":
        return spec.train / (spec.train + spec.validation)
    return spec.train if spec.shuffle else 1.0


def block_count(dataset: Dataset, spec: SplitSpec) -> int:
    if spec.block_rows is None:
        return FEWEST_BLOCKS
    needed = spec.block_rows + max(0, spec.test_rows - spec.test * spec.block_rows)
    return max(FEWEST_BLOCKS, int(len(dataset.features) / needed))


def _suffices_for_blocks(dataset: Dataset, spec: SplitSpec) -> bool:
    """Blocks train on a small part of the table, so no table gets them unless `block_rows` asks."""
    if spec.block_rows is None or len(dataset.features) < _LARGE_IN_BLOCKS * spec.block_rows:
        return False
    rarest = np.unique(units_of(dataset).stratum, return_counts=True)[1].min()
    return bool(rarest >= _FEWEST_OF_A_CLASS_IN_A_BLOCK * block_count(dataset, spec))


def _is_bundled_by_class(dataset: Dataset) -> bool:
    """Iris and the like list one class after another. That is no order in time, so each class is cut."""
    if dataset.encoding or not dataset.classes or dataset.target is None:
        return False
    return bool(np.count_nonzero(np.diff(dataset.target)) < len(dataset.classes))
