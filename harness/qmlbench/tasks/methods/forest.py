"""scikit-learn's random forest and extra trees, on all columns."""

from math import isqrt
from typing import Any

from qmlbench.tasks.protocol.method import Inputs, Method, Setup, Tuning, fit_a_few_rows
from qmlbench.tasks.protocol.space import Choice, LogRange, Settings, Shortlist

_NAMES = ("ensemble", "max_features", "min_samples_leaf", "min_samples_split")
_ROWS_OF_A_FULL_TREE = 10_000  # beyond these, leaves grow with the table, which bounds a forest's size


def build(settings: Settings, setup: Setup) -> Any:
    from qmlbench.models.classical.forest import ForestClassifier, ForestRegressor

    kind = ForestClassifier if setup.classes else ForestRegressor
    if setup.predicting:
        return kind()
    chosen = {name: settings[name] for name in _NAMES if name != "ensemble"}
    return kind(chosen, kind=settings["ensemble"], random_state=setup.seed)


def space(tuning: Tuning) -> Shortlist:
    features = tuning.setup.features
    default_features = isqrt(features) if tuning.setup.classes else features
    split_rows = max(2, 2 * len(tuning.train) // _ROWS_OF_A_FULL_TREE)
    shortlist = [
        ("random-forest", default_features, 1, split_rows),  # scikit-learn's default
        ("extra-trees", features, 1, split_rows),  # for a smooth label
        ("extra-trees", features, 8, split_rows),  # for a noisy one
        ("random-forest", max(1, features // 2), 3, split_rows),  # for a noisy one with sharp steps
    ]
    beyond: list[Choice | LogRange] = [
        Choice(["random-forest", "extra-trees"]),
        LogRange(1, features, integer=True),
        LogRange(1, 30, integer=True),
        Choice([split_rows]),
    ]
    return Shortlist.of(_NAMES, shortlist, beyond)


METHOD = Method(
    name="forest",
    description="scikit-learn's RandomForest or ExtraTrees, Classifier or Regressor",
    role="classical",
    build=build,
    space=space,
    inputs=Inputs(scaling="none", keeps_gaps=True, tuning_rows=5_000),
    warm_up=fit_a_few_rows,
    libraries=("scikit-learn",),
)
