"""The evidence for a suite's verdicts: their table, and a ranked table of methods for each dataset."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import inf, isnan, nan
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from qmlbench.reporting import wording
from qmlbench.reporting.pages import sentences
from qmlbench.reporting.pages.blocks import Block, Fold, Table, Text
from qmlbench.reporting.pages.cells import table_of
from qmlbench.reporting.pages.judged import JudgedSide
from qmlbench.reporting.pages.sentences import (
    difference_text,
    interval_text,
    picks_of,
    score_text,
    verdict_words,
)
from qmlbench.reporting.statistics.criteria import number
from qmlbench.reporting.statistics.pairing import Contest
from qmlbench.reporting.statistics.sides import Series
from qmlbench.reporting.view import SuiteView
from qmlbench.tasks.suite import CONSTANT

FROZEN, FROZEN_KIND = "frozen", "with its circuit frozen"  # the gradient suite's second control
_OPEN_DATASETS = 2  # a suite with no more shows its tables unfolded
_EXACT_COLUMNS = (
    *(
        "suite",
        "dataset",
        "setting",
        "method",
        "backend",
        "baseline",
        "metric",
        "score",
        "baseline_score",
        "difference",
    ),
    *("low", "high", "verdict", "p_holm", "repeats", "circuits", "shots", "control", "control_score"),
)


def verdict_table(sides: Sequence[JudgedSide]) -> Table:
    """The primary comparisons."""
    rows = [row for side in sides for row in side.rows + side.across]
    shown = table_of(
        {
            "dataset": f"mean of {wording.counted(row.repeats, 'dataset')}"
            if row.mean_ranks
            else row.dataset,
            "setting": wording.setting_words(row.setting),
            "verdict": verdict_words(row.verdict),
            "method": row.method,
            "metric": wording.title(row.metric),
            "score": score_text(row, row.score),
            "baseline": score_text(row, row.baseline_score),
            "difference": difference_text(row, row.difference),
            "interval": interval_text(row),
            "usual baseline": row.baseline,
            "control": score_text(row, row.control_score),
            "circuits": "" if row.mean_ranks else _circuits(row.circuits),
        }
        for row in rows
    )
    exact = pd.DataFrame(rows)[list(_EXACT_COLUMNS)]
    return Table(
        name="verdicts",
        caption="Primary comparisons",
        frame=shown,
        exact=exact,
        folded=True,
    )


def dataset_folds(view: SuiteView, contests: Sequence[Contest], verdicts: pd.DataFrame) -> Iterator[Fold]:
    """For each dataset, its primary verdicts in words and a ranked table for each judged metric."""
    own = [row for row in verdicts.itertuples() if row.suite == view.name and not row.mean_ranks]
    rows_at = defaultdict(list)
    for row in own:
        rows_at[row.dataset, row.stage, row.metric, row.setting].append(row)
    by_dataset: dict[str, dict[str, list[Contest]]] = defaultdict(lambda: defaultdict(list))
    entered = (contest for contest in contests if contest.entrants)
    for contest in sorted(entered, key=lambda contest: contest.criterion.censored):
        by_dataset[contest.dataset][contest.criterion.metric].append(contest)
    for place, (dataset, by_metric) in enumerate(by_dataset.items(), 1):
        primary = [row for row in own if row.dataset == dataset and row.primary and not row.setting]
        primary.sort(key=sentences.is_time)
        blocks: list[Block] = [Text(sentences.sentence(row)) for row in primary]
        for metric, points in by_metric.items():
            blocks.append(_ranked_table(f"{place}-{dataset}-{metric}", points, rows_at))
        yield Fold(
            title=dataset,
            remark=_size(view, dataset),
            verdict=verdict_words(primary[0].verdict) if primary else "",
            blocks=blocks,
            folded=len(by_dataset) > _OPEN_DATASETS or any(contest.point for contest in contests),
        )


def method_label(contest: Contest, series: Series) -> str:
    """With its backend, where it ran on several."""
    trial = series.first
    namesakes = sum(other.first.method == trial.method for other in contest.entrants)
    return f"{trial.method} on {trial.backend}" if namesakes > 1 else trial.method


def reduction_of(series: Series) -> str:
    """What the method was not given, in words."""
    return str(next(filter(None, (each.metrics.get("reduction") for each in series.records.values())), ""))


def mean_cost(series: Series, name: str) -> float:
    """Of a finished trial. NaN if it is unknown for any."""
    spent = [number(record, name) for record in series.records.values() if record.status == "ok"]
    return fmean(each or 0.0 for each in spent) if spent and None not in spent else nan


def _ranked_table(name: str, points: Sequence[Contest], rows_at: Mapping[Any, list[Any]]) -> Table:
    criterion = points[0].criterion
    entries: list[dict[str, Any]] = []
    for contest in points:
        setting = ", ".join(f"{key} {value}" for key, value in contest.point.items())
        verdicts = rows_at.get((contest.dataset, criterion.rule.stage, criterion.metric, setting), [])
        entries += [
            entry | {"setting": wording.setting_words(setting)} for entry in _ranked(contest, verdicts)
        ]
    metric = wording.title(criterion.metric)
    reductions = {entry["saw only"] for entry in entries} - {""}
    note = f". Reduced rows are {min(reductions)}." if len(reductions) == 1 else ""
    shown = table_of(
        {
            **{column: entry[column] for column in ("method", "setting", "rank")},
            metric: score_text(criterion, entry["score"]),
            "SD": "" if criterion.censored else score_text(criterion, entry["deviation"]),
            "ratio" if criterion.censored else "difference": difference_text(criterion, entry["difference"]),
            **{column: entry[column] for column in ("interval", "verdict")},
            "circuits": "" if isnan(entry["seconds"]) else _circuits(entry["circuits"]),
            "seconds": wording.number(entry["seconds"], 2),
            **{column: entry[column] for column in ("kind", "picked")},
            "rows": "reduced" if entry["saw only"] and len(reductions) == 1 else entry["saw only"],
            "missing": entry["missing"],
        }
        for entry in entries
    )
    return Table(
        name=name,
        caption=f"Methods on {points[0].dataset}, ranked by mean {metric}{note}",
        frame=shown,
        exact=table_of(entries, [column for column in entries[0] if column != "interval"]),
    )


def _ranked(contest: Contest, verdicts: Sequence[Any]) -> list[dict[str, Any]]:
    by_method = {(row.method, row.backend): row for row in verdicts}
    primary = [row for row in verdicts if row.primary]
    picks = picks_of(primary[0].baseline_picks) if primary else {}
    if len(primary) == 1 and (primary[0].method, primary[0].backend) not in _places(contest):
        picks |= picks_of(primary[0].picks)
    entries: list[dict[str, Any]] = []
    for series in contest.entrants:
        trial, side = series.first, contest.side(series)
        row, values = by_method.get((trial.method, trial.backend)), list(side.values.values())
        verdict = verdict_words(row.verdict) if row else ""
        entries.append(
            {
                "method": method_label(contest, series),
                "metric": contest.criterion.metric,
                "score": side.score(side.values),
                "deviation": stdev(values) if len(values) > 1 and not contest.criterion.censored else nan,
                **{name: getattr(row, name, nan) for name in ("difference", "low", "high")},
                "interval": interval_text(row) if row else "",
                "verdict": f"{verdict} (exploratory)" if row and not row.primary else verdict,
                "kind": _kind(contest, series),
                "picked": picks.get(trial.method, nan),
                "circuits": mean_cost(series, "circuits"),
                "seconds": mean_cost(series, "wall_s"),
                "saw only": reduction_of(series),
                "missing": "; ".join(text.removeprefix(f"{trial.method} ") for text in side.what_is_missing),
            }
        )
    gains = [round(contest.criterion.sign * entry["score"], 9) for entry in entries]
    for entry, gain in zip(entries, gains, strict=True):
        entry["rank"] = nan if isnan(gain) else 1 + sum(other > gain for other in gains)
    return sorted(entries, key=lambda entry: inf if isnan(entry["rank"]) else entry["rank"])


def _places(contest: Contest) -> set[tuple[str, str]]:
    return {(series.first.method, series.first.backend) for series in contest.entrants}


def _kind(contest: Contest, series: Series) -> str:
    name = series.first.method
    if name == CONSTANT:
        return "constant"
    if series.role != "control":
        return series.role
    kinds = [other.first.control_kind for other in contest.entrants if other.first.control == name]
    kind = kinds[0] if kinds else FROZEN_KIND if name == FROZEN else ""
    return f"control {kind}".strip()


def _circuits(count: float) -> str:
    if isnan(count):
        return "unknown"
    return f"{count:,.0f}" if count else ""


def _size(view: SuiteView, dataset: str) -> str:
    if (info := view.datasets.get(dataset)) is None:
        return ""
    label = f", {len(info.classes)} classes" if info.classes else ", numeric label" if info.metric else ""
    rows = "drawn afresh" if info.design == "draws" else wording.counted(info.rows, "row")
    swept = view.trials[view.trials["dataset"] == dataset].get("features", pd.Series())
    widths = [int(width) for width in swept.dropna()] or [len(info.feature_names)]
    fewest = f"{min(widths):,} to " if min(widths) < max(widths) else ""
    return f"{rows}, {fewest}{wording.counted(max(widths), 'column')}{label}"
