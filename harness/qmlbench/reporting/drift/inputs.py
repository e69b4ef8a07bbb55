"""How the inputs of two runs differ: their code, machines, suites and data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qmlbench.records.base import changed_values, without_paths
from qmlbench.records.folders import settings_without_folders, twin_without_folders
from qmlbench.records.run import Environment, RunManifest
from qmlbench.records.trial import Trial
from qmlbench.reporting.drift.findings import Alert, Pair, Place
from qmlbench.reporting.stored import StoredRun

# These describe or judge trials, or say how many there are. They change no trial's result.
_NO_SETTINGS = ("description", "expected", "verdicts", "primary", "repeats", "first_seed")
# Lists that choose trials, at any depth. Their order means nothing, and nor does what only one run has.
_CHOICES = ("methods", "learners", "estimators", "datasets", "backends", "scenarios", "scored", "compared")
# Hashes of the user's circuits and pickled estimators. A new SDK or qmlbench may write the same one
# otherwise, so, like the hash of a module, they explain an alert and are none themselves.
_HASHES = ("circuit_sha256", "sha256")


def environment_changes(base: StoredRun, new: StoredRun) -> list[str]:
    was, now = _environment(base), _environment(new)
    shown = {name: (was.get(name, "absent"), now.get(name, "absent")) for name in was | now}
    return [f"{name}: {old} -> {current}" for name, (old, current) in shown.items() if old != current]


def _environment(run: StoredRun) -> dict[str, str]:
    """Workers may differ from each other, and it is theirs that made the numbers."""
    values: dict[str, set[str]] = {}
    environments: Sequence[Environment] = list(run.workers.values()) or [run.manifest.environment]
    for item in environments:
        for name, value in item.facts.items():
            values.setdefault(name, set()).add(str(value))
    commit = {"project commit": run.manifest.project_commit} if run.manifest.project_commit else {}
    facts = {name: " and ".join(sorted(found)) for name, found in values.items()}
    return commit | facts | dict(_definitions(run.manifest))


def _definitions(manifest: RunManifest) -> Iterator[tuple[str, str]]:
    for suite, spec in manifest.suites.items():
        for entry in (*(spec.get("methods") or ()), *spec["estimators"]):
            for key in _HASHES:
                if isinstance(entry, dict) and entry.get(key):
                    yield f"definition of {suite}/{entry['name']}", entry[key][:8]


def suite_changes(base: RunManifest, new: RunManifest, suite: str) -> list[str]:
    """The settings that differ, and that could move the numbers of a trial in both runs."""

    def settings(manifest: RunManifest) -> Any:
        spec = {key: value for key, value in manifest.suites[suite].items() if key not in _NO_SETTINGS}
        return settings_without_folders(without_paths(spec))

    # A key that a release added or removed is no change of the user's.
    shared_keys_only = base.stored_version != new.stored_version
    return changed_values(*_aligned(settings(base), settings(new), shared_keys_only))


def _aligned(was: Any, now: Any, shared_keys_only: bool, key: str = "") -> tuple[Any, Any]:
    """Two values of a setting, less whatever differs without mattering."""
    if key in _HASHES:
        return None, None
    if key in _CHOICES and isinstance(was, list) and isinstance(now, list):
        was, now = ({_name(entry): entry for entry in entries} for entries in (was, now))
    # A later release writes a built-in kernel as its name alone, and leaves a usual value out.
    if shared_keys_only and (now is None or isinstance(was, dict) != isinstance(now, dict)):
        return None, None
    if not (isinstance(was, dict) and isinstance(now, dict)):
        return was, now
    names = [name for name in was if name in now] if shared_keys_only or key in _CHOICES else was | now
    pairs = {name: _aligned(was.get(name), now.get(name), shared_keys_only, name) for name in names}
    return {name: pair[0] for name, pair in pairs.items()}, {name: pair[1] for name, pair in pairs.items()}


def _name(entry: Any) -> str:
    return str(entry.get("name") if isinstance(entry, dict) else entry)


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
    if base.only_methods != new.only_methods:  # --method rewrites a suite. The numbers are still compared.
        return
    for suite in dict.fromkeys(pair.new.suite for pair in pairs if pair.base.id != pair.new.id):
        if changes := suite_changes(base, new, suite):
            listed = changes if len(changes) <= 8 else [*changes[:8], "..."]
            yield Alert(
                kind="suite",
                place=Place(suite),
                trial=suite,
                quantity="suite",
                base="as stored",
                new="changed",
                detail=f"the suite changed: {'; '.join(listed)}",
            )


def was_left_out(trial: Trial, base: RunManifest, new: RunManifest) -> bool:
    """Whether the new run's settings account for its lacking this trial, as a fault in planning would not."""
    was, now = base.suites.get(trial.suite), new.suites.get(trial.suite)
    if was is None or now is None or new.only_methods not in ((), base.only_methods):
        return True
    kept, held = _selection(now), _selection(was)
    chosen = (("backend", trial.backend), ("dataset", trial.dataset), ("estimator", trial.method))
    if any(choice in held and choice not in kept for choice in chosen):
        return True
    # A kernel's trials add the learner to its name, as in zz-svm.
    entries = [name for kind, name in held if kind == "method" and f"{trial.method}-".startswith(f"{name}-")]
    if entries and ("method", max(entries, key=len)) not in kept:
        return True
    if (was["first_seed"], was["repeats"]) == (now["first_seed"], now["repeats"]):
        return False
    if now["repeats"] is None:  # each dataset's design chooses how many
        return True
    return bool(trial.seed - now["first_seed"] not in range(now["repeats"]))


def _selection(spec: Mapping[str, Any]) -> set[tuple[str, str]]:
    kinds = ("dataset", "estimator", "backend", "method")
    return {
        (kind, twin_without_folders(_name(entry))) for kind in kinds for entry in spec.get(f"{kind}s") or ()
    }
