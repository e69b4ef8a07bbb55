"""What a report or a baseline may hold. Both get passed on, so of a user's table they have only summaries.

For such a table, what is kept is listed here and everything else is left out. A new array or field is
therefore private until someone adds it.
"""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from qmlbench.records.base import Array
from qmlbench.records.folders import settings_without_folders, twin_without_folders
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.stored import StoredRun

if TYPE_CHECKING:
    import pandas as pd

    from qmlbench.reporting.statistics.verdicts import Verdict

# Each has an entry for each draw, step or round, and none for a row.
_PUBLIC_ARRAYS = {
    *("read_energies", "shot_residuals", "squared_errors", "squares", "calls"),
    *("curve_circuits", "curve_loss", "curve_s", "round_s", "round_score", "accuracy_by_iteration"),
}
_PUBLIC_FACTS = {"suite", "name", "sha256", "rows", "design", "blocks", "metric", "label_spread", "left_out"}
_WITHHELD = "A baseline keeps no rows, category names or labels of a table."


class SharedRun(StoredRun):
    """A run as others may see it. Whatever is made from this can quote nothing from a user's table."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run = _without_calibration_folders(run)
        self._is_a_table = {
            suite: {dataset["name"]: bool(dataset.get("file")) for dataset in spec["datasets"]}
            for suite, spec in run.manifest.suites.items()
        }
        self._private_trials = {r.id for r in run.records if self._is_private(r.suite, r.dataset)}
        datasets = (_outline(i) if self._is_private(i.suite, i.name) else i for i in run.manifest.datasets)
        self.path = run.path
        self.manifest = run.manifest.model_copy(
            update={
                "command": run.command,
                "suites": settings_without_folders(run.manifest.suites),
                "datasets": tuple(datasets),
            }
        )
        self.records = [_bare(r) if r.id in self._private_trials else r for r in run.records]

    @property
    def has_a_table(self) -> bool:
        return any(self._is_private(info.suite, info.name) for info in self.manifest.datasets)

    @property
    def rerun_command(self) -> str:
        """Without their folders, two tables of one name would count as one."""
        return self._run.rerun_command

    @cached_property
    def verdicts(self) -> "pd.DataFrame":
        return self._run.verdicts

    @cached_property
    def verdict_rows(self) -> list["Verdict"]:
        return self._run.verdict_rows

    def arrays(self, trial_id: str) -> dict[str, Array]:
        """`test_arrays` still gives each row's prediction, because intervals are worked out from those."""
        stored = self._run.arrays(trial_id)
        if trial_id not in self._private_trials:
            return stored
        return {name: array for name, array in stored.items() if name in _PUBLIC_ARRAYS}

    def _is_private(self, suite: str, dataset: str) -> bool:
        """A name that the suite does not list may be made from any of its datasets."""
        is_a_table = self._is_a_table[suite]
        return is_a_table.get(dataset, any(is_a_table.values()))


def _without_calibration_folders(run: StoredRun) -> StoredRun:
    """A twin may be named by a file's path. Verdicts quote that name, so they are worked out afresh."""
    names = {name for record in run.records for name in (record.backend, *record.conditions.backends)}
    if all(twin_without_folders(name) == name for name in names):
        return run
    renamed = StoredRun(run.path)
    renamed.records = [
        TrialRecord.model_validate(settings_without_folders(record.model_dump(mode="json")))
        for record in run.records
    ]
    return renamed


def _bare(record: TrialRecord) -> TrialRecord:
    """Scores and fingerprints stay, since they are what a drift check compares."""
    metrics = {name: value for name, value in record.metrics.items() if name != "has_model"}
    # Sums with weights that anyone can work out, as format 1 has, could be solved for a small array.
    fingerprints = {
        name: item if item.keyed else item.model_copy(update={"probes": ()})
        for name, item in record.fingerprints.items()
    }
    public = {"metrics": metrics, "fingerprints": fingerprints, "reason": _bare_reason(record)}
    return record.model_copy(update=public)


def _outline(info: DatasetInfo) -> DatasetInfo:
    """Even the features' names go: those of a category's columns spell out its values."""
    return DatasetInfo(
        **info.model_dump(include=_PUBLIC_FACTS),
        feature_names=tuple(f"feature {number + 1}" for number in range(len(info.feature_names))),
        classes=tuple(f"class {number + 1}" for number in range(len(info.classes))),
        source="your table",
        notes=(_WITHHELD,),
        encoding={},
    )


def _bare_reason(record: TrialRecord) -> str:
    """An exception may print any cell, so only its type stays. Our own reasons name values in quotes."""
    if record.status != "error":
        return re.sub(r"""(?<!\w)['"].*['"]""", "'...'", record.reason, flags=re.DOTALL)
    if record.reason.startswith("the worker process died"):
        return record.reason
    kind = re.match(r"\w+(?=:| \()", record.reason)
    return f"{kind[0] if kind else 'an error'} (its message is only in the run's own records)"
