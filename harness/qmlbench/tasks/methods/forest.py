"""scikit-learn's random forest and extra trees, on all columns."""

from math import isqrt
from typing import Any

from qmlbench.tasks.protocol.method import Inputs, Method, Setup, Tuning, fit_a_few_rows
from qmlbench.tasks.protocol.space import Choice, LogRange, Settings, Shortlist

_NAMES = ("ensemble", "max_features", "min_samples_leaf")


def build(settings: Settings, setup: Setup) -> Any:
    from qmlbench.models.classical.forest import ForestClassifier, ForestRegressor

    kind = ForestClassifier if setup.classes else ForestRegressor
    if setup.predicting:
        return kind()
    chosen = {name: settings[name] for name in ("max_features", "min_samples_leaf")}
    return kind(chosen, kind=settings["ensemble"], random_state=setup.seed)


def space(tuning: Tuning) -> Shortlist:
    features = tuning.setup.features
    shortlist = [
        ("random-forest", isqrt(features) if tuning.setup.classes else features, 1),  # scikit-learn's default
        ("extra-trees", features, 1),  # smoother
        ("extra-trees", features, 8),  # for noisy labels
        ("random-forest", max(1, features // 2), 3),
    ]
    beyond = [
        Choice(["random-forest", "extra-trees"]),
        LogRange(1, features, integer=True),
        LogRange(1, 30, integer=True),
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
