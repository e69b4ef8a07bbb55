"""The annealing suite's figures."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from qmlbench.reporting.pages import style
from qmlbench.reporting.pages.blocks import Figure
from qmlbench.reporting.view import SuiteView
from qmlbench.reporting.wording import title
from qmlbench.tasks.methods.kans import ON_A_SAMPLER, RACED

_COLUMNS = 4
_MOST_PANELS = 12
_MILLISECONDS = 1000
_TIME = "time to loss (ms)"


def finished(view: SuiteView, stage: str) -> pd.DataFrame:
    """The trials that ran, with `entrant`, which names the solver too where there are several."""
    trials = view.trials[(view.trials["stage"] == stage) & view.trials["status"].isin(["ok", "over_budget"])]
    annealed = trials["method"].isin(ON_A_SAMPLER)
    plain = ~annealed | (trials.loc[annealed, "backend"].nunique() < 2)
    return trials.assign(entrant=trials["method"].where(plain, trials["method"] + " on " + trials["backend"]))


def raced(view: SuiteView, stage: str) -> pd.DataFrame:
    """The finished trials that raced to the loss target. Running out of budget is a miss."""
    trials = finished(view, stage)
    if "time_to_loss_s" not in trials:
        return trials[:0]
    trials = trials[trials["method"].isin(list(RACED)) | trials["time_to_loss_s"].notna()]
    return trials.assign(
        time_to_loss_s=trials["time_to_loss_s"].astype(float).fillna(np.inf),
        reached=trials["reached"].astype(float).fillna(0.0),
    )


def times_to_loss(train: pd.DataFrame) -> Figure:
    datasets, entrants = (
        list(train.groupby("dataset", sort=False))[:_MOST_PANELS],
        list(train["entrant"].unique()),
    )

    def draw(figure: Any) -> None:
        for axes, (dataset, trials) in zip(
            _panels(figure, len(datasets), sharey=True), datasets, strict=True
        ):
            times, rows = trials["time_to_loss_s"] * _MILLISECONDS, trials["entrant"].map(entrants.index)
            hit = np.isfinite(times)
            for role in trials.loc[hit, "role"].unique():
                own = hit & (trials["role"] == role)
                look = {"color": style.ROLE_COLOURS[role], "markersize": 3.5, "alpha": 0.7, "label": role}
                axes.plot(times[own], rows[own], style.ROLE_MARKERS[role], **look)
            for row, count in rows[~hit].value_counts().items():
                place = axes.get_yaxis_transform()
                axes.text(
                    1, row - 0.15, f"{count} missed", transform=place, ha="right", size=8, color=style.RED
                )
            axes.set(title=dataset, xlabel=_TIME, xscale="log" if hit.any() else "linear")
            axes.set(yticks=range(len(entrants)), yticklabels=entrants, ylim=(len(entrants) - 0.5, -0.8))
        style.shared_legend(figure)

    caption = "Time to the shared loss target, set-up included: a mark for each repeat that reached it."
    height = 0.3 + _rows(len(datasets)) * (0.9 + 0.24 * len(entrants))
    return Figure(name="time-to-loss", caption=caption, draw=draw, size=(8, height))


def curves(view: SuiteView, train: pd.DataFrame) -> Figure | None:
    first = train[train["seed"] == view.spec["first_seed"]].drop_duplicates(["dataset", "entrant"])
    stored = {trial: arrays for trial in first["id"] if "curve_s" in (arrays := view.arrays(trial))}
    datasets = list(first[first["id"].isin(list(stored))].groupby("dataset", sort=False))[:_MOST_PANELS]
    looks = _looks(view)

    def draw(figure: Any) -> None:
        for axes, (dataset, trials) in zip(_panels(figure, len(datasets)), datasets, strict=True):
            target = trials["loss_target"].iloc[0]
            for trial, entrant in zip(trials["id"], trials["entrant"], strict=True):
                times, losses = stored[trial]["curve_s"] * _MILLISECONDS, stored[trial]["curve_loss"] / target
                axes.plot(times, np.minimum.accumulate(losses), drawstyle="steps-post", **looks[entrant])
            axes.axhline(1, color="black", linestyle=":", linewidth=1)
            axes.set(title=dataset, xlabel="time (ms)", xscale="log", yscale="log")
            axes.set_ylim(max(axes.get_ylim()[0], 0.01), min(axes.get_ylim()[1], 30))
        figure.supylabel("best loss / target", size=9.5)
        _legend(figure, looks, (entrant for _, trials in datasets for entrant in trials["entrant"]))

    caption = "Training loss against time in the first repeat. The dotted line is the target."
    size = (8, 0.6 + 2.3 * _rows(len(datasets)))
    return Figure(name="loss-curves", caption=caption, draw=draw, size=size) if datasets else None


def sweeps(view: SuiteView) -> Figure | None:
    panels = [
        (column, dataset, trials)
        for stage, column in (("rows", "rows"), ("degrees", "degree"))
        for dataset, trials in raced(view, stage).groupby("dataset", sort=False)
    ][:_COLUMNS]
    looks = _looks(view)

    def draw(figure: Any) -> None:
        grid = figure.subplots(2, len(panels), sharex="col", squeeze=False)
        for (upper, lower), (column, dataset, trials) in zip(grid.T, panels, strict=True):
            score = _score(trials)
            for entrant, own in trials.groupby("entrant", sort=False):
                medians = own.groupby(column)[["time_to_loss_s", score]].median()
                _plot_times(upper, medians.index, medians["time_to_loss_s"], looks[entrant])
                lower.plot(medians.index, medians[score], **looks[entrant])
            upper.set(title=dataset, ylabel=_TIME)
            scale = {"xscale": "log"} if column == "rows" else {"xticks": trials[column].unique()}
            lower.set(xlabel=column, ylabel=f"test {title(score)}", **scale)
        _legend(figure, looks, (entrant for *_, trials in panels for entrant in trials["entrant"]))

    caption = "Median time and quality against training rows and curve degree. A cross at the top is a miss."
    return Figure(name="sweeps", caption=caption, draw=draw, size=(8, 4.4)) if panels else None


def rounds(view: SuiteView, retrain: pd.DataFrame) -> Figure | None:
    stored = {trial: arrays for trial in retrain["id"] if "round_s" in (arrays := view.arrays(trial))}
    if not stored:
        return None
    panels = list(retrain[retrain["id"].isin(list(stored))].groupby(["dataset", "scenario"], sort=False))[
        :_COLUMNS
    ]
    looks = _looks(view)

    def draw(figure: Any) -> None:
        grid = figure.subplots(2, len(panels), sharex=True, squeeze=False)
        for (upper, lower), (names, trials) in zip(grid.T, panels, strict=True):
            for entrant, own in trials.groupby("entrant", sort=False):
                times, scores = (
                    np.median([stored[each][name] for each in own["id"]], axis=0)
                    for name in ("round_s", "round_score")
                )
                numbers = np.arange(1, len(times) + 1)
                _plot_times(upper, numbers, times, looks[entrant])
                lower.plot(numbers, scores, **looks[entrant])
            upper.set(title=", ".join(names), ylabel=_TIME)
            lower.set(xlabel="round", ylabel=f"test {title(_score(trials))}")
            lower.locator_params(axis="x", integer=True)
        _legend(figure, looks, retrain["entrant"])

    caption = (
        "Retraining as new rows arrive: median time to each round's target, and the quality that results."
    )
    return Figure(name="retraining", caption=caption, draw=draw, size=(8, 4.4))


def _plot_times(axes: Any, places: Any, seconds: Any, look: dict[str, Any]) -> None:
    places, hit = np.asarray(places), np.isfinite(np.asarray(seconds))
    axes.plot(places, np.where(hit, seconds, np.nan) * _MILLISECONDS, **look)
    if hit.any():
        axes.set_yscale("log")
    if not hit.all():
        top = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot(places[~hit], np.ones((~hit).sum()), "x", color=look["color"], **top)


def _score(trials: pd.DataFrame) -> str:
    recorded = (name for name in ("accuracy", "r2") if name in trials and trials[name].notna().any())
    return next(recorded, "loss")


def _looks(view: SuiteView) -> dict[str, dict[str, Any]]:
    """One colour and marker for each entrant, the same in all figures."""
    names = [
        name for stage in ("train", "rows", "degrees", "retrain") for name in raced(view, stage)["entrant"]
    ]
    looks: dict[str, dict[str, Any]] = {}
    for place, name in enumerate(dict.fromkeys(name for name in names if name != "constant")):
        turn, index = divmod(place, len(style.MARKERS))  # which stops short of the palette's faint yellow
        looks[name] = {"color": style.PALETTE[index], "marker": style.MARKERS[index], "markersize": 3.5}
        looks[name] |= {"linewidth": 1.2, "linestyle": ("-", "--", ":")[turn % 3]}
    return looks | {"constant": {"color": style.GREY}}


def _legend(figure: Any, looks: dict[str, dict[str, Any]], entrants: Iterable[str]) -> None:
    handles = [Line2D([], [], label=name, **looks[name]) for name in dict.fromkeys(entrants)]
    figure.legend(handles=handles, loc="outside lower center", ncols=min(5, len(handles)))


def _rows(panels: int) -> int:
    return -(-panels // _COLUMNS)


def _panels(figure: Any, count: int, **sharing: bool) -> list[Any]:
    grid = figure.subplots(_rows(count), -(-count // _rows(count)), squeeze=False, **sharing).ravel()
    for spare in grid[count:]:
        spare.remove()
    return list(grid[:count])
