"""A task whose trials tune and test supervised methods. It only has to say which methods a suite has."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from qmlbench.backends.registry import get_backend
from qmlbench.data.dataset import Dataset
from qmlbench.data.splits import split_rows
from qmlbench.errors import InputError, UnavailableError
from qmlbench.records.base import Array
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import Trial, TrialRecord
from qmlbench.tasks.estimators import check_entries, declared_role
from qmlbench.tasks.protocol.catalog import STRONG_RIVALS
from qmlbench.tasks.protocol.evaluate import evaluate
from qmlbench.tasks.protocol.method import Method, Setup
from qmlbench.tasks.protocol.model import Model, prediction_columns
from qmlbench.tasks.protocol.own import evaluate_own, own_method
from qmlbench.tasks.task import CLASSICAL_BACKEND, OWN_BACKEND, Context, Outcome, SuiteT, Task

_thread_pools = cache(ThreadpoolController)


class SupervisedTask(Task[SuiteT]):
    stage: str  # of the trials that tune and test
    _last_built: tuple[Any, Mapping[str, Method]] = (None, {})

    @abstractmethod
    def build_methods(self, suite: SuiteT) -> Mapping[str, Method]:
        """The suite's built-in methods by name, with their controls and the constant predictor."""

    def methods_of(self, suite: SuiteT) -> Mapping[str, Method]:
        """As `build_methods`, less any strong rival whose place an estimator of the same name takes."""
        built_for, methods = self._last_built
        if built_for is not suite:
            replaced = {spec.name for spec in suite.estimators} & set(STRONG_RIVALS)
            methods = {name: each for name, each in self.build_methods(suite).items() if name not in replaced}
            self._last_built = suite, methods
        return methods

    def stored_method(self, suite: SuiteT, name: str, arrays: Mapping[str, Array]) -> Method:
        """The method of a stored model. Nothing that the suite names is imported."""
        listed = getattr(suite, "methods", ())
        bundled = tuple(entry for entry in listed if not (isinstance(entry, str) and ":" in entry))
        methods = self.build_methods(suite.model_copy(update={"methods": bundled}) if listed else suite)
        if name not in methods:
            raise InputError(
                f"Method {name!r} comes from your own module, and a stored run never imports code."
            )
        return methods[name]

    def plan(self, suite: SuiteT, datasets: Mapping[str, Dataset]) -> Iterator[Trial]:
        built_in = self.methods_of(suite)
        check_entries(suite.estimators, built_in)
        for dataset in datasets.values():
            check_labels(suite, dataset)
            kind = "classes" if dataset.classes else "numbers"
            entered = [method for method in built_in.values() if kind in method.targets]
            entered += [own_method(spec, declared_role(spec), dataset) for spec in suite.estimators]
            for seed in suite.seeds_of(dataset):
                for method in entered:
                    yield from method_trials(suite, method, stage=self.stage, dataset=dataset.name, seed=seed)

    def run(self, context: Context[SuiteT]) -> Outcome:
        name = context.trial.method
        # NumPy and SciPy each bring a BLAS whose idle threads spin. On a busy machine, thousands of small
        # factorisations that wait on them ran a hundred times slower than on one thread.
        with _thread_pools().limit(limits=1, user_api="blas"):
            for spec in context.suite.estimators:
                if spec.name == name:
                    return evaluate_own(context, spec)
            return evaluate(context, self.methods_of(context.suite)[name])

    def depends_on(self, suite: SuiteT, trial: Trial, key: str) -> bool:
        if trial.stage != self.stage:
            return False
        method = self.methods_of(suite).get(trial.method)
        if key == "qubits":
            return method.inputs.reduced if method else trial.role != "classical"
        return super().depends_on(suite, trial, key)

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
        method = self.stored_method(suite, record.method, arrays)
        setup = Setup(
            features=len(arrays["preparation_scale"]),
            classes=len(dataset.classes),
            seed=record.seed,
            backend=_available(record.backend) if method.runs_circuits else CLASSICAL_BACKEND,
            shots=suite.shots if method.runs_circuits else None,
            noise=(suite.noise or None) if method.runs_circuits else None,
            predicting=True,
        )
        model = Model.from_arrays(arrays, method, record.metrics, setup)
        columns = prediction_columns(*model.predict(features), dataset.classes)
        if layers:
            columns |= self.layer_columns(model, model.preparation.apply(features), dataset.classes)
        return columns

    def layer_columns(self, model: Model, inputs: Array, classes: tuple[str, ...]) -> dict[str, Array]:
        raise InputError(f"Method {model.method.name!r} has no layers to show.")


def method_trials(suite: Any, method: Method, **place: Any) -> Iterator[Trial]:
    """A method's trials at one place of the plan: one on each backend if it runs circuits there."""
    control: dict[str, Any] = (
        {"control": method.control.method, "control_kind": method.control.kind} if method.control else {}
    )
    if method.runs_circuits:
        backends = suite.backends
    else:
        backends = [CLASSICAL_BACKEND if method.role == "classical" else OWN_BACKEND]
    for backend in backends:
        yield Trial(
            suite=suite.name, method=method.name, backend=backend, role=method.role, **control, **place
        )


def check_labels(suite: Any, dataset: Dataset) -> None:
    """Refuse, before work starts, a dataset on which nothing can be learned or which cannot be split."""
    if dataset.target is None:
        raise InputError(f"Dataset {dataset.name!r} has no labels. Name their column with --label.")
    if len(dataset.classes) == 1:
        raise InputError(f"Dataset {dataset.name!r} has only one class, {dataset.classes[0]!r}.")
    if dataset.target.min() == dataset.target.max():
        raise InputError(f"The label of {dataset.name!r} has one value only, so there is nothing to learn.")
    split = split_rows(dataset, suite.split, suite.first_seed)
    if dataset.classes and not len(split.validation):
        counts = np.bincount(dataset.target[split.train], minlength=len(dataset.classes))
        if counts.min() < 2:
            name = dataset.classes[counts.argmin()]
            raise InputError(f"Class {name!r} of {dataset.name!r} has too few rows: two must train.")


def _available(backend: str) -> str:
    """A model that was trained on a GPU still predicts on a machine without one."""
    try:
        get_backend(backend)
    except UnavailableError:
        return "native"
    return backend
