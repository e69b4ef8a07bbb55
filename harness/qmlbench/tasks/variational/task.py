"""The variational task."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError, UnavailableError
from qmlbench.records.trial import Trial
from qmlbench.tasks.own_circuits import circuit_sha256, is_imported
from qmlbench.tasks.protocol.catalog import get_method, is_method_name, with_controls
from qmlbench.tasks.protocol.method import Method, Setup
from qmlbench.tasks.protocol.space import Choice
from qmlbench.tasks.protocol.task import SupervisedTask
from qmlbench.tasks.variational.methods import model_method, model_specs, suite_methods
from qmlbench.tasks.variational.suite import ModelSpec, VariationalSuite


class VariationalTask(SupervisedTask[VariationalSuite]):
    suite_type = VariationalSuite
    stage = "train"
    label_kinds = ("classes", "numbers")
    methods = {}  # its models are among the methods of every supervised task

    def build_methods(self, suite: VariationalSuite) -> Mapping[str, Method]:
        if suite.protocol == "usual":
            return suite_methods(suite)
        from qmlbench.tasks.variational.study import STUDY_METHODS

        chosen = [STUDY_METHODS.get(str(name)) or get_method(str(name)) for name in suite.methods]
        lacking = {method.control.method for method in chosen if method.control} - set(suite.methods)
        return with_controls([*chosen, *(each for name, each in STUDY_METHODS.items() if name in lacking)])

    def plan(self, suite: VariationalSuite, datasets: Mapping[str, Dataset]) -> Iterator[Trial]:
        for spec in model_specs(suite) if suite.protocol == "usual" else ():
            for dataset in datasets.values():
                _check_model(suite, spec, dataset)
        yield from super().plan(suite, datasets)

    def overrides(
        self, suite: VariationalSuite, *, data: Dataset | None, backends: tuple[str, ...]
    ) -> dict[str, Any]:
        return {"methods": [_pinned(entry, suite.qubits) for entry in suite.methods]}

    def only_methods(self, suite: VariationalSuite, names: Sequence[str]) -> tuple[dict[str, Any], set[str]]:
        listed = {entry if isinstance(entry, str) else entry.name: entry for entry in suite.methods}
        known = [name for name in names if name in listed or is_method_name(name)]
        return {"methods": [listed.get(name, name) for name in known]}, set(known)


def _check_model(suite: VariationalSuite, spec: ModelSpec, dataset: Dataset) -> None:
    """Refuse, before any trial runs, a model whose smallest candidate cannot be built."""
    method = model_method(suite, spec)
    assert isinstance(method.space, Mapping)
    smallest = {
        key: axis.values[0] if isinstance(axis, Choice) else axis.low for key, axis in method.space.items()
    }
    features = min(suite.qubits, dataset.features.shape[1])
    for backend in suite.backends:
        setup = Setup(
            features=features, classes=2, backend=backend, shots=suite.shots, noise=suite.noise or None
        )
        try:
            with suppress(UnavailableError):  # its trials will be skipped, with that reason
                method.build(smallest, setup).check_model(features)
        except InputError as error:
            raise InputError(
                f"Method {spec.name!r} cannot run on {dataset.name!r}, which gives it {features} features "
                f"with qubits = {suite.qubits}. {error}"
            ) from error


def _pinned(entry: ModelSpec | str, qubits: int) -> ModelSpec | str:
    """With its circuit's hash, so that a run does not resume once the user's module has changed it."""
    if isinstance(entry, str) or not is_imported(entry.model):
        return entry
    sha256 = circuit_sha256(entry.model, qubits, entry.weight_shape)
    return entry.model_copy(update={"circuit_sha256": sha256})


TASK = VariationalTask()
