"""Where trials run: here, in local worker processes, or on a Dask cluster."""

import uuid
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from queue import SimpleQueue
from typing import Any

from qmlbench.backends.threads import pinned_threads
from qmlbench.errors import InputError
from qmlbench.running.isolation import WorkerPool, run_watched
from qmlbench.running.trial import Finished, Job, Study
from qmlbench.running.user_code import CodeWatch

CONNECT_SECONDS = 10
Results = Generator[Finished, None, None]


def run_in_process(study: Study, jobs: Iterable[Job], threads: int, code: CodeWatch) -> Results:
    with pinned_threads(threads):
        for job in jobs:
            yield run_watched(study, job, study.ledger(job.trial), code)


def run_on_workers(study: Study, jobs: Iterable[Job], threads: int, workers: int) -> Results:
    with ThreadPoolExecutor(workers) as feeders, closing(WorkerPool(study, threads)) as pool:
        yield from _as_finished(lambda job: feeders.submit(pool.run, job), jobs, lambda: 2 * workers)


def connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. In the checkout, run: pip install ".[cluster]"') from None
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {scheduler!r}: {error}") from error


def run_on_cluster(study: Study, jobs: Iterable[Job], threads: int, client: Any) -> Results:
    token = uuid.uuid4().hex
    # As a task's result, not scattered data, the study is sent again when its last holder dies.
    # Wrapped in a function, it is not taken apart as Dask does with dataclasses.
    shared = client.submit(lambda: study, key=f"qmlbench-study-{token}")

    def submit(job: Job) -> Any:
        return client.submit(_run_for_dask, token, shared, threads, job, key=f"qmlbench-{token}-{job.id}")

    try:
        yield from _as_finished(submit, jobs, lambda: 3 * max(1, sum(client.nthreads().values())))
    finally:
        client.run(_close_for_dask, token, on_error="ignore")


def _as_finished(submit: Callable[[Job], Any], jobs: Iterable[Job], window: Callable[[], int]) -> Results:
    """Keep only a window of jobs in flight, so that memory does not grow with the study."""
    waiting = iter(jobs)
    running: set[Any] = set()
    done: SimpleQueue[Any] = SimpleQueue()
    while True:
        for job in islice(waiting, max(0, window() - len(running))):
            running.add(future := submit(job))
            future.add_done_callback(done.put)
        if not running:
            return
        running.remove(future := done.get())
        yield future.result()


_dask_pools: dict[str, WorkerPool] = {}


def _run_for_dask(token: str, study: Study, threads: int, job: Job) -> Finished:
    return _dask_pools.setdefault(token, WorkerPool(study, threads)).run(job)


def _close_for_dask(token: str) -> None:
    if token in _dask_pools:
        _dask_pools.pop(token).close()
