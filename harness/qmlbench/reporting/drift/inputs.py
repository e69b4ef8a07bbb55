"""How the inputs of two runs differ: their code, machines, suites and data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qmlbench.records.base import changed_values, without_paths
from qmlbench.records.run import Environment, RunManifest
from qmlbench.records.trial import Trial
from qmlbench.reporting.drift.findings import Alert, Pair, Place
from qmlbench.reporting.stored import StoredRun

_COMMENTARY = ("description", "expected", "verdicts")


def environment_changes(base: StoredRun, new: StoredRun) -> list[str]:
    was, now = _environment(base), _environment(new)
    shown = {name: (was.get(name, "absent"), now.get(name, "absent")) for name in was | now}
    return [f"{name}: {old} -> {current}" for name, (old, current) in shown.items() if old != current]


def _environment(run: StoredRun) -> dict[str, str]:
    """Workers may differ from each other, and it is theirs that made the numbers."""
    values: dict[str, set[str]] = {}
    environments: Sequence[Environment] = list(run.workers.values()) or [run.manifest.environment]
    for item in environments:
        facts = {"commit": item.commit or "unknown", **item.packages, **item.machine, "threads": item.threads}
        for name, value in facts.items():
            values.setdefault(name, set()).add(str(value))
    return {name: " and ".join(sorted(found)) for name, found in values.items()}


def suite_changes(base: RunManifest, new: RunManifest, suite: str) -> list[str]:
    def settings(spec: Mapping[str, Any]) -> Any:
        return without_paths({key: value for key, value in spec.items() if key not in _COMMENTARY})

    return changed_values(settings(base.suites.get(suite, {})), settings(new.suites.get(suite, {})))


def changed_datasets(base: RunManifest, new: RunManifest) -> dict[tuple[str, str], Alert]:
    """By suite and name."""
    before = {(info.suite, info.name): info for info in base.datasets}
    alerts = {}
    for info in new.datasets:
        old = before.get((info.suite, info.name), info)
        if old.sha256 != info.sha256:
            was, now = (f"{i.sha256[:8]} ({i.rows} x {len(i.feature_names)})" for i in (old, info))
            alerts[info.suite, info.name] = Alert(
                kind="dataset",
                place=Place(info.suite),
                trial=f"{info.suite}/{info.name}",
                quantity="dataset",
                base=was,
                new=now,
                detail="the dataset changed, so its trials' numbers were not compared",
            )
    return alerts


def changed_suites(base: RunManifest, new: RunManifest, pairs: Sequence[Pair]) -> Iterator[Alert]:
    """On the same data, only a suite's settings can give a trial another identity."""
    for suite in dict.fromkeys(pair.new.suite for pair in pairs if pair.base.id != pair.new.id):
        changes = suite_changes(base, new, suite) or ["its trials have other identities"]
        yield Alert(
            kind="suite",
            place=Place(suite),
            trial=suite,
            quantity="suite",
            base="as stored",
            new="changed",
            detail=f"the suite changed: {'; '.join(changes[:8])}{'; ...' * (len(changes) > 8)}",
        )


def was_left_out(trial: Trial, base: RunManifest, new: RunManifest) -> bool:
    """Whether the new run's settings account for its lacking this trial, as a fault in planning would not."""
    was, now = base.suites.get(trial.suite), new.suites.get(trial.suite)
    if was is None or now is None:
        return True
    kept, held = _selection(now), _selection(was)
    chosen = (("backend", trial.backend), ("dataset", trial.dataset), ("estimator", trial.method))
    if any(choice in held and choice not in kept for choice in chosen):
        return True
    seeds = [range(spec["first_seed"], spec["first_seed"] + spec["repeats"]) for spec in (was, now)]
    return trial.seed in seeds[0] and trial.seed not in seeds[1]


def _selection(spec: Mapping[str, Any]) -> set[tuple[str, str]]:
    named = {(kind, item["name"]) for kind in ("dataset", "estimator") for item in spec[f"{kind}s"]}
    return named | {("backend", name) for name in spec["backends"]}
