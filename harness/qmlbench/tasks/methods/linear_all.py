"""scikit-learn's logistic or ridge regression on all columns. Candidates lie on one path of penalties."""

from collections.abc import Iterator, Sequence
from typing import Any

from qmlbench.backends.ledger import charge
from qmlbench.tasks.protocol.method import Candidate, Method, Setup, Tuning, fit_a_few_rows, fitted_candidate
from qmlbench.tasks.protocol.space import LogRange, Settings, Shortlist

# scikit-learn's default, and then half decades in an order that spreads any budget over the range.
_ALPHAS = (1.0, 100.0, 0.01, 10.0, 0.1, 1000.0, 0.001, 10_000.0, 3.0, 30.0, 0.3, 300.0, 0.03, 3000.0, 0.003)


def build(settings: Settings, setup: Setup) -> Any:
    from qmlbench.models.classical.linear import LogisticClassifier, RidgeRegressor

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
    description="scikit-learn's LogisticRegression or Ridge",
    role="classical",
    build=build,
    space=Shortlist([{"alpha": alpha} for alpha in _ALPHAS], {"alpha": LogRange(1e-4, 1e5)}),
    search=search,
    warm_up=fit_a_few_rows,
    libraries=("scikit-learn",),
)
