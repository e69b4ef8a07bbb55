"""Matrix product states for a batch of rows, and how gates change them.

An operator multiplies the bonds that it crosses by its own, which is exact and needs no decomposition. The
sizes of the bonds therefore follow from the circuit alone, and all rows share them.
"""

from collections.abc import Sequence

import numpy as np
from numba import types

from qmlbench.backends.jit import jit, load_kernel
from qmlbench.records.base import Array


class Chain:
    """A site for each qubit, of shape (left bond, 2, right bond, rows). It starts as |0...0>."""

    def __init__(self, qubits: int, rows: int) -> None:
        load_kernel(times, _SIGNATURE)
        zero = np.zeros((1, 2, 1, rows), np.complex128)
        zero[:, 0] = 1
        self.rows = rows
        self.sites = [zero] * qubits  # shared, so no site is ever changed in place
        self.discarded_weight = np.zeros(rows)
        # Sites before the first of these are isometries from the left; those after the last, from the right.
        self._first_loose = self._last_loose = 0

    @property
    def bonds(self) -> list[int]:
        """The bond before each site, and the one after the last."""
        return [len(site) for site in self.sites] + [1]

    def apply(self, qubits: Sequence[int], cores: Sequence[Array]) -> int:
        """Apply an operator, and return the largest bond between its qubits.

        Each qubit's core is (left bond, new value, old value, right bond, rows or 1).
        """
        first, last, by_qubit = qubits[0], qubits[-1], dict(zip(qubits, cores, strict=True))
        bond = 1
        for qubit in range(first, last + 1):
            core = by_qubit[qubit] if qubit in by_qubit else _passing_core(bond)
            self.sites[qubit], bond = times(core, self.sites[qubit]), core.shape[3]
        if first == last:
            return 1
        self._shrink(first, last)
        return max(len(site) for site in self.sites[first + 1 : last + 1])

    def truncate(self, first: int, last: int, limit: int) -> None:
        """Cut the bonds between these sites to `limit`, keeping each one's largest Schmidt values."""
        for qubit in range(self._first_loose, last):
            self._split_rightwards(qubit, *np.linalg.qr(self._as_matrices(qubit, with_left=True)))
        for qubit in range(self._last_loose, last, -1):
            isometry, rest = np.linalg.qr(self._as_matrices(qubit, with_left=False).mT)
            self._split_leftwards(qubit, rest.mT, isometry.mT)
        for qubit in range(last, first, -1):
            left, values, right = np.linalg.svd(
                self._as_matrices(qubit, with_left=False), full_matrices=False
            )
            kept, lost = (values[:, :limit] ** 2).sum(axis=1), (values[:, limit:] ** 2).sum(axis=1)
            self.discarded_weight += (1 - self.discarded_weight) * lost / (kept + lost)
            normalised = values[:, None, :limit] / np.sqrt(kept)[:, None, None]
            self._split_leftwards(qubit, left[:, :, :limit] * normalised, right[:, :limit])
        self._first_loose = self._last_loose = first

    def _shrink(self, first: int, last: int) -> None:
        """No bond needs more than twice its neighbour: such a site joins the next, leaving an identity."""
        qubit = first
        while True:
            left, _, right, _ = self.sites[qubit].shape
            if right > 2 * left:
                self._split_rightwards(
                    qubit, self._identity(2 * left), self._as_matrices(qubit, with_left=True)
                )
            elif qubit >= last:
                break
            qubit += 1
        self._last_loose = max(self._last_loose, qubit)
        while True:
            left, _, right, _ = self.sites[qubit].shape
            if left > 2 * right:
                self._split_leftwards(
                    qubit, self._as_matrices(qubit, with_left=False), self._identity(2 * right)
                )
            elif qubit <= first:
                break
            qubit -= 1
        self._first_loose = min(self._first_loose, qubit)

    def _identity(self, size: int) -> Array:
        return np.broadcast_to(np.eye(size, dtype=np.complex128), (self.rows, size, size))

    def _as_matrices(self, qubit: int, *, with_left: bool) -> Array:
        """The site as a matrix for each row. The qubit's value joins the left bond, or else the right."""
        site = self.sites[qubit]
        left, _, right, rows = site.shape
        shape = (2 * left, right) if with_left else (left, 2 * right)
        return np.ascontiguousarray(site.reshape(*shape, rows).transpose(2, 0, 1))

    def _set(self, qubit: int, matrices: Array, left: int, right: int) -> None:
        self.sites[qubit] = np.ascontiguousarray(matrices.transpose(1, 2, 0)).reshape(
            left, 2, right, self.rows
        )

    def _split_rightwards(self, qubit: int, stays: Array, moves: Array) -> None:
        """The site equals `stays @ moves`. The second factor joins the next site."""
        bond, further = stays.shape[2], self.sites[qubit + 1].shape[2]
        self._set(qubit + 1, moves @ self._as_matrices(qubit + 1, with_left=False), bond, further)
        self._set(qubit, stays, stays.shape[1] // 2, bond)

    def _split_leftwards(self, qubit: int, moves: Array, stays: Array) -> None:
        """The site equals `moves @ stays`. The first factor joins the site before."""
        bond, further = stays.shape[1], len(self.sites[qubit - 1])
        self._set(qubit - 1, self._as_matrices(qubit - 1, with_left=True) @ moves, further, bond)
        self._set(qubit, stays, bond, stays.shape[2] // 2)


@jit(fastmath={"contract"})
def times(core: Array, site: Array) -> Array:
    """The site after an operator's core. Each new bond is a pair of the site's and the core's."""
    (left, _, right, rows), (core_left, _, _, core_right, core_rows) = site.shape, core.shape
    product = np.empty((left * core_left, 2, right * core_right, rows), np.complex128)
    for new_left, value, new_right in np.ndindex(product.shape[:3]):
        (a, c), (b, d) = divmod(new_left, core_left), divmod(new_right, core_right)
        zero, one, out = site[a, 0, b], site[a, 1, b], product[new_left, value, new_right]
        of_zero, of_one = core[c, value, 0, d], core[c, value, 1, d]
        for row in range(rows):
            own = row if core_rows > 1 else 0
            out[row] = of_zero[own] * zero[row] + of_one[own] * one[row]
    return product


_SIGNATURE = tuple(types.Array(types.complex128, axes, "C", readonly=True) for axes in (5, 4))


def _passing_core(bond: int) -> Array:
    """Carries a bond past a qubit on which the operator does nothing."""
    identity = np.eye(2 * bond, dtype=np.complex128).reshape(bond, 2, bond, 2, 1)
    return np.ascontiguousarray(identity.transpose(0, 1, 3, 2, 4))
