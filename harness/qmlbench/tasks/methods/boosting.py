"""Gradient boosting on all columns. Candidates of one depth are stages of one fit."""

from collections.abc import Iterator, Sequence

from qmlbench.backends.ledger import charge
from qmlbench.models.classical.boosting import BoostingClassifier, BoostingRegressor
from qmlbench.tasks.protocol.method import (
    Candidate,
    Inputs,
    Method,
    Setup,
    Tuning,
    fit_a_few_rows,
    fitted_candidate,
)
from qmlbench.tasks.protocol.space import LogRange, Settings


def build(settings: Settings, setup: Setup) -> BoostingClassifier | BoostingRegressor:
    kind = BoostingClassifier if setup.classes else BoostingRegressor
    return kind(settings["trees"], max_depth=settings["tree_depth"], random_state=setup.seed)


def search(method: Method, tuning: Tuning, wanted: Sequence[Settings]) -> Iterator[Candidate]:
    for depth in dict.fromkeys(settings["tree_depth"] for settings in wanted):
        charge()
        stages = [settings for settings in wanted if settings["tree_depth"] == depth]
        longest = build(max(stages, key=lambda settings: settings["trees"]), tuning.setup)
        longest.fit(tuning.train, tuning.targets)
        for settings in stages:
            yield fitted_candidate(method, tuning, settings, longest.truncated(settings["trees"]))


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
    search=search,
    refine=False,
    warm_up=fit_a_few_rows,
)
