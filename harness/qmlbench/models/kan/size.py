"""Estimate a network's expansion from its shape alone, to refuse at once one that is too large."""

from collections.abc import Sequence
from math import comb

import numpy as np

from qmlbench.errors import InputError
from qmlbench.models.kan.encoding import Encoding
from qmlbench.models.kan.network import BezierNetwork

MAX_VARIABLES = 6_000
MAX_MONOMIALS = 6_000
MAX_COEFFICIENTS = 2_000_000  # of a network with hidden layers
_COUNT_CEILING = 10**30


def require_reducible(network: BezierNetwork, encoding: Encoding) -> None:
    products = _count_products(network, encoding.counts.tolist(), binary=True)
    require_variables(network, max(products, len(encoding.weights)))


def require_variables(network: BezierNetwork, variables: int) -> None:
    if variables > MAX_VARIABLES:
        raise _too_large(network, f"{_about(variables)} binary variables, and the limit is {MAX_VARIABLES:,}")


def _count_products(network: BezierNetwork, symbols: Sequence[int], *, binary: bool) -> int:
    """At most how many monomials the outputs have, with so many symbols for each control point."""
    counts = [0] * sum(network.shape)
    for edge in network.edges:
        inner = counts[edge.source]
        # A binary variable is its own square, so products of those repeat no factor.
        powers = (
            sum(comb(inner, k) for k in range(edge.degree + 1))
            if binary
            else comb(inner + edge.degree, inner)
        )
        own = int(sum(symbols[edge.first : edge.first + edge.degree + 1]))
        counts[edge.target] = min(counts[edge.target] + own * powers, _COUNT_CEILING)
    return sum(counts[-network.shape[-1] :])


def require_expandable(network: BezierNetwork) -> None:
    products = _count_products(network, [1] * network.point_count, binary=False)
    inputs = _count_inputs(network)
    size = products * inputs * network.shape[-1]
    if max(products, inputs) > MAX_MONOMIALS or size > MAX_COEFFICIENTS * (20 if network.is_linear else 1):
        raise _too_large(
            network, f"{_about(products)} products of control points by {_about(inputs)} of inputs"
        )


def _count_inputs(network: BezierNetwork) -> int:
    width, start = network.shape[0], 0
    count = degree = 1
    for layer, edges in enumerate(np.multiply(network.shape[:-1], network.shape[1:])):
        highest = max(network.degrees[start : start + edges])
        start, degree = start + edges, min(degree * highest, MAX_MONOMIALS)
        count = comb(count - 1 + highest, highest) if layer else 1 + width * highest
        count = min(count, comb(width + degree, width), _COUNT_CEILING)
    return count


def _about(count: int) -> str:
    return (
        "over 1e+30"
        if count >= _COUNT_CEILING
        else f"about {count:,}"
        if count < 10**9
        else f"about {count:.0e}"
    )


def _too_large(network: BezierNetwork, size: str) -> InputError:
    return InputError(
        f"A network of shape {network.shape} and degree up to {max(network.degrees)} is too large to expand: "
        f"{size}. Use fewer features, hidden nodes or bits, or a lower degree after the first layer."
    )
