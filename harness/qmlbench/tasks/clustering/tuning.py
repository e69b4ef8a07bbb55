"""Each method's candidates under one budget, and the choice among them, made without labels.

A candidate is one fit: a setting, or a restart of one. Fits that differ only in where they start, as
K-Means' and QC-PCA's do, compete on their own summed distance, and others on the balanced silhouette,
among those that come closest to the number of clusters asked for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import is_clusterer
from sklearn.utils import get_tags

from qmlbench.backends.ledger import charge
from qmlbench.errors import UnavailableError
from qmlbench.models.clustering.classical import KCentres
from qmlbench.models.clustering.descent import MAX_MOVING_ROWS, QuantumClustering, separation_and_consistency
from qmlbench.models.clustering.qcpca import DEFAULT_SHOTS, QCPCA
from qmlbench.records.base import Array, Scalar
from qmlbench.tasks.clustering.problem import Problem
from qmlbench.tasks.clustering.suite import CIRCUIT_METHOD, ClusteringSuite
from qmlbench.tasks.estimators import candidates
from qmlbench.tasks.suite import EstimatorSpec
from qmlbench.tasks.task import Context

_WIDTHS = (0.5, 2.0)  # times the default delta
_QC_DELTAS = (0.1, 0.8)  # times the rows' root-mean-square distance from their mean
_NSQC_FEWEST_ROWS, _NSQC_LARGEST_SHARE = 0.25, 0.5
_STRAYS = 0.1  # a cluster with less than this share of an even split is not counted


@dataclass(frozen=True, kw_only=True)
class Candidate:
    model: Any
    labels: Array
    settings: dict[str, Scalar] = field(default_factory=dict)
    edge: str = ""  # the setting, if any, that lies at an end of its grid
    off_centre: float = 0.0  # from the middle of the grid, which wins ties


def tune(context: Context[ClusteringSuite], problem: Problem) -> tuple[Candidate, list[Candidate]]:
    """The chosen candidate, and all that were tried."""
    tried = list(_candidates(context, problem))
    solutions = [candidate.labels for candidate in tried]
    least = _STRAYS * len(problem.rows) / problem.clusters
    missing = np.array([abs((np.bincount(labels) >= least).sum() - problem.clusters) for labels in solutions])
    if isinstance(tried[0].model, QCPCA):  # by cost alone, exactly as K-Means' restarts
        costs = np.array([candidate.model.cost_ for candidate in tried])
        merits, missing = -costs / (costs.max() or 1.0), 0 * missing
    elif context.trial.method == "nsqc":
        merits = separation_and_consistency(problem.rows, solutions)
    else:
        merits = np.array([problem.silhouettes(labels).balanced_silhouette for labels in solutions])
    order = np.lexsort(np.array([[candidate.off_centre for candidate in tried], -merits.round(9), missing]))
    return tried[order[0]], tried


def circuit_settings(context: Context[ClusteringSuite]) -> dict[str, Any]:
    return {
        "mode": "circuit",
        "backend": context.trial.backend,
        "shots": context.suite.shots or DEFAULT_SHOTS,
        "random_state": _random_state(context),
        **context.suite.circuit.model_dump(include={"clock_qubits", "walk", "retries"}),
    }


def _candidates(context: Context[ClusteringSuite], problem: Problem) -> Iterator[Candidate]:
    method, budget = context.trial.method, context.suite.budget.candidates
    reductions = _reductions(problem, budget)
    if method == CIRCUIT_METHOD:
        return _potential_seeded(problem, reductions, **circuit_settings(context))
    match method:
        case "qc-pca" | "qc-pca-literal":
            return _potential_seeded(
                problem, reductions, centres="separated" if method == "qc-pca" else "literal"
            )
        case "edqc":
            return _potential_seeded(problem, [(None, budget)], tau=0.0, recentring="weighted")
        case "qc":
            return _descents(problem, "delta", np.multiply(_QC_DELTAS, _radius(problem.rows)), budget)
        case "nsqc":
            smallest = _NSQC_FEWEST_ROWS / min(len(problem.rows), MAX_MOVING_ROWS)
            return _descents(problem, "neighbours", np.array([smallest, _NSQC_LARGEST_SHARE]), budget)
        case "pca-k-means":
            return _restarted(problem, reductions, random_state=_random_state(context))
        case "k-means" | "k-medians":
            recentring = "mean" if method == "k-means" else "median"
            return _restarted(
                problem, [(None, budget)], recentring=recentring, random_state=_random_state(context)
            )
    spec = next(spec for spec in context.suite.estimators if spec.name == method)
    return _entered(spec, problem, budget, context.rng("estimator"))


def _potential_seeded(
    problem: Problem, reductions: Sequence[tuple[int | None, int]], **settings: Any
) -> Iterator[Candidate]:
    spectrum = None
    for components, share in reductions:
        for width, off_centre in _grid(np.array(_WIDTHS), share):
            charge(candidates=1)
            model = QCPCA(
                problem.clusters,
                n_components=components,
                width=width,
                max_potential_rows=problem.max_rows,
                **settings,
            )
            model, spectrum = model.fit_sharing(problem.rows, spectrum)
            used = {"delta": model.delta_} | ({} if components is None else thresholding_of(model))
            edge = "delta" if off_centre == 1 else ""
            yield Candidate(
                model=model, labels=model.labels_, settings=used, edge=edge, off_centre=off_centre
            )


def thresholding_of(model: QCPCA) -> dict[str, Any]:
    return {"mode": model.mode_, "tau": model.tau_, "components": len(model.components_)}


def _descents(problem: Problem, setting: str, ends: Array, budget: int) -> Iterator[Candidate]:
    for value, off_centre in _grid(ends, budget):
        charge(candidates=1)
        model = QuantumClustering(problem.clusters).set_params(**{setting: value}).fit(problem.rows)
        edge = setting if off_centre == 1 else ""
        used: dict[str, Scalar] = {"delta": model.delta_}
        yield Candidate(model=model, labels=model.labels_, settings=used, edge=edge, off_centre=off_centre)


def _restarted(
    problem: Problem, reductions: Sequence[tuple[int | None, int]], **settings: Any
) -> Iterator[Candidate]:
    for components, share in reductions:
        charge(candidates=share)
        model = KCentres(problem.clusters, n_components=components, restarts=share, **settings).fit(
            problem.rows
        )
        yield Candidate(
            model=model, labels=model.labels_, settings={"components": components} if components else {}
        )


def _entered(
    spec: EstimatorSpec, problem: Problem, budget: int, rng: np.random.Generator
) -> Iterator[Candidate]:
    """A user's clusterer or mixture. It is told the number of clusters unless its entry sets that."""
    for settings, estimator in candidates(spec, budget, rng):
        mixture = (
            hasattr(estimator, "fit_predict") and get_tags(estimator).estimator_type == "density_estimator"
        )
        if not (is_clusterer(estimator) or mixture):
            raise UnavailableError(f"{spec.path} is not a clusterer.")
        count = "n_components" if mixture else "n_clusters"
        if count in estimator.get_params().keys() - spec.params.keys() - spec.grid.keys():
            estimator.set_params(**{count: problem.clusters})
        labels = np.unique(estimator.fit_predict(problem.rows.copy()), return_inverse=True)[1]
        chosen = ", ".join(f"{name}={value}" for name, value in settings.items())
        yield Candidate(model=estimator, labels=labels, settings={"settings": chosen})


def _reductions(problem: Problem, budget: int) -> list[tuple[int | None, int]]:
    """(components, their share of the budget), from the k - 1 dimensions that k centres span upwards."""
    counts = sorted({min(problem.clusters + extra, problem.rows.shape[1]) for extra in (-1, 0, 1)})[:budget]
    return [(count, len(range(place, budget, len(counts)))) for place, count in enumerate(counts)]


def _grid(ends: Array, points: int) -> Iterator[tuple[float, float]]:
    """(value, distance from the middle as a share of the way to an end), evenly spaced in ratio."""
    for place in np.linspace(-1, 1, points) if points > 1 else [0.0]:
        yield float(np.sqrt(ends.prod() * (ends[1] / ends[0]) ** place)), round(abs(float(place)), 9)


def _radius(rows: Array) -> float:
    return float(np.sqrt(rows.var(axis=0).sum())) or 1.0


def _random_state(context: Context[ClusteringSuite]) -> np.random.RandomState:
    return np.random.RandomState(context.rng("fit").integers(2**31))
