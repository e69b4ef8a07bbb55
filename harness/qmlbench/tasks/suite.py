"""The settings that every suite has. Each task extends `Suite` with its own."""

import re
from collections import Counter
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from qmlbench.backends.program import Noise
from qmlbench.data.dataset import DatasetSpec
from qmlbench.data.splits import SplitSpec
from qmlbench.errors import unknown_name
from qmlbench.records.base import Strict
from qmlbench.tasks.metrics import METRICS
from qmlbench.tasks.rules import Expected, VerdictRule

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
    metric: str | None = None  # the one that is judged; by default each dataset gets one that suits it
    primary: tuple[str, ...] = ()  # the methods of the primary comparisons; by default the best quantum one
    expected: tuple[Expected, ...] = ()
    verdicts: tuple[VerdictRule, ...] = ()

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.repeats)

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        names = Counter(dataset.name for dataset in self.datasets)
        for name, count in names.items():
            if count > 1:
                raise ValueError(f"Two datasets are named {name!r}.")
        return self

    @model_validator(mode="after")
    def _metric_is_known(self) -> Self:
        if self.metric is not None and self.metric not in METRICS:
            raise unknown_name("metric", self.metric, METRICS)
        return self
