"""The keys of an annealing suite."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from qmlbench.data.preparation import Scaling
from qmlbench.errors import unknown_name
from qmlbench.models.kan.network import Network
from qmlbench.records.base import Strict
from qmlbench.records.trial import Trial
from qmlbench.tasks.protocol.catalog import CONSTANT, STRONG_RIVALS
from qmlbench.tasks.rules import VerdictRule, judged_rule
from qmlbench.tasks.suite import Suite

# These train the suite's network, and race to its loss target.
RACERS = {
    "annealed": "KAN from the best read of its QUBO",
    "annealed-polished": "the same, after greedy descent of each read",
    "random-polished": "that descent from random bits: what annealing has to improve on",
    "adam": "Adam on minibatches of rows; retrains from scratch",
    "adam-warm": "Adam that retrains from its last control points",
    "sgd": "plain minibatch gradient descent",
    "adagrad": "AdaGrad on minibatches of rows",
    "adam-moments": "Adam on the annealer's compressed moments; retrains warm",
    "least-squares": "the exact solution, for a network without hidden layers",
}
TUNED_KAN = "annealed-kan"
RACED_FEATURES, TUNED_FEATURES = 8, 20  # a wider table is reduced to so many principal components
ON_A_SOLVER = ("annealed", "annealed-polished", TUNED_KAN)
_TRAINED = (*(name for name in RACERS if name != "adam-warm"), TUNED_KAN, *STRONG_RIVALS, CONSTANT)
_SWEPT = ("annealed-polished", "adam", "adam-moments", "least-squares")


class NetworkSpec(Strict):
    """The network for one dataset, the same for every racer, and the loss that counts as trained."""

    hidden: tuple[PositiveInt, ...] = ()
    degree: int | tuple[int, ...] = 3
    bits: int | tuple[int, ...] | None = None
    bound: float | tuple[float, ...] | None = None
    signed: bool | tuple[bool, ...] = True
    penalty: PositiveFloat | None = None
    scale_inputs: bool = True
    scale_targets: bool = True
    max_features: PositiveInt | None = None  # by default RACED_FEATURES, or TUNED_FEATURES
    rows: PositiveInt | None = None  # train on this many; the other training rows arrive when retraining
    test_grid: int | None = Field(default=None, ge=2)  # test on a grid of the generator, not on held-out rows
    slack: float = Field(default=0.02, gt=0, lt=1)  # the share of the possible gain that the target forgoes

    def build(self, features: int, classes: int, degree: int | None = None) -> Network:
        shape = (
            min(features, self.max_features or RACED_FEATURES),
            *self.hidden,
            classes if classes > 2 else 1,
        )
        return Network.of(shape, degree or self.degree)


class Stage(Strict):
    datasets: tuple[str, ...] | None = None  # None is all
    methods: tuple[str, ...] = _TRAINED
    repeats: PositiveInt | None = None  # at most the dataset's


class SweptStage(Stage):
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
    """What each racer is tuned over: sweeps for an annealer, the learning rate for the others."""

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
    baselines: tuple[str, ...] = ("adam", "sgd", "adagrad")  # an annealed one runs on a classical solver
    solver: str | None = None  # the one that the claim is about; by default any
    # In retraining: the first training and all rounds together, against the baseline's first training.
    total: bool = False
    source: str


_TIME_RULE = VerdictRule(
    stage="train",
    metric="time_to_loss_s",
    higher_is_better=False,
    validation="pilot_time_to_loss_s",
    validation_higher_is_better=False,
    design="censored",
    margin=0.1,
    optional=True,
)


class AnnealingSuite(Suite):
    network: NetworkSpec = NetworkSpec()  # for datasets that `networks` does not name
    networks: dict[str, NetworkSpec] = {}
    train: Stage = Stage()
    rows: SweptStage | None = None
    degrees: SweptStage | None = None
    retrain: Retraining | None = None
    solvers: Solvers | None = None
    reads: PositiveInt = 64
    sample_rows: PositiveInt = 2000  # a racer that compresses rows starts on this many
    sampler_options: dict[str, dict[str, Any]] = {}  # by solver
    grids: Grids = Grids()
    batch_size: int = Field(default=64, ge=1, le=65_536)
    max_steps: PositiveInt = 2000
    claims: tuple[SpeedClaim, ...] = ()
    verdicts: tuple[VerdictRule, ...] = (judged_rule("train"), _TIME_RULE)

    @property
    def stages(self) -> dict[str, Stage]:
        named = {name: getattr(self, name) for name in ("train", "rows", "degrees", "retrain", "solvers")}
        return {name: stage for name, stage in named.items() if stage is not None}

    def network_for(self, dataset: str) -> NetworkSpec:
        return self.networks.get(dataset, self.network)

    def racing_on(self, dataset: str) -> Self:
        """The suite with that dataset's network as its own, which is where the protocol looks for one."""
        return self.model_copy(update={"network": self.network_for(dataset)})

    @property
    def max_features(self) -> int:
        return self.network.max_features or RACED_FEATURES

    def scaling_of(self, dataset: str) -> Scaling:
        return (0.0, 1.0) if self.network_for(dataset).scale_inputs else "none"

    def stores_model(self, trial: Trial) -> bool:
        return trial.stage == "train" and super().stores_model(trial)

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        racing = [method for claim in self.claims for method in claim.baselines]
        for method in (*racing, *(self.retrain.methods if self.retrain else ())):
            if method not in RACERS:
                raise unknown_name("method for retraining or a claim,", method, RACERS)
        if any(claim.total and claim.stage != "retrain" for claim in self.claims):
            raise ValueError('A claim on the total time needs stage = "retrain".')
        if (self.rows and "rows" in self.sweep) or (self.degrees and "degree" in self.sweep):
            raise ValueError("[sweep] cannot vary `rows` beside [rows], or `degree` beside [degrees].")
        if not self.split.validation:
            raise ValueError("Early stopping needs validation rows: split.validation cannot be 0.")
        return self
