"""Gradient boosting on all columns. Candidates of one depth are stages of one fit."""

from functools import partial

from qmlbench.models.classical.boosting import BoostingClassifier, BoostingRegressor
from qmlbench.tasks.protocol.method import (
    Inputs,
    Method,
    Setup,
    cut_from_largest,
    fit_a_few_rows,
)
from qmlbench.tasks.protocol.space import LogRange, Settings


def build(settings: Settings, setup: Setup) -> BoostingClassifier | BoostingRegressor:
    kind = BoostingClassifier if setup.classes else BoostingRegressor
    return kind(settings["trees"], max_depth=settings["tree_depth"], random_state=setup.seed)


METHOD = Method(
    name="boosting",
    description="gradient boosting of trees, on all columns",
    role="classical",
    build=build,
    # Twenty candidates are depths of 1, 2, 4 and 8, each after 16 to 250 trees.
    space={
        "tree_depth": LogRange(0.7, 11, integer=True),
        "trees": LogRange(11, 354, weight=1.25, integer=True),
    },
    inputs=Inputs(tuning_rows=50_000),
    search=partial(cut_from_largest, "trees", max, lambda whole, trees: whole.truncated(trees)),
    refine=False,
    warm_up=fit_a_few_rows,
)
