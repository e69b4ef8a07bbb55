"""One thread count for BLAS and for our own kernels, and a pool that runs those kernels."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from loky import cpu_count
from threadpoolctl import threadpool_limits

Result = TypeVar("Result")

_count = int(os.environ.get("QMLBENCH_THREADS", 0)) or cpu_count()


def thread_count() -> int:
    return _count


def pin_threads(count: int) -> None:
    global _count
    _count = count
    threadpool_limits(count)


@contextmanager
def pinned_threads(count: int) -> Iterator[None]:
    """As `pin_threads`, until the block ends. Each library then gets back the count that it had."""
    global _count
    before, _count = _count, count
    try:
        with threadpool_limits(count):
            yield
    finally:
        _count = before


@contextmanager
def brief_spinning() -> Iterator[None]:
    """Import an SDK in this block if its OpenMP threads meet at every gate.

    Spinning there for long makes a busy machine up to 100 times slower.
    """
    settings = {} if {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & {*os.environ} else {"GOMP_SPINCOUNT": "20000"}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Plain threads sleep when idle, where Numba's OpenMP pool would spin against BLAS's.
    # A forked child has none of its parent's threads, so each process gets its own pool.
    return ThreadPoolExecutor(threads, thread_name_prefix="qmlbench")


def in_parallel(work: Callable[[int, int], object], items: int, *, worthwhile: bool = True) -> None:
    """Call `work(start, stop)`, which must release the GIL, on one share of `range(items)` per thread."""
    shares = max(1, min(_count, items)) if worthwhile else 1
    edges = [items * share // shares for share in range(shares + 1)]
    others = [_pool(_count - 1, os.getpid()).submit(work, *edges[i : i + 2]) for i in range(1, shares)]
    work(edges[0], edges[1])
    for other in others:
        other.result()


def call_all(jobs: Sequence[Callable[[], Result]], *, worthwhile: bool = True) -> list[Result]:
    """The results of jobs of unequal length, in order. Each thread takes the next job that is waiting."""
    waiting, results = deque(enumerate(jobs)), dict[int, Result]()

    def work(_start: int, _stop: int) -> None:
        try:
            while True:
                try:
                    place, job = waiting.popleft()
                except IndexError:
                    return
                results[place] = job()
        finally:
            waiting.clear()  # after a failure or Ctrl-C, the other threads start nothing new

    in_parallel(work, len(jobs), worthwhile=worthwhile)
    return [results[place] for place in range(len(jobs))]
