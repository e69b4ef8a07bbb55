"""What the harness asks of a task, and what it hands to each trial."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from qmlbench.backends.ledger import Ledger
from qmlbench.data.dataset import Dataset
from qmlbench.data.sampling import even_sample
from qmlbench.data.splits import Split, split_rows
from qmlbench.errors import InputError
from qmlbench.records.base import Array, digest
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import Check, Precision, Role, Trial, TrialRecord
from qmlbench.tasks.suite import Suite
from qmlbench.tasks.sweeps import DEVICE_KEYS, sweep_column

SuiteT = TypeVar("SuiteT", bound=Suite)
CLASSICAL_BACKEND = "classical"  # the backend column of a method that needs none
OWN_BACKEND = "own"  # and of a user's quantum estimator, which chooses for itself


@dataclass(kw_only=True)
class Outcome:
    """What a trial measured. `TrialRecord` says how drift checks treat each name.

    The harness adds wall_s, compile_s, circuits, shots, simulations and candidates from its ledger,
    unless `metrics` gives them, as it gives None for circuits that cannot be counted.
    """

    metrics: dict[str, Any]
    checks: list[Check] = field(default_factory=list)
    arrays: dict[str, Array] = field(default_factory=dict)  # stored: for figures, `predict` and samples
    watched: dict[str, Array] = field(default_factory=dict)  # exact values beneath the scores; fingerprinted
    # Metrics that a new random stream would change, and stored 1-D arrays of independent draws.
    sampled: Iterable[str] = ()
    uncompared: Iterable[str] = ()  # metrics that may differ between machines, such as a rounding error
    precision: Precision = "double"
    condition: float = 1.0
    is_random: bool = False  # a random stream moves every score, as it does with shots
    role: Role | None = None  # in place of the trial's, when running it showed which side it is on

    def add(self, other: "Outcome") -> None:
        """Take in further measurements of the same trial."""
        self.metrics |= other.metrics
        self.checks += other.checks
        self.is_random |= other.is_random
        self.arrays |= other.arrays
        self.watched |= other.watched
        self.sampled = {*self.sampled, *other.sampled}
        self.uncompared = {*self.uncompared, *other.uncompared}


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
        split = split_rows(self.dataset, self.suite.split, self.trial.seed)
        if self.suite.train_rows is None:
            return split
        targets = np.asarray(self.dataset.target)[split.train]
        kept = even_sample(targets, self.suite.train_rows, len(self.dataset.classes))
        return replace(split, train=split.train[kept])

    def timed(self) -> AbstractContextManager[Ledger]:
        """Run the clock and the budgets. All that a method needs goes inside, and scoring outside."""
        return self.ledger.recording()

    def rng(self, *purpose: str | int, paired: bool = False) -> np.random.Generator:
        """A stream that is the same on every backend and sweep point and, if `paired`, for every method."""
        trial, swept = self.trial, {sweep_column(key) for key in self.suite.sweep}
        params = {name: value for name, value in trial.params.items() if name not in swept}
        inputs = [trial.stage, trial.dataset, params, None if paired else trial.method, purpose]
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

    def only_methods(self, suite: SuiteT, names: Sequence[str]) -> tuple[dict[str, Any], set[str]]:
        """For `--method`: the keys that keep just those of `names` that this task has, and which they are."""
        known = [name for name in names if name in self.methods]
        return {"methods": known}, set(known)

    def depends_on(self, suite: SuiteT, trial: Trial, key: str) -> bool:
        """Whether a sweep over this key changes the trial. One that it leaves alone is run only once."""
        if key in DEVICE_KEYS:
            return self.backend_kind == "circuit" and trial.backend not in (CLASSICAL_BACKEND, OWN_BACKEND)
        if key == "train_rows":
            return suite.splits_rows
        return key != "qubits"  # a generator's option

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
