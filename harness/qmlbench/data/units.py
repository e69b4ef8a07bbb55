"""Which rows must stay on one side of a split: those of one group, and copies of one row."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qmlbench.data.dataset import Dataset
from qmlbench.records.base import Array

# Equal rows are separate observations, not copies, when chance would give this share of them, or when this
# share of the repeated patterns have labels that disagree.
_TELLING_SHARE = 0.25
_DOMINANT_SHARE = 0.1  # of the rows; one pattern with more would unbalance whichever part it went to


@dataclass(frozen=True, kw_only=True, eq=False)
class Units:
    """The things that a split deals out. Most often each is one row."""

    of_row: Array  # (rows,) each row's unit, numbered by first appearance
    stratum: Array  # (units,) the class that a unit is dealt with; all 0 without classes
    few_distinct: bool = False  # equal rows are common, and are treated as separate observations

    @property
    def count(self) -> int:
        return len(self.stratum)

    @property
    def are_rows(self) -> bool:
        return self.count == len(self.of_row)

    def rows(self, units: Array) -> Array:
        """The row numbers of these units, in the units' order."""
        if self.are_rows:
            return units
        place = np.full(self.count, -1)
        place[units] = np.arange(len(units))
        rows = np.flatnonzero(place[self.of_row] >= 0)
        return rows[np.argsort(place[self.of_row[rows]], kind="stable")]


@lru_cache(maxsize=2)
def units_of(dataset: Dataset) -> Units:
    rows = len(dataset.features)
    unit = np.arange(rows) if dataset.generated else _patterns(dataset.features)
    few_distinct = _repeat_naturally(dataset, unit)
    if few_distinct:
        unit = np.arange(rows)
    if dataset.groups is not None:
        unit = _groups_joined_by_copies(_numbered(dataset.groups), unit)
    return Units(of_row=unit, stratum=_strata(dataset, unit), few_distinct=few_distinct)


def _numbered(values: Array) -> Array:
    """Equal values get equal numbers, from 0 in order of first appearance."""
    _, first_rows, sorted_number = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[sorted_number]


def _patterns(features: Array) -> Array:
    # Adding zero turns -0.0 into 0.0, so that equal rows have equal bytes.
    rows = np.ascontiguousarray(np.where(np.isnan(features), np.inf, features + 0.0))
    return _numbered(rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel())


def _repeat_naturally(dataset: Dataset, pattern: Array) -> bool:
    """Whether many rows repeat because the columns allow few patterns, as with a few yes-or-no answers.

    New rows will then repeat those patterns too, and a split that hides them would test something else.
    """
    rows, distinct = len(pattern), pattern.max() + 1
    sizes = np.bincount(pattern)
    if 2 * distinct >= rows and sizes.max() <= max(2, _DOMINANT_SHARE * rows):
        return False
    if dataset.target is not None:
        one_label = np.empty(distinct, dtype=dataset.target.dtype)
        one_label[pattern] = dataset.target
        disagreeing = np.unique(pattern[dataset.target != one_label[pattern]])
        if len(disagreeing) >= _TELLING_SHARE * np.count_nonzero(sizes > 1):
            return True
    # Shuffling each column on its own destroys copies, and leaves the repeats that chance gives.
    shuffled = np.random.default_rng(0).permuted(dataset.features, axis=0)
    repeats_by_chance = rows - (_patterns(shuffled).max() + 1)
    return bool(repeats_by_chance >= _TELLING_SHARE * (rows - distinct))


def _groups_joined_by_copies(group: Array, pattern: Array) -> Array:
    """Join groups that share a row, unless that happens so often that it must be coincidence."""
    if pattern.max() + 1 == len(pattern):
        return group
    from scipy.sparse import coo_array, csgraph

    groups = group.max() + 1
    nodes = groups + pattern.max() + 1
    links = coo_array((np.ones(len(group)), (group, groups + pattern)), shape=(nodes, nodes))
    count, component = csgraph.connected_components(links, directed=False)
    return _numbered(component[group]) if 2 * count >= groups else group


def _strata(dataset: Dataset, unit: Array) -> Array:
    """A group goes with the rarest class in it, so that rare classes reach every part of a split."""
    if not dataset.classes or dataset.target is None:
        return np.zeros(unit.max() + 1, dtype=int)
    if unit[-1] == len(unit) - 1:
        return dataset.target
    if dataset.groups is None:
        return dataset.target[np.unique(unit, return_index=True)[1]]
    rarest_first = np.argsort(np.bincount(dataset.target)[dataset.target], kind="stable")
    return dataset.target[rarest_first[np.unique(unit[rarest_first], return_index=True)[1]]]
