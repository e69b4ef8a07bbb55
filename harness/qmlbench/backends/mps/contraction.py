"""Plans the overlap of two chains so that it skips their zeros, in the format that `kernel.py` gives.

A bond that copies a qubit's value, or passes it by, leaves half of a site zero, and often half of the
environment too. `zz` on a line then takes a quarter of the arithmetic.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qmlbench.backends.mps import kernel
from qmlbench.records.base import Array

MAX_SPARSE_BOND = 16  # a site's list of products grows as the cube of its bonds


class Contraction(NamedTuple):
    sites: Array  # a row of the kernel's fields for each
    code: Array
    kept: list[Array | slice]  # which entries of each flattened site are packed
    entries: int  # in a packed state
    room: int  # the entries of the largest environment. Twice that holds the products within a site.
    products: int  # for one overlap


def dense_contraction(bonds: Sequence[int]) -> Contraction:
    left, right = np.array(bonds[:-1]), np.array(bonds[1:])
    sizes = 2 * left * right
    sites = np.column_stack([sizes.cumsum() - sizes, left, right, np.full(len(left), kernel.DENSE)])
    every_entry: list[Array | slice] = [slice(None)] * len(left)
    products = int(sizes @ (left + right))
    return Contraction(sites, np.zeros(1, np.int64), every_entry, int(sizes.sum()), max(bonds) ** 2, products)


def sparse_contraction(patterns: Sequence[Array]) -> Contraction:
    """`patterns` says which entries of each site, (left bond, 2, right bond), can be other than zero."""
    environment = np.ones((1, 1), bool)
    known: dict[tuple[bytes, bytes], tuple[int, int, Array]] = {}  # most sites are like an earlier one
    code: list[int] = []
    sites, entries, room, products = [], 0, 1, 0
    for pattern in patterns:
        key = environment.tobytes(), pattern.tobytes()
        if key not in known:
            # A bra's bonds are a and c, a ket's b and d, and the qubit's value is s.
            with_ket = environment[:, None, None, :] & pattern.transpose(1, 2, 0)  # [a, s, d, b]
            with_ket &= _any(pattern, 2)[:, :, None, None]
            half = _any(with_ket, 3)
            with_bra = pattern.transpose(2, 0, 1)[:, None] & half.transpose(2, 0, 1)  # [c, d, a, s]
            known[key] = len(code), int(with_ket.sum() + with_bra.sum()), _any(with_bra, (2, 3))
            a, s, d, b = np.nonzero(with_ket)
            code += _sums(_places(half)[a, s, d], _places(environment)[a, b], _places(pattern)[b, s, d])
            c, d, a, s = np.nonzero(with_bra)
            code += _sums(_places(known[key][2])[c, d], _places(half)[a, s, d], _places(pattern)[a, s, c])
            room = max(room, int(known[key][2].sum()), (int(half.sum()) + 1) // 2)
        position, site_products, environment = known[key]
        sites.append((entries, len(pattern), pattern.shape[2], position))
        entries, products = entries + int(pattern.sum()), products + site_products
    kept: list[Array | slice] = list(map(np.flatnonzero, patterns))
    return Contraction(np.array(sites, np.int64), np.array(code, np.int64), kept, entries, room, products)


def _any(pattern: Array, axes: int | tuple[int, ...]) -> Array:
    return np.asarray(pattern.any(axis=axes))


def _places(pattern: Array) -> Array:
    """The place of each entry among those that are not zero."""
    return pattern.cumsum().reshape(pattern.shape) - 1


def _sums(targets: Array, sources: Array, factors: Array) -> list[int]:
    """Products in order of their targets, as the kernel's list of sums."""
    code = [int(targets[-1]) + 1]
    for products in np.split(np.column_stack([sources, factors]), np.flatnonzero(np.diff(targets)) + 1):
        code += [len(products), *products.ravel().tolist()]
    return code
