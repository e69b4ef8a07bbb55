"""Data compressed to sums of monomials, on which alone the squared error depends."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from itertools import product
from math import comb, prod
from typing import Self

import numpy as np

from qmlbench.models.kan.expansion import Monomial
from qmlbench.records.base import Array

_BLOCK_VALUES = 2**16  # a block of rows stays in the cache


@dataclass(frozen=True, eq=False)
class Scaling:
    """(column - centre) / unit, for inputs and then targets. A constant column has unit 0 and becomes 0."""

    centre: Array
    unit: Array
    targets: int

    def inputs(self, features: Array) -> Array:
        own = slice(-self.targets)
        return (features - self.centre[own]) * (inverse(self.unit[own]) / 2) + 0.5

    def scaled_targets(self, targets: Array) -> Array:
        return (targets - self.centre[-self.targets :]) * inverse(self.unit[-self.targets :])

    def restore(self, outputs: Array) -> Array:
        return outputs * self.unit[-self.targets :] + self.centre[-self.targets :]


class Moments:
    """The weighted sums of all products of two terms, a term being an input monomial or a target.

    Each column is centred on the range seen so far, and the sums are re-expressed when that range grows.
    So they can be read in any scaling, and do not depend on how the rows were cut into batches.
    """

    def __init__(self, monomials: Sequence[Monomial], inputs: int, targets: int) -> None:
        self.targets = targets
        self._terms = [*monomials, *((inputs + target,) for target in range(targets))]
        self._index = {term: index for index, term in enumerate(self._terms)}
        self.sums = np.zeros((len(self._terms), len(self._terms)))
        self.low, self.high = np.full(inputs + targets, np.inf), np.full(inputs + targets, -np.inf)

    def add(self, inputs: Array, targets: Array, weight: float = 1.0) -> None:
        """One pass over (rows, inputs) and (rows, targets), in memory that does not grow with the rows."""
        rows = min(len(inputs), max(512, _BLOCK_VALUES // len(self._terms)))
        column_space, term_space = np.empty((len(self.low), rows)), np.ones((len(self._terms), rows))
        recipe = [(self._index[term[:-1]], term[-1]) for term in self._terms[1:]]
        for start in range(0, len(inputs) if weight else 0, rows or 1):
            count = min(rows, len(inputs) - start)
            columns, terms = column_space[:, :count], term_space[:, :count]
            columns[: -self.targets] = inputs[start : start + count].T
            columns[-self.targets :] = targets[start : start + count].T
            self._widen(columns.min(axis=1), columns.max(axis=1))
            centre, half = self.frame
            columns -= centre[:, None]
            columns *= inverse(half)[:, None]
            for term, (parent, column) in zip(terms[1:], recipe, strict=True):
                np.multiply(terms[parent], columns[column], out=term)
            self.sums += weight * (terms @ terms.T)

    def forgotten(self, factor: float) -> Self:
        """A copy in which the rows so far weigh `factor` times as much."""
        other = copy(self)
        other.sums = self.sums * factor
        return other

    @property
    def frame(self) -> tuple[Array, Array]:
        """The centre and half width of each column's range."""
        return self.high / 2 + self.low / 2, self.high / 2 - self.low / 2

    def scaling(self, *, inputs: bool, targets: bool) -> Scaling:
        """Inputs go from their range to [0, 1] and targets are standardised; or either is left as it is."""
        centre, unit = self.frame
        own = slice(-self.targets, None)
        mean = self.sums[0, own] / self.sums[0, 0]
        spread = np.sqrt(np.maximum(np.diagonal(self.sums)[own] / self.sums[0, 0] - mean**2, 0))
        # A quarter of the half width keeps outliers within the default bound of the control points.
        standard = centre[own] + unit[own] * mean, unit[own] * np.maximum(spread, 0.25)
        if not inputs:
            centre[:], unit[:] = 0.5, 0.5
        centre[own], unit[own] = standard if targets else (0.0, 1.0)
        return Scaling(centre, unit, self.targets)

    def means(self, scaling: Scaling | None = None) -> Array:
        """Mean products of terms, after the scaling if there is one."""
        scaling = scaling or self.scaling(inputs=False, targets=False)
        return self._reframed(scaling.centre, scaling.unit) / self.sums[0, 0]

    def _widen(self, low: Array, high: Array) -> None:
        if (low < self.low).any() or (high > self.high).any():
            low, high = np.minimum(low, self.low), np.maximum(high, self.high)
            if self.sums[0, 0]:
                self.sums = self._reframed(high / 2 + low / 2, high / 2 - low / 2)
            self.low, self.high = low, high

    def _reframed(self, centre: Array, unit: Array) -> Array:
        old_centre, old_unit = self.frame
        slopes, shifts = (old_unit * inverse(unit)).tolist(), ((old_centre - centre) * inverse(unit)).tolist()
        rows, columns, values = [], [], []
        for row, term in enumerate(self._terms):
            # The binomial theorem, in each column of the term.
            choices = [
                [((c,) * k, comb(n, k) * slopes[c] ** k * shifts[c] ** (n - k)) for k in range(n + 1)]
                for c, n in Counter(term).items()
            ]
            for choice in product(*choices):
                rows.append(row)
                columns.append(self._index[sum((factors for factors, _ in choice), ())])
                values.append(prod(weight for _, weight in choice))
        return congruence(self.sums, columns, rows, values, len(self._terms))


def congruence(matrix: Array, rows: list[int], columns: list[int], values: list[float], size: int) -> Array:
    """E' matrix E, for a symmetric matrix and the sparse E of `size` columns that has these entries."""
    if size < 200:  # building a sparse array costs more than it saves
        change = np.zeros((size, len(matrix)))
        change[columns, rows] = values
    else:
        from scipy.sparse import coo_array

        change = coo_array((values, (columns, rows)), shape=(size, len(matrix))).tocsr()
    return change @ (change @ matrix).T


def inverse(values: Array) -> Array:
    return np.divide(1.0, values, out=np.zeros(len(values)), where=values > 0)
