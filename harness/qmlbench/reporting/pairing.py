"""Pair each quantum method with its classical baseline and its control, seed by seed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite, log10
from statistics import fmean
from typing import Any

import numpy as np

from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.statistics import PairedDifference

_SHORTEST_TIME = 1e-9


@dataclass(frozen=True)
class Series:
    """The repeats of one method on one dataset, backend and sweep point."""

    records: Sequence[TrialRecord]

    @property
    def first(self) -> TrialRecord:
        return self.records[0]

    def values(self, metric: str, *, censored: bool = False) -> dict[int, float]:
        """By seed. A censored time that ran out of budget is a miss, so infinite."""
        found = {record.seed: record.metrics.get(metric) for record in self.records}
        found |= {
            record.seed: np.inf for record in self.records if censored and record.status == "over_budget"
        }
        numbers = {seed: float(value) for seed, value in found.items() if isinstance(value, int | float)}
        return {seed: value for seed, value in numbers.items() if isfinite(value) or (censored and value > 0)}

    def mean(self, metric: str) -> float:
        values = self.values(metric)
        return fmean(values.values()) if values else np.nan


@dataclass(frozen=True, kw_only=True)
class Pairing:
    rule: Mapping[str, Any]
    horizon: float  # the seconds budget, where a censored time that missed is counted
    one_split: bool  # every repeat has the same rows, so they say nothing of other rows
    method: Series
    baseline: Series | None
    control: Series | None

    @property
    def censored(self) -> bool:
        return self.rule["design"] == "censored"

    def scores(self, series: Series | None) -> dict[int, float]:
        """The compared values by seed: the metric, or the log10 of a time restricted to the horizon."""
        values = series.values(self.rule["metric"], censored=self.censored) if series else {}
        if not self.censored:
            return values
        return {seed: log10(min(max(time, _SHORTEST_TIME), self.horizon)) for seed, time in values.items()}

    def misses(self, series: Series | None) -> int:
        """Repeats that failed, ran out of budget or never reached the target."""
        return len(series.records) - len(series.values(self.rule["metric"])) if series else 0

    def against(self, other: Series | None) -> PairedDifference:
        ours, theirs = self.scores(self.method), self.scores(other)
        differences = np.array([ours[seed] - theirs[seed] for seed in ours if seed in theirs])
        if self.one_split and len(differences):
            differences = differences.mean(keepdims=True)
        test_rows = self.method.mean("test_rows")
        overlap = test_rows / self.method.mean("train_rows") if self.rule["design"] == "resampled" else 0.0
        step = 1 / test_rows if self.rule["metric"] == "accuracy" and test_rows > 0 else 0.0
        return PairedDifference.of(differences, overlap=overlap, step=step)


def pairings(suite: Mapping[str, Any], records: Sequence[TrialRecord]) -> Iterator[Pairing]:
    horizon, shuffled = suite["budget"]["seconds"], suite["split"]["shuffle"]
    never_varied = {spec["name"] for spec in suite["datasets"] if not (shuffled or spec["redraw"])}
    for rule in suite["verdicts"]:
        for everyone in _series_by_dataset([record for record in records if record.stage == rule["stage"]]):
            for method in everyone:
                if method.first.role not in ("quantum", "quantum-inspired") or not _takes_part(method, rule):
                    continue
                rivals = [rival for rival in everyone if _comparable(rival.first, method.first)]
                classical = [rival for rival in rivals if rival.first.role == "classical"]
                controls = [rival for rival in rivals if rival.first.method == method.first.control]
                controls.sort(key=lambda control: control.first.backend != method.first.backend)
                yield Pairing(
                    rule=rule,
                    horizon=horizon,
                    one_split=rule["design"] != "censored" and method.first.dataset in never_varied,
                    method=method,
                    baseline=_picked_by_validation(classical, rule, horizon),
                    control=next(iter(controls), None),
                )


def _series_by_dataset(records: Sequence[TrialRecord]) -> Iterator[list[Series]]:
    datasets: dict[str, dict[object, list[TrialRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        datasets[record.dataset][record.method, record.backend, frozenset(record.params.items())].append(
            record
        )
    return ([Series(repeats) for repeats in groups.values()] for groups in datasets.values())


def _takes_part(series: Series, rule: Mapping[str, Any]) -> bool:
    """A method that failed stays in. One that was skipped, or to which the metric does not apply, is out."""
    failed = all(record.status in ("error", "over_budget") for record in series.records)
    return failed or any(rule["metric"] in record.metrics for record in series.records)


def _comparable(rival: TrialRecord, method: TrialRecord) -> bool:
    return all(method.params.get(name, value) == value for name, value in rival.params.items())


def _picked_by_validation(classical: list[Series], rule: Mapping[str, Any], horizon: float) -> Series | None:
    """The best mean validation score among those that finished the most repeats. Ties go to the first."""
    timed = rule["design"] == "censored" and rule["validation"].endswith("_s")
    sign = 1 if rule["validation_higher_is_better"] else -1
    ranked = []
    for place, series in enumerate(classical):
        if values := list(series.values(rule["validation"], censored=timed).values()):
            score = np.log(np.clip(values, _SHORTEST_TIME, horizon)).mean() if timed else fmean(values)
            ranked.append((len(values), float(f"{sign * score:.9g}"), -place))
    return classical[-max(ranked)[2]] if ranked else None
