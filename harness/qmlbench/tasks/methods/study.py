"""The models, grids and protocol of Bowles, Ahmed and Schuld, "Better than classical?" (arXiv:2403.07059).

Every point of a grid is cross-validated at seed 42. The highest accuracy wins, and the first among ties, so
each grid keeps the study's order. Every model scales its own rows, within each fit.
"""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any
from warnings import catch_warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.svm import SVC

from qmlbench.data.bundle import bundle_root
from qmlbench.models.classical.mlp import CompiledMLPClassifier
from qmlbench.models.kernels.kitchen_sinks import KitchenSinksClassifier
from qmlbench.models.kernels.projected import HeisenbergMap, projected_gram
from qmlbench.models.kernels.quantum import QuantumKernel
from qmlbench.models.kernels.separable import SeparableMap
from qmlbench.models.variational.model import HALF_TURN
from qmlbench.models.variational.zoo import MODELS
from qmlbench.records.base import Array
from qmlbench.records.trial import Role
from qmlbench.tasks.base_method import Listing
from qmlbench.tasks.context import Outcome
from qmlbench.tasks.metrics import METRICS
from qmlbench.tasks.protocol.evaluate import Fit
from qmlbench.tasks.protocol.method import (
    CLASSES,
    Candidate,
    Control,
    Inputs,
    Method,
    Search,
    Setup,
    SingleShotMethod,
    Tuning,
    fit_each,
)
from qmlbench.tasks.protocol.space import Choice, Settings
from qmlbench.tasks.protocol.variational_search import train_as_batch, variational_estimator
from qmlbench.tasks.suite import Suite

PREFIX = "study-"  # of their names in the catalogue, which has other methods under the plain ones
SEARCH_SEED, REFIT_SEEDS = 42, range(5)
RATES, COSTS = (0.001, 0.01, 0.1), (0.1, 1, 10, 100)
_CONTROLS = ("separable-variational", "separable-kernel")
_HIDDEN_LAYERS = {"100": (100,), "10-10-10-10": (10, 10, 10, 10), "50-10-5": (50, 10, 5)}


class _UnpenalisedSinks(KitchenSinksClassifier):
    """Kitchen sinks under the study's learner, which has no penalty and stops after 100 iterations."""

    def _fit(self, X: Array, targets: Array) -> None:
        with catch_warnings(action="ignore", category=ConvergenceWarning):
            learner = LogisticRegression(C=np.inf, tol=1e-3).fit(X, targets)
        self.weights_, self.offsets_ = learner.coef_.T, learner.intercept_


def _kernel(source: Any, setup: Setup, repeats: int | None = None) -> QuantumKernel:
    return QuantumKernel(
        source, repeats, backend=setup.backend, shots=setup.shots, noise=setup.noise, random_state=setup.seed
    )


def _iqp_kernel(settings: Settings, setup: Setup) -> Any:
    kernel = _kernel("iqp", setup, settings["repeats"])
    return make_pipeline(MinMaxScaler(HALF_TURN), SVC(kernel=kernel, C=settings["C"]))


def _separable_kernel(settings: Settings, setup: Setup) -> Any:
    kernel = _kernel(SeparableMap(settings["layers"]), setup)
    return make_pipeline(MinMaxScaler(HALF_TURN), SVC(kernel=kernel, C=settings["C"]))


def _projected_kernel(settings: Settings, setup: Setup) -> Any:
    kernel = _kernel(HeisenbergMap(settings["evolution_time"], settings["trotter_steps"], setup.seed), setup)
    machine = SVC(kernel=partial(projected_gram, gamma_factor=settings["gamma_factor"]), C=settings["C"])
    return make_pipeline(MinMaxScaler(HALF_TURN), FunctionTransformer(kernel.projections), machine)


def _kitchen_sinks(settings: Settings, setup: Setup) -> Any:
    qubits = setup.features if settings["width"] == "full" else (setup.features + 1) // 2
    options: dict[str, Any] = {"backend": setup.backend, "noise": setup.noise, "random_state": setup.seed}
    return make_pipeline(MinMaxScaler((-1, 1)), _UnpenalisedSinks(settings["episodes"], qubits, **options))


def _mlp(settings: Settings, setup: Setup) -> Any:
    return CompiledMLPClassifier(
        _HIDDEN_LAYERS[settings["hidden_layers"]],
        alpha=settings["alpha"],
        batch_size=32,
        learning_rate_init=settings["learning_rate"],
        max_iter=3000,
        random_state=setup.seed,
    )


def _converged_only(method: Method, tuning: Tuning, wanted: Sequence[Settings]) -> Iterator[Candidate]:
    """The study drops a candidate that reaches its limit of steps."""
    for candidate in train_as_batch(method, tuning, wanted):
        has_converged = candidate.outputs is not None and candidate.estimator().converged_
        yield candidate if has_converged else candidate._replace(outputs=None)


