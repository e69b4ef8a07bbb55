"""What the harness asks of a task, and what it hands to each trial."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from qmlbench.backends.ledger import Ledger
from qmlbench.data.dataset import Dataset
from qmlbench.data.splits import Split, split_rows
from qmlbench.errors import InputError
from qmlbench.records.base import Array, digest
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import Check, Precision, Trial, TrialRecord
from qmlbench.tasks.suite import Suite

SuiteT = TypeVar("SuiteT", bound=Suite)
CLASSICAL_BACKEND = "classical"  # the backend column of a method that needs none


@dataclass(kw_only=True)
class Outcome:
    """What a trial measured. `TrialRecord` says how drift checks treat each name.

    The harness adds wall_s, compile_s, circuits, shots, simulations and candidates from its ledger.
    """

    metrics: dict[str, Any]
    checks: list[Check] = field(default_factory=list)
    arrays: dict[str, Array] = field(default_factory=dict)  # stored: for figures, `predict` and samples
    watched: dict[str, Array] = field(default_factory=dict)  # exact values beneath the scores; fingerprinted
    # Metrics that a new random stream would change, and stored 1-D arrays of independent draws.
    sampled: Iterable[str] = ()
    uncompared: Iterable[str] = ()  # metrics that may differ between machines, such as a rounding error
    precision: Precision = "double"


@dataclass(frozen=True, kw_only=True)
class Context(Generic[SuiteT]):
    suite: SuiteT
    trial: Trial
    data: Dataset | None  # None when the trial's dataset is not one of the suite's, as for random circuits
    ledger: Ledger

    @property
    def dataset(self) -> Dataset:
        if self.data is None:
            raise InputError(f"Suite {self.suite.name!r} has no dataset {self.trial.dataset!r}.")
        return self.data

    @cached_property
    def split(self) -> Split:
        return split_rows(self.dataset, self.suite.split, self.trial.seed)

    def timed(self) -> AbstractContextManager[Ledger]:
        """Run the clock and the budgets. All that a method needs goes inside, and scoring outside."""
        return self.ledger.recording()

    def rng(self, *purpose: str | int, paired: bool = False) -> np.random.Generator:
        """A stream that is the same on every backend and, if `paired`, for every method."""
        trial = self.trial
        inputs = [trial.stage, trial.dataset, trial.params, None if paired else trial.method, purpose]
        return np.random.default_rng([trial.seed, int(digest(inputs), 16)])


class Task(ABC, Generic[SuiteT]):
    suite_type: type[SuiteT]
    methods: Mapping[str, str]  # name: a line for `qmlbench list`
    backend_kind: Literal["circuit", "sampler"] = "circuit"  # which names `--backend` may give
    label_kinds: tuple[str, ...] = ("classes",)  # of the tables that it joins a default run on

    @abstractmethod
    def plan(self, suite: SuiteT, datasets: Mapping[str, Dataset]) -> Iterable[Trial]:
        """List the trials. Raise `InputError` here for anything that is wrong, before work starts."""

    @abstractmethod
    def run(self, context: Context[SuiteT]) -> Outcome:
        """Run one trial, in a worker process, with no state from any other."""

    def overrides(self, suite: SuiteT, *, data: Dataset | None, backends: tuple[str, ...]) -> dict[str, Any]:
        """Further keys to change for a new study, once any `--data` or `--backend` has been applied."""
        return {}

    def predict(
        self,
        suite: SuiteT,
        record: TrialRecord,
        arrays: Mapping[str, Array],
        dataset: DatasetInfo,
        features: Array,
        *,
        layers: bool = False,
    ) -> dict[str, Array]:
        """Output columns, `prediction` first, from the model of a trial that has the metric `has_model`."""
        raise InputError(f"The {suite.task} task stores no model to predict with.")
