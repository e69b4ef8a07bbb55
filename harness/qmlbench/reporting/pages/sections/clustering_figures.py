"""The clustering suite's figures. One is None where the run holds nothing to draw it from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from qmlbench.records.base import Array
from qmlbench.reporting.pages import style
from qmlbench.reporting.pages.blocks import Figure
from qmlbench.reporting.view import SuiteView
from qmlbench.tasks.clustering.suite import SEARCH
from qmlbench.tasks.methods.clustering import LISTINGS

_PICTURED_METHODS = ("qc-pca", "qc", "k-means", "spectral")
_MOST_DATASETS = 3
_ITERATIONS = 10
_CURVE_REPEATS = 5  # each curve is a file to open


def assignments(view: SuiteView, trials: pd.DataFrame) -> Figure | None:
    methods = list(trials["method"].unique())
    methods = [name for name in _PICTURED_METHODS if name in methods] or methods[: len(_PICTURED_METHODS)]
    pictures = _pictures(view, trials[trials["method"].isin(methods)], "points")
    if not pictures:
        return None
    datasets = list(dict.fromkeys(dataset for dataset, _ in pictures))
    is_labelled = any("classes" in arrays for arrays in pictures.values())
    columns = ["classes", *methods] if is_labelled else methods

    def draw(canvas: Any) -> None:
        grid = canvas.subplots(len(datasets), len(columns), squeeze=False)
        for axes, column in zip(grid[0], columns, strict=True):
            axes.set_title(column)
        for row, dataset in zip(grid, datasets, strict=True):
            style.name_row(row[0], dataset)
            any_method = next(arrays for (name, _), arrays in pictures.items() if name == dataset)
            for axes, column in zip(row, columns, strict=True):
                axes.set_axis_off()
                arrays = pictures.get((dataset, column), any_method)
                if (key := "labels" if (dataset, column) in pictures else column) in arrays:
                    colours = np.array(_point_colours(arrays, key))
                    for colour in np.unique(colours):
                        axes.plot(*arrays["points"][colours == colour].T, "o", color=colour, ms=3, mew=0)

    caption = (
        "Assignments in the first repeat, on two principal components. A dot is a row, and each class or "
        "cluster has a colour. Planted outliers are grey."
    )
    return Figure(name="assignments", caption=caption, draw=draw, size=(8.0, 0.4 + 1.45 * len(datasets)))


def potential(view: SuiteView, trials: pd.DataFrame) -> Figure | None:
    pictures = _pictures(view, trials[trials["method"].str.startswith("qc-pca")], "surface")
    surfaces = {dataset: arrays for (dataset, _), arrays in pictures.items()}
    if not surfaces:
        return None
    datasets = list(surfaces)

    def draw(canvas: Any) -> None:
        grid = canvas.subplots(1, len(datasets), squeeze=False)
        for axes, dataset in zip(grid[0], datasets, strict=True):
            arrays = surfaces[dataset]
            # Away from the rows V grows without bound, which would flatten the wells.
            heights = np.minimum(arrays["surface"], arrays["surface"].min() + 2.5)
            axes.contourf(*arrays["surface_ticks"], heights, levels=12, rasterized=True)
            axes.set_axis_off()
            axes.scatter(*arrays["points"].T, c="white", s=4, linewidths=0, rasterized=True)
            axes.scatter(*arrays["starts"].T, c=style.RED, marker="X", s=70, edgecolors="white")
            axes.set_title(dataset)

    caption = (
        "QC-PCA's potential over the plane of two principal components, dark where it is low. "
        "Dots are rows, and crosses those that became the first centres."
    )
    return Figure(
        name="potential", caption=caption, draw=draw, size=(min(8.0, 4.0 * len(datasets)), 2.4), shaded=True
    )


def outliers_and_iterations(
    view: SuiteView, repeats: pd.DataFrame, shares: Mapping[str, float]
) -> Figure | None:
    if "accuracy" not in repeats or (scored := repeats.dropna(subset="accuracy")).empty:
        return None
    hardest = (
        scored.groupby("dataset", sort=False)["iterations"].mean().idxmax() if "iterations" in scored else ""
    )
    polluted = scored.assign(x=100 * scored["dataset"].map(shares)).dropna(subset="x")
    panels = {
        ("Accuracy against outliers", "outliers (% of rows)"): polluted,
        (f"Accuracy by iteration on {hardest}", "iteration"): _curves(
            view,
            scored[(scored["dataset"] == hardest) & scored.get("iterations", scored["accuracy"]).notna()],
        ),
    }
    panels = {titles: frame for titles, frame in panels.items() if len(frame)}
    if not panels:
        return None
    colours = style.colours([*LISTINGS, *scored["method"]])

    def draw(canvas: Any) -> None:
        lines = {}
        grid = canvas.subplots(1, len(panels), squeeze=False)
        for axes, ((title, label), frame) in zip(grid[0], panels.items(), strict=True):
            means = frame.pivot_table(index="x", columns="method", values="accuracy", sort=False).sort_index()
            for method, curve in means.items():
                marker = style.MARKERS[list(colours).index(method) % len(style.MARKERS)]
                (lines[method],) = axes.plot(curve, marker=marker, markersize=4, color=colours[method])
            axes.set(title=title, xlabel=label, ylabel="mean accuracy", xticks=means.index)
        canvas.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=4)

    caption = (
        f"Means over repeats, and by iteration over the first {_CURVE_REPEATS} at most. A fit that has "
        "settled keeps its last accuracy."
    )
    return Figure(name="outliers-and-iterations", caption=caption, draw=draw, size=(8.0, 3.8))


def search(view: SuiteView) -> Figure | None:
    if (trials := view.ok(SEARCH)).empty:
        return None

    def draw(canvas: Any) -> None:
        calls, success = canvas.subplots(1, 2)
        sizes = sorted(trials["items"].unique())
        calls.plot(sizes, sizes, "--", color=style.ORANGE, label="linear scan")
        for backend, rows in trials.groupby("backend", sort=False):
            calls.plot("items", "calls_per_search", "o-", data=rows, label=f"minimum search on {backend}")
            success.plot("items", "search_success", "o-", data=rows, label=f"Grover circuit on {backend}")
        if "die_success" in trials:
            success.plot(
                trials.groupby("items")["die_success"].mean(), "s:", color=style.RED, label="fair die"
            )
        success.legend()
        calls.set(yscale="log", ylabel="oracle calls per search")
        calls.legend()
        success.set(ylabel="share that found the minimum", ylim=(0, 1.05))
        for axes in (calls, success):
            axes.set(xscale="log", xlabel="items, N")
            axes.set_xticks(sizes, [f"{size:g}" for size in sizes], minor=False)
            axes.set_xticks([], minor=True)

    caption = (
        "Minimum search on random lists. Calls count Grover rounds and the look-up that checks each "
        "measurement. A scan always finds the minimum. A fair die in place of the circuit does so only "
        "on short lists."
    )
    return Figure(name="search", caption=caption, draw=draw, size=(8.0, 3.0))


def _pictures(
    view: SuiteView, trials: pd.DataFrame, needed: str
) -> dict[tuple[str, str], Mapping[str, Array]]:
    """For a few datasets, spread over the suite's."""
    trials = trials[trials["dataset"].isin(_spread_over(list(trials["dataset"])))]
    stored = {(trial.dataset, trial.method): view.arrays(trial.id) for trial in trials.itertuples()}
    return {place: arrays for place, arrays in stored.items() if needed in arrays}


def _spread_over(datasets: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(datasets))
    return distinct[:: -(-len(distinct) // _MOST_DATASETS) or 1]


def _point_colours(arrays: Mapping[str, Array], key: str) -> list[str]:
    """Clusters take colours in the order of their mean class, so that panels can be compared."""
    labels, classes = arrays[key], arrays.get("classes", arrays[key])
    inliers = classes >= 0
    order = sorted(set(labels) - {-1}, key=lambda label: _mean(classes[inliers & (labels == label)]))
    colours = style.colours(order) | {-1: "#BBBBBB"}
    return [colours[label] for label in labels]


def _mean(values: Array) -> float:
    return float(values.mean()) if values.size else np.inf


def _curves(view: SuiteView, trials: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for trial in trials[trials["seed"] < view.spec["first_seed"] + _CURVE_REPEATS].itertuples():
        if (curve := view.arrays(trial.id).get("accuracy_by_iteration")) is not None:
            rows += [
                (trial.method, step + 1, curve[min(step, len(curve) - 1)]) for step in range(_ITERATIONS)
            ]
    return pd.DataFrame(rows, columns=["method", "x", "accuracy"])
