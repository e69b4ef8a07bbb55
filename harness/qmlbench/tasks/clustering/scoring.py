"""Trials that cluster a dataset: tuned against the rivals, or in circuit mode beside ideal mode."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from qmlbench.data.preparation import Preparation
from qmlbench.models.clustering.base import Clusterer
from qmlbench.models.clustering.classical import KCentres
from qmlbench.models.clustering.descent import contingency
from qmlbench.models.clustering.potential import potential_at, some_rows
from qmlbench.models.clustering.qcpca import QCPCA
from qmlbench.models.clustering.spectrum import ExactSpectrum
from qmlbench.records.base import Array
from qmlbench.records.trial import Check
from qmlbench.tasks.clustering.circuit_trials import MEASURED_COUNTS, warmed_backend
from qmlbench.tasks.clustering.problem import Problem, Truth, adjusted_rand_index, pose
from qmlbench.tasks.clustering.suite import CIRCUIT_METHOD, DRAWN, METHODS, WHOLE, ClusteringSuite
from qmlbench.tasks.clustering.tuning import Candidate, circuit_settings, thresholding_of, tune
from qmlbench.tasks.task import Context, Outcome

_SHOWN_ROWS = 600
_SURFACE_STEPS = 40
_ORIENTED = {"points", "starts", "surface", "surface_ticks"}  # LAPACK may mirror a principal axis
_UNMEASURED = {
    *("mode", "walk", "qubits", "dense_gates", "search_qubits", "singular_value_tolerance"),
    *("clusters", "constant_accuracy", "test_rows", "train_rows", "has_model"),
}


def tuned_trial(context: Context[ClusteringSuite]) -> Outcome:
    trial = context.trial
    problem, truth, preparation = pose(context)
    on_circuits = trial.method == CIRCUIT_METHOD
    backend = warmed_backend(trial.backend) if on_circuits else None
    _warm_up()
    with context.timed():
        chosen, tried = tune(context, problem)
    outcome = _scored(chosen, problem, truth)
    outcome.metrics["at_grid_edge"] = chosen.edge
    if trial.stage not in (DRAWN, WHOLE):
        # A statistic on m of N rows varies between subsamples (N - m) / m times as much as the one on all N
        # does between tables. That is Nadeau and Bengio's correction, with the rows left out as `train_rows`.
        outcome.metrics["train_rows"] = len(context.dataset.features) - len(problem.rows)
    elif trial.seed == context.suite.first_seed:
        outcome.arrays |= _picture(chosen, problem, truth, surface=trial.method == "qc-pca")
        outcome.uncompared = outcome.arrays.keys() & _ORIENTED
        if trial.method in METHODS:
            outcome.arrays |= _model_arrays(chosen.model, preparation)
            outcome.metrics["has_model"] = True
    if backend:
        _add_circuit_costs(outcome, [candidate.model for candidate in tried])
        outcome.precision = backend.precision
    elif trial.method in METHODS:
        outcome.watched = _beneath_the_scores(chosen)
    return outcome


def modes_trial(context: Context[ClusteringSuite]) -> Outcome:
    problem, truth, _ = pose(context)
    backend = warmed_backend(context.trial.backend)
    model = QCPCA(problem.clusters, **circuit_settings(context))
    _warm_up()
    with context.timed():
        model.fit(problem.rows)
    ideal = QCPCA(problem.clusters, n_components=len(model.components_)).fit(problem.rows)
    settings = thresholding_of(model) | {"delta": model.delta_}
    outcome = _scored(Candidate(model=model, labels=model.labels_, settings=settings), problem, truth)
    outcome.metrics["mode_agreement"] = adjusted_rand_index(contingency(model.labels_, ideal.labels_))
    outcome.arrays |= {"measured_values": model.singular_values_, "exact_values": ideal.singular_values_}
    outcome.watched, outcome.precision = {"singular_values": ideal.singular_values_}, backend.precision
    _add_circuit_costs(outcome, [model])
    return outcome


@cache
def _warm_up() -> None:
    for model in (QCPCA(2), KCentres(2, restarts=1, random_state=0)):
        model.fit(np.eye(3))


def _scored(chosen: Candidate, problem: Problem, truth: Truth | None) -> Outcome:
    metrics: dict[str, Any] = {
        **problem.silhouettes(chosen.labels)._asdict(),
        "clusters": len(np.unique(chosen.labels)),
        "test_rows": len(problem.rows),
        **chosen.settings,
        **(truth.scores(chosen.labels) if truth else {}),
    }
    if isinstance(iterations := getattr(chosen.model, "n_iter_", None), int | np.integer):
        metrics["iterations"] = iterations
    outcome = Outcome(metrics=metrics)
    if isinstance(chosen.model, QCPCA):
        metrics |= chosen.model.resources_
    if truth and isinstance(chosen.model, Clusterer):
        history = chosen.model.label_history_
        outcome.arrays["accuracy_by_iteration"] = np.array([truth.accuracy(labels) for labels in history])
    return outcome


def _add_circuit_costs(outcome: Outcome, models: Sequence[QCPCA]) -> None:
    """Searches count over every candidate, as circuits and shots do."""
    metrics = outcome.metrics
    used: list[dict[str, Any]] = [model.resources_ for model in models]
    metrics |= {name: sum(each[name] for each in used) for name in ("searches", "oracle_calls")}
    metrics["search_success"] = (
        sum(each["searches"] * each["search_success"] for each in used) / metrics["searches"]
    )
    error, tolerance = metrics["singular_value_error"], metrics["singular_value_tolerance"]
    outcome.checks.append(Check(name="singular values", error=error, tolerance=tolerance))
    outcome.uncompared = {*outcome.uncompared, *metrics.keys() & {"at_grid_edge"}}
    outcome.sampled = (metrics.keys() - _UNMEASURED - {"at_grid_edge"}) | MEASURED_COUNTS


def _beneath_the_scores(chosen: Candidate) -> dict[str, Array]:
    if "tau" in chosen.settings:
        return {"singular_values": chosen.model.singular_values_, "centres": chosen.model.anchors_}
    return {"centres": chosen.model.anchors_}


def _model_arrays(model: Clusterer, preparation: Preparation) -> dict[str, Array]:
    anchors = {
        "anchors": model.anchors_,
        "anchor_labels": model.anchor_labels_,
        "metric": np.array(model.metric_),
    }
    return anchors | preparation.to_arrays()


def _picture(chosen: Candidate, problem: Problem, truth: Truth | None, *, surface: bool) -> dict[str, Array]:
    """Some rows in the plane of the first two principal components, and QC-PCA's potential over it."""
    centred = problem.rows - problem.rows.mean(axis=0)
    plane = np.zeros((2, centred.shape[1]))
    plane[: centred.shape[1]] = ExactSpectrum(centred[problem.sample]).axes[:2]
    shown = some_rows(len(centred), _SHOWN_ROWS)
    points = centred[shown] @ plane.T
    arrays = {"points": points.astype(np.float32), "labels": chosen.labels[shown].astype(np.int16)}
    if truth:
        arrays["classes"] = truth.classes[shown].astype(np.int16)
    if surface:
        model, margin = chosen.model, 0.08 * np.ptp(points, axis=0).max()
        ticks = np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, _SURFACE_STEPS).T
        grid = np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, 2) @ plane
        kept = model.components_.T
        heights = potential_at(grid @ kept, centred[problem.sample] @ kept, model.delta_)
        arrays["surface"] = heights.reshape(_SURFACE_STEPS, _SURFACE_STEPS).astype(np.float32)
        arrays |= {"surface_ticks": ticks, "starts": centred[model.start_rows_] @ plane.T}
    return arrays
