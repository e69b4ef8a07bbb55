"""End a worker together with every process that its trials started."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

_HAS_GROUPS = hasattr(os, "killpg")  # Windows has none, so there only living descendants can be found
_CLEAN_UP_SECONDS = 2.0
# Its input closes when we die, even by kill -9. A worker stuck in compiled code could not notice that.
_GUARD = """
import contextlib, os, sys
sys.stdin.read()
worker = int(sys.argv[1])
with contextlib.suppress(Exception):
    import psutil
    for child in psutil.Process(worker).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()
os.killpg(worker, 9)
"""


def lead_own_group() -> None:
    """Call in a worker. Its descendants then share a process group, by which even orphans can be found."""
    if _HAS_GROUPS:
        os.setpgid(0, 0)  # not a new session, which Linux would schedule as if `nice` had not been given


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def descendants(process: psutil.Process) -> list[psutil.Process]:
    try:
        return list(process.children(recursive=True))
    except psutil.NoSuchProcess:
        return []


def end_own_descendants() -> None:
    """Call in a worker as it exits. Those in its group are only asked, since `Family.end` follows."""
    for child in descendants(psutil.Process()):
        with suppress(psutil.Error, ProcessLookupError):
            if _HAS_GROUPS and os.getpgid(child.pid) == os.getpid():
                child.terminate()
            else:
                child.kill()


class Family:
    """A worker that has called `lead_own_group`, and its descendants. None outlives this process."""

    def __init__(self, worker: int) -> None:
        self.worker = psutil.Process(worker)
        self._guard = None
        if _HAS_GROUPS:
            command = [sys.executable, "-P", "-c", _GUARD, str(worker)]
            self._guard = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                start_new_session=True,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def end(self) -> None:
        """Ask first, and kill after a moment: joblib's helpers need that to remove their shared memory."""
        members = [self.worker, *descendants(self.worker)]
        deadline = time.monotonic() + _CLEAN_UP_SECONDS
        self._signal_group("SIGTERM")
        while self._signal_group("SIGCONT") and time.monotonic() < deadline:
            time.sleep(0.005)
        for process in members:
            with suppress(psutil.Error):
                process.kill()
        self._signal_group("SIGKILL")
        if self._guard is not None:
            self._guard.kill()
            self._guard.communicate()

    def _signal_group(self, name: str) -> bool:
        """Whether any process was left to receive it."""
        if not _HAS_GROUPS:
            return False
        try:
            os.killpg(self.worker.pid, signal.Signals[name])
        except (ProcessLookupError, PermissionError):
            return False
        return True
