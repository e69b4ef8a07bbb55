"""Expand a request into trials. Whatever is wrong with it is found here, before any work starts."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qmlbench.data.dataset import TABLE_KEYS, Dataset, DatasetSpec
from qmlbench.data.designs import block_count
from qmlbench.data.splits import describe_split
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import Trial
from qmlbench.running.request import Request, backend_kinds
from qmlbench.running.suites import load_suites
from qmlbench.running.trial import Job, Study
from qmlbench.tasks.backend_names import check_known
from qmlbench.tasks.metrics import judged_metric
from qmlbench.tasks.planner import SuitePlan, plan_suite
from qmlbench.tasks.prechecks import unused_keys
from qmlbench.tasks.suite import Suite

MAX_TRIALS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    study: Study
    jobs: list[Job]
    datasets: tuple[DatasetInfo, ...]


def make_plan(request: Request) -> RunPlan:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # users' estimators and circuits import from the working folder
    written = load_suites(request.suites, request.suite_files)
    table = _read_table(request.table_spec, request.data, request.test) if request.table_spec else None
    written = request.suites_to_run(written, table)
    if request.metric and not any(suite.splits_rows for suite in written):
        raise InputError("--metric applies to predictions of a label, and clustering makes none.")
    plans: list[SuitePlan] = []
    tables: dict[tuple[str, str], Dataset] = {}
    infos: list[DatasetInfo] = []
    for suite in request.apply_to(written, table):
        check_known(suite.backends, backend_kinds(suite))
        datasets = {spec.name: _load(spec, suite, table) for spec in suite.datasets}
        plans.append(plan := plan_suite(suite, datasets))
        tables |= {(suite.name, spec.name): datasets[spec.name] for spec in suite.datasets if spec.file}
        infos += [_describe(suite, dataset, plan.left_out[dataset.name]) for dataset in datasets.values()]
    if sum(plan.size for plan in plans) > MAX_TRIALS:
        raise InputError(f"This study has more than {MAX_TRIALS:,} trials. Split it into several runs.")
    _refuse_ignored_settings(request, written, plans)

    suites: dict[str, Suite] = {}
    jobs: list[Job] = []
    for plan in plans:
        added = [Job(trial, trial_id, at) for at, (trial, trial_id) in enumerate(plan.trials(), len(jobs))]
        trials = [job.trial for job in added]
        _check_judgements(plan.suite, trials)
        suites[plan.suite.name] = _with_reachable_expectations(
            plan.suite, trials, narrowed=request.changes_trials
        )
        jobs += added
    return RunPlan(study=Study(suites=suites, tables=tables), jobs=jobs, datasets=tuple(infos))


def _refuse_ignored_settings(request: Request, written: Sequence[Suite], plans: Sequence[SuitePlan]) -> None:
    """An option must reach some method of the run, and a suite's key some method of that suite."""
    everything = [series for plan in plans for series in plan.series]
    entered = {spec.name for plan in plans for spec in plan.suite.estimators}
    may_hide_circuits = entered & {each.method.name for each in everything if not each.method.runs_circuits}
    hint = " If an estimator of yours runs circuits, enter it with --quantum." if may_hide_circuits else ""
    for key in ("shots", "qubits"):
        if getattr(request, key) is not None and not any(series.method.takes(key) for series in everything):
            raise InputError(f"--{key} reaches none of this run's methods.{hint}")
    for name in set(request.backends) - {"native"} - {series.first.backend for series in everything}:
        raise InputError(f"--backend {name} reaches none of this run's methods.{hint}")
    if request.methods:  # which leaves out a part of the suite on purpose
        return
    for suite, plan in zip(written, plans, strict=True):
        unused = unused_keys(suite, [series.method for series in plan.series])
        if not request.backends and set(suite.backends) - {"native"} - {
            each.first.backend for each in plan.series
        }:
            unused.append("backends")
        if unused:
            raise InputError(
                f"In suite {suite.name!r}, `{unused[0]}` reaches none of the methods. Leave it out.{hint}"
            )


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


def _with_reachable_expectations(suite: Suite, trials: list[Trial], *, narrowed: bool) -> Suite:
    """An expected value that matches no trial could never fail: a slip, unless options left them out."""
    reachable = []
    for expected in suite.expected:
        if any(expected.where.items() <= trial.columns.items() for trial in trials):
            reachable.append(expected)
        elif not narrowed:
            raise InputError(f"In suite {suite.name!r}, no trial matches `where = {expected.where}`.")
    return suite.model_copy(update={"expected": tuple(reachable)})


def _describe(suite: Suite, dataset: Dataset, left_out: dict[str, str]) -> DatasetInfo:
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
    return DatasetInfo(suite=suite.name, rows=len(dataset.features), left_out=left_out, **facts)
