"""Estimators that misbehave. The tests copy this file into their working folder."""

import ctypes
import os
import re
import time
from pathlib import Path

from sklearn.linear_model import LogisticRegression


class Raises(LogisticRegression):
    def fit(self, features, labels):
        raise RuntimeError("no luck")


class Exits(LogisticRegression):
    def fit(self, features, labels):
        raise SystemExit(3)


class Sleeps(LogisticRegression):
    def fit(self, features, labels):
        time.sleep(600)


class HoldsTheInterpreter(LogisticRegression):
    def fit(self, features, labels):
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
