"""Compare two runs, trial by trial."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from qmlbench.errors import InputError
from qmlbench.records.base import Array
from qmlbench.records.store import array_path
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.drift import exact, inputs
from qmlbench.reporting.drift.findings import Alert, Findings, Kind, Pair, Place
from qmlbench.reporting.drift.formats import render
from qmlbench.reporting.drift.sampled import Samples
from qmlbench.reporting.drift.timing import on_like_machines, timing_alert, timings
from qmlbench.reporting.privacy import SharedRun
from qmlbench.reporting.stored import StoredRun, opened


class Comparison(Findings):
    """What `compare` found. It prints as a table, in a terminal or a notebook.

    Attributes
    ----------
    alerts : list of Alert
        Each has its `kind`, `trial` and `quantity`, the `base` and `new` values, and the `tolerance`.
    changes : list of str
        The commits, packages, circuits and machines that differ between the runs.
    timings : list of Timing
        For each backend and each method, the `ratio` of new to base time, with its interval `low` to `high`.
    notes : list of str
        What is worth knowing and is no alert, such as trials that are new.
    """

    def __repr__(self) -> str:
        return render(self, "table")

    def _repr_markdown_(self) -> str:
        return render(self, "markdown")


def compare(
    base: StoredRun | Path | str, new: StoredRun | Path | str, *, timing: bool = False, partial: bool = False
) -> Comparison:
    """Check for drift: find every number that moved between two runs, in either direction.

    Parameters
    ----------
    base : Run, str or Path
        The earlier run or baseline, or its folder.
    new : Run, str or Path
        The run to check.
    timing : bool
        Whether a backend or a method that became slower is an alert too.
    partial : bool
        Whether `new` leaves out suites, datasets, methods, backends or repeats on purpose.

    Returns
    -------
    Comparison
        What was found. The runs agree if its `alerts` are empty.

    Raises
    ------
    InputError
        If both are one folder, or they have no result in common.

    Examples
    --------
    >>> import qmlbench as qb
    >>> from sklearn.datasets import load_iris
    >>> study = {"data": load_iris(as_frame=True).frame, "label": "target", "methods": "linear-all"}
    >>> before = qb.run(**study, repeats=1, workers=0, report=False)
    >>> after = qb.run(**study, repeats=1, workers=0, report=False)
    >>> qb.compare(before, after).alerts
    []
    """
    base, new = (opened(run) for run in (base, new))
    if base is not new and base.path.samefile(new.path):
        raise InputError(f"Both are {base.path}, and a run is never compared with itself.")
    # A comparison gets posted, so it has the records that a report has.
    before, after = ({record.key: record for record in SharedRun(run).records} for run in (base, new))
    pairs = [Pair(record, after[key]) for key, record in before.items() if key in after]
    if not any(pair.base.status == "ok" for pair in pairs):
        raise InputError(
            f"Nothing to compare: {base.path} ({', '.join(base.manifest.suites)}) has a result for none of "
            f"the trials in {new.path} ({', '.join(new.manifest.suites)})."
        )
    datasets = inputs.changed_datasets(base.manifest, new.manifest)
    same_data = [pair for pair in pairs if (pair.new.suite, pair.new.dataset) not in datasets]
    measured = [pair for pair in same_data if pair.base.status == pair.new.status == "ok"]
    gone = [record for key, record in before.items() if key not in after]
    lost = [r for r in gone if not (partial and inputs.was_left_out(r, base.manifest, new.manifest))]
    added = [record for key, record in after.items() if key not in before]
    moves, sampling_notes = number_alerts(measured, base, new)
    timed = on_like_machines(measured, base, new)
    times = timings(timed)
    alerts = [
        *datasets.values(),
        *inputs.changed_suites(base.manifest, new.manifest, same_data),
        *_run_alerts(base, new, times_are_unlike=timing and len(timed) < len(measured)),
        *status_alerts(pairs, lost, added),
        *moves,
        *(timing_alert(item) for item in times if timing and item.moved and item.ratio > 1),
    ]
    counts = {
        "Trials left out on purpose": len(gone) - len(lost),
        "Trials that are new, and have nothing to be compared with": len(added),
        "Trials that had no result and now have one": sum(
            p.base.status != "ok" == p.new.status for p in pairs
        ),
        "Trials with no result in either run": sum("ok" not in (p.base.status, p.new.status) for p in pairs),
        "Trials whose times were not compared, as machines or threads differ": len(measured) - len(timed),
    }
    notes = [f"{what}: {count:,}." for what, count in counts.items() if count]
    if new.is_copy_of(base):
        notes.append("These are copies of one run, so this checks the copy and says nothing of drift.")
    return Comparison(
        base=base.name,
        new=new.name,
        changes=inputs.environment_changes(base, new),
        alerts=sorted(alerts, key=lambda alert: get_args(Kind).index(alert.kind)),
        timings=times,
        notes=notes + sampling_notes,
        compared=Counter(pair.place for pair in pairs),
    )


def _run_alerts(base: StoredRun, new: StoredRun, *, times_are_unlike: bool) -> Iterator[Alert]:
    def alert(quantity: str, was: str, now: str, detail: str) -> Alert:
        place = Place()
        return Alert(
            kind="run", place=place, trial=place.label, quantity=quantity, base=was, new=now, detail=detail
        )

    if any(len(run.records) < run.manifest.planned_trials for run in (base, new)):
        was, now = (f"{len(run.records)} of {run.manifest.planned_trials}" for run in (base, new))
        yield alert("trials", was, now, "a run is unfinished: resume it")
    if times_are_unlike:
        yield alert("machine", "as stored", "changed", "times cannot be checked on other machines or threads")


def status_alerts(
    pairs: Sequence[Pair], lost: Sequence[TrialRecord], added: Sequence[TrialRecord]
) -> Iterator[Alert]:
    def alert(kind: Kind, record: TrialRecord, was: str, now: str, detail: str = "") -> Alert:
        place, label = Place.of(record), record.label
        return Alert(kind=kind, place=place, trial=label, quantity="status", base=was, new=now, detail=detail)

    for record in lost:
        yield alert("vanished", record, record.status, "absent")
    for record in added:
        if record.status == "error":
            yield alert("status", record, "absent", record.status, record.reason)
    for pair in pairs:
        was, now = pair.base.status, pair.new.status
        if was != now and (was == "ok" or now == "error"):
            yield alert("status", pair.new, was, now, pair.new.reason)
    for record in (*added, *(pair.new for pair in pairs if pair.base.status != "ok")):
        yield from exact.check_alerts(Pair(record.model_copy(update={"checks": ()}), record))


def number_alerts(pairs: Sequence[Pair], base: StoredRun, new: StoredRun) -> tuple[list[Alert], list[str]]:
    alerts: list[Alert] = []
    samples = Samples()
    for pair in pairs:
        arrays = _arrays(pair, base, new)
        alerts += exact.check_alerts(pair)
        alerts += exact.metric_alerts(pair)
        alerts += exact.array_alerts(pair, *arrays or ({}, {}))
        alerts += samples.add(pair, *arrays or ({}, {}), draws_are_same=arrays is None)
    shifts, notes = samples.test()
    return alerts + shifts, notes


def _arrays(pair: Pair, base: StoredRun, new: StoredRun) -> tuple[dict[str, Array], dict[str, Array]] | None:
    """None if the files are the same. Reading their bytes is many times quicker than opening them."""
    if not (pair.base.arrays and pair.new.arrays):
        return {}, {}
    was, now = array_path(base.path, pair.base.id), array_path(new.path, pair.new.id)
    if not (was.exists() and now.exists()):
        return {}, {}
    if was.read_bytes() == now.read_bytes():
        return None
    return base.arrays(pair.base.id), new.arrays(pair.new.id)
