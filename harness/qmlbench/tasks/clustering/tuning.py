"""Fit a method's candidates under the budget, and choose one without labels."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from qmlbench.backends.ledger import charge
from qmlbench.models.clustering.choice import Clustering, Unlabelled
from qmlbench.models.clustering.qcpca import DEFAULT_SHOTS, QCPCA
from qmlbench.tasks.clustering.suite import CIRCUIT_METHOD, ClusteringSuite
from qmlbench.tasks.context import Context
from qmlbench.tasks.methods.clustering import Clusterer
from qmlbench.tasks.protocol.space import Grid, Settings
from qmlbench.tasks.search import Scored, search

_LEAST_GAIN = 0.01  # in a loss, for the edge of a grid to be worth a warning


def tune(
    context: Context[ClusteringSuite], method: Clusterer, data: Unlabelled
) -> tuple[Clustering, list[Clustering], dict[str, Any]]:
    """The chosen fit, all the fits, and what to record of the choice."""
    budget = context.suite.budget.candidates
    grid = Grid(method.space(data, budget) if callable(method.space) else method.space, budget, refine=False)

    def score(wanted: Sequence[Settings]) -> list[Scored[Clustering]]:
        fits = list((_own_fits if method.is_own else _built_in_fits)(context, method, data, wanted))
        losses, middle = method.losses(data, fits), (len(fits) - 1) / 2
        # Ties go to the middle of the grid.
        return [Scored(wanted[at], losses[at], abs(at - middle), fit) for at, fit in enumerate(fits)]

    found = search(grid, grid.first_round(context.rng("grid")), score, _LEAST_GAIN)
    chosen = found.best.result
    if method.is_own:
        used = {"settings": json.dumps(found.best.settings, default=str)}
    else:
        used = chosen.estimator.settings_used()
    return chosen, [each.result for each in found.scored], used | {"at_grid_edge": found.edges}


def _own_fits(
    context: Context[ClusteringSuite], method: Clusterer, data: Unlabelled, wanted: Sequence[Settings]
) -> Iterator[Clustering]:
    seed = int(context.rng("estimator").integers(2**31))
    for settings in wanted:
        charge()
        estimator = method.build(data.clusters, seed, **settings)
        # It may write into its rows, or label noise -1.
        yield Clustering(
            estimator, np.unique(estimator.fit_predict(data.rows.copy()), return_inverse=True)[1]
        )


def _built_in_fits(
    context: Context[ClusteringSuite], method: Clusterer, data: Unlabelled, wanted: Sequence[Settings]
) -> Iterator[Clustering]:
    spectrum, common = None, common_settings(context)
    for settings in wanted:
        charge(candidates=settings.get("restarts", 1) - 1)  # the search has charged for one
        estimator = method.build(data.clusters, **settings)
        if isinstance(estimator, QCPCA):  # its candidates share the circuits of one spectrum
            spectrum = estimator.set_params(**common).fit_sharing(data.rows, spectrum)[1]
            yield Clustering(estimator, estimator.labels_)
        else:
            if getattr(estimator, "random_state", 0) is None:
                estimator.random_state = common["random_state"]
            yield Clustering(estimator, estimator.fit_predict(data.rows))


def common_settings(context: Context[ClusteringSuite]) -> dict[str, Any]:
    """The settings of QC-PCA that the suite decides."""
    suite = context.suite
    settings = {
        "random_state": np.random.RandomState(context.rng("fit").integers(2**31)),
        "max_potential_rows": suite.max_rows,
    }
    if context.trial.method == CIRCUIT_METHOD:
        settings |= {
            "mode": "circuit",
            "backend": context.trial.backend,
            "shots": suite.shots or DEFAULT_SHOTS,
        }
        settings |= suite.circuit.fixed
    return settings