def _method(
    name: str,
    build: Callable[[Settings, Setup], Any],
    grid: Mapping[str, Sequence[Any]],
    role: Role = "quantum",
    search: Search = fit_each,
) -> Method:
    def at_search_seed(method: Method, tuning: Tuning, wanted: Sequence[Settings]) -> Any:
        return search(method, replace(tuning, setup=replace(tuning.setup, seed=SEARCH_SEED)), wanted)

    kind = SingleShotMethod if name == "kitchen-sinks" else Method
    return kind(
        name=name,
        description=f"{name} as Bowles, Ahmed and Schuld built and searched it",
        role="control" if name in _CONTROLS else role,
        build=build,
        space={key: Choice(values) for key, values in grid.items()},
        targets=CLASSES,
        inputs=Inputs(scaling="none"),
        libraries=() if name in MODELS or name == "mlp" else ("scikit-learn",),
        search=at_search_seed,
        selection_loss=lambda metric, predictions: (-METRICS["accuracy"].score(predictions), 0.0),
        details=_beside_published,
    )


def _variational(name: str) -> Method:
    def build(settings: Settings, setup: Setup) -> Any:
        return variational_estimator({"model": name, **{key: settings[key] for key in grid}}, setup)

    sizes, rates = MODELS[name].space, {"learning_rate": RATES}
    grid = {**sizes, **rates} if name == "separable-variational" else {**rates, **sizes}
    return _method(name, build, grid, search=_converged_only)


def _beside_published(fit: Fit) -> Outcome:
    """The winner's test accuracy over the study's five seeds, and the score that the study published."""
    context, rows, model = fit.context, fit.rows, fit.model
    truth, accuracies = np.asarray(context.dataset.target)[context.split.test], []
    for seed in REFIT_SEEDS:
        estimator = model.method.build(fit.settings, replace(model.setup, seed=seed))
        accuracies.append(estimator.fit(rows.train, rows.train_targets).score(rows.test, truth))
    metrics = {
        "seeds_accuracy": float(np.mean(accuracies)),
        "seeds_deviation": float(np.std(accuracies, ddof=1)),
    }
    sources = [
        spec.source or spec.name for spec in context.suite.datasets if spec.name == context.dataset.name
    ]
    for source in sources:
        metrics |= published_scores().get((source, rows.features, model.method.name.removeprefix(PREFIX)), {})
    return Outcome(metrics=metrics)


@cache
def published_scores() -> dict[tuple[str, int, str], dict[str, float]]:
    """By dataset, number of features and method: the metrics published_accuracy and so on."""
    text = (bundle_root() / "suites/published/better-than-classical.csv").read_text(encoding="utf-8")
    return {
        (row["source"], int(row["features"]), row["method"]): {
            f"published_{key}": float(row[key])
            for key in ("accuracy", "deviation", "search_seconds")
            if row[key]
        }
        for row in csv.DictReader(line for line in text.splitlines() if not line.startswith("#"))
    }


_METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        *(_variational(name) for name in MODELS if name not in ("real-amplitudes", "qcnn")),
        _method("iqp-kernel", _iqp_kernel, {"C": COSTS, "repeats": (1, 5, 10)}),
        _method("separable-kernel", _separable_kernel, {"C": COSTS, "layers": (1, 3, 5, 10)}),
        _method(
            "projected-kernel",
            _projected_kernel,
            {
                "C": COSTS,
                "gamma_factor": (0.1, 1, 10),
                "evolution_time": (0.01, 0.1, 1),
                "trotter_steps": (1, 3, 5),
            },
        ),
        _method(
            "kitchen-sinks", _kitchen_sinks, {"episodes": (10, 100, 500, 2000), "width": ("full", "half")}
        ),
        _method(
            "svc",
            lambda settings, setup: SVC(C=settings["C"], gamma=settings["gamma"]),
            {"C": COSTS, "gamma": (0.001, 0.01, 0.1, 1)},
            "classical",
        ),
        _method(
            "mlp",
            _mlp,
            {"alpha": (0.01, 0.001, 0.0001), "hidden_layers": tuple(_HIDDEN_LAYERS), "learning_rate": RATES},
            "classical",
        ),
    )
}


def study_method(name: str, suite: Suite) -> list[Method]:
    """With its control, under the names that this suite has for them."""

    def named(plain: str) -> Method:
        return replace(
            _METHODS[plain], name=plain if suite.catalog_name(plain) == PREFIX + plain else PREFIX + plain
        )

    method, control = named(name), named(_CONTROLS[0] if name in MODELS else _CONTROLS[1])
    return [
        replace(method, control=Control(control.name, given=control)) if method.role == "quantum" else method
    ]


LISTINGS = {
    PREFIX + name: Listing(method.description, partial(study_method, name))
    for name, method in _METHODS.items()
}
