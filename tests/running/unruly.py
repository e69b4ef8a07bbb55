"""Estimators that misbehave. The tests copy this file into their working folder."""

import ctypes
import os
import re
import subprocess
import threading
import time
from pathlib import Path

from numba.core.compiler_lock import global_compiler_lock
from sklearn.linear_model import LogisticRegression

from qmlbench.backends import clock
from qmlbench.backends.ledger import _open_ledgers


class Raises(LogisticRegression):
    def fit(self, features, labels):
        raise RuntimeError("no luck")


class Exits(LogisticRegression):
    def fit(self, features, labels):
        raise SystemExit(3)


def spend_the_time_budget():
    """So that the tests can give every other method all the time it may need on a busy machine."""
    for ledger in _open_ledgers.get():
        ledger.limits["seconds"] = 0


def start_children():
    """One stays a child, one leaves the session, and one is orphaned at once. All are listed in a file."""
    sleep = ["sleep", "600"]
    started = [subprocess.Popen(sleep).pid, subprocess.Popen(sleep, start_new_session=True).pid]
    orphan = subprocess.check_output("sleep 600 >/dev/null 2>&1 & echo $!", shell=True)
    Path("children.part").write_text(" ".join(map(str, [os.getpid(), *started, int(orphan)])))
    Path("children.part").rename("children")


class Sleeps(LogisticRegression):
    def fit(self, features, labels):
        start_children()
        spend_the_time_budget()
        time.sleep(600)


class HoldsTheInterpreter(LogisticRegression):
    def fit(self, features, labels):
        start_children()
        re.fullmatch(r"(a+)+b", "a" * 64)


class Crashes(LogisticRegression):
    def fit(self, features, labels):
        ctypes.string_at(0)


class ForksAndCrashes(LogisticRegression):
    def fit(self, features, labels):
        if not (child := os.fork()):
            time.sleep(600)
            os._exit(0)
        Path("children").write_text(str(child))
        ctypes.string_at(0)


class CompilesForLong(LogisticRegression):
    """Its worker's clock jumps while it holds Numba's lock, which it does until `compiling` is removed."""

    def fit(self, features, labels):
        if clock.perf_counter is time.perf_counter:
            with global_compiler_lock:
                looks = []

                def perf_counter():
                    if threading.current_thread() is not threading.main_thread():
                        looks.append(True)
                    return time.perf_counter() + 1000

                clock.perf_counter = perf_counter
                while len(looks) < 3:  # by then the watchdog has told the parent
                    time.sleep(0.02)
                Path("compiling").touch()
                while Path("compiling").exists():
                    time.sleep(0.02)
        return super().fit(features, labels)


class Gated(LogisticRegression):
    """While the file `gate` exists, writes its process ID to `waiting` and waits."""

    def fit(self, features, labels):
        while Path("gate").exists():
            if not Path("waiting").exists():
                Path("waiting").write_text(str(os.getpid()))
            time.sleep(0.02)
        return super().fit(features, labels)
