"""A random forest on all columns. Candidates that differ in how far trees grow are cut from one forest."""

from functools import partial

from qmlbench.models.classical.forest import ForestClassifier, ForestRegressor
from qmlbench.tasks.protocol.method import (
    Inputs,
    Method,
    Setup,
    Tuning,
    cut_from_largest,
    fit_a_few_rows,
)
from qmlbench.tasks.protocol.space import LogRange, Settings, Space

_ROWS_OF_A_FULL_TREE = 10_000  # beyond these, leaves grow with the table, which bounds a forest's memory


def build(settings: Settings, setup: Setup) -> ForestClassifier | ForestRegressor:
    kind = ForestClassifier if setup.classes else ForestRegressor
    return kind(
        max_features=settings["split_features"] / setup.features,
        min_samples_split=settings["split_rows"],
        random_state=setup.seed,
    )


def space(tuning: Tuning) -> Space:
    """How many columns a split tries, and the fewest rows that are split."""
    features, growth = tuning.setup.features, max(1.0, len(tuning.train) / _ROWS_OF_A_FULL_TREE)
    fewest_features = max(1.0, features**0.5 / 2)
    return {
        "split_features": LogRange(fewest_features, features, weight=0.5, integer=True, include=features),
        "split_rows": LogRange(1.5 * growth, 100 * growth, integer=True),
    }


METHOD = Method(
    name="forest",
    description="a random forest of 100 trees, on all columns",
    role="classical",
    build=build,
    space=space,
    inputs=Inputs(tuning_rows=50_000),
    search=partial(cut_from_largest, "split_rows", min, lambda whole, split_rows: whole.pruned(split_rows)),
    refine=False,
    warm_up=fit_a_few_rows,
)
