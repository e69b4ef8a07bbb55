"""Estimators that misbehave. The tests copy this file into their working folder."""

import ctypes
import os
import re
import subprocess
import time
from pathlib import Path

from sklearn.linear_model import LogisticRegression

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


class Gated(LogisticRegression):
    """While the file `gate` exists, writes its process ID to `waiting` and waits."""

    def fit(self, features, labels):
        while Path("gate").exists():
            if not Path("waiting").exists():
                Path("waiting").write_text(str(os.getpid()))
            time.sleep(0.02)
        return super().fit(features, labels)
