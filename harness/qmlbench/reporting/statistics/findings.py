"""What one comparison measured, before the correction for many comparisons turns it into a verdict."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qmlbench.reporting.statistics.differences import Differences
from qmlbench.reporting.statistics.paired import ALPHA, PairedDifference
from qmlbench.reporting.statistics.pairing import Pairing, best_of
from qmlbench.reporting.statistics.sides import Side
from qmlbench.tasks.metrics import METRICS
from qmlbench.tasks.suite import STRONG_RIVALS

# In a verdict, `shots` is what a repeat costs, and `margin` is that of equivalence.
_SWEEP_COLUMNS = {"shots": "shots_per_circuit", "margin": "generator_margin"}
_CLEAR_LEAD = 2  # standard errors over the constant predictor, from which a side has learned something


@dataclass(frozen=True, kw_only=True, eq=False)
class Finding:
    columns: Mapping[str, Any]  # of the verdict table, apart from the interval and what follows from it
    point: Mapping[str, Any]  # the sweep's columns
    difference: PairedDifference  # the quantum side less the baseline
    over_strongest: PairedDifference  # the quantum side less the one classical method that tested best
    strongest: str  # that method's name
    widest: float  # no difference can be larger
    quantum_failed: bool  # in some repeat a method of this side measured nothing, or missed its target
    classical_failed: bool
    classical_missed_target: bool
    nothing_learned: bool

    @property
    def sign(self) -> int:
        return 1 if self.columns["higher_is_better"] else -1

    @property
    def picks_its_method(self) -> bool:
        return bool(self.columns["method"] == best_of(self.columns["role"]))

    @property
    def is_complete(self) -> bool:
        return not (self.columns["misses"] or self.columns["baseline_misses"])

    def verdict(self, low: float, high: float) -> tuple[str, str]:
        """The verdict for this interval, and why a win was withheld if it was."""
        least_gain, most_gain = sorted((self.sign * low, self.sign * high))
        margin = self.columns["margin"]
        within_margin = -margin < least_gain and most_gain < margin
        if self.nothing_learned and self.is_complete:
            return "nothing_learned", ""
        if within_margin and self.is_complete:
            return "equivalent", ""
        if most_gain < 0 and not within_margin:
            return "worse", ""
        # A baseline that missed its target is slower than it is counted, by an unknown amount.
        if most_gain < margin and not self.classical_missed_target:
            return "no_advantage", ""
        if least_gain > 0:
            objection = self._objection_to_a_win()
            return "inconclusive" if objection else "better", objection
        return "inconclusive", ""

    def _objection_to_a_win(self) -> str:
        if self.classical_failed or self.classical_missed_target:
            return "the classical side is incomplete"
        if self.quantum_failed:
            return "the quantum side is incomplete"
        # Picking on few validation rows costs the baseline something. A side that picks pays that price too,
        # but one named method does not, so it must beat even the strongest rival beyond chance.
        ahead = self.sign * self.over_strongest.mean > 0
        if not ahead or (not self.picks_its_method and self.over_strongest.p_value >= 2 * ALPHA):
            return f"it did not beat {self.strongest} alone"
        return ""


def finding_of(pairing: Pairing, differences: Differences, suite: Mapping[str, Any]) -> Finding:
    criterion, quantum, baseline = pairing.contest.criterion, pairing.quantum, pairing.baseline
    point = {_SWEEP_COLUMNS.get(name, name): value for name, value in pairing.contest.point.items()}
    columns = {
        "dataset": pairing.contest.dataset,
        "primary": pairing.primary,
        "stage": criterion.rule.stage,
        "setting": ", ".join(f"{name} {value}" for name, value in pairing.contest.point.items()),
        **{key: getattr(criterion, key) for key in ("metric", "margin", "design", "higher_is_better")},
        **_side_columns(pairing),
        **_control_columns(pairing, differences),
        "absent_rivals": "" if criterion.censored or suite.get("task") == "clustering" else _absent(baseline),
    }
    strongest = pairing.strongest_rival
    metric = None if criterion.censored else METRICS.get(criterion.metric)
    return Finding(
        columns=columns,
        point=point,
        difference=differences.between(quantum, baseline),
        over_strongest=differences.between(quantum, strongest),
        strongest=strongest.usual.method if strongest.usual else "",
        widest=metric.width if metric else np.inf,
        quantum_failed=bool(quantum.failed_repeats or quantum.missed_targets),
        classical_failed=bool(baseline.failed_repeats),
        classical_missed_target=bool(baseline.missed_targets),
        nothing_learned=all(_learned_nothing(side, pairing, differences) for side in (baseline, quantum)),
    )


def tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common())


def _side_columns(pairing: Pairing) -> dict[str, Any]:
    quantum, baseline = pairing.quantum, pairing.baseline
    paired = [seed for seed in quantum.values if seed in baseline.values]
    columns: dict[str, Any] = {
        "method": pairing.name,
        "backend": ", ".join(dict.fromkeys(series.first.backend for series in quantum.candidates)),
        "role": quantum.candidates[0].role,
        "baseline": baseline.usual.method if baseline.usual and baseline.picks else "",
        "circuits": quantum.cost("circuits"),
        "shots": quantum.cost("shots"),
        "missing": "; ".join(baseline.what_is_missing + quantum.what_is_missing),
    }
    for prefix, side in (("", quantum), ("baseline_", baseline)):
        columns |= {
            f"{prefix}score": side.score(paired or side.values),
            f"{prefix}picks": tally(side.pick_counts),
            f"{prefix}misses": len(side.failed_repeats | side.missed_targets),
            f"{prefix}reduction": (side.usual.metrics.get("reduction") if side.usual else None) or "",
        }
    return columns


def _absent(baseline: Side) -> str:
    present = {series.first.method for series in baseline.candidates}
    return ", ".join(name for name in STRONG_RIVALS if name not in present)


def _learned_nothing(side: Side, pairing: Pairing, differences: Differences) -> bool:
    lead = differences.between_these_fits(side, pairing.constant)
    return lead.freedom >= 1 and pairing.contest.criterion.sign * lead.mean <= _CLEAR_LEAD * lead.error


def _control_columns(pairing: Pairing, differences: Differences) -> dict[str, Any]:
    criterion, control = pairing.contest.criterion, pairing.control
    lead = differences.between(pairing.quantum, control)
    if not lead.repeats or control.usual is None:
        return {"control": "", "control_kind": "", "control_score": np.nan, "control_as_good": ""}
    gain = criterion.sign * lead.mean
    if gain < -criterion.margin:
        answer = "better"
    elif gain <= criterion.margin:
        answer = "yes"
    else:
        answer = "no" if lead.p_value < ALPHA else "unclear"
    return {
        "control": control.usual.method,
        "control_kind": pairing.quantum.picks[control.usual.seed].control_kind,
        "control_score": control.score(control.values),
        "control_as_good": answer,
    }
