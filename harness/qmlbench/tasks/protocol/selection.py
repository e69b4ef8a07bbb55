"""Search a method's space, calibrate its candidates, and choose one on rows that no fit has seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median_high
from typing import Any, NamedTuple

import numpy as np

from qmlbench.backends.ledger import unrecorded
from qmlbench.models.calibration import fit_inverse_temperature
from qmlbench.records.base import Array, Scalar
from qmlbench.tasks.context import Context
from qmlbench.tasks.metrics import METRICS, Metric, Predictions, judged_metric
from qmlbench.tasks.protocol.method import Candidate, Method, Outputs, Setup, Tuning
from qmlbench.tasks.protocol.model import Model, decide
from qmlbench.tasks.protocol.rows import Rows
from qmlbench.tasks.protocol.space import Grid, Settings, Shortlist
from qmlbench.tasks.search import Scored, search

_warmed_up: set[tuple[Any, ...]] = set()


@dataclass(frozen=True, kw_only=True)
class Selection:
    model: Model
    settings: Settings
    validation: Predictions  # the winner's, on validation rows or out of fold
    searched: dict[str, tuple[Scalar, ...]]  # the range that was tried of each setting
    edges: str  # the settings whose range may have been too narrow
    failed: int  # candidates that gave no finite outputs
    tuning_rows: int | None  # how many rows the candidates were fitted on, if that was a sample
    is_shortlisted: bool  # whether it may have tried fewer candidates than the budget by design


class _Calibrated(NamedTuple):
    candidate: Candidate
    inverse_temperature: float
    predictions: Predictions


def select(context: Context[Any], method: Method, rows: Rows, setup: Setup) -> Selection:
    """Call it with the clock running. The winner is fitted on all of `rows.train`."""
    metric = judged_metric(context.suite.metric, context.dataset)
    loss_of = partial(method.selection_loss, metric)
    whole = _tuning(context, rows, setup)
    space = method.space(whole) if callable(method.space) else method.space
    grid = Grid(space, context.suite.budget.candidates, refine=method.refine)
    tried = grid.first_round(context.rng("grid"))
    _warm_up(method, whole, tried[0])

    sample = rows.thinned(method.inputs.tuning_rows) if len(tried) > 1 else rows
    folds, truth = _folds(context, sample, setup)
    found = search(
        grid,
        tried,
        lambda wanted: _scored(_candidates(method, folds, wanted), truth, loss_of),
        _least_gain(metric, rows),
    )
    winner, settings = found.best.result, found.best.settings
    if not len(rows.validation):
        estimator = method.build({**settings, **winner.candidate.learned}, setup)
        estimator.fit(rows.train, rows.train_targets)
    else:
        if sample is not rows:
            refitted = _scored(_candidates(method, [whole], [settings]), rows.validation_targets, loss_of)
            if not refitted:
                raise ArithmeticError("the chosen candidate gave no finite outputs when fitted on all rows")
            winner = refitted[0].result
        estimator = winner.candidate.estimator()
    model = Model(
        method=method,
        setup=setup,
        preparation=rows.preparation,
        estimator=estimator,
        inverse_temperature=winner.inverse_temperature,
    )
    is_shortlisted = isinstance(space, Shortlist)  # it is no grid, so it has no edges
    return Selection(
        model=model,
        settings={**settings, **winner.candidate.learned},
        validation=winner.predictions,
        searched=found.ranges,
        edges="" if is_shortlisted else found.edges,
        is_shortlisted=is_shortlisted,
        failed=len(found.tried) - len(found.scored),
        tuning_rows=None if sample is rows else len(sample.train),
    )


def _tuning(context: Context[Any], rows: Rows, setup: Setup) -> Tuning:
    return Tuning(
        setup=setup,
        train=rows.train,
        targets=rows.train_targets,
        validation=rows.validation,
        validation_targets=rows.validation_targets,
        test_rows=len(rows.test),
        ledger=context.ledger,
    )


def _folds(context: Context[Any], rows: Rows, setup: Setup) -> tuple[list[Tuning], Array]:
    """What the search is run on, and the true targets of the held-out rows, fold after fold."""
    whole = _tuning(context, rows, setup)
    if len(rows.validation):
        return [whole], rows.validation_targets
    places = list(rows.folds(context))
    folds = [
        replace(
            whole,
            train=rows.train[kept],
            targets=rows.train_targets[kept],
            validation=rows.train[held],
            validation_targets=rows.train_targets[held],
            fold=(rows.train, kept, held),
        )
        for kept, held in places
    ]
    return folds, np.concatenate([rows.train_targets[held] for _, held in places])


def _warm_up(method: Method, tuning: Tuning, settings: Settings) -> None:
    setup = tuning.setup
    key = method.name, setup.features, setup.classes, setup.backend, setup.noise, setup.shots is None
    if method.warm_up and key not in _warmed_up:
        with unrecorded(compiling=True):
            method.warm_up(method, tuning, settings)
        _warmed_up.add(key)


def _candidates(method: Method, folds: Sequence[Tuning], wanted: Sequence[Settings]) -> list[Candidate]:
    """A candidate for each of `wanted`, in that order, with the outputs of all folds joined."""
    by_fold = [
        sorted(method.search(method, fold, wanted), key=lambda candidate: wanted.index(candidate.settings))
        for fold in folds
    ]
    if len(folds) == 1:
        return by_fold[0]
    return [
        parts[0]._replace(
            outputs=_joined([part.outputs for part in parts]),
            learned={name: median_high(part.learned[name] for part in parts) for name in parts[0].learned},
        )
        for parts in zip(*by_fold, strict=True)
    ]


def _joined(parts: Sequence[Outputs | None]) -> Outputs | None:
    complete = [part for part in parts if part is not None]
    if len(complete) < len(parts):
        return None
    fields = zip(*complete, strict=True)
    return Outputs(*(None if arrays[0] is None else np.concatenate(arrays) for arrays in fields))


def _scored(
    candidates: Sequence[Candidate], truth: Array, loss_of: Callable[[Predictions], tuple[float, float]]
) -> list[Scored[_Calibrated]]:
    """The candidates that gave finite outputs. Those that gave margins are calibrated, all in one batch."""
    usable = [(each, each.outputs) for each in candidates if each.outputs and _is_finite(each.outputs)]
    inverse_temperatures = np.ones(len(usable))
    margins = {at: outputs.margins.T for at, (_, outputs) in enumerate(usable) if outputs.margins is not None}
    if margins:
        stacked = np.stack(list(margins.values()), axis=1)
        inverse_temperatures[list(margins)] = fit_inverse_temperature(np.ascontiguousarray(stacked), truth)
    scored = []
    for (candidate, outputs), inverse_temperature in zip(usable, inverse_temperatures.tolist(), strict=True):
        predictions = Predictions(truth, *decide(outputs, inverse_temperature))
        calibrated = _Calibrated(candidate, inverse_temperature, predictions)
        scored.append(Scored(candidate.settings, *loss_of(predictions), calibrated))
    return scored


def _is_finite(outputs: Outputs) -> bool:
    return all(array is None or np.isfinite(array).all() for array in outputs)


def _least_gain(metric: Metric, rows: Rows) -> float:
    """A gain in validation loss that could move a verdict: half the margin of the metric that selects."""
    selecting = METRICS[metric.selected_by]
    return selecting.margin / 2 * (float(rows.train_targets.std()) if selecting.in_label_units else 1.0)
