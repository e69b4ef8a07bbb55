"""The keys of a gradient suite. Training runs on its datasets, and each other stage if its table is given."""

from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from qmlbench.backends.gradients import GRADIENT_METHODS, GradientChoice, GradientMethod
from qmlbench.models.hybrid.layer import MAX_DEPTH, MAX_QUBITS
from qmlbench.records.base import Strict
from qmlbench.records.trial import Trial
from qmlbench.tasks.protocol.catalog import STRONG_RIVALS
from qmlbench.tasks.rules import VerdictRule, judged_rule
from qmlbench.tasks.suite import Budget, Suite

Qubits = Annotated[int, Field(ge=1, le=MAX_QUBITS)]
Depth = Annotated[int, Field(ge=0, le=MAX_DEPTH)]
Rows = Annotated[int, Field(ge=1, le=100_000)]
Span = tuple[PositiveFloat, PositiveFloat]  # `budget.candidates` values are spread over it, on a log scale


NETWORK_METHODS = ("hybrid", "separable", "frozen", "mlp", "logistic")


class GradientBudget(Budget):
    candidates: int = Field(default=4, ge=1, le=1000)  # few, because they share the circuits
    circuits: PositiveInt = 250_000


class Training(Strict):
    qubits: Qubits = 3
    depth: Depth = 2
    gradient: GradientChoice = "auto"
    batch_size: PositiveInt = 16
    learning_rates: Span = (0.03, 0.3)
    penalty: float = Field(default=0.3, ge=0)
    mlp_steps: PositiveInt = 250
    mlp_batch_size: PositiveInt = 64
    mlp_learning_rate: PositiveFloat = 0.3
    mlp_penalties: Span = (1e-5, 1e-2)
    logistic_c: Span = (0.1, 100.0)
    max_features: PositiveInt = 64
    stored_repeats: NonNegativeInt | None = None  # by default the suite's


class Descent(Strict):
    dataset: str | None = None  # the first one, unless named
    methods: tuple[GradientMethod, ...] = GRADIENT_METHODS
    repeats: PositiveInt = 3


class Cost(Strict):
    methods: tuple[GradientMethod, ...] = GRADIENT_METHODS
    backends: tuple[str, ...] = ()  # the suite's, unless named
    if_installed: tuple[str, ...] = ()  # further backends, left out of the plan where they are missing
    qubits: tuple[Qubits, ...] = (2, 4, 8, 12)
    depths: tuple[Depth, ...] = (1, 3)
    rows: Rows = 1
    circuit_budgets: dict[str, PositiveInt] = {}  # by backend: larger gradients are left out of the plan


class ShotSweep(Strict):
    methods: tuple[GradientMethod, ...] = ("parameter-shift", "central-difference", "spsa")
    counts: tuple[PositiveInt, ...] = (10, 100, 1000, 10_000, 100_000)
    qubits: Qubits = 4
    depth: Depth = 2
    rows: Rows = 64


class Plateau(Strict):
    qubits: tuple[Qubits, ...] = (2, 4, 6, 8, 10, 12)
    depths: tuple[Depth, ...] = (1, 12)
    samples: int = Field(default=200, ge=2, le=100_000)


class Replica(Strict):
    """Plain descent on a few rows, from `default_rng(seed).normal(0, spread)` with the head's scale set."""

    features: tuple[tuple[float, ...], ...] = Field(min_length=1)
    labels: tuple[bool, ...]
    qubits: Qubits = 2
    depth: Depth = 1
    spread: PositiveFloat = 0.2
    head_scale: float = 0.8
    learning_rate: PositiveFloat = 0.4
    steps: PositiveInt = 8

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        widths = {len(row) for row in self.features}
        if len(widths) > 1 or 0 in widths or len(self.labels) != len(self.features):
            raise ValueError("features must be rows of one length, with a label for each.")
        return self


class GradientSuite(Suite):
    methods: tuple[str, ...] = (*NETWORK_METHODS, *STRONG_RIVALS)
    budget: GradientBudget = GradientBudget()
    training: Training = Training()
    descent: Descent | None = None
    cost: Cost | None = None
    shot_sweep: ShotSweep | None = None
    plateau: Plateau | None = None
    replica: Replica | None = None
    max_noisy_qubits: Qubits = 6  # noise on gates squares the size of the state
    verdicts: tuple[VerdictRule, ...] = (judged_rule("train"),)

    @property
    def max_features(self) -> int:
        return self.training.max_features

    def with_qubits(self, qubits: int) -> dict[str, Any]:
        return {"training": Training.model_validate(dict(self.training) | {"qubits": qubits})}

    def stores_model(self, trial: Trial) -> bool:
        repeats = (
            self.stored_repeats if self.training.stored_repeats is None else self.training.stored_repeats
        )
        return trial.stage == "train" and trial.seed < self.first_seed + repeats
