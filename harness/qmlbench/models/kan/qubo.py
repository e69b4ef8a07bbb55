"""From a network's loss to a QUBO with the same ground state, and back."""

from collections import defaultdict

import dimod
import numpy as np

from qmlbench.errors import InputError
from qmlbench.models.kan.encoding import Encoding
from qmlbench.models.kan.expansion import (
    Expansion,
    Monomial,
    index_monomials,
)
from qmlbench.models.kan.moments import congruence
from qmlbench.models.kan.objective import Objective
from qmlbench.models.kan.size import require_reducible, require_variables
from qmlbench.records.base import Array

_MARGIN = 1.05


class Reduction:
    """A variable for each product of bits in the network's *output*, which makes the loss quadratic.

    Logical variables come first. Each auxiliary z stands for the product of two earlier variables a and b,
    and costs w (ab - 2z(a + b) + 3z): nothing if z = ab, and at least w otherwise.
    """

    def __init__(self, expansion: Expansion, encoding: Encoding) -> None:
        require_reducible(expansion.network, encoding)
        self.encoding, self.logical = encoding, len(encoding.weights)
        expanded = _in_bits(expansion.products, encoding)
        prefixes = [term[:end] for terms in expanded for term in terms for end in range(2, len(term) + 1)]
        index = index_monomials([*((bit,) for bit in range(self.logical)), *prefixes])
        require_variables(expansion.network, len(index) - 1)
        self.monomials = tuple(index)[1:]
        self.auxiliary = len(self.monomials) - self.logical
        pairs = [(index[term[:-1]] - 1, term[-1]) for term in self.monomials[self.logical :]]
        self._left, self._right = np.array(pairs, dtype=int).reshape(-1, 2).T
        self._substitution = (
            [row for row, terms in enumerate(expanded) for _ in terms],
            [index[term] for terms in expanded for term in terms],
            [value for terms in expanded for value in terms.values()],
        )

    def broken(self, states: Array) -> Array:
        """How many auxiliaries of each read differ from their product."""
        return (states[:, self.logical :] != states[:, self._left] * states[:, self._right]).sum(axis=1)

    def loss_terms(self, objective: Objective) -> tuple[Array, float]:
        """An upper triangle, with linear terms on its diagonal, and the constant."""
        full = congruence(objective.matrix, *self._substitution, len(self.monomials) + 1)
        upper = np.triu(full[1:, 1:], 1)
        upper *= 2
        np.fill_diagonal(upper, np.diagonal(full)[1:] + 2 * full[0, 1:])
        return upper, float(full[0, 0])

    def add_penalties(self, upper: Array, weight: float) -> None:
        own = np.arange(self.logical, len(upper))
        upper[np.minimum(self._left, self._right), np.maximum(self._left, self._right)] += weight
        upper[self._left, own] -= 2 * weight
        upper[self._right, own] -= 2 * weight
        upper[own, own] += 3 * weight


class Qubo:
    """The energy of a state that breaks no constraint is the mean squared error of its control points.

    Whatever the auxiliaries are, the loss terms are a mean square, so a state that breaks a constraint has an
    energy of at least w. The default w is above the energy of all zeros, and hence keeps the ground state.
    `penalty`, if given, makes w that multiple of the largest coefficient, which promises nothing.
    """

    def __init__(self, reduction: Reduction, objective: Objective, penalty: float | None = None) -> None:
        if penalty is not None and not 0 < penalty < np.inf:
            raise InputError(f"penalty must be positive, not {penalty!r}.")
        self.reduction, self.objective = reduction, objective
        self.coefficients, self.offset = reduction.loss_terms(objective)
        self.weight = 0.0
        if reduction.auxiliary:
            largest = float(np.abs(self.coefficients).max())
            self.weight = _MARGIN * self.offset + 1e-9 * largest if penalty is None else penalty * largest
            reduction.add_penalties(self.coefficients, self.weight)

    def to_bqm(self) -> dimod.BinaryQuadraticModel:
        bqm = dimod.BinaryQuadraticModel(self.coefficients, dimod.BINARY)
        bqm.offset = self.offset
        return bqm

    def to_polynomial(self) -> dimod.BinaryPolynomial:
        """The loss in the logical variables alone, at its full degree."""
        upper, monomials = self.reduction.loss_terms(self.objective)[0], self.reduction.monomials
        terms: dict[frozenset[int], float] = defaultdict(float, {frozenset(): self.offset})
        for row, column in zip(*np.nonzero(upper), strict=True):
            terms[frozenset(monomials[row] + monomials[column])] += upper[row, column]
        return dimod.BinaryPolynomial(terms, dimod.BINARY)


def _in_bits(products: tuple[Monomial, ...], encoding: Encoding) -> list[dict[Monomial, float]]:
    bits: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for bit, (owner, weight) in enumerate(
        zip(encoding.owners.tolist(), encoding.weights.tolist(), strict=True)
    ):
        bits[owner].append((bit, weight))
    known: dict[Monomial, dict[Monomial, float]] = {(): {(): 1.0}}

    def expand(points: Monomial) -> dict[Monomial, float]:
        if points not in known:
            terms: dict[Monomial, float] = defaultdict(float)
            for term, value in expand(points[:-1]).items():
                for bit, weight in bits[points[-1]]:
                    terms[term if bit in term else tuple(sorted((*term, bit)))] += value * weight
            known[points] = terms
        return known[points]

    return [expand(points) for points in products]
