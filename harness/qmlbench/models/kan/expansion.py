"""A network's output as a polynomial in its inputs and control points."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from qmlbench.models.kan.network import BezierNetwork, to_powers
from qmlbench.models.kan.size import require_expandable
from qmlbench.records.base import Array

Monomial: TypeAlias = tuple[int, ...]  # sorted indices of its factors
_Polynomial: TypeAlias = dict[tuple[Monomial, Monomial], float]  # by factors among inputs and among points


@dataclass(frozen=True, kw_only=True, eq=False)
class Expansion:
    """Output o is sum_ab coefficients[o, a, b] * inputs[a] * products[b]. Both lists start with 1.

    `inputs` are monomials in the centred inputs, and `products` are monomials in the control points.
    """

    network: BezierNetwork
    inputs: tuple[Monomial, ...]
    products: tuple[Monomial, ...]
    coefficients: Array

    @classmethod
    def of(cls, network: BezierNetwork) -> Self:
        require_expandable(network)
        outputs = _output_polynomials(network)
        inputs = index_monomials([key[0] for output in outputs for key in output])
        products = index_monomials([key[1] for output in outputs for key in output])
        coefficients = np.zeros((len(outputs), len(inputs), len(products)))
        for table, output in zip(coefficients, outputs, strict=True):
            table[[inputs[a] for a, _ in output], [products[b] for _, b in output]] = list(output.values())
        return cls(network=network, inputs=tuple(inputs), products=tuple(products), coefficients=coefficients)


def index_monomials(monomials: Sequence[Monomial]) -> dict[Monomial, int]:
    """Number the distinct monomials and the constant, lowest degree first."""
    ordered = sorted({(), *monomials}, key=lambda monomial: (len(monomial), monomial))
    return {monomial: index for index, monomial in enumerate(ordered)}


def _output_polynomials(network: BezierNetwork) -> list[_Polynomial]:
    nodes: list[_Polynomial] = [defaultdict(float) for _ in range(sum(network.shape))]
    powers: dict[int, list[_Polynomial]] = {}  # of each node's centred value
    for edge in network.edges:
        if edge.source not in powers:
            centred: _Polynomial = {((edge.source,), ()): 1.0}
            if edge.source >= network.shape[0]:
                centred = {key: 2 * value for key, value in nodes[edge.source].items()} | {((), ()): -1.0}
            powers[edge.source] = [{((), ()): 1.0}, centred]
        known, node = powers[edge.source], nodes[edge.target]
        while len(known) <= edge.degree:
            known.append(_multiply(known[-1], known[1]))
        # Zero coefficients stay, so that every divisor of an input monomial is listed too.
        for power, weights in zip(known, to_powers(edge.degree).tolist(), strict=False):
            for (inputs, points), value in power.items():
                for point, weight in enumerate(weights, edge.first):
                    node[inputs, (*points, point)] += weight * value
    return nodes[-network.shape[-1] :]


def _multiply(left: _Polynomial, right: _Polynomial) -> _Polynomial:
    product: _Polynomial = defaultdict(float)
    for (inputs, points), value in left.items():
        for (more_inputs, more_points), weight in right.items():
            product[tuple(sorted(inputs + more_inputs)), tuple(sorted(points + more_points))] += (
                value * weight
            )
    return product
