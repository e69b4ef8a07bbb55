"""Runs a plan over rows: shares them among threads, within a bound on memory."""

from functools import cache
from typing import Any

import numpy as np

from qmlbench.backends.memory import memory_limit, require_memory
from qmlbench.backends.native.kernels import gram, layout, simulate
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.native.plan import Plan
from qmlbench.backends.threads import in_parallel, thread_count
from qmlbench.records.base import Array

NO_REQUEST = np.zeros(1, np.int64)
CYCLES_PER_THREAD = 200_000  # less work than this does not repay waking one


@cache
def load_kernels() -> None:
    """Compile, or read from the cache, the one version of each kernel that serves every call."""
    kernels: dict[Any, Any] = {simulate.simulate: simulate.SIGNATURE, gram.fill_gram: gram.SIGNATURE}
    for kernel, signature in kernels.items():
        kernel.compile(signature)
        kernel.disable_compile()


def execute(plan: Plan, rows: Array, task: int, request: Array, out: Array) -> Array:
    floats = simulate.scratch_floats(plan.code, rows.shape[1], task, out.shape[1])
    require_memory(8 * floats, f"Simulating {plan.qubits} qubits")
    cycles = plan.cost * -(-len(rows) // LANES) * (4 if task == layout.ADJOINT else 1)
    threads = min(thread_count(), cycles // CYCLES_PER_THREAD, memory_limit() // (16 * floats))
    if threads < 2:
        simulate.simulate(plan.code, plan.numbers, rows, task, request, np.empty(floats), out)
        return out
    per_out = LANES if task == layout.PACKED else 1
    unit = per_out if plan.has_wide_gates else LANES
    units = -(-len(rows) // unit)
    threads = min(threads, units)

    def work(first: int, last: int) -> None:
        start, stop = units * first // threads * unit, units * last // threads * unit
        share = out[start // per_out : stop // per_out]
        simulate.simulate(plan.code, plan.numbers, rows[start:stop], task, request, np.empty(floats), share)

    in_parallel(work, threads)
    return out
