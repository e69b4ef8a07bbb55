"""The settings that every suite has. Each task extends `Suite` with its own."""

import re
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from qmlbench.backends.program import Noise
from qmlbench.data.dataset import DatasetSpec
from qmlbench.data.splits import SplitSpec
from qmlbench.records.base import Scalar, Strict

MAX_REPEATS = 100_000


class Budget(Strict):
    """What one trial may spend. It is the same for every method."""

    candidates: PositiveInt = 20
    circuits: PositiveInt | None = None
    shots: PositiveInt | None = None
    seconds: PositiveFloat = 60.0


class EstimatorSpec(Strict):
    """A user's scikit-learn estimator, entered as a classical method."""

    name: str
    path: str
    params: dict[str, Any] = {}
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}

    @model_validator(mode="after")
    def _path_names_a_class(self) -> Self:
        if not re.fullmatch(r"[\w.]+:[\w.]+", self.path):
            raise ValueError(
                f"name an estimator as MODULE:CLASS, such as sklearn.svm:SVC, not {self.path!r}."
            )
        return self


class Expected(Strict):
    """A published value, and the trials that should give it."""

    where: dict[str, Scalar]  # trial columns, such as method and seed
    metric: str
    value: float
    tolerance: NonNegativeFloat
    source: str
    over: Literal["each", "mean"] = "each"
    claim: bool = False  # someone's claim: a miss is shown as not reproduced and does not fail the run


class VerdictRule(Strict):
    """How the trials of one stage are compared. Trials pair up by dataset, params and seed."""

    stage: str
    metric: str
    higher_is_better: bool
    validation: str  # the metric that picks the classical baseline; it never depends on test rows
    validation_higher_is_better: bool
    # `resampled` splits of one dataset need the metrics train_rows and test_rows. `independent` repeats
    # share nothing. `censored` is for times, where a miss is infinite and the margin is in log10 of a ratio.
    design: Literal["resampled", "independent", "censored"]
    margin: PositiveFloat  # differences within it count as equivalent
    optional: bool = False  # its stage or metrics may be absent, which is otherwise taken for a slip


def accuracy_rule(stage: str) -> VerdictRule:
    """Test accuracy on resampled splits, against the baseline with the best validation Brier score."""
    return VerdictRule(
        stage=stage,
        metric="accuracy",
        higher_is_better=True,
        validation="validation_brier",
        validation_higher_is_better=False,
        design="resampled",
        margin=0.02,
        optional=True,
    )


class Suite(Strict):
    name: str
    task: str
    description: str = ""
    repeats: int = Field(default=10, ge=1, le=MAX_REPEATS)
    first_seed: NonNegativeInt = 0
    backends: tuple[str, ...] = Field(default=("native",), min_length=1)
    shots: PositiveInt | None = None
    noise: Noise = Noise()
    budget: Budget = Budget()
    split: SplitSpec = SplitSpec()
    datasets: tuple[DatasetSpec, ...] = ()
    estimators: tuple[EstimatorSpec, ...] = ()
    expected: tuple[Expected, ...] = ()
    verdicts: tuple[VerdictRule, ...] = ()

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.repeats)

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        names = Counter(dataset.name for dataset in self.datasets)
        for name in (name for name, count in names.items() if count > 1):
            raise ValueError(f"Two datasets are named {name!r}.")
        return self
