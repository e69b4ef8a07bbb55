"""Quantum kitchen sinks. One set of shots serves every penalty."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from qmlbench.models.kernels.kitchen_sinks import KitchenSinksClassifier
from qmlbench.tasks.context import Outcome
from qmlbench.tasks.protocol.circuit_kernels import CIRCUIT_INPUTS, bandwidths
from qmlbench.tasks.protocol.method import (
    CLASSES,
    Candidate,
    Method,
    Outputs,
    Setup,
    SingleShotMethod,
    Tuning,
    fit_a_few_rows,
    with_separable_control,
)
from qmlbench.tasks.protocol.outputs import for_all_classes
from qmlbench.tasks.protocol.space import LogRange, Settings, Space

_BITS = 3000  # of a row, over all episodes. More only ever helps, so it is fixed and not searched.
_MAX_ROWS = 3000  # the regression's time grows with the square of the rows, up to the number of bits


def build(settings: Settings, setup: Setup, *, entangle: bool = True) -> KitchenSinksClassifier:
    return KitchenSinksClassifier(
        settings.get("episodes", max(1, _BITS // setup.features)),
        settings.get("qubits"),
        settings["bandwidth"],
        settings["alpha"],
        entangle=entangle,
        backend=setup.backend,
        noise=setup.noise,
        random_state=setup.seed,
    )


def _space(tuning: Tuning) -> Space:
    return {"bandwidth": bandwidths(tuning, 1 / 4, 12.0), "alpha": LogRange(0.03, 1000.0)}


def _share_shots(method: Method, tuning: Tuning, wanted: Sequence[Settings]) -> Iterator[Candidate]:
    def circuits_of(settings: Settings) -> list[tuple[str, float]]:
        return [item for item in settings.items() if item[0] != "alpha"]

    for _, members in groupby(sorted(wanted, key=circuits_of), circuits_of):
        group = sorted(members, key=lambda settings: -settings["alpha"])
        alphas = [settings["alpha"] for settings in group]
        fits = list(method.build(group[0], tuning.setup).fit_path(tuning.train, tuning.targets, alphas))
        readings = fits[0].readings(tuning.validation)
        for settings, fit in zip(group, fits, strict=True):
            table = for_all_classes(fit.probabilities_from(readings), fit.classes_, tuning.setup.classes)
            yield Candidate(settings, Outputs(probabilities=table), partial(lambda kept: kept, fit))


_ENTANGLED = SingleShotMethod(
    name="kitchen-sinks",
    description="logistic regression on single shots of random circuits",
    role="quantum",
    build=build,
    space=_space,
    targets=CLASSES,
    inputs=replace(CIRCUIT_INPUTS, max_rows=_MAX_ROWS),
    search=_share_shots,
    warm_up=fit_a_few_rows,
    libraries=("scikit-learn",),
    details=lambda fit: Outcome(metrics={}, is_random=True),
)
METHOD = with_separable_control(_ENTANGLED, "kitchen sinks without entanglement")
