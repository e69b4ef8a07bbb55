"""Gram matrices in blocks, so that the states held at once are bounded however many rows there are."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from qmlbench.backends.ledger import charge
from qmlbench.backends.memory import memory_limit, require_memory
from qmlbench.backends.native.execution import CYCLES_PER_THREAD, NO_REQUEST, execute, scratch
from qmlbench.backends.native.kernels import gram, layout
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.native.plan import Plan
from qmlbench.backends.threads import in_parallel, thread_count
from qmlbench.records.base import Array

HELD_BYTES = 1 << 30  # of kets. The bras that pass by them take a quarter as much.

# (rows of parameters, store): simulates the rows, and leaves each group of LANES in a row of the store.
Pack: TypeAlias = Callable[[Array, Array], object]
# (first row, last row, columns, row shift, column shift, symmetric), as `gram.fill_gram` takes them.
Place: TypeAlias = tuple[int, int, int, int, int, bool]


class Product(NamedTuple):
    """How to get one kind of Gram matrix, whose rows are bras and whose columns are kets."""

    floats: int  # in a row's packed state
    pack_bras: Pack
    pack_kets: Pack  # the very same function, if a state serves on both sides
    fill: Callable[[Array, Array, Place, Array], None]  # (bras, kets, place, out)
    cycles: int  # roughly, for one entry


def overlaps(plan: Plan, left: Array, right: Array | None) -> Array:
    """Squared overlaps of the plan's states, (left rows, right rows)."""

    def pack(rows: Array, store: Array) -> None:
        execute(plan, rows, layout.PACKED, NO_REQUEST, store)

    kind = gram.COMPLEX_SQUARED if plan.planes == 2 else gram.REAL_SQUARED
    return gram_matrix(dot_product(plan.planes << plan.qubits, kind, pack, pack), left, right)


def dot_product(floats: int, kind: int, pack_bras: Pack, pack_kets: Pack) -> Product:
    """The product of plain vectors. `kind` is one of those in `kernels/gram.py`."""
    return Product(floats, pack_bras, pack_kets, partial(_fill_dots, floats // 2, kind), floats // 6 + 3)


def gram_matrix(product: Product, left: Array, right: Array | None) -> Array:
    """(left rows, right rows). With no right rows it is computed on and below its diagonal, and mirrored."""
    symmetric = right is None
    kets_are_bras = symmetric and product.pack_bras is product.pack_kets
    right = left if right is None else right
    out = np.empty((len(left), len(right)))
    groups = min(HELD_BYTES, memory_limit() // 4) // (8 * LANES * product.floats)
    held, passing = LANES * max(1, groups), LANES * max(1, groups // 4)
    kets = _store("kets", product.floats, min(held, len(right)))
    bras = _store("bras", product.floats, min(passing, len(left) - held * kets_are_bras))
    require_memory(out.nbytes + kets.nbytes + bras.nbytes, "This Gram matrix")
    for column in range(0, len(right), held):
        columns = range(column, min(column + held, len(right)))
        product.pack_kets(right[column : columns.stop], kets)
        first_row = column if symmetric else 0
        if kets_are_bras:
            _fill_block(product, kets, kets, columns, columns, symmetric, out)
            first_row = columns.stop
        for row in range(first_row, len(left), passing):
            charge()
            rows = range(row, min(row + passing, len(left)))
            product.pack_bras(left[row : rows.stop], bras)
            _fill_block(product, bras, kets, rows, columns, symmetric, out)
    return out


def _store(purpose: str, floats: int, rows: int) -> Array:
    """Aligned room for packed states. Padding keeps the same slice of different groups apart in the cache."""
    width = LANES * (floats + (2 * gram.SLICE if floats > 4 * gram.SLICE else 0))
    size = max(0, -(-rows // LANES)) * width
    return scratch(purpose, size)[:size].reshape(-1, width)


def _fill_block(
    product: Product, bras: Array, kets: Array, rows: range, columns: range, symmetric: bool, out: Array
) -> None:
    def fill(first: int, last: int) -> None:
        product.fill(bras, kets, (first, last, len(columns), rows.start, columns.start, symmetric), out)

    shortest = rows.start - columns.start + 1 if symmetric else len(columns)
    mean_entries = min(len(columns), shortest + len(rows) // 2)
    threads = min(thread_count(), len(rows) * mean_entries * product.cycles // CYCLES_PER_THREAD)
    if threads < 2:
        fill(0, len(rows))
        return
    entries_so_far = np.minimum(shortest + np.arange(len(rows)), len(columns)).cumsum()
    shares = entries_so_far[-1] * np.arange(threads + 1) // threads
    edges = np.searchsorted(entries_so_far, shares, side="right").tolist()
    in_parallel(lambda start, stop: fill(edges[start], edges[stop]), threads)


def _fill_dots(length: int, kind: int, bras: Array, kets: Array, place: Place, out: Array) -> None:
    gram.fill_gram(bras, kets, length, kind, *place, scratch("kernel", gram.SCRATCH_FLOATS), out)
