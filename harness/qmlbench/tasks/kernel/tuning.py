"""Choose a bandwidth and a regularisation by Brier score on rows that the fit did not see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qmlbench.backends.ledger import charge
from qmlbench.models.kernels.learners import Expansion, Learner, predicted
from qmlbench.models.kernels.quantum import nearest_psd
from qmlbench.records.base import Array
from qmlbench.tasks.kernel.methods import Device, Method
from qmlbench.tasks.kernel.model import Model
from qmlbench.tasks.kernel.rows import Rows

FOLDS = 5  # of the training rows, when a split has no validation rows
_SAME_BRIER = 1e-7  # far above rounding, which would otherwise choose between equivalent settings


@dataclass(frozen=True, kw_only=True)
class Tuned:
    model: Model
    value: float  # of the learner's setting
    measured: Array  # the training Gram matrix, before any repair
    metrics: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class _Sweep:
    """Every value of the learner's setting, on one Gram matrix."""

    anchors: Array
    measured: Array
    repair: float
    expansion: Expansion
    held_out: Array  # outputs


def tune(method: Method, rows: Rows, device: Device, tuning_rows: int) -> Tuned:
    bandwidths = method.bandwidth_grid(rows.spread)
    charge(candidates=len(bandwidths) * len(method.values))
    sample = rows.thinned(tuning_rows) if method.candidates > 1 else rows
    best = _best(method, sample, device, bandwidths, method.values)
    if sample is not rows:
        best = _best(method, rows, device, [best.model.bandwidth], [best.value])
    chosen = {"bandwidth": best.model.bandwidth, method.learner.setting: best.value}
    edges = grid_edges(chosen, {"bandwidth": bandwidths, method.learner.setting: method.values})
    return replace(best, metrics=chosen | best.metrics | {"at_grid_edge": edges})


def grid_edges(chosen: Mapping[str, Any], grid: Mapping[str, Sequence[Any]]) -> str:
    """The numeric settings whose choice is the least or the greatest of several."""
    ordered = (name for name, values in grid.items() if all(type(value) in (int, float) for value in values))
    ends = {name: {min(grid[name]), max(grid[name])} for name in ordered}
    return ", ".join(name for name, pair in ends.items() if len(pair) == 2 and chosen[name] in pair)


def first_best(briers: Array) -> int:
    return int((briers <= briers.min() + _SAME_BRIER).argmax())


def _best(
    method: Method, rows: Rows, device: Device, bandwidths: Sequence[float], values: Sequence[float]
) -> Tuned:
    learner = method.learner
    sweeps = [_sweep(method, rows, device, bandwidth, values) for bandwidth in bandwidths]
    labels = rows.validation_labels if len(rows.validation) else rows.train_labels
    scores = learner.scores(np.concatenate([sweep.held_out for sweep in sweeps], axis=1))
    sharpness = learner.calibrate(scores, labels)
    misses = learner.probabilities(scores, sharpness) - np.eye(rows.classes)[:, None, labels]
    briers = (misses * misses).sum(axis=0).mean(axis=1) / 2
    winner = first_best(briers)
    width, value = divmod(winner, len(values))
    sweep = sweeps[width]
    model = Model(
        method=method,
        device=device,
        bandwidth=bandwidths[width],
        anchors=sweep.anchors,
        expansion=sweep.expansion.only(value),
        sharpness=sharpness[[winner]],
    )
    metrics = {
        "validation_accuracy": (predicted(scores[:, winner]) == labels).mean(),
        "validation_brier": briers[winner],
    }
    repair = {"psd_repair": sweep.repair} if _needs_repair(method, device) else {}
    return Tuned(model=model, value=values[value], measured=sweep.measured, metrics=metrics | repair)


def _sweep(method: Method, rows: Rows, device: Device, bandwidth: float, values: Sequence[float]) -> _Sweep:
    kernel = method.kernel(bandwidth, rows.features, device)
    anchors = kernel.embed(rows.train)
    gram = measured = kernel.between(anchors, None)
    repair = 0.0
    if _needs_repair(method, device):
        gram = nearest_psd(measured)
        repair = float(np.linalg.norm(gram - measured) / (np.linalg.norm(measured) or 1.0))
    expansion = method.learner.fit(gram, rows.train_labels, rows.classes, values)
    if len(rows.validation):
        held_out = expansion.outputs(kernel.between(kernel.embed(rows.validation), anchors))
    else:
        held_out = _out_of_fold(method.learner, gram, rows, values)
    return _Sweep(anchors=anchors, measured=measured, repair=repair, expansion=expansion, held_out=held_out)


def _needs_repair(method: Method, device: Device) -> bool:
    return method.spec.kernel == "fidelity" and bool(device.shots or device.noise)


def _out_of_fold(learner: Learner, gram: Array, rows: Rows, values: Sequence[float]) -> Array:
    """Each training row's outputs from a fit that left its fold out. It takes no new circuit."""
    labels = rows.train_labels
    by_class = np.argsort(labels, kind="stable")
    folds = [by_class[first::FOLDS] for first in range(min(FOLDS, len(labels)))]
    outputs = []
    for held in folds:
        kept = np.setdiff1d(by_class, held)
        fit = learner.fit(gram[np.ix_(kept, kept)], labels[kept], rows.classes, values)
        outputs.append(fit.outputs(gram[np.ix_(held, kept)]))
    return np.concatenate(outputs, axis=2)[..., np.argsort(np.concatenate(folds))]
