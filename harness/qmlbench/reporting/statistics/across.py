"""One verdict across a suite's datasets, and the methods' mean ranks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf
from statistics import fmean
from typing import Any

import numpy as np

from qmlbench.reporting.statistics.findings import Finding, tally
from qmlbench.reporting.statistics.paired import PairedDifference
from qmlbench.reporting.statistics.pairing import Contest

ALL_DATASETS = "all"
ACROSS_DESIGN = "datasets"
_POSITIVE_CONTROL = "positive-control"  # built for a quantum kernel to win, so it is no evidence of one


def findings_across_datasets(
    suite: Mapping[str, Any], primary: Sequence[tuple[Contest, Finding]]
) -> Iterator[Finding]:
    """One for each primary method, metric and point of a sweep that has two datasets or more."""
    groups: dict[object, dict[str, tuple[Contest, Finding]]] = defaultdict(dict)
    for contest, finding in primary:
        if not is_positive_control(suite, contest.dataset):
            fielded = (
                finding.columns["method"],
                "" if finding.picks_its_method else finding.columns["backend"],
            )
            groups[contest.criterion.rule.metric, finding.columns["setting"], fielded].setdefault(
                contest.dataset, (contest, finding)
            )
    for group in groups.values():
        if len(group) > 1:
            contests, findings = zip(*group.values(), strict=True)
            yield _pooled(contests, findings)


def is_positive_control(suite: Mapping[str, Any], dataset: str) -> bool:
    entries = (spec for spec in suite["datasets"] if spec["name"] == dataset and not spec.get("file"))
    return any((spec.get("source") or spec["name"]) == _POSITIVE_CONTROL for spec in entries)


def mean_ranks(contests: Sequence[Contest]) -> dict[str, float]:
    """Each method's mean place, best first, among those that took part on every dataset. Ties share one."""
    by_dataset = [_mean_gains(contest) for contest in contests]
    names = [name for name in by_dataset[0] if all(name in gains for gains in by_dataset)]
    gains = np.array([[each[name] for name in names] for each in by_dataset]).round(9)
    beaten_by = (gains[:, None, :] > gains[:, :, None]).sum(axis=2)
    tied_with = (gains[:, None, :] == gains[:, :, None]).sum(axis=2)
    ranks = (beaten_by + (tied_with + 1) / 2).mean(axis=0)
    return dict(sorted(zip(names, map(float, ranks), strict=True), key=lambda entry: entry[1]))


def _mean_gains(contest: Contest) -> dict[str, float]:
    """By method, on the first of its backends. One that never finished comes last."""
    gains: dict[str, float] = {}
    for series in contest.entrants:
        values = contest.side(series).values.values()
        gains.setdefault(series.first.method, contest.criterion.sign * fmean(values) if values else -inf)
    return gains


def _pooled(contests: Sequence[Contest], findings: Sequence[Finding]) -> Finding:
    """Datasets are the units. Scores in a label's own units are first divided by that label's spread."""
    first, scales = findings[0], [1 / contest.criterion.unit for contest in contests]

    def column(name: str) -> list[Any]:
        return [finding.columns[name] for finding in findings]

    def joined(name: str) -> str:
        parts = (part for text in column(name) for part in text.split(", ") if part)
        return ", ".join(dict.fromkeys(parts))

    def mean_score(name: str) -> float:
        scores = np.multiply(column(name), scales)
        return float(np.exp(np.log(scores).mean()) if contests[0].criterion.censored else scores.mean())

    metric = joined("metric").replace(", ", " or ")
    baselines = Counter(filter(None, column("baseline")))
    missing = (
        f"{each.columns['dataset']}: {each.columns['missing']}" for each in findings if not each.is_complete
    )
    columns = {
        **{
            name: first.columns[name] for name in ("method", "role", "primary", "setting", "higher_is_better")
        },
        **{name: joined(name) for name in ("backend", "stage", "absent_rivals")},
        **{name: mean_score(name) for name in ("score", "baseline_score")},
        **{name: sum(column(name)) for name in ("misses", "baseline_misses")},
        "dataset": ALL_DATASETS,
        "design": "censored" if contests[0].criterion.censored else ACROSS_DESIGN,
        "metric": metric if set(scales) == {1.0} else f"relative {metric}",
        "margin": float(np.multiply(column("margin"), scales).min()),
        "baseline": max(baselines, key=baselines.__getitem__, default=""),
        "baseline_picks": tally(baselines),
        "missing": "; ".join(missing),
        "mean_ranks": ", ".join(f"{name} {rank:.1f}" for name, rank in mean_ranks(contests).items()),
    }
    return Finding(
        columns=columns,
        point=first.point,
        difference=_mean_over_datasets([finding.difference for finding in findings], scales),
        over_strongest=_mean_over_datasets([finding.over_strongest for finding in findings], scales),
        strongest="each dataset's strongest rival",
        widest=max(finding.widest for finding in findings),
        quantum_failed=any(finding.quantum_failed for finding in findings),
        classical_failed=any(finding.classical_failed for finding in findings),
        classical_missed_target=any(finding.classical_missed_target for finding in findings),
        nothing_learned=all(finding.nothing_learned for finding in findings),
    )


def _mean_over_datasets(differences: Sequence[PairedDifference], scales: Sequence[float]) -> PairedDifference:
    measured = [each.times(scale) for each, scale in zip(differences, scales, strict=True) if each.repeats]
    across = PairedDifference.of(np.array([each.mean for each in measured]))
    # Datasets that agree by luck cannot make the mean more certain than their own errors allow.
    own_errors = [each.error for each in measured if each.freedom >= 1]
    least_error = float(np.linalg.norm(own_errors)) / max(1, len(measured))
    least_reach = float(np.linalg.norm([each.least_reach for each in measured])) / max(1, len(measured))
    return replace(across, error=max(across.error, least_error), least_reach=least_reach)
