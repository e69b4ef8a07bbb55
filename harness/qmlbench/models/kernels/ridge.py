"""Kernel ridge regression for a series of lambda: solve (K + lambda I) w = y."""

from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, byref, c_int, c_void_p
from functools import cache

import numpy as np
from scipy.linalg import lapack

from qmlbench.backends.ledger import charge
from qmlbench.records.base import Array

_SHARING_PAYS_FROM = 200  # rows


def ridge_path(gram: Array, targets: Array, lambdas: Sequence[float]) -> Array:
    """Weights (outputs, lambdas, rows) for targets (rows, outputs).

    An n-qubit kernel has rank 4^n at most, and a smooth one little more in effect. One thin factor K = F F'
    then serves every lambda, by the Woodbury identity.
    """
    factor = _thin_factor(gram) if len(gram) >= _SHARING_PAYS_FROM else None
    if factor is None:
        return np.stack([_solve(gram, value, targets).T for value in lambdas], axis=1)
    core = factor.T @ factor

    def woodbury(right: Array, value: float) -> Array:
        return (right - factor @ _solve(core, value, factor.T @ right)) / value

    paths = []
    for value in lambdas:
        weights = woodbury(targets, value)
        # Dividing by a small lambda magnifies the factor's rounding, which one correction removes.
        paths.append((weights + woodbury(targets - gram @ weights - value * weights, value)).T)
    return np.stack(paths, axis=1)


def _thin_factor(gram: Array) -> Array | None:
    """By pivoted Cholesky. None unless it is both thin and exact but for rounding."""
    size = gram.diagonal().max()
    # A third of the rows shows, at a fraction of the cost, when the rank is too high for a factor to pay.
    probe = gram[::3, ::3]
    if lapack.dpstrf(probe.T, tol=4e-15 * size, lower=True)[2] > 0.9 * len(probe):
        return None
    packed, pivots, rank, _ = lapack.dpstrf(gram.T, tol=4e-15 * size, lower=True)
    if not 0 < rank < 0.6 * len(gram):
        return None
    factor = np.tril(packed[:, :rank])[np.argsort(pivots)]
    missing = gram.diagonal() - np.einsum("ij,ij->i", factor, factor)
    return factor if np.abs(missing).max() < 1e-13 * size else None


def _solve(matrix: Array, shift: float, right: Array) -> Array:
    charge()
    shifted, solution = np.array(matrix, np.float64, order="C"), np.array(right, np.float64, order="F")
    shifted.ravel()[:: len(matrix) + 1] += shift
    rows, outputs, failed = byref(c_int(len(matrix))), byref(c_int(right.shape[1])), c_int()
    _dposv()(b"L", rows, outputs, shifted.ctypes.data, rows, solution.ctypes.data, rows, byref(failed))
    if failed.value:
        raise ArithmeticError(f"lambda = {shift:g} is smaller than the rounding error of the Gram matrix.")
    return solution


@cache
def _dposv() -> Callable[..., None]:
    """LAPACK's Cholesky solver. `lapack.dposv` keeps the GIL, so fits on several threads would queue."""
    from numba.extending import get_cython_function_address  # slow to import, and planning needs none

    return CFUNCTYPE(None, *[c_void_p] * 8)(
        get_cython_function_address("scipy.linalg.cython_lapack", "dposv")
    )
