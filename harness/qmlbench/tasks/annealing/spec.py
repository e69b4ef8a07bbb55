"""The keys of an annealing suite."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from qmlbench.errors import unknown_name
from qmlbench.records.base import Strict
from qmlbench.tasks.rules import VerdictRule
from qmlbench.tasks.suite import Suite

METHODS = {
    "annealed": "KAN from the best read of its QUBO",
    "annealed-polished": "the same, after greedy descent of each read",
    "random-polished": "that descent from random bits: what annealing has to improve on",
    "adam": "Adam on minibatches of rows; retrains from scratch",
    "adam-warm": "Adam that retrains from its last control points",
    "sgd": "plain minibatch gradient descent",
    "adagrad": "AdaGrad on minibatches of rows",
    "adam-moments": "Adam on the annealer's compressed moments; retrains warm",
    "least-squares": "the exact solution, for a network without hidden layers",
    "constant": "the mean target, or the class frequencies",
}
ANNEALED = ("annealed", "annealed-polished")
_SWEPT = ("annealed-polished", "adam", "adam-moments", "least-squares")


class NetworkSpec(Strict):
    """The network for one dataset, the same for every method, and the loss that counts as trained."""

    hidden: tuple[PositiveInt, ...] = ()
    degree: int | tuple[int, ...] = 3
    bits: int | tuple[int, ...] | None = None
    bound: float | tuple[float, ...] | None = None
    signed: bool | tuple[bool, ...] = True
    penalty: PositiveFloat | None = None
    scale_inputs: bool = True
    scale_targets: bool = True
    max_features: PositiveInt = 8
    rows: PositiveInt | None = None  # train on this many; the other training rows arrive when retraining
    test_grid: int | None = Field(default=None, ge=2)  # test on a grid of the generator, not on held-out rows
    slack: float = Field(default=0.02, gt=0, lt=1)  # the share of the possible gain that the target forgoes


class Stage(Strict):
    datasets: tuple[str, ...] | None = None  # None is all
    methods: tuple[str, ...] = tuple(name for name in METHODS if name != "adam-warm")
    repeats: PositiveInt | None = None  # at most the suite's


class Sweep(Stage):
    methods: tuple[str, ...] = _SWEPT
    values: tuple[PositiveInt, ...] = Field(min_length=1)


class Retraining(Stage):
    methods: tuple[str, ...] = (*_SWEPT, "adam-warm")
    scenarios: tuple[Literal["steady", "drifting"], ...] = ("steady", "drifting")
    rounds: int = Field(default=4, ge=1, le=1000)
    drift: float = Field(default=0.25, ge=0, le=10)  # round r raises scaled inputs to the power 1 + r * drift
    forgetting: float = Field(default=0.25, gt=0, le=1)  # when drifting


class Solvers(Stage):
    """One QUBO on several solvers, at fixed settings."""

    methods: tuple[Literal["annealed", "annealed-polished"], ...] = ("annealed",)
    backends: tuple[str, ...] = ("native", "neal", "tabu", "exact", "dwave-emulated")
    reads: PositiveInt = 100
    sweeps: PositiveInt = 200


class Grids(Strict):
    """What each method is tuned over: sweeps for an annealer, the learning rate for the others."""

    sweeps: tuple[NonNegativeInt, ...] = Field(default=(1, 4, 16, 64, 256), min_length=1)
    adam: tuple[PositiveFloat, ...] = Field(default=(0.01, 0.04, 0.16, 0.64, 2.56), min_length=1)
    sgd: tuple[PositiveFloat, ...] = Field(default=(0.01, 0.04, 0.16, 0.64, 2.56), min_length=1)
    adagrad: tuple[PositiveFloat, ...] = Field(default=(0.06, 0.25, 1.0, 4.0, 16.0), min_length=1)


class SpeedClaim(Strict):
    """That annealing reaches the loss target `factor` times sooner than the fastest of `baselines`."""

    statement: str
    factor: PositiveFloat
    stage: Literal["train", "retrain"]
    datasets: tuple[str, ...] = Field(min_length=1)
    baselines: tuple[str, ...] = ("adam", "sgd", "adagrad")
    source: str


def _quality_rule(metric: str) -> VerdictRule:
    return VerdictRule(
        stage="train",
        metric=metric,
        higher_is_better=True,
        validation="validation_mse",
        validation_higher_is_better=False,
        design="resampled",
        margin=0.01,
        optional=True,
    )


class AnnealingSuite(Suite):
    network: NetworkSpec = NetworkSpec()  # for datasets that `networks` does not name
    networks: dict[str, NetworkSpec] = {}
    train: Stage = Stage()
    rows: Sweep | None = None
    degrees: Sweep | None = None
    retrain: Retraining | None = None
    solvers: Solvers | None = None
    reads: PositiveInt = 64
    sampler_options: dict[str, dict[str, Any]] = {}  # by solver
    grids: Grids = Grids()
    batch_size: int = Field(default=64, ge=1, le=65_536)
    max_steps: PositiveInt = 2000
    claims: tuple[SpeedClaim, ...] = ()
    verdicts: tuple[VerdictRule, ...] = (
        VerdictRule(
            stage="train",
            metric="time_to_loss_s",
            higher_is_better=False,
            validation="pilot_time_to_loss_s",
            validation_higher_is_better=False,
            design="censored",
            margin=0.1,
            optional=True,
        ),
        _quality_rule("accuracy"),
        _quality_rule("r2"),
    )

    @property
    def stages(self) -> dict[str, Stage]:
        named = {name: getattr(self, name) for name in ("train", "rows", "degrees", "retrain", "solvers")}
        return {name: stage for name, stage in named.items() if stage is not None}

    def network_for(self, dataset: str) -> NetworkSpec:
        return self.networks.get(dataset, self.network)

    @model_validator(mode="after")
    def _methods_are_known(self) -> Self:
        named = [method for stage in self.stages.values() for method in stage.methods]
        named += [method for claim in self.claims for method in claim.baselines]
        for method in (method for method in named if method not in METHODS):
            raise unknown_name("method", method, METHODS)
        if self.retrain and "constant" in self.retrain.methods:
            raise ValueError("The constant predictor takes no part in retraining.")
        if not self.split.validation:
            raise ValueError("Early stopping needs validation rows: split.validation cannot be 0.")
        return self
