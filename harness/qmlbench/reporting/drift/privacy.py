"""What a baseline may hold. It gets committed, so of a user's table it has only summaries and a hash.

For such a table, what is kept is listed here and everything else is left out. A new array or field is
therefore private until someone adds it.
"""

import re

from qmlbench.records.folders import settings_without_folders
from qmlbench.records.run import DatasetInfo, RunManifest
from qmlbench.records.trial import PER_ROW_PREFIX, TrialRecord
from qmlbench.reporting.stored import StoredRun

# Each has an entry for each draw, step or round, and none for a row.
_PUBLIC_ARRAYS = {
    *("read_energies", "shot_residuals", "squared_errors", "squares", "calls"),
    *("curve_circuits", "curve_loss", "curve_s", "round_s", "round_score", "accuracy_by_iteration"),
}
_PUBLIC_FACTS = {"suite", "name", "sha256", "rows", "design", "blocks", "metric", "label_spread"}
_WITHHELD = "A baseline keeps no rows, category names or labels of a table."


class Publishable:
    """The parts of a run that may go into a baseline."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._is_a_table = {
            suite: {dataset["name"]: bool(dataset.get("file")) for dataset in spec["datasets"]}
            for suite, spec in run.manifest.suites.items()
        }

    def manifest(self) -> RunManifest:
        manifest = self._run.manifest
        datasets = (_outline(i) if self._is_private(i.suite, i.name) else i for i in manifest.datasets)
        return manifest.model_copy(
            update={
                "command": self._run.command,
                "suites": settings_without_folders(manifest.suites),
                "datasets": tuple(datasets),
            }
        )

    def record(self, record: TrialRecord) -> TrialRecord:
        """Scores and fingerprints stay, since they are what a drift check compares."""
        if not self._is_private(record.suite, record.dataset):
            return record
        metrics = {name: value for name, value in record.metrics.items() if name != "has_model"}
        # Sums with weights that anyone can work out, as format 1 has, could be solved for a small array.
        fingerprints = {
            name: item if item.keyed else item.model_copy(update={"probes": ()})
            for name, item in record.fingerprints.items()
        }
        public = {"metrics": metrics, "fingerprints": fingerprints, "reason": _bare_reason(record)}
        return record.model_copy(update=public)

    def arrays(self, record: TrialRecord) -> set[str]:
        """The names of those that may be kept. Per-row arrays of public data are left out for their size."""
        if self._is_private(record.suite, record.dataset):
            return _PUBLIC_ARRAYS.intersection(record.arrays)
        return {name for name in record.arrays if not name.startswith(PER_ROW_PREFIX)}

    def _is_private(self, suite: str, dataset: str) -> bool:
        """A name that the suite does not list may be made from any of its datasets."""
        is_a_table = self._is_a_table[suite]
        return is_a_table.get(dataset, any(is_a_table.values()))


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
    kind = re.match(r"\w+(?=:)|the worker process died", record.reason)
    return f"{kind[0] if kind else 'an error'} (a baseline of a user's table keeps no message)"
