"""Score against cost, for every suite."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from qmlbench.reporting import style
from qmlbench.reporting.blocks import Block, Figure, SuiteView, Table

_METHOD = ["method", "backend", "role"]


def cost_blocks(views: list[SuiteView]) -> Iterator[Block]:
    panels = [panel for view in views if (panel := _typical_costs(view)) is not None]
    if not panels:
        return
    yield Figure(
        name="score-against-cost",
        caption=(
            "Each mark is the median over datasets of a method's mean, for the methods that ran on every "
            "dataset. Seconds are what the simulator spent, tuning included; circuits are what hardware "
            "would have to run."
        ),
        draw=partial(_draw_costs, panels),
        size=(7.5, 2.2 * len(panels) + 0.4),
    )
    yield Table(name="marks", caption="Every mark of the figure", frame=pd.concat(panels, ignore_index=True))


def _typical_costs(view: SuiteView) -> pd.DataFrame | None:
    """Medians, because one dataset such as the positive control would carry a mean."""
    for rule in view.spec["verdicts"]:
        judged = Counter(info.metric for info in view.datasets.values())
        trials, metric = (
            view.ok(rule["stage"]),
            rule["metric"] or max(judged, key=judged.__getitem__, default=""),
        )
        if rule["design"] == "censored" or metric not in trials:
            continue
        scored = trials[(trials["method"] != "constant") & trials[metric].notna()].assign(
            score=trials[metric]
        )
        means = scored.groupby([*_METHOD, "dataset"], sort=False)[["score", "wall_s", "circuits"]].mean()
        methods = means.groupby(_METHOD, sort=False)
        # A median over fewer, perhaps easier, datasets could not stand beside the others.
        typical = methods.median()[methods.size() == scored["dataset"].nunique()].reset_index()
        if len(typical):
            named = typical.assign(suite=view.name, metric=metric)
            return named[["suite", *_METHOD, "metric", "score", "wall_s", "circuits"]]
    return None


def _draw_costs(panels: list[pd.DataFrame], canvas: Any) -> None:
    grid = canvas.subplots(len(panels), 2, squeeze=False, sharey="row")
    roles: dict[str, Any] = {}
    for pair, methods in zip(grid, panels, strict=True):
        for axes, cost, label in zip(pair, ("wall_s", "circuits"), ("seconds", "circuits"), strict=True):
            spenders = methods[methods[cost] > 0]
            if spenders.empty:
                axes.text(0.5, 0.5, f"no {label}", transform=axes.transAxes, ha="center", color=style.GREY)
                axes.set_xticks([])
                continue
            for role, marks in spenders.groupby("role", sort=False):
                marker = style.MARKERS[list(style.ROLE_COLOURS).index(role)]
                colour = style.ROLE_COLOURS[role]
                roles[role] = axes.scatter(marks[cost], marks["score"], c=colour, marker=marker, s=28)
            axes.set(xscale="log", xlabel=f"{label} per trial")
            axes.set_xlim(spenders[cost].min() / 1.5, spenders[cost].max() * 4)
            _name_marks(axes, spenders, cost, float(np.ptp(methods["score"])))
        pair[0].set_ylabel(methods["metric"].iloc[0])
        pair[0].margins(y=0.12)
        pair[0].set_title(methods["suite"].iloc[0], loc="left", fontweight="bold")
    canvas.legend(roles.values(), roles.keys(), loc="outside upper center", ncols=max(1, len(roles)))


def _name_marks(axes: Any, marks: pd.DataFrame, cost: str, height: float) -> None:
    """Name each mark that has room to its right, where the name covers no other."""
    x = np.log(marks[cost].to_numpy()) / np.ptp(np.log(axes.get_xlim()))
    y = marks["score"].to_numpy() / (height or 1)
    for at, (name, *place) in enumerate(marks[["method", cost, "score"]].itertuples(index=False)):
        in_the_way = (x - x[at] > -0.01) & (x - x[at] < 0.02 * len(name) + 0.04) & (abs(y - y[at]) < 0.08)
        if in_the_way.sum() == 1:
            axes.annotate(name[:24], place, (6, -2.5), textcoords="offset points", fontsize=7.5)
