"""The gradient task: its trials, and which stage runs each."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any

from qmlbench.backends.memory import require_memory
from qmlbench.backends.registry import backend_names
from qmlbench.data.dataset import Dataset
from qmlbench.data.splits import split_rows
from qmlbench.errors import InputError, unknown_name
from qmlbench.models.hybrid.training import output_count
from qmlbench.records.base import Array
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import Trial, TrialRecord
from qmlbench.tasks.estimators import check_entries
from qmlbench.tasks.gradient.cost import run_cost
from qmlbench.tasks.gradient.diagnostics import run_plateau, run_shots
from qmlbench.tasks.gradient.layers import GradientContext
from qmlbench.tasks.gradient.replica import run_replica
from qmlbench.tasks.gradient.suite import GradientSuite
from qmlbench.tasks.gradient.training import predictions, run_training
from qmlbench.tasks.task import CLASSICAL_BACKEND, Outcome, Task

BASELINES = ("mlp", "logistic", "constant")
# stage: (what runs it, its table in the suite)
_CIRCUIT_STAGES: dict[str, tuple[Callable[[GradientContext, Any], Outcome], str]] = {
    "cost": (run_cost, "cost"),
    "shots": (run_shots, "shot_sweep"),
    "plateau": (run_plateau, "plateau"),
    "replica": (run_replica, "replica"),
}


class GradientTask(Task[GradientSuite]):
    suite_type = GradientSuite
    methods = {
        "hybrid": "Affine encoder, quantum layer and sigmoid head, trained together",
        "separable": "The hybrid network without its CNOTs",
        "mlp": "One tanh layer, with no fewer parameters than the hybrid network",
        "logistic": "Logistic regression",
        "constant": "The training rows' share of each class",
        "adjoint": "Gradient by one backward sweep over the state; simulators only",
        "parameter-shift": "Exact gradient from two circuits for each angle",
        "central-difference": "Approximate gradient from two circuits for each angle",
        "spsa": "Random gradient estimate from two circuits in all",
    }

    def plan(self, suite: GradientSuite, datasets: Mapping[str, Dataset]) -> Iterator[Trial]:
        self._check(suite, datasets)
        yield from _circuit_trials(suite)
        yield from _training_trials(suite, list(datasets))

    def run(self, context: GradientContext) -> Outcome:
        if context.trial.stage in ("train", "descent"):
            return run_training(context)
        run_stage, table = _CIRCUIT_STAGES[context.trial.stage]
        return run_stage(context, getattr(context.suite, table))

    def overrides(
        self, suite: GradientSuite, *, data: Dataset | None, backends: tuple[str, ...]
    ) -> dict[str, Any]:
        if data is not None:
            return _for_a_table(suite, data)
        if backends and suite.cost:
            return {"cost": suite.cost.model_copy(update={"backends": (), "circuit_budgets": {}})}
        return {}

    def predict(
        self,
        suite: GradientSuite,
        record: TrialRecord,
        arrays: Mapping[str, Array],
        dataset: DatasetInfo,
        features: Array,
        *,
        layers: bool = False,
    ) -> dict[str, Array]:
        return predictions(suite, record, arrays, dataset.classes, features, layers)

    def _check(self, suite: GradientSuite, datasets: Mapping[str, Dataset]) -> None:
        widths = [
            *(suite.cost.qubits if suite.cost else ()),
            *(suite.plateau.qubits if suite.plateau else ()),
        ]
        widths += [stage.qubits for stage in (suite.training, suite.shot_sweep, suite.replica) if stage]
        require_memory(64 << max(widths), f"A state of {max(widths)} qubits")
        for name in (*suite.cost.backends, *suite.cost.circuit_budgets) if suite.cost else ():
            if name not in backend_names():
                raise unknown_name("backend", name, backend_names())
        if suite.descent and (name := suite.descent.dataset or "") and name not in datasets:
            raise unknown_name("dataset", name, datasets)
        check_entries(suite.estimators, self.methods)
        for dataset in datasets.values():
            _check_dataset(suite, dataset)


def _for_a_table(suite: GradientSuite, data: Dataset) -> dict[str, Any]:
    """Stages that read no data go. A budget that nobody chose grows to train each class's network fully."""
    changes: dict[str, Any] = dict.fromkeys(table for _, table in _CIRCUIT_STAGES.values())
    if suite.descent:
        changes["descent"] = suite.descent.model_copy(update={"dataset": None})
    if data.classes and "circuits" not in suite.budget.model_fields_set:
        changes["budget"] = suite.budget.model_copy(
            update={"circuits": suite.budget.circuits * output_count(len(data.classes))}
        )
    return changes


def _check_dataset(suite: GradientSuite, dataset: Dataset) -> None:
    if dataset.target is None:
        raise InputError(f"The gradient suite needs labels, and {dataset.name!r} has none. Give --label.")
    if len(dataset.classes) < 2:
        found = "one class" if dataset.classes else "a numeric target"
        raise InputError(f"The gradient suite needs two classes or more, and {dataset.name!r} has {found}.")
    if not suite.split.validation:
        raise InputError("The gradient suite tunes on validation rows, so split.validation cannot be 0.")
    split_rows(dataset, suite.split, suite.first_seed)


def _circuit_trials(suite: GradientSuite) -> Iterator[Trial]:
    trial = partial(Trial, suite=suite.name, dataset="random-angles", seed=suite.first_seed)
    if cost := suite.cost:
        for backend, qubits, depth, method in product(
            cost.backends or suite.backends, cost.qubits, cost.depths, cost.methods
        ):
            yield trial(
                stage="cost", method=method, backend=backend, params={"qubits": qubits, "depth": depth}
            )
    if sweep := suite.shot_sweep:
        for backend, method, count in product(suite.backends, sweep.methods, sweep.counts):
            yield trial(stage="shots", method=method, backend=backend, params={"shots_per_circuit": count})
    if plateau := suite.plateau:
        for backend, reach, qubits, depth in product(
            suite.backends, ("global", "local"), plateau.qubits, plateau.depths
        ):
            yield trial(
                stage="plateau", method=reach, backend=backend, params={"qubits": qubits, "depth": depth}
            )
    for backend, seed in product(suite.backends if suite.replica else (), suite.seeds):
        yield trial(
            stage="replica", dataset="given-rows", method="parameter-shift", backend=backend, seed=seed
        )


def _training_trials(suite: GradientSuite, datasets: list[str]) -> Iterator[Trial]:
    for dataset, seed in product(datasets, suite.seeds):
        trial = partial(Trial, suite=suite.name, stage="train", dataset=dataset, seed=seed)
        for backend in suite.backends:
            yield trial(method="hybrid", backend=backend, role="quantum", control="separable")
            yield trial(method="separable", backend=backend, role="control")
        for method in (*BASELINES, *(spec.name for spec in suite.estimators)):
            yield trial(method=method, backend=CLASSICAL_BACKEND, role="classical")
    if (descent := suite.descent) and datasets:
        for seed in suite.seeds[: descent.repeats]:
            trial = partial(
                Trial, suite=suite.name, stage="descent", dataset=descent.dataset or datasets[0], seed=seed
            )
            for backend, method in product(suite.backends, (*descent.methods, "separable")):
                yield trial(method=method, backend=backend)
            yield trial(method="mlp", backend=CLASSICAL_BACKEND)


TASK = GradientTask()
