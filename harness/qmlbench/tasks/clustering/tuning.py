"""Fit a method's candidates under the budget, and choose one without labels."""

import json
from typing import Any

import numpy as np

from qmlbench.backends.ledger import charge
from qmlbench.models.clustering.choice import Clustering, Unlabelled
from qmlbench.models.clustering.qcpca import DEFAULT_SHOTS, QCPCA
from qmlbench.tasks.clustering.methods import CIRCUIT_METHOD, METHODS, own_entrant
from qmlbench.tasks.clustering.suite import ClusteringSuite
from qmlbench.tasks.protocol.space import Grid, edges_that_matter
from qmlbench.tasks.task import Context

_LEAST_GAIN = 0.01  # in a loss, for the edge of a grid to be worth a warning


def tune(
    context: Context[ClusteringSuite], data: Unlabelled
) -> tuple[Clustering, list[Clustering], dict[str, Any]]:
    """The chosen fit, all the fits, and what to record of the choice."""
    name, budget = context.trial.method, context.suite.budget.candidates
    own = next((spec for spec in context.suite.estimators if spec.name == name), None)
    method = own_entrant(own, int(context.rng("estimator").integers(2**31))) if own else METHODS[name]
    space = method.space(data, budget) if callable(method.space) else method.space
    tried = Grid(space, budget, refine=False).first_round(context.rng("grid"))
    fits, spectrum, common = [], None, common_settings(context)
    for settings in tried:
        charge(candidates=1 if own else settings.get("restarts", 1))
        estimator = method.build(data.clusters, **settings)
        if own:  # it may write into its rows, or label noise -1
            labels = np.unique(estimator.fit_predict(data.rows.copy()), return_inverse=True)[1]
        elif isinstance(estimator, QCPCA):  # its candidates share the circuits of one spectrum
            spectrum = estimator.set_params(**common).fit_sharing(data.rows, spectrum)[1]
            labels = estimator.labels_
        else:
            if getattr(estimator, "random_state", 0) is None:
                estimator.random_state = common["random_state"]
            labels = estimator.fit_predict(data.rows)
        fits.append(Clustering(estimator, labels))
    losses = method.losses(data, fits).round(9)
    off_centre = np.abs(np.arange(len(fits)) - (len(fits) - 1) / 2)
    best = int(np.lexsort((off_centre, losses))[0])  # ties go to the middle of the grid
    used = {"settings": json.dumps(tried[best], default=str)} if own else fits[best].estimator.settings_used()
    return (
        fits[best],
        fits,
        used | {"at_grid_edge": edges_that_matter(tried, losses.tolist(), best, _LEAST_GAIN)},
    )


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
        settings |= suite.circuit.model_dump(include={"clock_qubits", "walk", "retries"})
    return settings
