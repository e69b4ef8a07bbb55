"""Runs a plan over rows: shares them among threads, within a bound on memory."""

import threading
from collections.abc import Callable

import numpy as np

from qmlbench.backends.jit import load_kernel
from qmlbench.backends.memory import memory_limit, require_memory
from qmlbench.backends.native.kernels import gram, layout, simulate
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.native.plan import Plan
from qmlbench.backends.threads import in_parallel, thread_count
from qmlbench.records.base import Array

NO_REQUEST = np.zeros(1, np.int64)
NO_TABLE = np.empty((0, 0))
CYCLES_PER_THREAD = 300_000  # less work than this does not repay waking one
_KEPT_BYTES = 20 << 20
_kept = threading.local()
# task: (states in scratch, copies of the results there, cost in forward runs)
_NEEDS = {
    layout.STATES: (1, 0, 1),
    layout.PACKED: (0, 0, 1),
    layout.PROBABILITIES: (1, 1, 1),
    layout.EXPECTATIONS: (1, 1, 1),
    layout.ADJOINT: (2, 2, 4),  # the second copy makes room for the weights
}


def load_kernels() -> None:
    load_kernel(simulate.simulate, simulate.SIGNATURE)
    load_kernel(gram.fill_gram, gram.SIGNATURE)


def aligned_floats(floats: int) -> Array:
    """A new array that starts on a cache line."""
    memory = np.empty(floats + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][:floats]


def scratch(purpose: str, floats: int) -> Array:
    """At least this many floats, aligned to a cache line. They last until this thread repeats `purpose`.

    Fresh memory costs a page fault per 4 kB, more than a small circuit does, so modest blocks are kept.
    """
    block = _kept.__dict__.get(purpose)
    if block is None or len(block) < floats:
        block = aligned_floats(floats)
        if block.nbytes <= _KEPT_BYTES:
            _kept.__dict__[purpose] = block
    return block


def execute(
    plan: Plan,
    rows: Array,
    task: int,
    request: Array,
    out: Array,
    initial: Array = NO_TABLE,
    weights: Array = NO_TABLE,
) -> Array:
    """Fill and return `out`. The tables are those that `simulate` describes."""
    states, results, passes = _NEEDS[task]
    floats = plan.scratch_floats + LANES * ((states * plan.planes << plan.qubits) + results * out.shape[1])
    cycles = plan.cost * passes + (len(request) << plan.qubits) * (task == layout.EXPECTATIONS)
    if cycles * -(-len(rows) // LANES) < 2 * CYCLES_PER_THREAD:
        memory = scratch("kernel", floats)
        simulate.simulate(plan.code, plan.numbers, rows, initial, weights, task, request, memory, out)
        return out
    rows_per_result = LANES if task == layout.PACKED else 1

    def work(start: int, stop: int) -> None:
        tables = rows[start:stop], initial[start:stop], weights[start:stop]
        results = out[start // rows_per_result : stop // rows_per_result]
        simulate.simulate(plan.code, plan.numbers, *tables, task, request, scratch("kernel", floats), results)

    unit = rows_per_result if plan.has_wide_gates else LANES
    share_rows(work, len(rows), cycles, floats, f"Simulating {plan.qubits} qubits", unit)
    return out


def share_rows(
    work: Callable[[int, int], None], rows: int, cycles: int, floats: int, what: str, unit: int = LANES
) -> None:
    """Call `work(start, stop)` on whole units of rows, on as many threads as repay it and fit in memory.

    `cycles` is the cost of LANES rows, and `floats` the scratch memory of one thread.
    """
    require_memory(8 * floats, what)
    units, worthwhile = -(-rows // unit), cycles * -(-rows // LANES) // CYCLES_PER_THREAD
    threads = max(1, min(worthwhile, thread_count(), units, memory_limit() // (16 * floats)))
    edges = [units * share // threads * unit for share in range(threads + 1)]
    in_parallel(lambda first, last: work(edges[first], edges[last]), threads)
