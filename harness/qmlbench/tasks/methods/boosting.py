"""scikit-learn's gradient boosting on all columns, stopped early on the validation rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from qmlbench.backends.ledger import charge
from qmlbench.tasks.protocol.method import (
    Candidate,
    Inputs,
    Method,
    Setup,
    Tuning,
    fit_a_few_rows,
    fitted_candidate,
)
from qmlbench.tasks.protocol.space import Choice, LogRange, Settings, Shortlist

_NAMES = (
    "learning_rate",
    "max_leaf_nodes",
    "min_samples_leaf",
    "max_features",
    "l2_regularization",
    "max_bins",
)
_PATIENCE = 20  # stages without a gain on the validation rows
_LEAST_GAIN = 1e-4  # in log loss, which falls without end on classes that can be separated
_ROWS_FOR_LARGE_TREES = 5000


def build(settings: Settings, setup: Setup) -> Any:
    from qmlbench.models.classical.boosting import BoostingClassifier, BoostingRegressor

    kind = BoostingClassifier if setup.classes else BoostingRegressor
    if setup.predicting:
        return kind()
    stopping = {
        "max_iter": settings.get("stages", _most_stages(setup.classes)),
        "n_iter_no_change": _PATIENCE,
    }
    if setup.classes:
        stopping["tol"] = _LEAST_GAIN
    chosen = {name: settings[name] for name in _NAMES}
    return kind(chosen | stopping, categories=setup.categories, random_state=setup.seed)


def _most_stages(classes: int) -> int:
    """A stage grows a tree for each class, so many classes get fewer, down to scikit-learn's default."""
    return max(100, 5000 // max(5, classes))


def space(tuning: Tuning) -> Shortlist:
    large = 31 if len(tuning.train) < _ROWS_FOR_LARGE_TREES else 127
    shortlist = [
        (0.1, 31, 20, 1.0, 0.0, 255),  # scikit-learn's default
        (0.1, 8, 5, 0.5, 0.0, 255),  # for a short table
        (0.1, large, 2, 0.3, 1.0, 255),  # for fine detail
        (0.2, 2, 5, 1.0, 0.0, 255),  # for columns whose effects add up
        (0.1, 16, 2, 0.15, 1.0, 16),  # for a smooth label on few rows
        (0.2, 4, 3, 0.5, 1.0, 255),  # for interactions of a few columns
    ]
    beyond: list[Choice | LogRange] = [
        LogRange(0.02, 0.3),
        LogRange(2, 256, integer=True),
        LogRange(1, 50, integer=True),
        LogRange(0.2, 1.0),
        Choice([0.0, 1.0]),
        Choice([255]),
    ]
    return Shortlist.of(_NAMES, shortlist, beyond)


def search(method: Method, tuning: Tuning, wanted: Sequence[Settings]) -> Iterator[Candidate]:
    for settings in wanted:
        charge()
        estimator = method.build(settings, tuning.setup)
        estimator.fit_and_stop(tuning.train, tuning.targets, tuning.validation, tuning.validation_targets)
        candidate = fitted_candidate(method, tuning, settings, estimator)
        yield candidate._replace(learned={"stages": estimator.n_iter_})


METHOD = Method(
    name="boosting",
    description="scikit-learn's HistGradientBoostingClassifier or Regressor",
    role="classical",
    build=build,
    space=space,
    inputs=Inputs(scaling="none", keeps_gaps=True, tuning_rows=20_000),
    search=search,
    warm_up=fit_a_few_rows,
    libraries=("scikit-learn",),
)
