"""Train, validation and test rows under each design. They depend on the dataset and the seed alone."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from typing import TypeAlias

import numpy as np

from qmlbench.data.dataset import Dataset
from qmlbench.data.designs import KEPT_OF_ONE_SPLIT, SplitSpec, block_count, design_of, has_one_training_set
from qmlbench.data.units import units_of
from qmlbench.errors import InputError
from qmlbench.records.base import Array

__all__ = ["Split", "SplitSpec", "describe_split", "split_rows"]

Parts: TypeAlias = tuple[Array, Array, Array]  # row numbers to train, to validate and to test
_NUDGE = 1e-9  # keeps 0.7 * 90 = 62.99... from losing a row


@dataclass(frozen=True, kw_only=True)
class Split:
    """Row numbers, read-only because trials share them."""

    train: Array
    validation: Array
    test: Array
    # A number for each test row, equal for rows of one group or copies of one row. None if there are neither.
    test_groups: Array | None = None


@lru_cache(maxsize=1)  # paired methods follow one another, and ask for the same split
def split_rows(dataset: Dataset, spec: SplitSpec, seed: int) -> Split:
    """The rows of one repeat. No group, and no copy of a row, is on both sides."""
    design = design_of(dataset, spec)
    cut = {
        "draws": _around_test_rows,
        "fixed": _around_test_rows,
        "folds": _rotating_folds,
        "blocks": _one_block,
        "ordered": _in_order,
        "resampled": _resampled,
    }[design]
    train, validation, test = cut(dataset, spec, seed)
    if design in ("fixed", "ordered"):  # the other designs give each part its share of every class
        _require_varied_labels(dataset, (train, validation, test))
    if seed and _has_one_training_set(dataset, spec):
        train = _without_a_stretch(dataset, train, seed)
    for part in (train, validation, test):
        part.flags.writeable = False
    units = units_of(dataset)
    groups = None if units.are_rows else units.of_row[test]
    return Split(train=train, validation=validation, test=test, test_groups=groups)


def describe_split(dataset: Dataset, spec: SplitSpec, seed: int) -> str:
    """How the rows are used, for the notes of a run."""
    varies_one_set = _has_one_training_set(dataset, spec)
    design, split = design_of(dataset, spec), split_rows(dataset, spec, 0 if varies_one_set else seed)
    how = {
        "draws": "Each repeat draws fresh rows",
        "fixed": "The test file is the same in every repeat",
        "folds": f"{spec.folds} folds take turns to test",
        "blocks": "Each repeat has a block of the table to itself",
        "ordered": "Earlier rows train and later rows test",
        "resampled": "Each repeat splits the rows anew" if spec.shuffle else "Each class is cut in its order",
    }[design]
    train, validation, test = len(split.train), len(split.validation), len(split.test)
    sentences = [f"{how}: {train:,} rows train, {validation:,} validate and {test:,} test."]
    unused = len(dataset.features) - train - validation - test
    if unused and design != "blocks":
        sentences.append(f"Another {unused:,} are left out, or a group or a copy would be on both sides.")
    if varies_one_set:
        sentences.append(
            f"Seed 0 uses all of those training rows. Every other repeat uses {KEPT_OF_ONE_SPLIT:.0%} of "
            "them, to show how much a fit depends on its rows."
        )
    if units_of(dataset).few_distinct:
        sentences.append("The table has few distinct rows, so equal rows count as separate observations.")
    return " ".join(sentences)


def _has_one_training_set(dataset: Dataset, spec: SplitSpec) -> bool:
    return has_one_training_set(design_of(dataset, spec), spec, has_times=dataset.times is not None)


def _without_a_stretch(dataset: Dataset, train: Array, seed: int) -> Array:
    """Leave out neighbouring rows of each class, or a deterministic learner would only repeat one fit."""
    start = np.random.default_rng(seed).random()
    labels = np.asarray(dataset.target)[train] if dataset.classes else np.zeros(len(train))
    is_kept = np.ones(len(train), dtype=bool)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        left_out = int((1 - KEPT_OF_ONE_SPLIT) * len(members) + _NUDGE)
        is_kept[np.roll(members, -int(start * len(members)))[:left_out]] = False
    return train[is_kept]


def _resampled(dataset: Dataset, spec: SplitSpec, seed: int) -> Parts:
    everything = np.arange(units_of(dataset).count)
    rng = np.random.default_rng(seed) if spec.shuffle else None
    return _in_proportion(dataset, everything, (spec.train, spec.validation), rng)


def _rotating_folds(dataset: Dataset, spec: SplitSpec, seed: int) -> Parts:
    """One fold tests and the next validates. After each has tested once, the folds are dealt anew."""
    units, folds = units_of(dataset), spec.folds
    _require_units(dataset, np.arange(units.count), folds)
    dealing, turn = divmod(seed, folds)
    order = _shuffled_by_class(dataset, dealing)
    place = (np.arange(len(order)) - turn) % folds
    last_validating = round(spec.validation * folds)
    train, validation = place > last_validating, (place > 0) & (place <= last_validating)
    return units.rows(order[train]), units.rows(order[validation]), units.rows(order[place == 0])


def _one_block(dataset: Dataset, spec: SplitSpec, seed: int) -> Parts:
    """Seeds take the blocks in turn. What a block holds beyond `block_rows` goes to its test rows."""
    blocks = block_count(dataset, spec)
    block = _shuffled_by_class(dataset, 0)[seed % blocks :: blocks]
    used = min(1.0, (spec.block_rows or np.inf) * blocks / len(dataset.features))
    shares = used * spec.train, used * spec.validation
    return _in_proportion(dataset, block, shares, np.random.default_rng(seed), where=" in a block")


def _around_test_rows(dataset: Dataset, spec: SplitSpec, seed: int) -> Parts:
    """The last rows test. The others train and validate, in the ratio of those two shares."""
    units, rows = units_of(dataset), len(dataset.features)
    test = np.arange(rows - dataset.fixed_test_rows, rows)
    is_tested = np.zeros(units.count, dtype=bool)
    is_tested[units.of_row[test]] = True
    free, share = np.flatnonzero(~is_tested), spec.train / (spec.train + spec.validation)
    if not len(free):
        raise InputError(
            f"Dataset {dataset.name!r} and its test file overlap: every row has a copy, or its group, among "
            "the test rows, so none is left to train. Give a test file of other rows and groups, or none."
        )
    if dataset.times is None and spec.shuffle:
        rng = np.random.default_rng(seed)
        train, validation, rest = _in_proportion(dataset, free, (share, 1 - share), rng)
        return train, np.concatenate([validation, rest]), test
    earlier = np.sort(units.rows(free))
    if dataset.times is not None and dataset.times[earlier].max() >= dataset.times[test].min():
        raise InputError(f"The test file of {dataset.name!r} has rows that are no later than training rows.")
    train, validation, _ = _cut_in_time(dataset, earlier, (share, 1 - share))
    return _usable_in_order(dataset, spec, (train, validation, test))


def _in_order(dataset: Dataset, spec: SplitSpec, seed: int) -> Parts:
    parts = _cut_in_time(dataset, np.arange(len(dataset.features)), (spec.train, spec.validation))
    return _usable_in_order(dataset, spec, parts)


def _in_proportion(
    dataset: Dataset,
    chosen: Array,
    shares: tuple[float, float],
    rng: np.random.Generator | None,
    where: str = "",
) -> Parts:
    """Cut the chosen units, class by class, into the shares that train and validate and the rest."""
    units = units_of(dataset)
    _require_units(dataset, chosen, ceil(1 / min(shares[0], shares[1] or 1) - _NUDGE), where)
    pieces = []
    strata = units.stratum[chosen]
    for stratum in np.flatnonzero(np.bincount(strata)):
        members = chosen[strata == stratum]
        train, validation = (int(share * len(members) + _NUDGE) for share in shares)
        order = rng.permutation(members) if rng else members
        pieces.append(np.split(order, [train, train + validation]))
    first, second, third = (units.rows(np.concatenate(part)) for part in zip(*pieces, strict=True))
    return first, second, third


@lru_cache(maxsize=1)
def _shuffled_by_class(dataset: Dataset, seed: int) -> Array:
    """All units, one class after another. Every k-th of them is a sample with the classes in proportion."""
    stratum = units_of(dataset).stratum
    shuffled = np.random.default_rng(seed).permutation(len(stratum))
    return shuffled[np.argsort(stratum[shuffled], kind="stable")]


def _require_units(dataset: Dataset, chosen: Array, needed: int, where: str = "") -> None:
    units = units_of(dataset)
    if dataset.groups is None or not dataset.classes:
        counts = np.bincount(units.stratum[chosen], minlength=len(dataset.classes) or 1)
    else:  # a group may hold several classes
        rows = units.rows(chosen)
        pairs = np.unique(units.of_row[rows] * len(dataset.classes) + np.asarray(dataset.target)[rows])
        counts = np.bincount(pairs % len(dataset.classes), minlength=len(dataset.classes))
    if counts.min() < needed:
        owner = f"Class {dataset.classes[counts.argmin()]!r} of" if dataset.classes else "Dataset"
        what = "rows" if dataset.groups is None else "groups"
        raise InputError(
            f"{owner} {dataset.name!r} has too few {what}{where}: {counts.min()} distinct, "
            f"and a split needs {needed}."
        )


def _require_varied_labels(dataset: Dataset, parts: Parts) -> None:
    """On one class AUC and R² are undefined, and the other scores reward a model that always says it."""
    for name, rows in zip(("training", "validation", "test"), parts, strict=True):
        if dataset.target is None or len(labels := np.unique(dataset.target[rows])) != 1:
            continue
        label = f"one class, {dataset.classes[labels[0]]!r}" if dataset.classes else "one value of the label"
        if name == "test" and dataset.fixed_test_rows:
            part, remedy = "file", "Give a test file with rows whose labels differ."
        else:
            part = "period"
            remedy = "Cut the table to a span in which the labels vary throughout, or split it at random."
        raise InputError(
            f"The {name} {part} of {dataset.name!r} has only {label}, in its {len(rows):,} rows, so models "
            f"cannot be compared on it. {remedy}"
        )


def _cut_in_time(dataset: Dataset, rows: Array, shares: tuple[float, float]) -> Parts:
    """Three periods, one after another. Rows of one moment share a period, and a unit is used in only one."""
    units = units_of(dataset)
    times = rows if dataset.times is None else dataset.times[rows]
    order = np.argsort(times, kind="stable")
    rows, times = rows[order], times[order]
    ends = np.cumsum([int(share * len(rows) + _NUDGE) for share in shares])
    if sum(shares) > 1 - _NUDGE:
        ends[-1] = len(rows)
    middle_of_moment = (times.searchsorted(times, "left") + times.searchsorted(times, "right") - 1) / 2
    period = ends.searchsorted(middle_of_moment, "right")
    unit = np.unique(units.of_row[rows], return_inverse=True)[1]
    if dataset.groups is None:  # a row's later copies are dropped
        period_of_unit = period[np.unique(unit, return_index=True)[1]]
    else:  # groups are shared out in the order of their mean time
        sizes = np.bincount(unit)
        by_time = np.argsort(np.bincount(unit, weights=middle_of_moment) / sizes, kind="stable")
        period_of_unit = np.empty_like(sizes)
        period_of_unit[by_time] = ends.searchsorted(sizes[by_time].cumsum() - sizes[by_time] / 2, "right")
    first, second, third = (rows[(period == part) & (period_of_unit[unit] == part)] for part in range(3))
    return first, second, third


def _usable_in_order(dataset: Dataset, spec: SplitSpec, parts: Parts) -> Parts:
    train, validation, test = parts
    if not len(train) or not len(test) or (spec.validation and not len(validation)):
        raise InputError(
            f"Dataset {dataset.name!r} has too few distinct times, rows or groups to be split in order: "
            f"{len(train)} rows would train, {len(validation)} validate and {len(test)} test."
        )
    if dataset.classes:
        counts = np.bincount(np.asarray(dataset.target)[train], minlength=len(dataset.classes))
        if not counts.all():
            remedy = (
                "" if dataset.times is not None else ' To cut each class, set split.design = "resampled".'
            )
            raise InputError(
                f"Class {dataset.classes[counts.argmin()]!r} of {dataset.name!r} is not among the earliest "
                f"{len(train):,} rows, which train.{remedy}"
            )
    return parts
