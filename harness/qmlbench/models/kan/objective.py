"""The mean squared error as a function of the control points alone."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from qmlbench.models.kan.expansion import Expansion, Monomial
from qmlbench.records.base import Array

_RANK_CUTOFF = 1e-12


class Objective:
    """loss = z' matrix z, where z holds the expansion's products of control points, starting with 1.

    `means` are the mean products of the expansion's input monomials and the targets.
    """

    def __init__(self, expansion: Expansion, means: Array) -> None:
        self.expansion, self.network, self._means = expansion, expansion.network, means
        inputs, outputs = len(expansion.inputs), len(expansion.coefficients)
        self.matrix = np.zeros((len(expansion.products),) * 2)
        for output, coefficients in enumerate(expansion.coefficients):
            residual = np.zeros((len(means), len(expansion.products)))
            residual[:inputs], residual[inputs + output, 0] = coefficients, -1.0
            self.matrix += residual.T @ (means @ residual) / outputs

    @cached_property
    def factors(self) -> Array:
        return factor_table(self.expansion.products, self.network.point_count)

    def loss(self, points: Array) -> Array:
        """For one row of control points or many."""
        products = evaluate_monomials(self.factors, points)
        return np.maximum(((products @ self.matrix) * products).sum(axis=-1), 0.0)

    def least_squares(self) -> Array:
        """The best real control points of a network that is linear in them; the smallest, among equals."""
        return np.linalg.lstsq(self.matrix[1:, 1:], -self.matrix[1:, 0], rcond=_RANK_CUTOFF)[0]

    def floor(self) -> float:
        """The loss of the best polynomial in the network's input monomials, which no control points beat."""
        if self.network.is_linear:
            return float(self.loss(self.least_squares()))
        count = len(self.expansion.inputs)
        gram, cross = self._means[:count, :count], self._means[:count, count:]
        explained = (np.linalg.lstsq(gram, cross, rcond=_RANK_CUTOFF)[0] * cross).sum(axis=0)
        return max(0.0, float((np.diagonal(self._means)[count:] - explained).mean()))

    def variance(self) -> float:
        """The loss of the best constant."""
        count = len(self.expansion.inputs)
        return float((np.diagonal(self._means)[count:] - self._means[0, count:] ** 2).mean())


def factor_table(monomials: Sequence[Monomial], symbols: int) -> Array:
    """A row of factors for each monomial, padded with `symbols`, which stands for 1."""
    width = max(map(len, monomials))
    return np.array(
        [monomial + (symbols,) * (width - len(monomial)) for monomial in monomials], dtype=np.int64
    )


def evaluate_monomials(factors: Array, values: Array) -> Array:
    return np.concatenate([values, np.ones_like(values[..., :1])], axis=-1)[..., factors].prod(axis=-1)
