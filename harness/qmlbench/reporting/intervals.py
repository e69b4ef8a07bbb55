"""The figure of every verdict's interval."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from qmlbench.reporting import style
from qmlbench.reporting.blocks import Figure

_LOOKS = {
    "better": (style.BLUE, "^"),
    "worse": (style.RED, "v"),
    "equivalent": (style.GREEN, "s"),
    "no_advantage": (style.RED, "<"),
    "nothing_learned": (style.GREY, "x"),
    "inconclusive": (style.GREY, "o"),
}
_MOST_ROWS = 14
_LABEL_LENGTH = 34


def interval_figure(verdicts: pd.DataFrame) -> Figure | None:
    measured = verdicts[(verdicts["repeats"] > 0) & verdicts["primary"]]
    panels = [rows for _, rows in measured.groupby(["suite", "metric"], sort=False)]
    if not panels:
        return None
    heights = [sum(_lane_height(lane) for lane in _lanes(rows).values()) + 0.05 for rows in panels]
    return Figure(
        name="verdicts",
        caption=(
            "Each mark is a primary comparison's difference from the classical baseline, with its interval "
            "at Holm's level. Right of the line favours the quantum side. The band is the margin."
        ),
        draw=partial(_draw_intervals, panels, heights),
        size=(7.0, sum(heights) + 0.58 * len(panels) + 0.4),
    )


def _lanes(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A lane for each comparison while they are few, else one for each dataset."""
    names = rows["dataset"]
    if len(rows) <= _MOST_ROWS or names.nunique() == 1:
        for column in ("method", "backend", "setting"):
            names = names + ", " + rows[column] if rows[column].nunique() > 1 else names
    lanes = dict(iter(rows.groupby(names, sort=False)))
    return dict(list(lanes.items())[: 3 * _MOST_ROWS])


def _lane_height(lane: pd.DataFrame) -> float:
    return min(0.36, 0.14 + 0.025 * len(lane))


def _draw_intervals(panels: list[pd.DataFrame], heights: list[float], canvas: Any) -> None:
    grid = canvas.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, rows in zip(grid[:, 0], panels, strict=True):
        _draw_panel(axes, rows)
    handles = [
        Line2D([], [], color=c, marker=m, label=name.replace("_", " ")) for name, (c, m) in _LOOKS.items()
    ]
    canvas.legend(handles=handles, loc="outside upper center", ncols=3)


def _draw_panel(axes: Any, rows: pd.DataFrame) -> None:
    first, lanes = rows.iloc[0], _lanes(rows)
    placed = pd.concat(
        lane.assign(y=place + np.linspace(-0.45, 0.45, len(lane) + 2)[1:-1])
        for place, lane in enumerate(lanes.values())
    )
    ends = placed[["low", "difference", "high"]].to_numpy().ravel()
    reach = 3 * max(placed["difference"].abs().max(), 2 * first["margin"])
    span = np.clip([*ends[np.isfinite(ends)], -2 * first["margin"], 2 * first["margin"]], -reach, reach)
    left, right = span.min() - 0.05 * np.ptp(span), span.max() + 0.05 * np.ptp(span)
    axes.axvspan(-first["margin"], first["margin"], color=style.GREEN, alpha=0.12, linewidth=0)
    axes.axvline(0, color="black", linewidth=0.8)
    crowded = len(placed) > 3 * len(lanes)
    for verdict, marks in placed.groupby("verdict"):
        colour, marker = _LOOKS[verdict]
        low, high = marks["low"].clip(left, right), marks["high"].clip(left, right)
        axes.hlines(marks["y"], low, high, color=colour, linewidth=0.7 if crowded else 1.4)
        axes.scatter(
            marks["difference"], marks["y"], c=colour, marker=marker, s=9 if crowded else 26, zorder=3
        )
    labels = [name if len(name) <= _LABEL_LENGTH else f"{name[: _LABEL_LENGTH - 1]}…" for name in lanes]
    axes.set_yticks(range(len(lanes)), labels)
    axes.set(
        ylim=(len(lanes) - 0.5, -0.5), xlim=(left, right) if first["higher_is_better"] else (right, left)
    )
    axes.grid(axis="y", visible=False)
    quantity = "log10 of the ratio of" if first["design"] == "censored" else "difference in"
    axes.set_title(f"{first['suite']}: {quantity} {first['metric']}", loc="left", fontweight="bold")
