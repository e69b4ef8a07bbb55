"""Kolmogorov-Arnold networks: an annealed one, tuned like any method, and those that race to a loss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from qmlbench.data.dataset import Dataset
from qmlbench.errors import UnavailableError
from qmlbench.records.base import Scalar
from qmlbench.tasks.annealing.checks import check_network
from qmlbench.tasks.annealing.suite import Retraining, Solvers
from qmlbench.tasks.base_method import Listing
from qmlbench.tasks.context import Outcome
from qmlbench.tasks.network_tables import RACED_FEATURES, TUNED_FEATURES
from qmlbench.tasks.protocol.method import Candidate, Inputs, Method, Setup, Tuning, fit_each
from qmlbench.tasks.protocol.space import Choice, Settings, Space
from qmlbench.tasks.supervised_suite import KAN_KEYS, SupervisedSuite

# These train the suite's network, and race to its loss target.
RACED = {
    "annealed": "a KAN from the best read of its QUBO",
    "annealed-polished": "a KAN from the best read of its QUBO, after greedy descent of each read",
    "random-polished": "a KAN from greedy descent of random bits, which annealing has to improve on",
    "adam": "a KAN trained by Adam on minibatches of rows, which retrains from scratch",
    "adam-warm": "a KAN trained by Adam, which retrains from its last control points",
    "sgd": "a KAN trained by plain minibatch gradient descent",
    "adagrad": "a KAN trained by AdaGrad on minibatches of rows",
    "adam-moments": "a KAN trained by Adam on the annealer's compressed moments, which retrains warm",
    "least-squares": "the exact solution for a KAN without hidden layers",
}
TUNED_KAN = "annealed-kan"
ON_A_SAMPLER = ("annealed", "annealed-polished", TUNED_KAN)
USUAL_BATCH_SIZE, USUAL_MAX_STEPS = 64, 2000
_TUNED_DESCRIPTION = "an annealed KAN whose degree is chosen on validation rows"
_DEGREES = (1, 2, 3, 5, 8)
_READS = 16  # each is polished, so more would hardly lower the loss
_MOST_POINTS = 60  # of one network; the cost of annealing grows with the square of their number


class TunedKAN(Method):
    objective = "qmlbench.tasks.annealing.stages:run_tuned"


@dataclass(frozen=True, kw_only=True)
class RacedKAN(Method):
    """Its estimator holds the control points that the race found, to be tested and stored as any model is."""

    objective = "qmlbench.tasks.annealing.stages:run_race"

    solvers: Solvers | None = None  # fixed reads and sweeps, in place of tuned ones
    retraining: Retraining | None = None

    def why_unfit(self, suite: Any, dataset: Dataset) -> str:
        has_no_solution = self.name == "least-squares" and suite.network_for(dataset.name).hidden
        return "its network has a hidden layer" if has_no_solution else ""


def tuned_kan(suite: SupervisedSuite) -> Method:
    """It is judged on its score alone, so it is not tied to the suite's network."""
    reads = suite.shots or _READS

    def build(settings: Settings, setup: Setup) -> Any:
        return _estimator(
            setup,
            degree=settings["curve_degree"],
            sampler=setup.backend,
            sampler_options=suite.sampler_options.get(setup.backend),
            random_state=setup.seed,
            num_reads=reads,
        )

    features = suite.network.max_features or suite.qubits or TUNED_FEATURES
    return TunedKAN(
        name=TUNED_KAN,
        description=_TUNED_DESCRIPTION,
        role="quantum-inspired",  # a trial on a QPU is planned as quantum
        runs_on="sampler",
        build=build,
        space=_space,
        inputs=Inputs(scaling=(0.0, 1.0), needs_its_scaling=True, reduced=True, max_features=features),
        search=_fit_until_too_large,
        details=lambda fit: Outcome(metrics={}, is_random=True),
        suite_keys=frozenset({"shots", "qubits", "network", "sampler_options"}),
        settings={"reads": reads, "loss": "squared error"},
    )


def raced_kan(name: str, suite: SupervisedSuite, degree: int | None = None) -> RacedKAN:
    """For the network `suite.network`, or the same with another degree."""
    spec = suite.network

    def build(settings: Settings, setup: Setup) -> Any:
        network = spec.build(setup.features, setup.classes, degree)
        return _estimator(setup, shape=network.shape, degree=network.degrees, scale_inputs=False)

    keys: set[str] = set()
    settings: dict[str, Scalar] = {"loss": "squared error"}
    if name in (*ON_A_SAMPLER, "random-polished"):
        keys = {"shots"}  # which are reads
        settings |= {"reads": suite.shots or suite.reads, "first_sample_rows": suite.sample_rows}
    elif name != "least-squares":
        keys = {"batch_size", "max_steps"}
        settings["batch_size"] = suite.batch_size or USUAL_BATCH_SIZE
        settings["max_steps"] = suite.max_steps or USUAL_MAX_STEPS
    return RacedKAN(
        name=name,
        description=RACED[name],
        role="quantum-inspired" if name in ON_A_SAMPLER else "classical",
        runs_on="sampler" if name in ON_A_SAMPLER else None,
        build=build,
        inputs=Inputs(
            scaling=(0.0, 1.0) if spec.scale_inputs else "none",
            needs_its_scaling=True,  # a Bezier curve is defined on [0, 1]
            reduced=True,
            max_features=spec.max_features or RACED_FEATURES,
        ),
        suite_keys=KAN_KEYS | keys | {"qubits"},
        settings=settings,
        precheck=check_network,
    )


def _estimator(setup: Setup, **parameters: Any) -> Any:
    # Imported here, so that listing and planning do not wait for Numba and dimod.
    from qmlbench.models.kan.estimators import AnnealedKANClassifier, AnnealedKANRegressor

    return (AnnealedKANClassifier if setup.classes else AnnealedKANRegressor)(**parameters)


def _space(tuning: Tuning) -> Space:
    degrees = [degree for degree in _DEGREES if (degree + 1) * tuning.setup.features <= _MOST_POINTS]
    return {"curve_degree": Choice(degrees or _DEGREES[:1])}


def _fit_until_too_large(method: Method, tuning: Tuning, wanted: Sequence[Settings]) -> Iterator[Candidate]:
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


def _raced(name: str, suite: SupervisedSuite) -> list[Method]:
    return [raced_kan(name, suite)]


LISTINGS = {name: Listing(text, partial(_raced, name), home="annealing") for name, text in RACED.items()}
LISTINGS[TUNED_KAN] = Listing(_TUNED_DESCRIPTION, lambda suite: [tuned_kan(suite)], home="annealing")
