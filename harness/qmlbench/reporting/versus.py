"""Any two methods of a run, head to head, judged by the code that gives the run's own verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pandas as pd

from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Array
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.statistics.arms import Series
from qmlbench.reporting.statistics.judging import judge
from qmlbench.reporting.statistics.pairing import Leaderboard, Pairing
from qmlbench.reporting.statistics.verdicts import COLUMNS, Verdict, as_table
from qmlbench.reporting.stored import StoredRun
from qmlbench.reporting.wording import listed
from qmlbench.tasks.suite import CONSTANT

_COLUMNS = (
    *("suite", "dataset", "setting", "method", "baseline", "metric", "score", "baseline_score"),
    *("difference", "low", "high", "verdict", "margin", "p_holm", "repeats", "design", "withheld", "missing"),
)


def versus(run: StoredRun, first: str, second: str) -> list[Verdict]:
    """In each suite that has both. Each is a method's name, or "METHOD on BACKEND"."""
    judged = [record for view in run.views for record in view.judged_records]
    ours, theirs = (_trials_of(name, judged) for name in (first, second))
    # Without the other methods, a sweep that moves neither of these gives one row and not several alike.
    constant = [record for record in judged if record.method == CONSTANT]
    records = list({record.id: record for record in (*ours, *theirs, *constant)}.values())
    suites, datasets = run.manifest.suites, run.manifest.datasets
    verdicts = judge(suites, records, datasets, partial(_predictions, run), partial(_paired, first, second))
    if not verdicts:
        raise InputError(
            f"{first!r} and {second!r} were never scored on one dataset in one suite, so their repeats do "
            f"not pair up. The first {_whereabouts(ours)}, and the second {_whereabouts(theirs)}. "
            "Run both in one suite, with --method."
        )
    return verdicts


def versus_table(verdicts: Sequence[Verdict]) -> pd.DataFrame:
    table = as_table(verdicts)
    return table[[*_COLUMNS, *table.columns[len(COLUMNS) :]]]


def _names(record: TrialRecord) -> tuple[str, str]:
    return record.method, f"{record.method} on {record.backend}"


def _trials_of(name: str, records: Sequence[TrialRecord]) -> list[TrialRecord]:
    if found := [record for record in records if name in _names(record)]:
        return found
    raise unknown_name("method", name, {_names(record)[" on " in name] for record in records})


def _paired(first: str, second: str, board: Leaderboard) -> Iterator[Pairing]:
    ours, theirs = _series_of(first, board), _series_of(second, board)
    if ours is None or theirs is None:
        return
    if ours is theirs:
        raise InputError(f"{first!r} and {second!r} are the same method. Name two different ones.")
    rival = board.arm(theirs)
    yield Pairing(
        board=board,
        primary=True,
        judged=board.arm(ours),
        baseline=rival,
        strongest_rival=rival,
        names=(first, second),
    )


def _series_of(name: str, board: Leaderboard) -> Series | None:
    found = [series for series in board.entries if name in _names(series.first)]
    if len(found) > 1:
        choices = listed(repr(_names(series.first)[1]) for series in found)
        raise InputError(f"{name!r} ran on several backends. Name one of {choices}.")
    return found[0] if found else None


def _predictions(run: StoredRun, trial_id: str) -> Mapping[str, Array]:
    """Without them an interval would differ from the full run's, and nothing would show it."""
    if arrays := run.test_arrays(trial_id):
        return arrays
    raise InputError(
        f"{run.path} lacks the predictions that intervals need, as a baseline does. Use the full run."
    )


def _whereabouts(records: Sequence[TrialRecord]) -> str:
    scored = dict.fromkeys(f"{record.suite}/{record.dataset}" for record in records if record.status == "ok")
    return f"was scored on {listed(scored, 3)}" if scored else "has no finished trial"
