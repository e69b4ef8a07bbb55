"""A suite's benchmarks for airspeed velocity (asv).

asv takes a rise for a regression, calls 0 to 1e-16 one, and never flags NaN. So each tracked value is an
error or a count, is held above a floor, and fails its benchmark if a trial gave NaN.
"""

import hashlib
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, TypeAlias

from qmlbench.ci.cases import SuiteCase, require_right, suite_cases
from qmlbench.errors import UnavailableError
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.drift.timing import runs_elsewhere

_SCORE_FLOOR = 1e-3
_ROUNDING_FLOOR = 1e-12
Results: TypeAlias = dict[str, list[TrialRecord] | Exception]  # of each backend, or why it has none
_Tracker: TypeAlias = Callable[[Any, Results, str], float]


def version_of(file: str | Path) -> str:
    """asv joins results that have one version, by default a hash of the timed function alone."""
    return hashlib.sha256(Path(file).read_text(encoding="utf-8").encode()).hexdigest()


def _unit(name: str) -> Callable[[_Tracker], _Tracker]:
    def label(benchmark: _Tracker) -> _Tracker:
        vars(benchmark)["unit"] = name
        return benchmark

    return label


class SuiteBenchmarks:
    """The time, memory and errors of a suite on each of its backends. A subclass names the `suite`.

    Import this module and not this name, or asv will find the class itself. asv also shares one `setup_cache`
    among all classes that inherit it, so where a project has several, each must define its own.
    """

    suite: Path
    project: Path | None = None
    cases: dict[str, SuiteCase]
    params: list[str]
    version: str
    timer: Callable[[], float]
    param_names = ["backend"]
    number, repeat, warmup_time = 1, (3, 10, 3.0), 0.1

    def __init_subclass__(cls) -> None:
        cls.cases = suite_cases(cls.suite, cls.project)
        cls.params = list(cls.cases)
        cls.version = version_of(cls.suite)
        cls.timer = time.perf_counter if any(map(runs_elsewhere, cls.cases)) else time.process_time

    def setup_cache(self) -> Results:
        """Also fills Numba's cache, which keeps its compiler out of the peak memory."""
        results: Results = {}
        for backend, case in self.cases.items():
            try:
                results[backend] = case.run()
            except (UnavailableError, RuntimeError) as error:  # so that the other backends are still measured
                results[backend] = error
        return results

    def setup(self, results: Results, backend: str) -> None:
        if isinstance(results[backend], UnavailableError):
            raise NotImplementedError(str(results[backend]))  # how asv is told to skip

    def time_suite(self, results: Results, backend: str) -> None:
        require_right(self.cases[backend].run())

    def peakmem_suite(self, results: Results, backend: str) -> None:
        self.cases[backend].run()

    @_unit("largest error")
    def track_backend_error(self, results: Results, backend: str) -> float:
        errors = [
            check.error for record in _records(results, backend) for check in record.checks if check.backend
        ]
        return _tracked([*errors, *_values(results, backend, "max_error")], max, _ROUNDING_FLOOR)

    @_unit("1 - accuracy")
    def track_error_rate(self, results: Results, backend: str) -> float:
        return _tracked([1 - value for value in _values(results, backend, "accuracy")], fmean, _SCORE_FLOOR)

    @_unit("Brier score")
    def track_brier(self, results: Results, backend: str) -> float:
        return _tracked(_values(results, backend, "brier"), fmean, _SCORE_FLOOR)

    @_unit("1 - R²")
    def track_unexplained_variance(self, results: Results, backend: str) -> float:
        return _tracked([1 - value for value in _values(results, backend, "r2")], fmean, _SCORE_FLOOR)

    @_unit("circuits")
    def track_circuits(self, results: Results, backend: str) -> float:
        return _tracked([count for count in _values(results, backend, "circuits") if count], sum, 1)


def _records(results: Results, backend: str) -> list[TrialRecord]:
    if isinstance(records := results[backend], Exception):
        raise records
    return records


def _values(results: Results, backend: str, metric: str) -> list[float]:
    values = (record.metrics.get(metric) for record in _records(results, backend))
    return [value for value in values if isinstance(value, int | float)]


def _tracked(values: Sequence[float], summary: Callable[[Sequence[float]], float], floor: float) -> float:
    """NaN, which asv shows as "n/a", means only that no trial has this quantity."""
    for value in values:
        if not math.isfinite(value):
            raise ValueError(f"A tracked value is {value}.")
    return max(float(summary(values)), floor) if values else math.nan
