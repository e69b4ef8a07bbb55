"""Gram matrices in blocks, so that the states held at once are bounded however many rows there are."""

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


def overlaps(plan: Plan, left: Array, right: Array | None) -> Array:
    symmetric = right is None
    right = left if right is None else right
    out = np.empty((len(left), len(right)))
    groups = min(HELD_BYTES, memory_limit() // 4) // (8 * LANES * plan.planes << plan.qubits)
    held, passing = LANES * max(1, groups), LANES * max(1, groups // 4)
    ket_store = _store("kets", plan, min(held, len(right)))
    bra_store = _store("bras", plan, min(passing, len(left) - held * symmetric))
    require_memory(out.nbytes + ket_store.nbytes + bra_store.nbytes, "This Gram matrix")
    for column in range(0, len(right), held):
        columns = range(column, min(column + held, len(right)))
        kets = execute(plan, right[column : columns.stop], layout.PACKED, NO_REQUEST, ket_store)
        if symmetric:
            _fill_block(plan, kets, kets, columns, columns, symmetric, out)
        for row in range(columns.stop if symmetric else 0, len(left), passing):
            charge()
            rows = range(row, min(row + passing, len(left)))
            bras = execute(plan, left[row : rows.stop], layout.PACKED, NO_REQUEST, bra_store)
            _fill_block(plan, bras, kets, rows, columns, symmetric, out)
    return out


def _store(purpose: str, plan: Plan, rows: int) -> Array:
    """Aligned room for packed states. Padding keeps the same slice of different groups apart in the cache."""
    vectors = plan.planes << plan.qubits
    width = LANES * (vectors + (2 * gram.SLICE if vectors > 4 * gram.SLICE else 0))
    floats = max(0, -(-rows // LANES)) * width
    return scratch(purpose, floats)[:floats].reshape(-1, width)


def _fill_block(
    plan: Plan, bras: Array, kets: Array, rows: range, columns: range, symmetric: bool, out: Array
) -> None:
    length, triangle = plan.planes << plan.qubits - 1, bras is kets
    cycles = len(rows) * len(columns) * (length + 8) // (5 if triangle else 3)
    threads = max(1, min(thread_count(), cycles // CYCLES_PER_THREAD))

    def work(start: int, stop: int) -> None:
        first, last = (
            round(len(rows) * (share / threads) ** (0.5 if triangle else 1)) for share in (start, stop)
        )
        place = first, last, len(columns), rows.start, columns.start
        gram.fill_gram(
            bras, kets, length, plan.planes, *place, symmetric, scratch("kernel", gram.SCRATCH_FLOATS), out
        )

    in_parallel(work, threads)
