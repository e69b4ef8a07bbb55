"""What is calibrated: toy ties in every design, small real studies, and each suite on fresh draws."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, TypeAlias, get_args

import numpy as np
import pandas as pd
from bench.calibration import tables
from bench.calibration.rates import CALLS, Rates, mean_over, on_noise, with_signal
from bench.calibration.simulated import ANGLES, Tie
from bench.calibration.studies import Shifts, Study, measure, several

from qmlbench.data.designs import Design, SplitSpec, usual_repeats
from qmlbench.tasks.metrics import METRICS

Rows: TypeAlias = Iterator[tuple[str, Rates]]
MakeStudy: TypeAlias = Callable[[np.random.Generator], Study]

_DRAWS = usual_repeats("draws", SplitSpec(), tables.ROWS)
# By a table's rows, the studies of each design, learner and metric.
_TIES = {200: 40, 3000: 30, 100_000: 6}
# One quantum method against one rival, so that thousands of real fits stay cheap.
_SMALL = 'task = "kernel"\nmethods = ["ry-cnot", "{rival}"]\nlearners = ["krr"]\nstored_repeats = 0\n'
_SMALL += "diagnostic_rows = 10\ntuning_rows = 350\nbudget = {{ candidates = 4 }}"
_SMALL_CLUSTERING = 'task = "clustering"\nmethods = ["qc-pca", "k-means"]\nbudget = { candidates = 1 }'


@dataclass(frozen=True)
class Effort:
    """How many studies to run, as a multiple of each case's usual number, and which."""

    scale: float = 1.0
    seed: int = 0

    def count(self, usual: int) -> int:
        return max(1, round(usual * self.scale))

    def studies(self, usual: int, make: MakeStudy) -> Iterator[Study]:
        return several(self.count(usual), make, self.seed)


@dataclass(frozen=True)
class Case:
    name: str
    rates: Callable[[Effort], Rows]
    is_promised: bool = True  # false for a case that shows a limit, which no interval could meet


def _ties(effort: Effort) -> Rows:
    """The same studies three times over: by design, by metric and by the table's length."""
    outcomes = []
    for number, (design, learner, metric, rows) in enumerate(
        product(get_args(Design), ANGLES, METRICS, _TIES)
    ):
        tie = Tie(design=design, learner=learner, metric=metric, rows=rows)
        for study in range(effort.count(_TIES[rows])):
            row = tie.study(np.random.default_rng([effort.seed, number, study])).verdicts().iloc[0]
            is_covered = row["low"] <= 0 <= row["high"]
            outcomes.append((design, metric, f"{rows:,} rows", learner, row["verdict"] in CALLS, is_covered))
    table = pd.DataFrame(outcomes, columns=["design", "metric", "length", "learner", "called", "covered"])
    for key in ("design", "metric", "length"):
        for (value, learner), group in table.groupby([key, "learner"], sort=False):
            rates = Rates(len(group), false_calls=group["called"].mean(), coverage=group["covered"].mean())
            yield f"tie, {value}, {learner}", rates


def _of_fresh_tables(studies: Sequence[Study]) -> Rates:
    def shifted(shifts: Shifts) -> Iterator[Study]:
        return (study.shifted(shifts) for study in studies)

    return with_signal(shifted, mean_over(shifted))


def _rare_failures(effort: Effort) -> Rows:
    for one_in, repeats in product((30, 10), (_DRAWS, 20)):
        tie = Tie(design="draws", learner="stable", rows=5000, repeats=repeats, failures=1 / one_in)
        name = f"one fit in {one_in} fails, {repeats} draws"
        yield name, _of_fresh_tables(list(effort.studies(200, tie.study)))


def _small(rival: str = "rbf", constant: bool = False, **options: Any) -> Study:
    """The constant predictor is run only on noise, since it changes no verdict where there is a signal."""
    return measure(
        _SMALL.format(rival=rival), without=() if constant else ("constant",), label="y", **options
    )


def _fresh_tables_case(name: str, run: MakeStudy, *metrics: str, count: int = 200) -> Case:
    """Repeats on one table depend on each other in ways that resampling would lose. So every fit is real."""

    def rates(effort: Effort) -> Rows:
        studies = list(effort.studies(count, run))
        if not metrics:
            yield name, on_noise(studies)
        for metric in metrics:
            yield f"{name}, {metric}", _of_fresh_tables([study.judged_on(metric) for study in studies])

    return Case(name, rates)


def of_draws(pool: Study, rng: np.random.Generator) -> Study:
    return pool.with_repeats_resampled(_DRAWS, rng)


def from_pool(pool: Study, effort: Effort, count: int = 200) -> Rates:
    """The pool stands for the population, so its own differences are the true ones."""
    studies = list(effort.studies(count, partial(of_draws, pool)))
    return with_signal(
        lambda shifts: (study.shifted(shifts) for study in studies),
        lambda shifts: pool.shifted(shifts).verdicts(),
    )


def _suite_case(task: str, *generators: str, pool: int) -> Case:
    """Draws are independent, so each study resamples its repeats from a pool of real ones."""

    def rates(effort: Effort) -> Rows:
        measured = measure(task, generators, repeats=pool)
        for name, times in (("draws", False), ("times", True)):
            if (judged := measured.judging(times=times)).suite["verdicts"]:
                yield f"{task}, {name}", from_pool(judged, effort)

    return Case(task, rates)


CASES = (
    Case("ties", _ties),
    Case("rare failures", _rare_failures, is_promised=False),
    _fresh_tables_case("folds", lambda rng: _small(data=tables.classes(rng)), "accuracy", "brier"),
    _fresh_tables_case("folds of noise", lambda rng: _small(constant=True, data=tables.noise(rng))),
    _fresh_tables_case(
        "folds with a rare class", lambda rng: _small(data=tables.rare_class(rng), metric="auc"), "auc", "f1"
    ),
    _fresh_tables_case("folds of numbers", lambda rng: _small(data=tables.numbers(rng)), "r2"),
    _fresh_tables_case(
        "folds of groups", lambda rng: _small(data=tables.groups(rng), group="subject"), "accuracy"
    ),
    _fresh_tables_case(
        "fixed", lambda rng: _small(data=tables.classes(rng), test=tables.classes(rng)), "accuracy"
    ),
    _fresh_tables_case("ordered", lambda rng: _small(data=tables.series(rng, 600), time="day"), "accuracy"),
    _fresh_tables_case(
        "clustering, resampled",
        lambda rng: measure(_SMALL_CLUSTERING, data=tables.clusters(rng), label="y"),
        "accuracy",
    ),
    _fresh_tables_case(
        "boosting", lambda rng: _small("boosting", data=tables.classes(rng, 3000)), "accuracy", count=150
    ),
    _suite_case("kernel", "moons", "hidden-manifold", pool=20),
    _suite_case("gradient", "moons", pool=60),
    _suite_case("annealing", "moons", pool=20),
    _suite_case("clustering", "blobs-3", "blobs-6", pool=30),
)
