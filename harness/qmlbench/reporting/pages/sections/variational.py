"""The variational suite's part of a report."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from qmlbench.reporting.pages import style
from qmlbench.reporting.pages.blocks import Block, Figure, Table, Text
from qmlbench.reporting.view import SuiteView

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

STUDY_SEEDS = 5
_PANELS_ACROSS = 4
_COSTS = ("parameters", "steps", "circuits", "shots", "wall_s")


def protocol(view: SuiteView) -> str:
    if view.spec["protocol"] == "usual":
        return ""
    return (
        "As in Bowles, Ahmed and Schuld (2024), each model's whole grid was searched by unshuffled, "
        "stratified five-fold cross-validation on the training rows. The first candidate of highest "
        f"accuracy was refitted on all of them with {STUDY_SEEDS} seeds, and scored on the test rows. "
        "Verdicts rest on one further refit."
    )


def blocks(view: SuiteView) -> Iterator[Block]:
    trials = view.ok("train")
    if trials.empty:
        return
    if "published_accuracy" in trials and "features" in trials:
        yield from _beside_the_study(beside_published(trials))
    if "steps" in trials:
        trained = trials[trials["steps"].notna()].groupby("method", sort=False)
        medians = trained[[name for name in _COSTS if name in trials]].median()
        medians["share converged"] = trained["converged"].agg(lambda flags: flags.astype(float).mean())
        caption = "The chosen model's size and steps, and the cost of its whole trial: medians"
        yield Table(name="training", caption=caption, frame=medians.reset_index())


def beside_published(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each score that the study published, with ours, and whether the two agree.

    They agree if they differ by at most two standard errors. The error joins that of one accuracy on so few
    test rows with those of the two means over seeds.
    """
    scored = trials[trials["published_accuracy"].notna()].drop_duplicates(["dataset", "method", "features"])
    ours, published = scored["seeds_accuracy"].astype(float), scored["published_accuracy"].astype(float)
    middle = (ours + published) / 2
    over_seeds = (scored["seeds_deviation"] ** 2 + scored["published_deviation"] ** 2) / STUDY_SEEDS
    error = np.sqrt((middle * (1 - middle) / scored["test_rows"] + over_seeds).astype(float))
    return (
        scored[["dataset", "method", "role", "features"]]
        .assign(
            ours=ours, published=published, standard_error=error, agrees=(ours - published).abs() <= 2 * error
        )
        .astype({"features": int})
    )


def study_figure(scores: pd.DataFrame) -> Figure:
    """From `beside_published`."""
    lines = -(-(scores["method"].nunique() + 1) // _PANELS_ACROSS)
    return Figure(
        name="beside-published",
        caption="Mean test accuracy against the number of features: ours (solid) and published (dashed)",
        draw=partial(_draw_study, scores),
        size=(8.0, 0.4 + 1.7 * lines),
    )


def _beside_the_study(scores: pd.DataFrame) -> Iterator[Block]:
    yield Text(
        f"{scores['agrees'].sum()} of {len(scores)} scores agree with the published ones within two standard "
        "errors. Our models lack three quirks of the study's code, which bear on metric-learner, "
        "projected-kernel and kitchen-sinks."
    )
    yield study_figure(scores)
    if not scores["agrees"].all():
        differing = scores[~scores["agrees"]].drop(columns=["role", "agrees"])
        yield Table(name="differing", caption="The scores that do not agree", frame=differing)
    means = scores.groupby("method", sort=False)[["ours", "published", "agrees"]].mean()
    frame = means.rename(columns={"agrees": "share that agree"}).sort_values("ours", ascending=False)
    yield Table(name="means", caption="Mean test accuracy over the study's tables", frame=frame.reset_index())


def _draw_study(scores: pd.DataFrame, canvas: "Canvas") -> None:
    by_method, colours = scores.groupby("method", sort=False), style.colours(scores["dataset"])
    lines = -(-(len(by_method) + 1) // _PANELS_ACROSS)
    panels = canvas.subplots(lines, _PANELS_ACROSS, sharey=True, squeeze=False).ravel()
    for axes, (method, rows) in zip(panels, by_method, strict=False):
        for dataset, curve in rows.sort_values("features").groupby("dataset", sort=False):
            look = {"color": colours[dataset], "marker": "o", "markersize": 3}
            axes.plot(curve["features"], curve["ours"], label=dataset, **look)
            axes.plot(
                curve["features"], curve["published"], "--", linewidth=0.9, markerfacecolor="white", **look
            )
        axes.set_title(str(method))
        axes.xaxis.get_major_locator().set_params(integer=True)
    for axes in panels[len(by_method) :]:
        axes.set_axis_off()
    panels[len(by_method)].legend(*panels[0].get_legend_handles_labels(), loc="center")
    canvas.supxlabel("Features", fontsize="medium")
    canvas.supylabel("Test accuracy", fontsize="medium")
