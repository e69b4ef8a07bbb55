"""The public KAN estimators as methods of the protocol."""

from collections.abc import Iterator, Sequence
from typing import Any

from qmlbench.errors import UnavailableError
from qmlbench.tasks.annealing.spec import RACERS, TUNED_KAN, AnnealingSuite, NetworkSpec
from qmlbench.tasks.protocol.method import Candidate, Inputs, Method, Setup, Tuning, fit_each
from qmlbench.tasks.protocol.space import Choice, Settings, Space
from qmlbench.tasks.task import Outcome

TUNED_DESCRIPTION = "AnnealedKANClassifier or AnnealedKANRegressor, with its degree chosen on validation rows"
_DEGREES = (1, 2, 3, 5, 8)
_READS = 16  # each is polished, so more would hardly lower the loss
_MOST_POINTS = 60  # of one network; the cost of annealing grows with the square of their number


def _estimator(setup: Setup, **parameters: Any) -> Any:
    # Imported here, so that listing and planning do not wait for Numba and dimod.
    from qmlbench.models.kan.estimators import AnnealedKANClassifier, AnnealedKANRegressor

    return (AnnealedKANClassifier if setup.classes else AnnealedKANRegressor)(**parameters)


def tuned_kan(suite: AnnealingSuite) -> Method:
    """It is judged on its score alone, so unlike a racer it is not tied to the suite's network."""

    def build(settings: Settings, setup: Setup) -> Any:
        return _estimator(
            setup,
            degree=settings["curve_degree"],
            sampler=setup.backend,
            sampler_options=suite.sampler_options.get(setup.backend),
            random_state=setup.seed,
            num_reads=suite.shots or _READS,
        )

    return Method(
        name=TUNED_KAN,
        description=TUNED_DESCRIPTION,
        role="quantum-inspired",  # a trial on a QPU is planned as quantum
        build=build,
        space=_space,
        inputs=Inputs(scaling=(0.0, 1.0), reduced=True),
        search=_fit_those_that_fit,
        details=lambda fit: Outcome(metrics={}, is_random=True),
    )


def _space(tuning: Tuning) -> Space:
    degrees = [degree for degree in _DEGREES if (degree + 1) * tuning.setup.features <= _MOST_POINTS]
    return {"curve_degree": Choice(degrees or _DEGREES[:1])}


def _fit_those_that_fit(method: Method, tuning: Tuning, wanted: Sequence[Settings]) -> Iterator[Candidate]:
    """Degrees come in ascending order. Once one is too large for the solver, the rest are not tried."""
    fitted = 0
    try:
        for candidate in fit_each(method, tuning, wanted):
            fitted += 1
            yield candidate
    except UnavailableError:
        if not fitted:
            raise
        yield from (Candidate(settings, None, lambda: None) for settings in wanted[fitted:])


def raced_kan(name: str, spec: NetworkSpec, degree: int | None = None) -> Method:
    """Holds the control points that a racer found, so that they are tested and stored as any model is."""

    def build(settings: Settings, setup: Setup) -> Any:
        network = spec.build(setup.features, setup.classes, degree)
        return _estimator(setup, shape=network.shape, degree=network.degrees, scale_inputs=False)

    inputs = Inputs(scaling="suite", reduced=True)
    return Method(name=name, description=RACERS[name], role="classical", build=build, inputs=inputs)
