"""One verdict across a suite's datasets, and the methods' mean ranks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf
from statistics import fmean

import numpy as np

from qmlbench.reporting.statistics.estimates import Estimate
from qmlbench.reporting.statistics.paired import PairedDifference
from qmlbench.reporting.statistics.pairing import Leaderboard
from qmlbench.reporting.statistics.verdicts import Verdict

ALL_DATASETS = "all"
ACROSS_DESIGN = "datasets"


def estimates_across_datasets(primary: Sequence[tuple[Leaderboard, Estimate]]) -> Iterator[Estimate]:
    """One for each primary method, metric and point of a sweep that has two datasets or more."""
    groups: dict[object, dict[str, tuple[Leaderboard, Estimate]]] = defaultdict(dict)
    for board, estimate in primary:
        if not board.is_positive_control:
            facts = estimate.facts
            judged = facts.method, "" if facts.is_best_of_role else facts.backend
            group = groups[board.criterion.rule.metric, frozenset(facts.setting.items()), judged]
            group.setdefault(board.dataset, (board, estimate))
    for group in groups.values():
        if len(group) > 1:
            yield _pooled(*zip(*group.values(), strict=True))


def mean_ranks(boards: Sequence[Leaderboard]) -> dict[str, float]:
    """Each method's mean place, best first, among those that took part on every dataset. Ties share one."""
    by_dataset = [_mean_gains(board) for board in boards]
    names = [name for name in by_dataset[0] if all(name in gains for gains in by_dataset)]
    gains = np.array([[each[name] for name in names] for each in by_dataset]).round(9)
    beaten_by = (gains[:, None, :] > gains[:, :, None]).sum(axis=2)
    tied_with = (gains[:, None, :] == gains[:, :, None]).sum(axis=2)
    ranks = (beaten_by + (tied_with + 1) / 2).mean(axis=0)
    return dict(sorted(zip(names, map(float, ranks), strict=True), key=lambda entry: entry[1]))


def _mean_gains(board: Leaderboard) -> dict[str, float]:
    """By method, on the first of its backends. One that never finished comes last."""
    gains: dict[str, float] = {}
    for series in board.entries:
        values = board.arm(series).values.values()
        gains.setdefault(series.first.method, board.criterion.sign * fmean(values) if values else -inf)
    return gains


def _pooled(boards: Sequence[Leaderboard], estimates: Sequence[Estimate]) -> Estimate:
    """Datasets are the units. Scores in a label's own units are first divided by that label's spread."""
    factors = [1 / board.criterion.unit for board in boards]
    return Estimate(
        facts=_pooled_facts([estimate.facts for estimate in estimates], factors, mean_ranks(boards)),
        difference=_mean_over_datasets([estimate.difference for estimate in estimates], factors),
        over_strongest=_mean_over_datasets([estimate.over_strongest for estimate in estimates], factors),
        strongest="each dataset's strongest rival",
        widest=max(estimate.widest for estimate in estimates),
        incomplete=next(filter(None, (estimate.incomplete for estimate in estimates)), ""),
        baseline_missed_target=any(estimate.baseline_missed_target for estimate in estimates),
        nothing_learned=all(estimate.nothing_learned for estimate in estimates),
    )


def _pooled_facts(rows: Sequence[Verdict], factors: Sequence[float], ranks: dict[str, float]) -> Verdict:
    first = rows[0]
    metric = " or ".join(_distinct(row.metric for row in rows))
    baselines = dict(Counter(row.baseline for row in rows if row.baseline).most_common())

    def rescaled(name: str) -> list[float]:
        return [getattr(row, name) * factor for row, factor in zip(rows, factors, strict=True)]

    return Verdict(
        suite=first.suite,
        dataset=ALL_DATASETS,
        method=first.method,
        role=first.role,
        primary=first.primary,
        setting=first.setting,
        higher_is_better=first.higher_is_better,
        backend=tuple(_distinct(name for row in rows for name in row.backend)),
        stage=", ".join(_distinct(row.stage for row in rows)),
        design="censored" if first.design == "censored" else ACROSS_DESIGN,
        metric=metric if set(factors) == {1.0} else f"relative {metric}",
        margin=min(rescaled("margin")),
        score=first.scale.mean(rescaled("score")),
        baseline=next(iter(baselines), ""),
        baseline_picks=baselines,
        baseline_score=first.scale.mean(rescaled("baseline_score")),
        misses=sum(row.misses for row in rows),
        baseline_misses=sum(row.baseline_misses for row in rows),
        missing="; ".join(f"{row.dataset}: {row.missing}" for row in rows if not row.is_complete),
        absent_rivals=_distinct(name for row in rows for name in row.absent_rivals),
        mean_ranks=ranks,
    )


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _mean_over_datasets(
    differences: Sequence[PairedDifference], factors: Sequence[float]
) -> PairedDifference:
    measured = [each.times(factor) for each, factor in zip(differences, factors, strict=True) if each.repeats]
    across = PairedDifference.of(np.array([each.mean for each in measured]))
    # Datasets that agree by luck cannot make the mean more certain than their own errors allow.
    own_errors = [each.error for each in measured if each.freedom >= 1]
    least_error = float(np.linalg.norm(own_errors)) / max(1, len(measured))
    least_reach = float(np.linalg.norm([each.least_reach for each in measured])) / max(1, len(measured))
    return replace(across, error=max(across.error, least_error), least_reach=least_reach)
