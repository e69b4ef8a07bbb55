"""Decide which stored trials a resumed run may keep."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from qmlbench.records import store
from qmlbench.records.run import Environment, RunManifest
from qmlbench.records.trial import TrialRecord

# Names whatever, of the user's code in a stored environment, is no longer the same.
ChangedCode: TypeAlias = Callable[[Environment], Iterable[str]]


@dataclass(frozen=True, kw_only=True)
class Resumption:
    reused: list[TrialRecord] = field(default_factory=list)
    dropped: list[TrialRecord] = field(default_factory=list)  # these run again
    causes: Counter[str] = field(default_factory=Counter)  # how many were dropped, by why

    def summary(self, planned: int) -> str:
        text = f"Resuming: reused {len(self.reused):,} of {planned:,} trials."
        if self.causes:
            text += f" Running again: {', '.join(f'{n:,} {cause}' for cause, n in self.causes.items())}."
        return text


def sort_out(folder: Path, stored: RunManifest, changed_code: ChangedCode) -> Resumption:
    """Any code in a process can affect any trial there, so a change of the user's code makes all stale."""
    environments = [stored.environment, *store.read_workers(folder).values()]
    changed = sorted({name for environment in environments for name in changed_code(environment)})
    resumption = Resumption()
    for record in store.read_records(folder):
        cause = f"from before a change to {', '.join(changed[:5])}" if changed else _fault(folder, record)
        if cause:
            resumption.dropped.append(record)
            resumption.causes[cause] += 1
        else:
            resumption.reused.append(record)
    return resumption


def _fault(folder: Path, record: TrialRecord) -> str | None:
    if record.status == "error":
        return "that failed"
    if record.status == "skipped":  # its backend or service may work now, and asking costs little
        return "that had been skipped"
    return None if store.has_whole_arrays(folder, record) else "with damaged arrays"
