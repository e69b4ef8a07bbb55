"""Logistic or ridge regression on all columns. Candidates lie on one path of penalties."""

from collections.abc import Iterator, Sequence

from qmlbench.backends.ledger import charge
from qmlbench.models.classical.linear import LogisticClassifier, RidgeRegressor
from qmlbench.tasks.protocol.method import Candidate, Method, Setup, Tuning, fit_a_few_rows, fitted_candidate
from qmlbench.tasks.protocol.space import LogRange, Settings


def build(settings: Settings, setup: Setup) -> LogisticClassifier | RidgeRegressor:
    return (LogisticClassifier if setup.classes else RidgeRegressor)(settings["alpha"])


def search(method: Method, tuning: Tuning, wanted: Sequence[Settings]) -> Iterator[Candidate]:
    strongest_first = sorted(wanted, key=lambda settings: -settings["alpha"])
    alphas = [settings["alpha"] for settings in strongest_first]
    path = build(wanted[0], tuning.setup).fit_path(tuning.train, tuning.targets, alphas)
    for settings, estimator in zip(strongest_first, path, strict=True):
        charge()
        yield fitted_candidate(method, tuning, settings, estimator)


METHOD = Method(
    name="linear-all",
    description="logistic or ridge regression, on all columns",
    role="classical",
    build=build,
    space={"alpha": LogRange(1e-3, 1e4)},
    search=search,
    refine=False,
    warm_up=fit_a_few_rows,
)
