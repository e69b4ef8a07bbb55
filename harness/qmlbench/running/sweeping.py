"""Plan a suite at each point of its sweep."""

from collections.abc import Iterator, Mapping

from pydantic import ValidationError

from qmlbench.data.catalog import source_options
from qmlbench.data.dataset import Dataset
from qmlbench.data.splits import split_rows
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Scalar, explain
from qmlbench.records.trial import Trial
from qmlbench.running.suites import validate_suite
from qmlbench.tasks.registry import get_task
from qmlbench.tasks.suite import Suite
from qmlbench.tasks.sweeps import SUITE_KEYS, suite_at, sweep_column, sweep_points, takes_option


def planned_trials(suite: Suite, datasets: Mapping[str, Dataset]) -> Iterator[Trial]:
    """A trial gets the keys that it depends on as coordinates. One that depends on none is listed once."""
    task = get_task(suite.task)
    if not suite.sweep:
        _check_train_rows(suite, datasets)
        yield from task.plan(suite, datasets)
        return
    _check_keys(suite)
    specs = {spec.name: spec for spec in suite.datasets}
    listed: set[str] = set()
    used: set[str] = set()
    for point in sweep_points(suite):
        moved = _validated(suite, point)
        loaded = {
            spec.name: datasets[spec.name] if spec == specs[spec.name] else moved.load(spec, suite.first_seed)
            for spec in moved.datasets
        }
        _check_train_rows(moved, loaded)
        for trial in task.plan(moved, loaded):
            keys = [
                key
                for key in suite.sweep
                if (key in SUITE_KEYS or (trial.dataset in specs and takes_option(specs[trial.dataset], key)))
                and task.depends_on(moved, trial, key)
            ]
            coordinates = {sweep_column(key): point[sweep_column(key)] for key in keys}
            placed = trial.model_copy(update={"params": trial.params | coordinates})
            used.update(keys)
            if placed.key not in listed:
                listed.add(placed.key)
                yield placed
    for key in suite.sweep:
        if key not in used:
            raise InputError(f"Suite {suite.name!r} sweeps {key!r}, and none of its methods depends on that.")


def _check_keys(suite: Suite) -> None:
    generated = [spec.source or spec.name for spec in suite.datasets if spec.file is None]
    known = {*SUITE_KEYS, *(option for source in generated for option in source_options(source))}
    for key in suite.sweep:
        if key not in known:
            raise unknown_name("key of [sweep],", key, known)


def _validated(suite: Suite, point: Mapping[str, Scalar]) -> Suite:
    origin = f"the sweep of suite {suite.name!r}"
    try:
        return validate_suite(dict(suite_at(suite, point)), origin)
    except ValidationError as error:
        raise InputError(f"In {origin}, {explain(error)}") from error


def _check_train_rows(suite: Suite, datasets: Mapping[str, Dataset]) -> None:
    if suite.train_rows is None or not suite.splits_rows:
        return
    for dataset in datasets.values():
        available = len(split_rows(dataset, suite.split, suite.first_seed).train)
        if available < suite.train_rows:
            advice = "Raise its option `rows`." if dataset.generated else "Ask for fewer."
            raise InputError(
                f"train_rows is {suite.train_rows:,}, and a split of {dataset.name!r} has {available:,}."
                f" {advice}"
            )
