"""Run trials in worker processes, so that one that hangs or crashes costs only itself."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, wait
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil
from loky import ProcessPoolExecutor

from qmlbench.backends import clock
from qmlbench.backends.ledger import Ledger
from qmlbench.records.trial import Status
from qmlbench.running import processes
from qmlbench.running.environment import describe_environment
from qmlbench.running.trial import Finished, Job, Study, run_trial
from qmlbench.running.user_code import CodeWatch

# A trial is stopped from inside once its clock is this far past the budget. One that blocks the
# interpreter, or hangs with its clock stopped, is killed after twice its budget plus the grace,
# and plus the time that Numba compiled for, up to a limit.
OVERRUN_SECONDS = 1.0
GRACE_SECONDS = 90.0
_MOST_COMPILE_SECONDS = 1800.0
_START_SECONDS = 600.0
_LOOK_SECONDS = 0.25
_OVERRAN = 87  # exit status
_MOST_IDLE_BYTES = 3e9  # a worker that holds more between trials is replaced
_THREAD_SETTINGS = (
    "QMLBENCH_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)
# loky would replace a worker that has grown by 300 MB, and we would lose track of its children.
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
_STARTING = threading.Lock()


def run_watched(study: Study, job: Job, ledger: Ledger, code: CodeWatch) -> Finished:
    """Run a trial here. Its environment is taken afterwards, to include whatever it imported."""
    finished = run_trial(study, job, ledger, code.environment())
    worker = code.environment()
    if worker is finished.worker:
        return finished
    return replace(finished, worker=worker, record=finished.record.model_copy(update={"worker": worker.key}))


class WorkerPool:
    """Gives each calling thread a process of its own. A pool of several would break as a whole."""

    def __init__(self, study: Study, threads: int) -> None:
        self._study, self._threads = study, threads
        self._workers: dict[int, _WorkerProcess] = {}
        self._guard = threading.Lock()
        self._closed = False

    def run(self, job: Job) -> Finished:
        seconds = self._study.suites[job.trial.suite].budget.seconds
        overran = f"stopped after running past the budget of {seconds:g} seconds"
        status: Status
        worker = self._worker()
        try:
            finished = worker.run(job, timeout=2 * seconds + GRACE_SECONDS)
        except TimeoutError:
            status, reason = "over_budget", overran
        except BrokenExecutor:
            if (exit_code := worker.exit_code()) == _OVERRAN:
                status, reason = "over_budget", overran
            else:
                status, reason = "error", f"the worker process died: {_ending(exit_code)}"
        else:
            if worker.is_bloated() or (finished.record.status == "over_budget" and worker.has_children()):
                self._retire_worker()
            return finished
        self._retire_worker()
        environment = describe_environment(self._threads)
        return Finished(job.record(status, reason=reason, worker=environment.key), environment)

    def close(self) -> None:
        with self._guard:
            self._closed = True
            workers = list(self._workers.values())
        for worker in workers:
            worker.end()

    def _worker(self) -> "_WorkerProcess":
        with self._guard:
            if self._closed:
                raise RuntimeError("The pool is closed.")
            if threading.get_ident() not in self._workers:
                self._workers[threading.get_ident()] = _WorkerProcess(self._study, self._threads)
            return self._workers[threading.get_ident()]

    def _retire_worker(self) -> None:
        self._workers[threading.get_ident()].end()
        with self._guard:
            del self._workers[threading.get_ident()]


def _ending(exit_code: int | None) -> str:
    if exit_code is None:
        return "cause unknown"
    signals = {-number: number.name for number in signal.Signals}
    return f"{signals.get(exit_code, 'EXIT')}({exit_code})"


class _WorkerProcess:
    """One worker, as its parent sees it."""

    def __init__(self, study: Study, threads: int) -> None:
        self._compile_reports, self._workers_end = multiprocessing.Pipe(duplex=False)
        self._executor = ProcessPoolExecutor(
            max_workers=1,
            initializer=_start_here,
            initargs=(study, threads, os.getpid(), self._workers_end),
            env=dict.fromkeys(_THREAD_SETTINGS, str(threads)) | _NO_RESTARTS,
        )
        self._process: BaseProcess | None = None
        self._family: processes.Family | None = None
        self._ending = threading.Lock()
        # The workers of Dask and of multiprocessing.Pool are daemons, which may start no process lest it
        # be orphaned. Ours end with their parent.
        here = multiprocessing.current_process()
        with _STARTING:
            was_daemon, here.daemon = here.daemon, False
            try:
                self._pid = self._executor.submit(os.getpid)
            finally:
                here.daemon = was_daemon

    def run(self, job: Job, timeout: float) -> Finished:
        pid = self._pid.result(timeout=_START_SECONDS)
        with self._ending:
            try:
                self._process = self._process or next(
                    child for child in multiprocessing.active_children() if child.pid == pid
                )
                self._family = self._family or processes.Family(pid)
            except (StopIteration, psutil.NoSuchProcess) as error:
                raise BrokenExecutor from error
            began, compiled = time.monotonic(), 0.0
            running = self._executor.submit(_run_here, job)
        while not wait([running], timeout=_LOOK_SECONDS).done:
            # loky waits for a pipe to close, which stays open as long as a forked child outlives the worker.
            if self._process.exitcode is not None:
                raise BrokenExecutor
            compiled += self._further_compile_seconds()
            if time.monotonic() - began - min(compiled, _MOST_COMPILE_SECONDS) > timeout:
                raise TimeoutError
        self._further_compile_seconds()  # they are this trial's, and must not fill the pipe
        return running.result()

    def _further_compile_seconds(self) -> float:
        seconds = 0.0
        while self._compile_reports.poll():
            seconds += self._compile_reports.recv()
        return seconds

    def exit_code(self) -> int | None:
        """Negative if a signal ended it."""
        if self._process is None:
            return None
        self._process.join(_LOOK_SECONDS)  # loky may be collecting it just now
        return self._process.exitcode

    def is_bloated(self) -> bool:
        with suppress(psutil.Error):
            return self._family is not None and self._family.worker.memory_info().rss > _MOST_IDLE_BYTES
        return False

    def has_children(self) -> bool:
        return self._family is not None and bool(processes.descendants(self._family.worker))

    def end(self) -> None:
        with self._ending:
            if self._family is not None:
                self._family.end()
                # A worker may die halfway through sending a result. loky would wait for the rest for ever,
                # unless our own copy of the pipe's sending end is closed too.
                self._executor._result_queue._writer.close()
            self._family = None
            self._executor.shutdown(kill_workers=True)


class _Worker:
    """The state of a worker process."""

    study: Study
    code: CodeWatch
    ledger = Ledger()


def _start_here(study: Study, threads: int, parent: int, compile_reports: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle, and no trial's fault
    processes.lead_own_group()
    threading.Thread(target=_watch, args=(psutil.Process(parent), compile_reports), daemon=True).start()
    sys.path.append(str(Path.cwd()))
    _Worker.study, _Worker.code = study, CodeWatch(study, threads)


def _run_here(job: Job) -> Finished:
    _Worker.ledger = ledger = _Worker.study.ledger(job.trial)
    try:
        return run_watched(_Worker.study, job, ledger, _Worker.code)
    finally:
        _Worker.ledger = Ledger()


def _watch(parent: psutil.Process, compile_reports: Connection) -> None:
    """End this process and its children when its parent is gone or its trial overruns.

    Meanwhile tell the parent how long Numba has compiled for.
    """
    late_looks, reported = 0, 0.0
    # The clock is read without a lock, so one late look may be a misreading.
    while late_looks < 2 and processes.is_alive(parent):
        time.sleep(_LOOK_SECONDS)
        if (compiled := clock.now().compiling) > reported:
            with suppress(OSError):  # the parent has just ended
                compile_reports.send(compiled - reported)
            reported = compiled
        ledger = _Worker.ledger
        late = ledger.seconds > ledger.limits.get("seconds", float("inf")) + OVERRUN_SECONDS
        late_looks = late_looks + 1 if late else 0
    # No waiting here: the trial would see its children die, and report that as its own error.
    processes.end_own_descendants()
    os._exit(_OVERRAN)
