"""Compare each trial of several runs with the last run that had it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.drift import inputs
from qmlbench.reporting.drift.compare import number_alerts, status_alerts
from qmlbench.reporting.drift.findings import Alert, Pair
from qmlbench.reporting.drift.timing import on_like_machines, timing_alert, timings
from qmlbench.reporting.stored import StoredRun

TrialOnData: TypeAlias = tuple[str, str]  # a trial's key, and the hash of its dataset


class Step(NamedTuple):
    """An alert between two runs, which are numbered from 1."""

    run: int
    against: int
    alert: Alert


class _Sighting(NamedTuple):
    run: int
    record: TrialRecord


@dataclass
class History:
    steps: list[Step] = field(default_factory=list)
    compared: Counter[str] = field(default_factory=Counter)  # pairs of trials, by suite
    gaps: list[str] = field(default_factory=list)  # sentences on what was not compared
    notes: list[str] = field(default_factory=list)  # and on what was


def trials_on_data(run: StoredRun, suite: str | None = None) -> Iterator[tuple[TrialOnData, TrialRecord]]:
    """The same place in a suite is another trial once the data differ, whatever the dataset is called."""
    hashes = {(info.suite, info.name): info.sha256 for info in run.manifest.datasets}
    for record in run.records:
        if suite in (None, record.suite):
            yield (record.key, hashes.get((record.suite, record.dataset), "")), record


def trace(runs: Sequence[StoredRun]) -> History:
    """The runs are taken in the order given. A step is what `compare` would alert on, or a moved time."""
    history = History()
    seen: dict[TrialOnData, list[_Sighting]] = defaultdict(list)
    for number, run in enumerate(runs, 1):
        pairs: dict[int, list[Pair]] = defaultdict(list)
        unmatched = []
        for trial, record in trials_on_data(run):
            if earlier := _counterpart(record, seen[trial]):
                pairs[earlier.run].append(Pair(earlier.record, record))
            else:
                unmatched.append(record)
            seen[trial].append(_Sighting(number, record))
        for against in sorted(pairs):
            _compare(history, pairs[against], runs, number, against)
        if number > 1:
            history.steps += _lost_and_broken(runs, number, unmatched)
        if number > 1 and unmatched:
            history.gaps.append(f"Run {number}: no earlier run has {_described(unmatched)} on the same data.")
        if len(run.records) < run.manifest.planned_trials:
            history.gaps.append(f"Run {number} is unfinished: {run.status_line}.")
    alone = [sightings[0].record for sightings in seen.values() if [s.run for s in sightings] == [1]]
    if alone:
        history.gaps.insert(0, f"Run 1: no later run has {_described(alone)}.")
    return history


def _counterpart(record: TrialRecord, earlier: Sequence[_Sighting]) -> _Sighting | None:
    """The latest, but a result goes with a result, and with one under the same settings if there is any."""
    if record.status != "ok":
        return earlier[-1] if earlier else None
    return max(
        earlier, key=lambda s: (s.record.status == "ok", s.record.id == record.id, s.run), default=None
    )


def _compare(
    history: History, pairs: list[Pair], runs: Sequence[StoredRun], number: int, against: int
) -> None:
    base, new = runs[against - 1], runs[number - 1]
    measured = [pair for pair in pairs if pair.base.status == pair.new.status == "ok"]
    moves, notes = number_alerts(measured, base, new)
    timed = on_like_machines(measured, base, new)
    alerts = [
        *inputs.changed_suites(base.manifest, new.manifest, pairs),
        *status_alerts(pairs, lost=(), added=()),
        *moves,
        *(timing_alert(timing) for timing in timings(timed) if timing.moved),
    ]
    history.steps += [Step(number, against, alert) for alert in alerts]
    history.compared.update(pair.new.suite for pair in pairs if pair.base.status == "ok")
    gaps = []
    if resultless := [pair.new for pair in pairs if pair.base.status != "ok"]:
        gaps.append(f"There is no earlier result for {_described(resultless)}.")
    if len(timed) < len(measured):
        gaps.append("Times, where the machines or threads differ. The results were compared.")
    if new.is_copy_of(base):
        notes.append("These are copies of one run.")
    history.gaps += [f"Run {number} against run {against}: {gap}" for gap in gaps]
    history.notes += [f"Run {number} against run {against}: {note}" for note in notes]


def _lost_and_broken(runs: Sequence[StoredRun], number: int, added: list[TrialRecord]) -> Iterator[Step]:
    """New trials that fail, and trials that each suite's last run had and the same settings would plan."""
    new = runs[number - 1]
    yield from (Step(number, number - 1, alert) for alert in status_alerts((), lost=(), added=added))
    if len(new.records) < new.manifest.planned_trials:
        return
    keys = {record.key for record in new.records}
    last = {suite: at for at, run in enumerate(runs[: number - 1], 1) for suite in run.manifest.suites}
    for suite, against in last.items():
        base = runs[against - 1]
        gone = (record for record in base.records if record.suite == suite and record.key not in keys)
        lost = [record for record in gone if not inputs.was_left_out(record, base.manifest, new.manifest)]
        yield from (Step(number, against, alert) for alert in status_alerts((), lost=lost, added=()))


def _described(records: Sequence[TrialRecord]) -> str:
    places = list(dict.fromkeys(f"{record.suite}/{record.dataset}" for record in records))
    listed = places if len(places) <= 6 else [*places[:5], f"and {len(places) - 5} more"]
    return f"{len(records):,} of its trials ({', '.join(listed)})"
