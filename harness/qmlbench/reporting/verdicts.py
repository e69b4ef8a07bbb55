"""Better, worse, equivalent or inconclusive, for every quantum method and dataset."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.pairing import Pairing, pairings
from qmlbench.reporting.statistics import ALPHA, PairedDifference, holm

VERDICTS = ("better", "worse", "equivalent", "inconclusive")
COLUMNS = (
    *("suite", "dataset", "method", "baseline", "metric", "difference", "low", "high", "verdict"),
    *("margin", "p_holm", "repeats", "repeats_to_settle", "score", "baseline_score", "misses"),
    *("baseline_misses", "circuits", "shots", "control", "control_as_good", "backend", "stage", "setting"),
    *("role", "design", "higher_is_better"),
)


def verdict_table(suites: Mapping[str, Any], records: Sequence[TrialRecord]) -> pd.DataFrame:
    """A row per comparison. Holm's correction spans each suite, so no verdict depends on another suite."""
    rows = []
    for name, suite in suites.items():
        every = list(pairings(suite, [record for record in records if record.suite == name]))
        # Times are corrected apart, or the clock's noise would move the verdicts on scores.
        for of_times in (True, False):
            family = [pairing for pairing in every if pairing.censored == of_times]
            differences = [pairing.against(pairing.baseline) for pairing in family]
            adjusted, levels = holm([difference.p_value for difference in differences])
            rows += [_row(*entry) for entry in zip(family, differences, adjusted, levels, strict=True)]
    return pd.DataFrame(rows, columns=list(COLUMNS))


def _row(pairing: Pairing, difference: PairedDifference, p_holm: float, level: float) -> dict[str, Any]:
    rule, trial = pairing.rule, pairing.method.first
    low, high = difference.interval(level)
    if rule["metric"] == "accuracy" and np.isfinite(low):  # few repeats give more than is possible
        low, high = max(low, -1.0), min(high, 1.0)
    misses = pairing.misses(pairing.method), pairing.misses(pairing.baseline)
    verdict = _verdict(pairing, low, high, *misses)
    unsettled = verdict == "inconclusive" and not any(misses)
    return {
        **{column: getattr(trial, column) for column in ("suite", "dataset", "method", "backend", "role")},
        **{key: rule[key] for key in ("stage", "metric", "margin", "design", "higher_is_better")},
        "setting": ", ".join(f"{name} {value}" for name, value in trial.params.items()),
        "baseline": pairing.baseline.first.method if pairing.baseline else "",
        "difference": difference.mean,
        "low": low,
        "high": high,
        "verdict": verdict,
        "p_holm": p_holm,
        "repeats": difference.repeats,
        "repeats_to_settle": difference.repeats_to_settle(level, rule["margin"]) if unsettled else np.nan,
        "score": _typical(pairing, pairing.scores(pairing.method)),
        "baseline_score": _typical(pairing, pairing.scores(pairing.baseline)),
        "misses": misses[0],
        "baseline_misses": misses[1],
        "circuits": pairing.method.mean("circuits"),
        "shots": pairing.method.mean("shots"),
        "control": trial.control if pairing.control else "",
        "control_as_good": _control_as_good(pairing),
    }


def _verdict(pairing: Pairing, low: float, high: float, misses: int, baseline_misses: int) -> str:
    margin = pairing.rule["margin"]
    # Two times cut off at the same horizon look alike without being so.
    if -margin < low <= high < margin and not (misses or baseline_misses):
        return "equivalent"
    gain_low, gain_high = (low, high) if pairing.rule["higher_is_better"] else (-high, -low)
    # A method cannot win on just the repeats that it survived.
    if gain_low > 0 and (pairing.censored or not misses):
        return "better"
    if gain_high < 0 and (pairing.censored or not baseline_misses):
        return "worse"
    return "inconclusive"


def _typical(pairing: Pairing, scores: Mapping[int, float]) -> float:
    mean = fmean(scores.values()) if scores else np.nan
    return 10**mean if pairing.censored else mean


def _control_as_good(pairing: Pairing) -> str:
    """`yes` if it trails by no more than the margin, `no` if by more and beyond chance, else `unclear`."""
    lead = pairing.against(pairing.control)
    if not lead.repeats:
        return ""
    gain = lead.mean if pairing.rule["higher_is_better"] else -lead.mean
    if gain <= pairing.rule["margin"]:
        return "yes"
    return "no" if lead.p_value < ALPHA else "unclear"
