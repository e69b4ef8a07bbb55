"""A preset turns a suite's keys into experiments. A suite names its preset as `task`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from qmlbench.data.dataset import Dataset
from qmlbench.records.base import Scalar
from qmlbench.tasks.base_method import BackendKind, BaseMethod
from qmlbench.tasks.context import Context, SuiteT
from qmlbench.tasks.method_tables import MethodEntry


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Methods to run on one dataset, or on none. Each gets a trial for every point and repeat."""

    stage: str
    methods: Sequence[BaseMethod]
    points: Sequence[Mapping[str, Scalar]] = ({},)  # further coordinates, such as a width
    backends: Sequence[str] | None = None  # by default the suite's
    repeats: int | None = None  # at most; by default all that the dataset has
    subject: str = ""  # what stands in the column `dataset`, where there is none
    is_swept: bool = True  # whether the suite's [sweep] varies it
    definition: Any = None  # what its table in the suite says of each trial, as JSON


class Preset(ABC, Generic[SuiteT]):
    suite_type: type[SuiteT]
    backend_kind: BackendKind = "circuit"  # of its usual methods
    label_kinds: tuple[str, ...] = ("classes", "numbers")  # of the tables that it joins a default run on
    # The tables of further experiments, which `--method` switches off.
    further_tables: tuple[str, ...] = ()
    runs_alone = False  # its trials' times are its results, so no other trial may run beside one

    @abstractmethod
    def experiments(self, suite: SuiteT, dataset: Dataset) -> Iterator[Experiment]:
        """Those on this dataset. A worker finds a trial's method here too."""

    def measurements(self, suite: SuiteT) -> Iterator[Experiment]:
        """The experiments that read no dataset."""
        yield from ()

    def check(self, suite: SuiteT, datasets: Mapping[str, Dataset]) -> None:
        """Raise `InputError` for anything in the preset's own keys that is wrong, before work starts."""

    def adapted(self, suite: SuiteT, table: Dataset | None, backends: tuple[str, ...]) -> dict[str, Any]:
        """Further keys to change, once any `--data` or `--backend` has been applied."""
        return {}

    def with_only(self, suite: SuiteT, entries: Sequence[MethodEntry]) -> dict[str, Any]:
        """For `--method`: the keys that keep just these."""
        defaults = {key: type(suite).model_fields[key].default for key in self.further_tables}
        return {"methods": entries, **defaults}

    def prepared(self, context: Context[SuiteT]) -> Context[Any]:
        """The context of a trial, where the preset departs from the usual split."""
        return context
