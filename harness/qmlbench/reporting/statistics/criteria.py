"""A suite's verdict rule, made definite for one dataset."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf, isfinite, log10
from statistics import fmean
from typing import Any

from qmlbench.data.designs import SplitSpec, shared_training_rows
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.statistics.scales import Scale, scale_of
from qmlbench.tasks.metrics import METRICS, tie_breaker
from qmlbench.tasks.rules import VerdictRule

_SHORTEST_TIME = 1e-9


@dataclass(frozen=True, kw_only=True)
class Criterion:
    """What is compared on one dataset, and how its repeats relate."""

    rule: VerdictRule
    metric: str
    higher_is_better: bool
    validation: tuple[tuple[str, bool], ...]  # each metric that picks, and whether higher is better, in turn
    margin: float
    unit: float  # the label's standard deviation for a metric in the label's units, and otherwise 1
    design: str  # independent, folds, blocks, fixed, ordered, resampled or censored
    blocks: int
    shared_training_rows: float  # the share of one repeat's training rows that another has too
    horizon: float  # the seconds budget, where a censored time that missed its target is counted

    @property
    def censored(self) -> bool:
        return self.design == "censored"

    @property
    def scale(self) -> Scale:
        return scale_of(self.design, self.margin)

    @property
    def has_one_test_set(self) -> bool:
        return self.design in ("fixed", "ordered")

    @property
    def widest(self) -> float:
        """No difference can be larger."""
        return METRICS[self.metric].width if self.metric in METRICS else inf

    @property
    def sign(self) -> int:
        """What a difference is multiplied by to become a gain."""
        return 1 if self.higher_is_better else -1

    def has_failed(self, record: TrialRecord) -> bool:
        """Whether the trial measured nothing. A time that is infinite is a measurement: a missed target."""
        value = number(record, self.metric)
        return value is None or not (isfinite(value) or (self.censored and value > 0))

    def is_measured(self, record: TrialRecord) -> bool:
        """Whether the trial has a value of its own, and is not counted at the horizon."""
        return not self.has_failed(record) and number(record, self.metric) != inf

    def value(self, record: TrialRecord) -> float | None:
        """What is compared: the metric, or the log10 of a time restricted to the horizon."""
        if self.censored and record.status == "over_budget":
            return log10(self.horizon)
        if self.has_failed(record):
            return None
        value = float(record.metrics[self.metric] or 0)
        return log10(min(max(value, _SHORTEST_TIME), self.horizon)) if self.censored else value

    def validation_loss(self, record: TrialRecord) -> tuple[float, ...]:
        """Lowest for the best. Rounded, so that a tie is broken the same way on every machine."""
        losses = []
        for name, higher_is_better in self.validation:
            value = number(record, name)
            losses.append(inf if value is None else float(f"{-value if higher_is_better else value:.9g}"))
        return tuple(losses)

    def pooled_pilot(self, records: Iterable[TrialRecord]) -> float:
        """For times: the mean log10 of the time that picks, over a method's repeats. Lowest for the best."""
        times = [self.validation_loss(record)[0] for record in records if record.status == "ok"]
        return fmean(log10(min(max(time, _SHORTEST_TIME), self.horizon)) for time in times) if times else inf


def number(record: TrialRecord, metric: str) -> float | None:
    value = record.metrics.get(metric)
    return float(value) if isinstance(value, int | float) and value == value else None


def criterion_of(
    rule: VerdictRule, suite: Mapping[str, Any], dataset: str, info: DatasetInfo | None
) -> Criterion:
    name = rule.metric or (info.metric if info else "") or "accuracy"
    metric = METRICS.get(name)  # the rule itself is complete where this is None
    unit = (info.label_spread or 1.0) if info and metric and metric.in_label_units else 1.0
    validation = [(rule.validation or "", bool(rule.validation_higher_is_better))]
    if metric and rule.validation is None:
        picking = METRICS[metric.selected_by], tie_breaker(metric)
        validation = [(f"validation_{each.name}", each.higher_is_better) for each in picking]
    higher_is_better, design = rule.higher_is_better, _design(rule, suite, dataset, info)
    return Criterion(
        rule=rule,
        metric=name,
        higher_is_better=METRICS[name].higher_is_better if higher_is_better is None else higher_is_better,
        validation=tuple(validation),
        margin=rule.margin or METRICS[name].margin * unit,
        unit=unit,
        design=design,
        shared_training_rows=_shared_training_rows(design, suite, dataset, info),
        blocks=info.blocks if info else 0,
        horizon=suite["budget"]["seconds"],
    )


def _design(rule: VerdictRule, suite: Mapping[str, Any], dataset: str, info: DatasetInfo | None) -> str:
    design = design_of_repeats(suite, dataset, info)
    if rule.design == "censored" or (rule.design == "independent" and design not in ("fixed", "ordered")):
        return rule.design
    return design


def _shared_training_rows(
    design: str, suite: Mapping[str, Any], dataset: str, info: DatasetInfo | None
) -> float:
    # Clustering has no training rows. It fits the very rows that it is scored on.
    if design in ("independent", "censored", "blocks") or suite.get("task") == "clustering":
        return 0.0
    cut = (info.design if info else "") or "resampled"
    has_times = any(spec["name"] == dataset and spec.get("time") for spec in suite["datasets"])
    return shared_training_rows(cut, SplitSpec.model_validate(suite["split"]), has_times=has_times)


def design_of_repeats(suite: Mapping[str, Any], dataset: str, info: DatasetInfo | None) -> str:
    # Format 1 recorded no design, and had only these two.
    redrawn = any(spec["name"] == dataset and spec.get("redraw") for spec in suite["datasets"])
    design = (info.design if info else "") or ("draws" if redrawn else "resampled")
    if design == "resampled" and not suite["split"]["shuffle"]:
        return "fixed"
    return "independent" if design == "draws" else design
