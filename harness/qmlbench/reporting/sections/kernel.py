"""The kernel suite's part of a report."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import seaborn as sns

from qmlbench.records.base import Array
from qmlbench.reporting import style
from qmlbench.reporting.blocks import Block, Figure, SuiteView, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_MOST_DATASETS = 12  # in one figure; the tables hold them all
_DIAGNOSTICS = ("min_eigenvalue", "off_diagonal_spread", "target_alignment", "geometric_difference")
_COSTS = ("circuits", "shots", "wall_s", "psd_repair")
Panels = list[list[tuple[Any, Mapping[str, Array]]]]  # by dataset, then by kernel: (trial, its arrays)


def protocol(view: SuiteView) -> str:
    spec, split = view.spec, view.spec["split"]
    held_out = (
        f"{split['validation']:.0%} for validation" if split["validation"] else "cross-validation within them"
    )
    scaling = spec["scaling"]
    scaled = {"none": "left unscaled", "standard": "standardised"}.get(str(scaling), f"scaled to {scaling}")
    exceptions = f" (but for {', '.join(spec['unscaled'])})" if spec["unscaled"] else ""
    values = f"estimated from {spec['shots']:,} shots each" if spec["shots"] else "exact"
    noise = " and ".join(f"{kind} error {rate:g}" for kind, rate in spec["noise"].items() if rate)
    return (
        f"In each of {spec['repeats']} repeats, every method got the same stratified split: "
        f"{split['train']:.0%} of the rows for training, {held_out}, and the rest for testing. "
        "Features were reduced by PCA where "
        f"there were more than {spec['qubits']} and {scaled}{exceptions}, as fitted on the training rows. "
        "Bandwidth and regularisation were chosen by held-out Brier score, using at most about "
        f"{spec['tuning_rows']:,} training rows, and the chosen model was fitted on all of them. "
        f"Quantum kernel values were {values}{f', under {noise}' if noise else ''}."
    )


def blocks(view: SuiteView) -> Iterator[Block]:
    trials = view.ok("score")
    if trials.empty:
        return
    trials = _labelled(view, trials)
    shown = trials[trials["dataset"].isin(trials["dataset"].unique()[:_MOST_DATASETS])]
    lines = -(-shown["dataset"].nunique() // 3)
    yield Figure(
        name="scores",
        caption="Test accuracy: the mean and standard deviation over repeats, with each repeat as a tick",
        draw=partial(_draw_scores, shown),
        size=(8.0, 0.4 + lines * (0.7 + 0.19 * shown["kernel"].nunique())),
    )
    for metric, title in (
        ("accuracy", "Test accuracy"),
        ("brier", "Test Brier score, where lower is better"),
    ):
        yield Table(name=metric, caption=f"{title}: mean ± standard deviation", frame=_spread(trials, metric))
    yield from _stored_figures(view, trials)
    if "target_alignment" in trials:
        yield Figure(
            name="diagnostics",
            caption="Diagnostics against scores. A point is one kernel's mean on one dataset.",
            draw=partial(_draw_diagnostics, trials),
            size=(8.0, 3.0),
        )
    columns = [name for name in (*_DIAGNOSTICS, *_COSTS) if name in trials]
    medians = trials.groupby("label", sort=False)[columns].median().rename_axis("method").reset_index()
    yield Table(name="diagnostics", caption="Diagnostics and cost of a trial: medians", frame=medians)


def _labelled(view: SuiteView, trials: pd.DataFrame) -> pd.DataFrame:
    """With each method's kernel and learner apart, and its backend named where it ran on several."""
    learners = view.spec["learners"]
    kernels = [spec["name"] for spec in view.spec["methods"]] + ["separable"]
    parts = {f"{kernel}-{learner}": (kernel, learner) for kernel in kernels for learner in learners}
    several = trials.groupby("method")["backend"].transform("nunique") > 1
    place = (" on " + trials["backend"]).where(several, "")
    kernel, learner = zip(*(parts.get(name, (name, "")) for name in trials["method"]), strict=True)
    return trials.assign(label=trials["method"] + place, kernel=list(kernel) + place, learner=learner)


def _spread(trials: pd.DataFrame, metric: str) -> pd.DataFrame:
    summary = trials.groupby(["label", "dataset"], sort=False)[metric].agg(["mean", "std"])
    cells = [f"{mean:.3f}" + f" ± {std:.3f}" * (std == std) for mean, std in summary.to_numpy().tolist()]
    table = pd.Series(cells, summary.index).unstack()
    table = table.reindex(index=trials["label"].unique(), columns=trials["dataset"].unique()).fillna("")
    return table.rename_axis(index="method", columns=None).reset_index(allow_duplicates=True)


