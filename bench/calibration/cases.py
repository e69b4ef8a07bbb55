"""What is calibrated: each suite on fresh draws, and each other design on a small kernel study."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from bench.calibration import tables
from bench.calibration.rates import Rates, mean_over, on_noise, on_positive_control, with_signal
from bench.calibration.studies import Study, measure, several

POOL = 60  # real draws, from which the repeats of each study are resampled
_DRAWS, _BLOCKS, _SEEDS = 20, 10, 5  # repeats in a study, as by default
_GENERATORS = {
    "kernel": ("circles", "moons", "linearly-separable", "hidden-manifold", "two-curves"),
    "gradient": ("moons",),
    "annealing": ("moons", "r2"),
    "clustering": ("blobs-3", "blobs-6", "outliers-20"),
}
_NOISE = 'task = "{task}"\ndatasets = [{{ name = "noise", redraw = true }}]'
# One quantum method against one rival, so that thousands of real fits stay cheap.
_SMALL = 'task = "kernel"\nmethods = ["ry-cnot", "{rival}"]\nlearners = ["krr"]\nstored_repeats = 0\n'
_SMALL += "diagnostic_rows = 10\nbudget = {{ candidates = 4 }}\nsplit = {{ {split} }}"
_SMALL_CLUSTERING = 'task = "clustering"\nmethods = ["qc-pca", "k-means"]\nbudget = { candidates = 1 }'


@dataclass(frozen=True)
class Case:
    """Trials to run once, and the rows of the result that they give."""

    name: str
    measure: Callable[[int], Any]  # takes the number of studies
    rates: Callable[[Any, int], Iterator[tuple[str, Rates]]]


def _small(rival: str = "rbf", split: str = "", constant: bool = False, **options: Any) -> Study:
    """The constant predictor is run only on noise, since it changes no verdict where there is a signal."""
    without = () if constant else ("constant",)
    return measure(_SMALL.format(rival=rival, split=split), without=without, label="y", **options)


def from_pool(pool: Study, count: int, make: Callable[[Study, np.random.Generator], Study]) -> Rates:
    """The pool stands for the population, so its own differences are the true ones."""
    return with_signal(
        lambda shifts: (study.shifted(shifts) for study in several(count, partial(make, pool))),
        lambda shifts: pool.shifted(shifts).verdicts(),
    )


def of_draws(pool: Study, rng: np.random.Generator) -> Study:
    return pool.with_repeats_resampled(_DRAWS, rng)


def _suite_case(task: str) -> Case:
    def run(count: int) -> tuple[Study, Study]:
        named = (*_GENERATORS[task], "positive-control")
        return measure(task, named, repeats=POOL), measure(_NOISE.format(task=task), repeats=POOL)

    def rates(pools: tuple[Study, Study], count: int) -> Iterator[tuple[str, Rates]]:
        default, noise = pools
        for name, times in (("draws", False), ("times", True)):
            pool = default.only(*_GENERATORS[task]).judging(times=times)
            if pool.suite["verdicts"]:
                yield f"{task}, {name}", from_pool(pool, count, of_draws)
        yield f"{task}, draws of noise", on_noise(several(count, partial(of_draws, noise)))
        if (planted := default.only("positive-control")).records:
            yield (
                f"{task}, positive control",
                on_positive_control(several(count, partial(of_draws, planted))),
            )

    return Case(task, run, rates)


def _fresh_tables_case(name: str, run: Callable[[np.random.Generator], Study], *metrics: str) -> Case:
    """Repeats on one table depend on each other in ways that resampling would lose. So every fit is real."""

    def rates(studies: list[Study], count: int) -> Iterator[tuple[str, Rates]]:
        if not metrics:
            yield name, on_noise(studies)
        for metric in metrics:
            judged = [study.judged_on(metric) for study in studies]

            def shifted(shifts: Any, judged: list[Study] = judged) -> Iterator[Study]:
                return (study.shifted(shifts) for study in judged)

            yield f"{name}, {metric}", with_signal(shifted, mean_over(shifted))

    return Case(name, lambda count: list(several(count, run)), rates)


def _pool_case(name: str, run: Callable[[np.random.Generator], Study], make: Any) -> Case:
    def rates(pool: Study, count: int) -> Iterator[tuple[str, Rates]]:
        yield name, from_pool(pool, count, make)

    return Case(name, lambda count: run(np.random.default_rng(0)), rates)


def _of_test_rows(pool: Study, rng: np.random.Generator) -> Study:
    return pool.with_repeats_resampled(_SEEDS, rng).tested_on(rng.integers(20_000, size=200))


def _of_a_period(pool: Study, rng: np.random.Generator) -> Study:
    return pool.tested_on(rng.integers(39_000) + np.arange(400))


def _subsampled(rng: np.random.Generator) -> Study:
    return measure(_SMALL_CLUSTERING, data=tables.clusters(rng), label="y")


CASES = (
    *map(_suite_case, _GENERATORS),
    _fresh_tables_case("folds", lambda rng: _small("forest", data=tables.classes(rng)), "accuracy", "brier"),
    _fresh_tables_case("folds of noise", lambda rng: _small(constant=True, data=tables.noise(rng))),
    _fresh_tables_case(
        "folds with a rare class", lambda rng: _small(data=tables.rare_class(rng), metric="auc"), "auc", "f1"
    ),
    _fresh_tables_case("folds of numbers", lambda rng: _small(data=tables.numbers(rng)), "r2"),
    _fresh_tables_case(
        "folds of groups", lambda rng: _small(data=tables.groups(rng), group="subject"), "accuracy"
    ),
    _fresh_tables_case("clustering, resampled", _subsampled, "accuracy"),
    _pool_case(
        "blocks",
        lambda rng: _small("forest", "block_rows = 200", data=tables.classes(rng, 1160 * POOL), repeats=POOL),
        lambda pool, rng: pool.with_repeats_resampled(_BLOCKS, rng),
    ),
    _pool_case(
        "fixed",
        lambda rng: _small("forest", data=tables.classes(rng), test=tables.classes(rng, 20_000), repeats=20),
        _of_test_rows,
    ),
    _pool_case(
        "ordered",
        lambda rng: _small(
            "forest", "train = 0.01, validation = 0.005", data=tables.series(rng, 40_000), time="day"
        ),
        _of_a_period,
    ),
)
