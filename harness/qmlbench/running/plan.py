"""Expand a request into trials. Whatever is wrong with it is found here, before any work starts."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from qmlbench.data.dataset import TABLE_KEYS, Dataset, DatasetSpec
from qmlbench.data.designs import block_count
from qmlbench.data.splits import describe_split
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import digest, without_paths
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import Trial
from qmlbench.running.offerings import backend_registry
from qmlbench.running.request import Request
from qmlbench.running.suites import load_suites
from qmlbench.running.sweeping import planned_trials
from qmlbench.running.trial import Job, Study
from qmlbench.tasks.metrics import judged_metric
from qmlbench.tasks.registry import get_task
from qmlbench.tasks.suite import Suite

MAX_TRIALS = 1_000_000
_SAMPLED_REPEATS = 100
# These choose which trials there are, or judge them afterwards, and change no trial's result.
_OUTSIDE_IDENTITY = {"description", "repeats", "first_seed", "backends", "datasets", "estimators"}
_JUDGEMENTS = {"expected", "verdicts", "primary"}


@dataclass(frozen=True, kw_only=True)
class Plan:
    study: Study
    jobs: list[Job]
    datasets: tuple[DatasetInfo, ...]


def make_plan(request: Request) -> Plan:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # users' estimators and circuits import from the working folder
    written = load_suites(request.suites)
    table = _read_table(request.table_spec, request.data, request.test) if request.table_spec else None
    written = request.suites_to_run(written, table)
    request.check_backends(written)
    if request.metric and not any(suite.splits_rows for suite in written):
        raise InputError("--metric applies to predictions of a label, and clustering makes none.")
    suites: dict[str, Suite] = {}
    tables: dict[tuple[str, str], Dataset] = {}
    jobs: list[Job] = []
    infos: list[DatasetInfo] = []
    for original in written:
        suite = request.apply_to(original, table)
        _check_backend_names(suite)
        datasets = {spec.name: _load(spec, suite, table) for spec in suite.datasets}
        trials = _trials(suite, datasets, room=MAX_TRIALS - len(jobs))
        _check_judgements(suite, trials)
        suites[suite.name] = _with_reachable_expectations(suite, trials, narrowed=request.changes_trials)
        tables |= {(suite.name, spec.name): datasets[spec.name] for spec in suite.datasets if spec.file}
        infos += [_describe(suite, dataset) for dataset in datasets.values()]
        identified = zip(trials, _identities(suite, datasets, trials), strict=True)
        jobs += [Job(trial, identity, at) for at, (trial, identity) in enumerate(identified, len(jobs))]
    return Plan(study=Study(suites=suites, tables=tables), jobs=jobs, datasets=tuple(infos))


def _check_backend_names(suite: Suite) -> None:
    if suite.backends != ("native",):
        registry = backend_registry(get_task(suite.task).backend_kind)
        for name in suite.backends:
            if not registry.knows(name):
                raise unknown_name("backend", name, registry.names)


def _check_judgements(suite: Suite, trials: list[Trial]) -> None:
    stages = {trial.stage for trial in trials}
    # A user's estimator may show itself to be quantum only when it runs.
    methods = {trial.method for trial in trials if trial.role in ("quantum", "quantum-inspired")}
    methods |= {spec.name for spec in suite.estimators}
    for rule in suite.verdicts:
        if not rule.optional and rule.stage not in stages:
            raise unknown_name("stage of a verdict,", rule.stage, stages)
    for name in suite.primary:
        if name not in methods:
            raise unknown_name("quantum method in `primary`,", name, methods)


def _load(spec: DatasetSpec, suite: Suite, given: Dataset | None) -> Dataset:
    if spec.file is None:
        return suite.load(spec, suite.first_seed)
    return given or _read_table(spec, spec.file, spec.test_file)


def _read_table(spec: DatasetSpec, table: Any, test: Any) -> Dataset:
    from qmlbench.data.tables.dataset import table_dataset

    return table_dataset(table, test=test, **spec.model_dump(include={"name", *TABLE_KEYS}))


def _trials(suite: Suite, datasets: Mapping[str, Dataset], room: int) -> list[Trial]:
    too_many = InputError(f"This study has more than {MAX_TRIALS:,} trials. Split it into several runs.")
    if (suite.repeats or 0) > _SAMPLED_REPEATS and _extrapolated_count(suite, datasets) > room:
        raise too_many
    trials = list(islice(planned_trials(suite, datasets), room + 1))
    if len(trials) > room:
        raise too_many
    if not trials:
        raise InputError(f"Suite {suite.name!r} has no trials. Give it datasets and methods.")
    seen: set[str] = set()
    for trial in trials:
        if (key := trial.key) in seen:
            raise InputError(f"Trial {trial.label} is listed twice. Give each method its own name.")
        seen.add(key)
    return trials


def _extrapolated_count(suite: Suite, datasets: Mapping[str, Dataset]) -> int:
    """From two small plans, so that a huge study is refused without being listed."""
    samples = (suite.model_copy(update={"repeats": _SAMPLED_REPEATS + more}) for more in (0, 1))
    few, one_more = (sum(1 for _ in planned_trials(sample, datasets)) for sample in samples)
    return few + (one_more - few) * (len(suite.seeds) - _SAMPLED_REPEATS)


def _with_reachable_expectations(suite: Suite, trials: list[Trial], *, narrowed: bool) -> Suite:
    """An expected value that matches no trial could never fail: a slip, unless options left them out."""
    reachable = []
    for expected in suite.expected:
        if any(expected.where.items() <= trial.columns.items() for trial in trials):
            reachable.append(expected)
        elif not narrowed:
            raise InputError(f"In suite {suite.name!r}, no trial matches `where = {expected.where}`.")
    return suite.model_copy(update={"expected": tuple(reachable)})


def _identities(suite: Suite, datasets: Mapping[str, Dataset], trials: list[Trial]) -> Iterator[str]:
    settings = digest(without_paths(suite.model_dump(mode="json", exclude=_OUTSIDE_IDENTITY | _JUDGEMENTS)))
    estimators = {spec.name: spec.model_dump(mode="json") for spec in suite.estimators}
    data = {spec.name: [datasets[spec.name].sha256, spec.redraw] for spec in suite.datasets}
    for trial in trials:
        yield digest([trial.key, settings, data.get(trial.dataset), estimators.get(trial.method)])[:16]


def _describe(suite: Suite, dataset: Dataset) -> DatasetInfo:
    copied = ("name", "sha256", "feature_names", "classes", "source", "notes", "encoding")
    facts: dict[str, Any] = {name: getattr(dataset, name) for name in copied} | {
        "design": suite.design_of(dataset)
    }
    if suite.splits_rows:
        facts["metric"] = judged_metric(suite.metric, dataset).name
        facts["notes"] += (describe_split(dataset, suite.split, suite.first_seed),)
        if facts["design"] == "blocks":
            facts["blocks"] = block_count(dataset, suite.split)
        if dataset.target is not None and not dataset.classes:
            facts["label_spread"] = float(f"{dataset.target.std():.3g}")
    return DatasetInfo(suite=suite.name, rows=len(dataset.features), **facts)
