"""Users' scikit-learn estimators, entered under the same budget as our methods."""

from collections.abc import Container, Iterable, Iterator
from pkgutil import resolve_name
from typing import Any

import numpy as np

from qmlbench.backends.ledger import charge, unrecorded
from qmlbench.errors import InputError, UnavailableError
from qmlbench.tasks.suite import EstimatorSpec


def build_estimator(spec: EstimatorSpec, **settings: Any) -> Any:
    """An unfitted estimator."""
    try:
        with unrecorded(compiling=True):
            estimator_type = resolve_name(spec.path)
        if not (isinstance(estimator_type, type) and hasattr(estimator_type, "fit")):
            raise TypeError("it is not a class with a fit method")
        estimator = estimator_type(**spec.params)
        estimator.set_params(**{name: values[0] for name, values in spec.grid.items()} | settings)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise InputError(f"Cannot use estimator {spec.path!r}: {type(error).__name__}: {error}") from error
    return estimator


def check_entries(specs: Iterable[EstimatorSpec], built_in: Container[str]) -> None:
    """For planning, so that a bad entry stops the run early. Trials find their method by its name."""
    for spec in specs:
        if spec.name in built_in:
            raise InputError(f"Estimator {spec.name!r} has the name of a built-in method. Give it another.")
        build_estimator(spec)


def require_predictor(spec: EstimatorSpec, *, of_classes: bool) -> None:
    """Skip a trial whose estimator solves another kind of problem. One that does not say is let in."""
    from sklearn import base, utils

    estimator, wanted = build_estimator(spec), "classifier" if of_classes else "regressor"
    # With a mixin after BaseEstimator among the bases, as older code has it, the tags do not tell.
    others = (base.ClusterMixin, base.RegressorMixin if of_classes else base.ClassifierMixin)
    declared = utils.get_tags(estimator).estimator_type
    if declared not in (None, wanted) or isinstance(estimator, others) or not hasattr(estimator, "predict"):
        raise UnavailableError(f"{spec.path} is not a {wanted}.")


def candidates(
    spec: EstimatorSpec, budget: int, rng: np.random.Generator
) -> Iterator[tuple[dict[str, Any], Any]]:
    """(settings, seeded estimator) for the grid, or for a random part of one that is over the budget.

    Each is charged as a candidate, so iterate with the clock running.
    """
    from sklearn.model_selection import ParameterGrid

    grid = ParameterGrid(spec.grid)
    seed = int(rng.integers(2**31))
    for index in np.sort(rng.choice(len(grid), min(budget, len(grid)), replace=False)):
        charge(candidates=1)
        settings = grid[int(index)]
        estimator = build_estimator(spec, **settings)
        unseeded = (name for name, value in estimator.get_params().items() if value is None)
        estimator.set_params(**{name: seed for name in unseeded if name.endswith("random_state")})
        yield settings, estimator
