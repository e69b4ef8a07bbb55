"""The evidence for a suite's verdicts: their table, and a ranked table of methods for each dataset."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf, isnan, nan
from typing import Any

import pandas as pd

from qmlbench.reporting import wording
from qmlbench.reporting.pages.answer import verdict_in_full
from qmlbench.reporting.pages.blocks import Block, Fold, Table, Text
from qmlbench.reporting.pages.cells import table_of
from qmlbench.reporting.pages.sentences import backend_words, dataset_words, verdict_words
from qmlbench.reporting.pages.subjects import Subject
from qmlbench.reporting.statistics.arms import Series
from qmlbench.reporting.statistics.pairing import Leaderboard
from qmlbench.reporting.statistics.verdicts import Verdict, as_table
from qmlbench.reporting.view import SuiteView
from qmlbench.tasks.suite import CONSTANT

_OPEN_DATASETS = 2  # a suite with no more shows its tables unfolded
_EXACT_COLUMNS = (
    *("suite", "dataset", "setting", "method", "backend", "baseline", "metric", "score", "baseline_score"),
    *("difference", "low", "high", "verdict", "p_holm", "repeats", "circuits", "shots"),
    *("control", "control_score"),
)


def verdict_table(subjects: Sequence[Subject]) -> Table:
    """The primary comparisons."""
    rows = [row for subject in subjects for row in subject.rows + subject.across]
    shown = table_of(
        {
            "dataset": dataset_words(row),
            "setting": wording.point_words(row.setting),
            "verdict": verdict_words(row.verdict),
            "method": row.method + backend_words(row, rows),
            "metric": wording.title(row.metric),
            "score": row.scale.score_text(row.score),
            "baseline": row.scale.score_text(row.baseline_score),
            "difference": row.scale.difference_text(row.difference),
            "interval": row.scale.interval_text(row.low, row.high),
            "usual baseline": row.baseline,
            "control": row.scale.score_text(row.control_score),
            "circuits": "" if row.is_across else _circuits(row.circuits),
        }
        for row in rows
    )
    exact = as_table(rows)[list(_EXACT_COLUMNS)]
    return Table(name="verdicts", caption="Primary comparisons", frame=shown, exact=exact, folded=True)


def dataset_folds(view: SuiteView, verdicts: Sequence[Verdict]) -> Iterator[Fold]:
    """For each dataset, its primary verdicts in words and a ranked table for each judged metric."""
    own = [row for row in verdicts if row.suite == view.name and not row.is_across]
    by_dataset: dict[str, dict[str, list[Leaderboard]]] = defaultdict(lambda: defaultdict(list))
    entered = (board for board in view.leaderboards if board.entries)
    for board in sorted(entered, key=lambda board: board.criterion.scale.name):
        by_dataset[board.dataset][board.criterion.metric].append(board)
    for place, (dataset, by_metric) in enumerate(by_dataset.items(), 1):
        here = sorted((row for row in own if row.dataset == dataset), key=lambda row: row.scale.name)
        primary = [row for row in here if row.primary and not row.setting]
        blocks: list[Block] = [Text(verdict_in_full(row, primary)) for row in primary]
        for metric, points in by_metric.items():
            blocks.append(_ranked_table(f"{place}-{dataset}-{metric}", points, here))
        yield Fold(
            title=dataset,
            remark=_size(view, dataset),
            verdict=verdict_words(primary[0].verdict) if primary else "",
            blocks=blocks,
            folded=len(by_dataset) > _OPEN_DATASETS or bool(view.swept),
        )


def _ranked_table(name: str, points: Sequence[Leaderboard], verdicts: Sequence[Verdict]) -> Table:
    scale, metric = points[0].criterion.scale, wording.title(points[0].criterion.metric)
    entries = [entry for board in points for entry in _ranked(board, board.verdicts_here(verdicts))]
    reductions = {entry["saw"] for entry in entries} - {""}
    note = f'. "A part" is {min(reductions)}.' if len(reductions) == 1 else ""
    shown = table_of(
        {
            **{column: entry[column] for column in ("method", "setting", "rank")},
            metric: scale.score_text(entry["score"]),
            "SD": scale.score_text(entry["deviation"]),
            scale.name: scale.difference_text(entry["difference"]),
            "interval": scale.interval_text(entry["low"], entry["high"]),
            "verdict": entry["verdict"],
            "circuits": "" if isnan(entry["seconds"]) else _circuits(entry["circuits"]),
            "seconds": wording.number(entry["seconds"], 2),
            **{column: entry[column] for column in ("kind", "chosen")},
            "saw": "a part" if entry["saw"] and note else entry["saw"],
            "missing": entry["missing"],
        }
        for entry in entries
    )
    caption = f"Methods on {points[0].dataset}, ranked by mean {metric}{note}"
    return Table(name=name, caption=caption, frame=shown, exact=table_of(entries))


def _ranked(board: Leaderboard, verdicts: Sequence[Verdict]) -> list[dict[str, Any]]:
    chosen: dict[str, int] = {}
    for row in (row for row in verdicts if row.primary):
        chosen |= {**row.baseline_picks, **(row.picks if row.is_best_of_role else {})}
    entries: list[dict[str, Any]] = []
    for series in board.entries:
        arm, own = board.arm(series), board.verdict_on(series, verdicts)
        verdict = verdict_words(own.verdict) if own else ""
        entries.append(
            {
                "method": board.label(series),
                "setting": wording.point_words(board.point),
                "metric": board.criterion.metric,
                "score": arm.score(arm.values),
                "deviation": board.criterion.scale.deviation(list(arm.values.values())),
                **{name: getattr(own, name, nan) for name in ("difference", "low", "high")},
                "verdict": f"{verdict} (exploratory)" if own and not own.primary else verdict,
                "kind": _kind(board, series),
                "chosen": chosen.get(series.first.method, nan),
                "circuits": series.mean_cost("circuits"),
                "seconds": series.mean_cost("wall_s"),
                "saw": series.reduction,
                "missing": "; ".join(fate for _, fate in arm.what_is_missing),
            }
        )
    gains = [round(board.criterion.sign * entry["score"], 9) for entry in entries]
    for entry, gain in zip(entries, gains, strict=True):
        entry["rank"] = nan if isnan(gain) else 1 + sum(other > gain for other in gains)
    return sorted(entries, key=lambda entry: inf if isnan(entry["rank"]) else entry["rank"])


def _kind(board: Leaderboard, series: Series) -> str:
    name, trials = series.first.method, [other.first for other in board.entries]
    if name == CONSTANT:
        return "constant"
    if series.role != "control":
        return series.role
    kinds = [trial.control_kind for trial in trials if trial.control == name]
    kinds += [f"of {trial.method}" for trial in trials if name in trial.further_controls]
    return f"control {kinds[0] if kinds else ''}".strip()


def _circuits(count: float) -> str:
    if isnan(count):
        return "unknown"
    return f"{count:,.0f}" if count else ""


def _size(view: SuiteView, dataset: str) -> str:
    if (info := view.datasets.get(dataset)) is None:
        return ""
    label = (
        f", {len(info.classes)} classes" if info.classes else ", numeric label" if info.is_predicted else ""
    )
    rows = "drawn afresh" if info.design == "draws" else wording.counted(info.rows, "row")
    swept = view.trials[view.trials["dataset"] == dataset].get("features", pd.Series())
    widths = [int(width) for width in swept.dropna()] or [len(info.feature_names)]
    fewest = f"{min(widths):,} to " if min(widths) < max(widths) else ""
    return f"{rows}, {fewest}{wording.counted(max(widths), 'column')}{label}"
