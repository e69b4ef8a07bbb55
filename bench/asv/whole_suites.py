"""A small suite of each task, run by the harness on each backend.

asv takes a rise for a regression, calls 0 to 1e-16 one, and never flags NaN. So each tracked value is an
error or a count, is held above a floor, and fails its benchmark if it is missing.
"""

from collections.abc import Callable
from contextlib import redirect_stderr
from io import StringIO
from math import isfinite
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeAlias

import qmlbench as qb
from qmlbench.errors import UnavailableError

from .versions import version_of

if TYPE_CHECKING:
    import pandas as pd

SUITES = Path(__file__).with_name("suites")
SCORE_FLOOR = 1e-3
ROUNDING_FLOOR = 1e-12
SUMMARIES = {"accuracy": "mean", "brier": "mean", "max_error": "max", "circuits": "sum"}
Results: TypeAlias = dict[str, dict[str, float]]  # the summaries of each backend that is available


def run_suite(task: str, backend: str | None = None) -> "pd.DataFrame":
    """The trials that ran on `backend`, or all. A failure raises, and so does a skip on a named backend."""
    with TemporaryDirectory() as folder, redirect_stderr(StringIO()):  # the progress bar
        run = qb.run(SUITES / f"{task}.toml", out=folder, backends=backend or (), workers=0, report=False)
        trials = run.trials[run.trials["backend"] == backend] if backend else run.trials
        unfinished = trials["reason"][trials["status"] != "ok"] if backend else []
        if problems := [*run.failures, *unfinished]:
            raise RuntimeError("\n".join(problems))
    return trials


def floored(value: float, floor: float) -> float:
    if not isfinite(value):
        raise ValueError(f"A tracked value is {value}.")
    return max(float(value), floor)


def unit(name: str) -> Callable[[Callable[..., float]], Callable[..., float]]:
    def label(benchmark: Callable[..., float]) -> Callable[..., float]:
        vars(benchmark)["unit"] = name
        return benchmark

    return label


class _Suite:
    """asv shares a `setup_cache` among all classes that inherit it, so each class defines its own."""

    task: str
    version: str
    params = ["native", "numpy", "cirq", "cudaq"]
    param_names = ["backend"]
    number, repeat, warmup_time = 1, (3, 10, 3.0), 0.1

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "task"):
            cls.version = version_of(__file__, SUITES / f"{cls.task}.toml")

    def _run_everywhere(self) -> Results:
        """Also fills Numba's cache, which keeps its compiler out of the peak memory."""
        results = {}
        for backend in self.params:
            try:
                trials = run_suite(self.task, backend).reindex(columns=list(SUMMARIES))
                results[backend] = trials.agg(SUMMARIES).to_dict()
            except UnavailableError as error:
                print(f"Skipping {backend}: {error}")
        return results

    def setup(self, results: Results, backend: str) -> None:
        if backend not in results:
            raise NotImplementedError  # how asv is told to skip

    def time_suite(self, results: Results, backend: str) -> None:
        run_suite(self.task, backend)

    def peakmem_suite(self, results: Results, backend: str) -> None:
        run_suite(self.task, backend)


class _CircuitSuite(_Suite):
    @unit("largest error")
    def track_backend_error(self, results: Results, backend: str) -> float:
        return floored(results[backend]["max_error"], ROUNDING_FLOOR)

    @unit("circuits")
    def track_circuits(self, results: Results, backend: str) -> float:
        return floored(results[backend]["circuits"], 1)


class _Classifiers:
    @unit("1 - accuracy")
    def track_error_rate(self, results: Results, backend: str) -> float:
        return floored(1 - results[backend]["accuracy"], SCORE_FLOOR)

    @unit("Brier score")
    def track_brier(self, results: Results, backend: str) -> float:
        return floored(results[backend]["brier"], SCORE_FLOOR)


class Kernel(_CircuitSuite, _Classifiers):
    task = "kernel"

    def setup_cache(self) -> Results:
        # Naming a backend replaces the suite's checks with whole trials, so the checks run apart.
        errors = run_suite(self.task).groupby("backend")["max_error"].max()
        results = self._run_everywhere()
        return {backend: results[backend] | {"max_error": float(errors[backend])} for backend in results}


class Gradient(_CircuitSuite, _Classifiers):
    task = "gradient"

    def setup_cache(self) -> Results:
        return self._run_everywhere()


class Annealing(_Suite, _Classifiers):
    task = "annealing"
    params = ["native", "neal", "tabu"]

    def setup_cache(self) -> Results:
        return self._run_everywhere()


class Clustering(_CircuitSuite):
    task = "clustering"
    track_error_rate = _Classifiers.track_error_rate

    def setup_cache(self) -> Results:
        return self._run_everywhere()
