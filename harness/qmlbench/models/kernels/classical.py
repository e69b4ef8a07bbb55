"""Classical kernels. Like the quantum ones, they are given rows already multiplied by a bandwidth."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from qmlbench.records.base import Array


def rbf(rows: Array, others: Array | None = None) -> Array:
    """exp(-|x - z|^2)."""
    exponents = cdist(rows, rows if others is None else others, "sqeuclidean")
    np.minimum(exponents, 100.0, out=exponents)  # smaller values breed subnormals, which slow BLAS a lot
    return np.exp(np.negative(exponents, out=exponents), out=exponents)


def linear(rows: Array, others: Array | None = None) -> Array:
    """1 + x.z / features."""
    gram = (rows / rows.shape[1]) @ (rows if others is None else others).T
    gram += 1.0
    return gram


def polynomial(rows: Array, others: Array | None = None) -> Array:
    """(1 + x.z / features)^3."""
    gram = linear(rows, others)
    gram *= gram * gram
    return gram


CLASSICAL_KERNELS: dict[str, Callable[[Array, Array | None], Array]] = {
    "rbf": rbf,
    "linear": linear,
    "polynomial": polynomial,
}
