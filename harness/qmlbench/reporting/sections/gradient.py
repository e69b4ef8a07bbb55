"""The gradient suite's part of a report."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qmlbench.records.base import Array
from qmlbench.reporting import style
from qmlbench.reporting.blocks import Block, Figure, SuiteView, Table, Text

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_FEW_STEPS = 50
_GROUPS = ("encoder", "quantum", "head")
_COLOURS = {
    "adjoint": style.BLUE,
    "parameter-shift": style.GREEN,
    "central-difference": style.PURPLE,
    "spsa": style.RED,
    "separable": style.SKY,
    "mlp": style.ORANGE,
}
_MARKERS = dict(zip(_COLOURS, style.MARKERS, strict=False))
_TIMES = {"per_gradient_s": "seconds a gradient", "per_circuit_s": "seconds a circuit"}
# Exact methods follow one curve against circuits, so each is drawn narrower than the one beneath it.
_WIDTHS = {"adjoint": 5.0, "parameter-shift": 2.8, "central-difference": 1.0}
Curves = list[tuple[Any, Mapping[str, Array]]]  # (trial, its arrays)


def protocol(view: SuiteView) -> str:
    spec, stages = view.spec, set(view.trials["stage"])
    split, training, budget = spec["split"], spec["training"], spec["budget"]
    noise = " and ".join(f"{kind} error {rate:g}" for kind, rate in spec["noise"].items() if rate)
    values = f"estimated from {spec['shots']:,} shots each" if spec["shots"] else "exact"
    sentences = {
        "train": f"In each of {spec['repeats']} repeats, every method got the same stratified split "
        f"({split['train']:.0%} training, {split['validation']:.0%} validation) with standardised features, "
        f"reduced by PCA where there were more than {training['max_features']}. The hybrid network "
        f"({training['qubits']} qubits, depth {training['depth']}) and its twin without CNOTs were trained "
        f"by Adam on the Brier loss until {budget['circuits']:,} circuits were spent, tuning included. Their "
        "learning rate, and the penalty of logistic regression and of an MLP with no fewer parameters, were "
        f"each chosen from {budget['candidates']} values by validation Brier score.",
        "cost": "Circuits were counted as backends ran them; adjoint differentiation, which hardware "
        "cannot do, is charged what parameter shift needs. Jacobians were checked against complex-step "
        "differentiation.",
        "plateau": "Gradient variance was taken over uniformly random angles.",
        "replica": "The replica took plain gradient steps by parameter shift on its suite's rows.",
    }
    ending = f"Expectations were {values}{f', under {noise}' if noise else ''}"
    ending += ", except in the sweep over shots." if "shots" in stages else "."
    return " ".join([*(text for stage, text in sentences.items() if stage in stages), ending])


def blocks(view: SuiteView) -> Iterator[Block]:
    for stage, show in {"train": _training, "descent": _descent, "cost": _cost, "replica": _replica}.items():
        if len(trials := view.ok(stage)):
            yield from show(view, trials)
    if len(trials := view.ok("shots")):
        caption = "Error of a Jacobian's entries against shots. Above the dotted line it exceeds their size."
        yield Figure(name="shots", caption=caption, draw=partial(_draw_shots, trials), size=(6.0, 3.2))
    if len(trials := view.ok("plateau")):
        caption = (
            "Variance of one derivative over random angles, with its standard error. A falling straight "
            "line is a barren plateau. The global observable is Z on every qubit, and the local one is Z on "
            "the first."
        )
        yield Figure(name="plateau", caption=caption, draw=partial(_draw_plateau, trials), size=(6.0, 3.2))


def _training(view: SuiteView, trials: pd.DataFrame) -> Iterator[Block]:
    groups = trials.groupby(["dataset", "method", "backend"], sort=False)
    shown = [name for name in ("brier", "parameters", "steps", "circuits", "wall_s") if name in trials]
    table = groups["accuracy"].agg(accuracy="mean", sd="std").join(groups[shown].mean()).reset_index()
    caption = "Training under one circuit budget: test scores and cost, as means over repeats"
    yield Table(name="training", caption=caption, frame=table)
    hybrid = table[table["method"] == "hybrid"]
    if len(hybrid) and len(starved := hybrid.loc[hybrid["steps"] < _FEW_STEPS, "dataset"].unique()):
        yield Text(
            f"On {', '.join(starved)} the budget paid for under {_FEW_STEPS} steps, so the hybrid network's "
            "score says more about the budget than about the model."
        )


def _descent(view: SuiteView, trials: pd.DataFrame) -> Iterator[Block]:
    if curves := _stored(view, trials, "curve_loss"):
        trained, dataset = view.ok("train"), trials["dataset"].iloc[0]
        same_splits = trained[(trained["dataset"] == dataset) & trained["seed"].isin(trials["seed"])]
        logistic = same_splits.loc[same_splits["method"] == "logistic", "loss"].mean()
        yield Figure(
            name="descent",
            caption=f"Training loss on {dataset} under one circuit budget. Both axes count all candidates.",
            draw=partial(_draw_descent, curves, logistic),
        )


def _cost(view: SuiteView, trials: pd.DataFrame) -> Iterator[Block]:
    deepest = trials["depth"].max()
    yield Figure(
        name="cost",
        caption=f"Time at depth {deepest:.0f}, by backend. A line ends where its budget did. "
        "Adjoint's time is divided among the circuits that it stands in for.",
        draw=partial(_draw_cost, trials[trials["depth"] == deepest]),
        size=(8.0, 4.0),
    )
    every = view.trials[view.trials["stage"] == "cost"]
    tally = {status: every["status"] == status for status in ("ok", "over_budget", "skipped")}
    groups = every.assign(**tally).groupby(["method", "backend"], sort=False)
    errors = [name for name in ("max_error", "tolerance", "relative_error") if name in every]
    table = groups[list(tally)].sum().join(groups[errors].max())
    yield Table(
        name="gradient-error",
        caption="Trials by outcome, and the largest error against an independent reference. For SPSA, "
        "max_error is along its own random direction, and relative_error is of the whole estimate.",
        frame=table.reset_index(),
    )
    sizes, exact = ["qubits", "depth"], trials[trials["method"] != "spsa"]
    counts = trials.groupby([*sizes, "method"])["circuits"].first().unstack().rename_axis(columns=None)
    norms = exact.groupby(sizes)[[f"norm_{name}" for name in _GROUPS]].first()
    caption = "Circuits (observes) for one gradient by each method, and its norm in each group of parameters"
    yield Table(name="gradient-circuits", caption=caption, frame=counts.join(norms).reset_index())


def _replica(view: SuiteView, trials: pd.DataFrame) -> Iterator[Block]:
    columns = ["backend", "seed", "initial_loss", "loss", "circuits", "max_error", "tolerance", "wall_s"]
    caption = "Plain descent on each backend. max_error is against central differences of the whole loss."
    yield Table(name="replica", caption=caption, frame=trials[columns])
    if curves := _stored(view, trials[:1], "losses"):
        caption = "The loss, and the gradient's norm in each group of parameters"
        yield Figure(
            name="replica", caption=caption, draw=partial(_draw_replica, curves[0][1]), size=(8.0, 2.8)
        )


def _stored(view: SuiteView, trials: pd.DataFrame, name: str) -> Curves:
    return [(trial, arrays) for trial in trials.itertuples() if name in (arrays := view.arrays(trial.id))]


def _legend(canvas: "Canvas") -> None:
    """One entry for each distinct label of any panel."""
    entries = {
        label: line
        for axes in canvas.axes
        for line, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    canvas.legend(list(entries.values()), list(entries), loc="outside right center")


def _draw_descent(curves: Curves, logistic: float, canvas: "Canvas") -> None:
    by_circuits, by_seconds = canvas.subplots(1, 2, sharey=True)
    for trial, arrays in curves:
        look = {"color": _COLOURS[trial.method], "label": trial.method}
        by_seconds.plot(arrays["curve_s"][1:], arrays["curve_loss"][1:], **look)
        if trial.circuits:
            width = _WIDTHS.get(trial.method, 1.5)
            by_circuits.plot(arrays["curve_circuits"][1:], arrays["curve_loss"][1:], linewidth=width, **look)
    for axes, name in ((by_circuits, "circuits (observes)"), (by_seconds, "seconds")):
        if np.isfinite(logistic):
            axes.axhline(logistic, color=style.GREY, linestyle=":", label="logistic, final")
        axes.set(xscale="log", yscale="log", xlabel=name)
    by_circuits.set_ylabel("Brier loss on training rows")
    _legend(canvas)


def _draw_cost(trials: pd.DataFrame, canvas: "Canvas") -> None:
    backends = list(trials["backend"].unique())
    panels = canvas.subplots(2, len(backends), sharex=True, sharey="row", squeeze=False)
    for (method, backend), line in trials.groupby(["method", "backend"], sort=False):
        line, look = line.sort_values("qubits"), {"color": _COLOURS[method], "markersize": 4, "label": method}
        for axes, time in zip(panels[:, backends.index(backend)], _TIMES, strict=True):
            axes.plot(line["qubits"], line[time], marker=_MARKERS[method], **look)
    for axes, name in zip(panels[:, 0], _TIMES.values(), strict=True):
        axes.set(yscale="log", ylabel=name, xticks=trials["qubits"].unique())
    for top, bottom, backend in zip(*panels, backends, strict=True):
        top.set_title(backend)
        bottom.set_xlabel("qubits")
    _legend(canvas)


def _draw_shots(trials: pd.DataFrame, canvas: "Canvas") -> None:
    axes = canvas.subplots()
    for (method, _), line in trials.sort_values("shots_per_gradient").groupby(["method", "backend"]):
        axes.plot(
            line["shots_per_gradient"],
            line["rms_error"],
            marker=_MARKERS[method],
            color=_COLOURS[method],
            label=method,
        )
    axes.axhline(trials["rms_gradient"].iloc[0], color=style.GREY, linestyle=":")
    axes.set(xscale="log", yscale="log", xlabel="shots for one gradient", ylabel="root mean square error")
    _legend(canvas)


def _draw_plateau(trials: pd.DataFrame, canvas: "Canvas") -> None:
    axes, colours = canvas.subplots(), style.colours(trials["depth"])
    for (reach, depth, _), line in trials.sort_values("qubits").groupby(["method", "depth", "backend"]):
        look, label = "o-" if reach == "global" else "s--", f"{reach}, depth {depth:.0f}"
        points = line["qubits"], line["variance"], line["variance_error"]
        axes.errorbar(*points, fmt=look, color=colours[depth], markersize=4, label=label)
    axes.set(
        yscale="log", xlabel="qubits", ylabel="variance of the derivative", xticks=trials["qubits"].unique()
    )
    _legend(canvas)


def _draw_replica(arrays: Mapping[str, Array], canvas: "Canvas") -> None:
    losses, norms = canvas.subplots(1, 2)
    losses.plot(arrays["losses"], "o-", color=style.GREY)
    losses.set(xlabel="step", ylabel="Brier loss")
    for name, marker in zip(_GROUPS, style.MARKERS, strict=False):
        norms.plot(arrays[f"norm_{name}"], marker=marker, label=name)
    norms.set(xlabel="step", ylabel="gradient norm")
    _legend(canvas)
