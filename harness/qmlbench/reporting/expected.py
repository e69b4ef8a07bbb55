"""Published values beside the measured ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from qmlbench.records.trial import TrialRecord


@dataclass(frozen=True, kw_only=True)
class Reproduction:
    suite: str
    what: str
    published: float
    measured: float | None  # of several trials, the mean or the one furthest off
    tolerance: float
    outcome: Literal["reproduced", "not reproduced", "not measured"]
    source: str
    is_claim: bool


def reproductions(suites: Mapping[str, Any], records: Sequence[TrialRecord]) -> Iterator[Reproduction]:
    for name, suite in suites.items():
        rows = [record.row for record in records if record.suite == name] if suite["expected"] else []
        for expected in suite["expected"]:
            yield _reproduce(name, expected, rows)


def _reproduce(suite: str, expected: Mapping[str, Any], rows: list[dict[str, Any]]) -> Reproduction:
    ran = [row for row in rows if expected["where"].items() <= row.items() and row["status"] != "skipped"]
    values = [row.get(expected["metric"]) for row in ran]
    numbers = [float(value) for value in values if isinstance(value, int | float) and value == value]
    measured = None
    if numbers and expected["over"] == "mean":
        measured = fmean(numbers)
    elif numbers:
        measured = max(numbers, key=lambda number: abs(number - expected["value"]))
    complete = measured is not None and len(numbers) == len(ran)
    agrees = complete and abs(measured - expected["value"]) <= expected["tolerance"]
    where = ", ".join(f"{column} {value}" for column, value in expected["where"].items())
    return Reproduction(
        suite=suite,
        what=f"{'mean ' * (expected['over'] == 'mean')}{expected['metric']} ({where or 'all trials'})",
        published=expected["value"],
        measured=measured,
        tolerance=expected["tolerance"],
        outcome="reproduced" if agrees else "not reproduced" if ran else "not measured",
        source=expected["source"],
        is_claim=expected["claim"],
    )
