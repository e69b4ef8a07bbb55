"""Run trials in worker processes, so that one that hangs or crashes costs only itself."""

import os
import re
import signal
import sys
import threading
import time
from concurrent.futures import BrokenExecutor
from pathlib import Path

import psutil
from loky import ProcessPoolExecutor

from qmlbench.backends.ledger import Ledger
from qmlbench.records.trial import Status
from qmlbench.running.environment import describe_environment
from qmlbench.running.trial import Finished, Job, Study, run_trial

# A trial is stopped from inside once its clock is this far past the budget. One that blocks the
# interpreter, or hangs with its clock stopped, is killed after twice its budget plus the grace.
OVERRUN_SECONDS = 1.0
GRACE_SECONDS = 90.0
_OVERRAN = 87  # exit status
_THREAD_SETTINGS = ("QMLBENCH_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# loky restarts a worker that has grown by 300 MB, which importing an SDK is enough to do.
_LEAK_ALLOWANCE = {"LOKY_MAX_MEMORY_LEAK_SIZE": "3e9"}


class WorkerPool:
    """Gives each calling thread a process of its own. A pool of several would break as a whole."""

    def __init__(self, study: Study, threads: int) -> None:
        self._study, self._threads = study, threads
        self._processes: dict[int, ProcessPoolExecutor] = {}
        self._guard = threading.Lock()
        self._closed = False

    def run(self, job: Job) -> Finished:
        seconds = self._study.suites[job.trial.suite].budget.seconds
        overran = f"stopped after running past the budget of {seconds:g} seconds"
        status: Status
        try:
            return self._process().submit(_run_here, job).result(timeout=2 * seconds + GRACE_SECONDS)
        except TimeoutError:
            status, reason = "over_budget", overran
        except BrokenExecutor as error:
            ending = "".join(re.findall(r"workers are \{(.*?)\}", str(error)))
            status, reason = "error", f"the worker process died: {ending or 'cause unknown'}"
            if ending == f"EXIT({_OVERRAN})":
                status, reason = "over_budget", overran
        self._processes.pop(threading.get_ident()).shutdown(kill_workers=True)
        worker = describe_environment(self._threads)
        return Finished(job.record(status, reason=reason, worker=worker.key), worker)

    def close(self) -> None:
        with self._guard:
            self._closed = True
        for process in list(self._processes.values()):
            process.shutdown(kill_workers=True)

    def _process(self) -> ProcessPoolExecutor:
        with self._guard:
            if self._closed:
                raise RuntimeError("The pool is closed.")
            if threading.get_ident() not in self._processes:
                self._processes[threading.get_ident()] = ProcessPoolExecutor(
                    max_workers=1,
                    initializer=_start_here,
                    initargs=(self._study, self._threads, os.getpid()),
                    env=dict.fromkeys(_THREAD_SETTINGS, str(self._threads)) | _LEAK_ALLOWANCE,
                )
            return self._processes[threading.get_ident()]


class _Worker:
    """The state of a worker process."""

    study: Study
    threads: int
    ledger = Ledger()


def _start_here(study: Study, threads: int, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle, and no trial's fault
    sys.path.append(str(Path.cwd()))
    _Worker.study, _Worker.threads = study, threads
    threading.Thread(target=_watch, args=(parent,), daemon=True).start()


def _run_here(job: Job) -> Finished:
    _Worker.ledger = ledger = _Worker.study.ledger(job.trial)
    try:
        return run_trial(_Worker.study, job, ledger, describe_environment(_Worker.threads))
    finally:
        _Worker.ledger = Ledger()


def _watch(parent: int) -> None:
    """End this process when its parent is gone or its trial overruns."""
    late_looks = 0
    # The clock is read without a lock, so one late look may be a misreading.
    while late_looks < 2 and psutil.Process().ppid() == parent:
        time.sleep(0.25)
        ledger = _Worker.ledger
        late = ledger.seconds > ledger.limits.get("seconds", float("inf")) + OVERRUN_SECONDS
        late_looks = late_looks + 1 if late else 0
    os._exit(_OVERRAN)