def _draw_scores(trials: pd.DataFrame, canvas: "Canvas") -> None:
    is_constant = trials["method"] == "constant"
    floors = trials[is_constant].groupby("dataset")["accuracy"].mean()
    if not is_constant.all():  # it would squeeze the others into a corner, so only the titles give it
        trials = trials[~is_constant]
    kernels = {name: line for line, name in enumerate(trials["kernel"].unique())}
    offsets = {"krr": -0.2, "svm": 0.2, "": 0.0}
    trials = trials.assign(line=trials["kernel"].map(kernels) + trials["learner"].map(offsets))
    datasets = list(trials.groupby("dataset", sort=False))
    width = min(3, len(datasets))
    for index, (name, repeats) in enumerate(datasets):
        axes = canvas.add_subplot(-(-len(datasets) // width), width, index + 1)
        axes.set_title(f"{name} ({floors[name]:.2f})" if name in floors else name)
        colours = [style.ROLE_COLOURS[role] for role in repeats["role"]]
        axes.scatter(repeats["accuracy"], repeats["line"], c=colours, marker="|", s=14, alpha=0.35)
        summary = repeats.groupby(["learner", "role", "line"])["accuracy"].agg(["mean", "std"]).reset_index()
        for learner, group in summary.groupby("learner"):
            colours = [style.ROLE_COLOURS[role] for role in group["role"]]
            reach = group["std"].fillna(0)
            axes.hlines(
                group["line"], group["mean"] - reach, group["mean"] + reach, colors=colours, linewidth=1
            )
            axes.scatter(
                group["mean"], group["line"], c=colours, marker="s" if learner == "svm" else "o", s=16
            )
        named = [] if index % width else list(kernels)
        axes.set_yticks(range(len(named)), named)
        axes.set_ylim(len(kernels) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=4)
        axes.yaxis.grid(False)
    legend = " Circles: KRR. Squares: SVM." * ("svm" in set(trials["learner"]))
    canvas.supxlabel(f"Test accuracy (in brackets, a constant predictor's).{legend}", fontsize="medium")


def _stored_figures(view: SuiteView, trials: pd.DataFrame) -> Iterator[Figure]:
    if "has_model" not in trials:
        return
    firsts = trials[trials["has_model"].eq(True)].drop_duplicates(["dataset", "kernel"])
    groups = [group for _, group in firsts.groupby("dataset", sort=False)]
    planar = [group for group in groups if len(view.datasets[group["dataset"].iloc[0]].feature_names) == 2]
    for name, chosen, draw, caption in (
        (
            "gram",
            groups[:1] + groups[1:][-1:],
            _draw_gram,
            "Training Gram matrices, with rows sorted by class",
        ),
        ("boundary", planar[:2], _draw_boundary, "Decision boundaries, with the training rows"),
    ):
        loaded = [[(trial, view.arrays(trial.id)) for trial in group[:8].itertuples()] for group in chosen]
        panels = [kept for line in loaded if (kept := [panel for panel in line if name in panel[1]])]
        if panels:
            width = max(map(len, panels))
            side = min(2.6, 7.7 / width)
            yield Figure(
                name=name,
                caption=f"{caption}, in the first repeat at the chosen settings",
                draw=partial(_draw_panels, panels, draw),
                size=(0.3 + side * width, (side + 0.25) * len(panels) + 0.25),
            )


def _draw_panels(panels: Panels, draw: Any, canvas: "Canvas") -> None:
    width = max(map(len, panels))
    for line, entries in enumerate(panels):
        for column, (trial, arrays) in enumerate(entries):
            axes = canvas.add_subplot(len(panels), width, line * width + column + 1, xticks=[], yticks=[])
            axes.set_title(trial.label, fontsize="small")
            axes.set_ylabel(trial.dataset if column == 0 else "", fontsize="small")
            draw(axes, arrays)
    if draw is _draw_gram:
        canvas.supxlabel("Dark purple to yellow: each matrix's least to its greatest entry", fontsize="small")


def _draw_gram(axes: Any, arrays: Mapping[str, Array]) -> None:
    order = np.argsort(arrays["gram_labels"], kind="stable")
    axes.imshow(arrays["gram"][np.ix_(order, order)])


def _draw_boundary(axes: Any, arrays: Mapping[str, Array]) -> None:
    surface, (across, up) = arrays["boundary"], arrays["boundary_axes"]
    colours = np.array(sns.color_palette(style.PALETTE, surface.shape[2]))
    extent = (across[0], across[-1], up[0], up[-1])
    shading = (0.65 + 0.35 * surface @ colours).clip(0, 1)
    axes.imshow(shading, origin="lower", extent=extent, aspect="auto", interpolation="bilinear")
    for label in range(1, surface.shape[2]):
        lead = surface[..., label] - np.delete(surface, label, axis=2).max(axis=2)
        axes.contour(across, up, lead, levels=[0.0], colors="black", linewidths=0.8)
    axes.scatter(*arrays["boundary_points"].T, c=colours[arrays["gram_labels"]], s=5, linewidths=0)


def _draw_diagnostics(trials: pd.DataFrame, canvas: "Canvas") -> None:
    names = [name for name in _DIAGNOSTICS[2:] if name in trials]
    means = trials.groupby(["dataset", "kernel", "role"])[[*names, "accuracy"]].mean().reset_index()
    means["gain"] = means["accuracy"] - means["dataset"].map(
        means[means["role"] == "classical"].groupby("dataset")["accuracy"].max()
    )
    against = {"target_alignment": "accuracy", "geometric_difference": "gain"}
    titles = {"accuracy": "test accuracy", "gain": "less the best classical accuracy"}
    for axes, name in zip(canvas.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        points = means.dropna(subset=[name])
        legend = "auto" if name == names[0] else False
        roles = {"hue": "role", "style": "role", "palette": style.ROLE_COLOURS}
        sns.scatterplot(points, x=name, y=against[name], ax=axes, legend=legend, **roles)
        axes.set(xlabel=name.replace("_", " "), ylabel=titles[against[name]])
