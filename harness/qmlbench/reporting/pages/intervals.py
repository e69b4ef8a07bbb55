"""The figure of a suite's primary verdicts, each with its interval."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from qmlbench.reporting import wording
from qmlbench.reporting.pages import style
from qmlbench.reporting.pages.blocks import Figure
from qmlbench.reporting.pages.sentences import dataset_words, verdict_words
from qmlbench.reporting.pages.subjects import Subject
from qmlbench.reporting.statistics.verdicts import as_table
from qmlbench.tasks.metrics import METRICS

_MOST_LANES = 40
_LANE_HEIGHT = 0.235  # inches
_GAP = "\N{EM SPACE}" * 2  # SVG would run plain spaces together
Panel = tuple[Subject, pd.DataFrame]


def interval_figure(subjects: Sequence[Subject]) -> Figure | None:
    """A sweep has figures of its own, so its points are left out."""
    panels = [(subject, lanes) for subject in subjects if len(lanes := _lanes(subject))]
    if not panels:
        return None
    heights = [_LANE_HEIGHT * (len(lanes) + 0.4) for _, lanes in panels]
    return Figure(
        name="differences",
        caption=(
            "Each primary comparison's difference from the classical baseline, with its interval. The green "
            "band is the margin of equivalence. An arrow at the edge stands for a value beyond it."
        ),
        draw=partial(_draw, panels, heights),
        size=(7.6, sum(heights) + 0.9 * len(panels) + 0.35),
    )


def draw_verdict_marks(axes: Any, rows: pd.DataFrame, places: Any, *, upright: bool) -> None:
    """Each row's difference and interval, in the colour and shape of its verdict."""
    for verdict, (colour, marker) in style.VERDICT_LOOKS.items():
        if (chosen := (rows["verdict"] == verdict).to_numpy()).any():
            marks, at = rows[chosen], np.asarray(places)[chosen]
            (axes.vlines if upright else axes.hlines)(at, marks["low"], marks["high"], color=colour, lw=1.6)
            points = (at, marks["difference"]) if upright else (marks["difference"], at)
            axes.plot(*points, marker, color=colour, markersize=5.5, zorder=3)


def verdict_legend(canvas: Any, verdicts: Iterable[str], location: str) -> None:
    given = set(verdicts)
    handles = [
        Line2D([], [], color=colour, marker=marker, markersize=5.5, label=verdict_words(verdict))
        for verdict, (colour, marker) in style.VERDICT_LOOKS.items()
        if verdict in given
    ]
    canvas.legend(handles=handles, loc=location, ncols=len(handles) if len(handles) < 6 else 3)


def _lanes(subject: Subject) -> pd.DataFrame:
    rows = [row for row in subject.rows[:_MOST_LANES] + subject.across if row.repeats and not row.setting]
    lanes = as_table(rows)
    if lanes.empty:
        return lanes
    lanes["figure"] = [row.scale.difference_text(row.difference) for row in rows]
    lanes["name"] = [style.short(dataset_words(row)) for row in rows]
    lanes["is_across"] = [row.is_across for row in rows]
    lanes["is_evidence"] = [row.is_across or row in subject.evidence for row in rows]
    # Errors in the units of different labels share no axis, until each is divided by its label's spread.
    for place, row in enumerate(rows):
        if row.metric in METRICS and METRICS[row.metric].in_label_units and len(rows) > 1:
            spread = subject.view.datasets[row.dataset].label_spread or 1.0
            lanes.loc[place, ["low", "difference", "high", "margin"]] /= spread
            lanes.loc[place, "metric"] = f"relative {row.metric}"
    return lanes


def _draw(panels: list[Panel], heights: list[float], canvas: Any) -> None:
    grid = canvas.subplots(len(panels), squeeze=False, height_ratios=heights, gridspec_kw={"hspace": 0.06})
    for axes, (subject, lanes) in zip(grid[:, 0], panels, strict=True):
        _draw_panel(axes, subject, lanes)
    verdict_legend(
        canvas, (verdict for _, lanes in panels for verdict in lanes["verdict"]), "outside lower center"
    )


def _draw_panel(axes: Any, subject: Subject, lanes: pd.DataFrame) -> None:
    places, margins = np.arange(len(lanes)), lanes["margin"]
    left, right = _limits(subject, lanes)
    axes.barh(places, 2 * margins, left=-margins, height=1, color=style.GREEN, alpha=0.13, linewidth=0)
    axes.axvline(0, color="black", linewidth=0.8)
    clipped = lanes.assign(low=lanes["low"].clip(left, right), high=lanes["high"].clip(left, right))
    draw_verdict_marks(axes, clipped, places, upright=False)
    rising = bool(lanes["higher_is_better"].iloc[0])
    for place, lane in enumerate(lanes.itertuples()):
        colour = style.VERDICT_LOOKS[lane.verdict][0]
        if not left <= lane.difference <= right:
            arrow = ">" if (lane.difference > right) == rising else "<"
            axes.plot(np.clip(lane.difference, left, right), place, arrow, color=colour, clip_on=False)
        label = f"{lane.figure}  {verdict_words(lane.verdict)}"
        axes.text(1.02, place, label, transform=axes.get_yaxis_transform(), va="center", fontsize=8.5)
        if lane.is_across:
            axes.axhline(place - 0.5, color=style.GREY, linewidth=0.6)
    axes.set_yticks(places, lanes["name"])
    axes.set(ylim=(len(lanes) - 0.5, -0.5), xlim=(left, right) if rising else (right, left))
    axes.grid(axis="y", visible=False)
    metrics = wording.listed(dict.fromkeys(map(wording.title, lanes.loc[~lanes["is_across"], "metric"])))
    quantity = subject.scale.quantity.format(metric=metrics)
    axes.set_xlabel(f"← classical ahead{_GAP}{quantity}{_GAP}{subject.role} ahead →", fontsize=8.5)
    axes.set_title(subject.name.removeprefix("the ")[:70], loc="left", fontweight="bold")
    subject.scale.label_ticks(axes.xaxis)


def _limits(subject: Subject, lanes: pd.DataFrame) -> tuple[float, float]:
    """Neither the positive control nor one very wide interval may squeeze the other marks together."""
    usual = lanes[lanes["is_evidence"]]
    usual = usual if len(usual) else lanes
    ends, margin = usual[["low", "difference", "high"]].to_numpy().ravel(), lanes["margin"].max()
    largest = usual["difference"].abs().max()
    reach = max(min(3 * max(largest, 2 * margin), subject.scale.widest_in_view), largest)
    shown = np.clip([*ends[np.isfinite(ends)], -2 * margin, 2 * margin], -reach, reach)
    return shown.min() - 0.05 * np.ptp(shown), shown.max() + 0.05 * np.ptp(shown)
