"""The verdict table: a row for each comparison of a quantum side with a classical one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
import pandas as pd

from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.statistics.across import findings_across_datasets
from qmlbench.reporting.statistics.differences import ArrayReader, Differences
from qmlbench.reporting.statistics.findings import Finding, finding_of
from qmlbench.reporting.statistics.paired import ALPHA, holm
from qmlbench.reporting.statistics.pairing import contests, pairings

VERDICTS = ("better", "worse", "equivalent", "no_advantage", "nothing_learned", "inconclusive")
_EMPTY_TEXT = dict.fromkeys(
    ("control", "control_as_good", "control_kind", "picks", "reduction", "baseline_reduction", "mean_ranks"),
    "",
)
_FEWEST_FOR_ADVICE = 8  # fewer repeats say too little of the spread
_ENOUGH_ON_ONE_TABLE = 10  # from so many repeats, further ones narrow the interval little


@dataclass(frozen=True, kw_only=True, eq=False)
class Verdict:
    """One row of the verdict table, without the columns of a sweep. docs/statistics.md explains each."""

    suite: str
    dataset: str
    method: str
    baseline: str
    metric: str
    difference: float
    low: float
    high: float
    verdict: str
    primary: bool
    margin: float
    p_holm: float
    repeats: int
    repeats_to_settle: float
    score: float
    baseline_score: float
    misses: int
    baseline_misses: int
    circuits: float
    shots: float
    control: str
    control_as_good: str
    control_kind: str
    control_score: float
    backend: str
    stage: str
    setting: str
    role: str
    design: str
    higher_is_better: bool
    picks: str
    baseline_picks: str
    reduction: str
    baseline_reduction: str
    missing: str
    absent_rivals: str
    withheld: str
    mean_ranks: str

    @property
    def scale(self) -> Literal["difference", "ratio"]:
        """Times are compared by their ratio, and `difference`, `low`, `high` and `margin` are its log10."""
        return "ratio" if self.design == "censored" else "difference"


COLUMNS = tuple(field.name for field in fields(Verdict))


def verdict_rows(table: pd.DataFrame) -> list[Verdict]:
    rows = table[list(COLUMNS)].itertuples(index=False)
    return [Verdict(**dict(zip(COLUMNS, row, strict=True))) for row in rows]


def verdict_table(
    suites: Mapping[str, Any],
    records: Sequence[TrialRecord],
    datasets: Sequence[DatasetInfo],
    arrays: ArrayReader,
) -> pd.DataFrame:
    """`COLUMNS`, and one more for each key of a sweep. No verdict depends on another suite."""
    rows = []
    for name, suite in suites.items():
        own_records = [record for record in records if record.suite == name]
        own_datasets = {info.name: info for info in datasets if info.suite == name}
        rows += [{"suite": name} | row for row in _rows(suite, own_records, own_datasets, arrays)]
    return pd.DataFrame(rows, columns=list(dict.fromkeys([*COLUMNS, *(key for row in rows for key in row)])))


def _rows(
    suite: Mapping[str, Any],
    records: Sequence[TrialRecord],
    datasets: Mapping[str, DatasetInfo],
    arrays: ArrayReader,
) -> Iterator[dict[str, Any]]:
    found = []
    for contest in contests(suite, records, datasets):
        differences = Differences(contest.criterion, arrays)
        found += [(contest, finding_of(pairing, differences, suite)) for pairing in pairings(suite, contest)]
    primary = [(contest, finding) for contest, finding in found if finding.columns["primary"]]
    on_each = [finding for _, finding in found]
    across = list(findings_across_datasets(suite, primary))
    # Primary rows are corrected among themselves. An exploratory row is corrected among all rows.
    tests = _corrected(on_each) | _corrected([finding for _, finding in primary]) | _corrected(across)
    for finding in on_each + across:
        yield _row(finding, *tests[finding], may_advise=finding not in across)


def _corrected(findings: Sequence[Finding]) -> dict[Finding, tuple[float, float, int]]:
    """Holm's adjusted p-value, the level of its test, and the size of its family, for each finding."""
    families = defaultdict(list)
    for finding in findings:
        # Times are corrected apart, or the clock's noise would move the verdicts on scores.
        families[finding.columns["design"] == "censored"].append(finding)
    tests = {}
    for family in families.values():
        adjusted, levels = holm([finding.difference.p_value for finding in family])
        for finding, p_holm, level in zip(family, adjusted, levels, strict=True):
            tests[finding] = float(p_holm), float(level), len(family)
    return tests


def _row(finding: Finding, p_holm: float, level: float, family: int, *, may_advise: bool) -> dict[str, Any]:
    difference = finding.difference
    low, high = difference.interval(level)
    if np.isfinite(low):  # few repeats can give more than is possible
        low, high = max(low, -finding.widest), min(high, finding.widest)
    verdict, withheld = finding.verdict(low, high)
    needs_advice = may_advise and verdict == "inconclusive" and finding.is_complete and not withheld
    return {
        **finding.point,
        **_EMPTY_TEXT,
        **finding.columns,
        "difference": difference.mean,
        "low": low,
        "high": high,
        "verdict": verdict,
        "withheld": withheld,
        "p_holm": p_holm,
        "repeats": difference.repeats,
        "repeats_to_settle": _repeats_to_settle(finding, ALPHA / family) if needs_advice else np.nan,
    }


def _repeats_to_settle(finding: Finding, level: float) -> float:
    """Infinite where further repeats would only reuse the rows, and NaN where it is too early to say."""
    design, difference = finding.columns["design"], finding.difference
    if design not in ("independent", "censored"):
        return np.inf if design != "blocks" and difference.repeats >= _ENOUGH_ON_ONE_TABLE else np.nan
    if difference.repeats < _FEWEST_FOR_ADVICE:
        return np.nan
    return difference.repeats_to_settle(level, finding.columns["margin"])
