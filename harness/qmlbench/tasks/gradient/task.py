"""The gradient task: its trials, and which stage runs each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

from qmlbench.backends.memory import require_memory
from qmlbench.backends.registry import check_backend_name, installed
from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError, unknown_name
from qmlbench.models.hybrid.training import output_count
from qmlbench.records.base import Array
from qmlbench.records.trial import Trial
from qmlbench.tasks.gradient.cost import can_be_measured, run_cost
from qmlbench.tasks.gradient.diagnostics import run_plateau, run_shots
from qmlbench.tasks.gradient.layers import GradientContext
from qmlbench.tasks.gradient.methods import descent_method, network_methods
from qmlbench.tasks.gradient.replica import run_replica
from qmlbench.tasks.gradient.suite import NETWORK_METHODS, GradientSuite
from qmlbench.tasks.protocol.catalog import get_method, is_method_name, method_names, with_controls
from qmlbench.tasks.protocol.evaluate import evaluate
from qmlbench.tasks.protocol.method import Method
from qmlbench.tasks.protocol.model import Model
from qmlbench.tasks.protocol.task import SupervisedTask
from qmlbench.tasks.task import CLASSICAL_BACKEND, Outcome

# stage: (what runs it, its table in the suite)
_CIRCUIT_STAGES: dict[str, tuple[Callable[[GradientContext, Any], Outcome], str]] = {
    "cost": (run_cost, "cost"),
    "shots": (run_shots, "shot_sweep"),
    "plateau": (run_plateau, "plateau"),
    "replica": (run_replica, "replica"),
}


class GradientTask(SupervisedTask[GradientSuite]):
    suite_type = GradientSuite
    stage = "train"
    methods = {
        "hybrid": "Affine encoder, quantum layer and sigmoid head, trained together",
        "separable": "The hybrid network without its CNOTs",
        "frozen": "The hybrid network with its circuit's weights left at their random start",
        "mlp": "One tanh layer, with no fewer parameters than the hybrid network",
        "logistic": "Logistic regression",
        "adjoint": "Gradient by one backward sweep over the state; simulators only",
        "parameter-shift": "Exact gradient from two circuits for each angle",
        "central-difference": "Approximate gradient from two circuits for each angle",
        "spsa": "Random gradient estimate from two circuits in all",
    }

    def build_methods(self, suite: GradientSuite) -> Mapping[str, Method]:
        networks, names = network_methods(suite), list(suite.methods)
        if "hybrid" in names:
            names += [control for control in ("separable", "frozen") if control not in names]
        for name in names:
            if name not in networks and not is_method_name(name):
                raise unknown_name("method", name, [*networks, *method_names()])
        return with_controls(networks.get(name) or get_method(name) for name in names)

    def plan(self, suite: GradientSuite, datasets: Mapping[str, Dataset]) -> Iterator[Trial]:
        _check(suite, datasets)
        yield from _circuit_trials(suite)
        yield from super().plan(suite, datasets)
        yield from _descent_trials(suite, datasets)

    def run(self, context: GradientContext) -> Outcome:
        if context.trial.stage == "train":
            return super().run(context)
        if context.trial.stage == "descent":
            return evaluate(context, descent_method(context.suite, context.trial.method))
        run_stage, table = _CIRCUIT_STAGES[context.trial.stage]
        return run_stage(context, getattr(context.suite, table))

    def only_methods(self, suite: GradientSuite, names: Sequence[str]) -> tuple[dict[str, Any], set[str]]:
        known = [name for name in names if name in NETWORK_METHODS or is_method_name(name)]
        other_stages = ["descent", *(table for _, table in _CIRCUIT_STAGES.values())]
        return {"methods": known, **dict.fromkeys(other_stages)}, set(known)

    def depends_on(self, suite: GradientSuite, trial: Trial, key: str) -> bool:
        if key == "qubits" and trial.stage == "train":  # the MLP grows with the network that it matches
            return trial.method in ("hybrid", "separable", "frozen", "mlp")
        return super().depends_on(suite, trial, key)

    def overrides(
        self, suite: GradientSuite, *, data: Dataset | None, backends: tuple[str, ...]
    ) -> dict[str, Any]:
        if data is not None:
            return _for_a_table(suite, data)
        if backends and suite.cost:
            return {
                "cost": suite.cost.model_copy(
                    update={"backends": (), "if_installed": (), "circuit_budgets": {}}
                )
            }
        return {}

    def layer_columns(self, model: Model, inputs: Array, classes: tuple[str, ...]) -> dict[str, Array]:
        columns = {f"input_{index}": column for index, column in enumerate(inputs.T)}
        layers = model.estimator.layers(inputs) if hasattr(model.estimator, "layers") else {}
        suffixes = [f"_{name}" for name in classes] if len(classes) > 2 else [""]
        for (network, suffix), (layer, values) in product(enumerate(suffixes), layers.items()):
            if values.ndim == 2:
                columns[layer + suffix] = values[network]
            else:
                columns |= {f"{layer}{suffix}_{unit}": each for unit, each in enumerate(values[network].T)}
        return columns


def _check(suite: GradientSuite, datasets: Mapping[str, Dataset]) -> None:
    widths = [stage.qubits for stage in (suite.training, suite.shot_sweep, suite.replica) if stage]
    for stage in (suite.cost, suite.plateau):
        widths += stage.qubits if stage else ()
    require_memory(64 << max(widths), f"A state of {max(widths)} qubits")
    for name in (
        (*suite.cost.backends, *suite.cost.if_installed, *suite.cost.circuit_budgets) if suite.cost else ()
    ):
        check_backend_name(name)
    if suite.descent and suite.descent.dataset and suite.descent.dataset not in datasets:
        raise unknown_name("dataset", suite.descent.dataset, datasets)
    for dataset in datasets.values():
        if dataset.target is not None and not dataset.classes:
            raise InputError(f"The gradient suite needs classes, and {dataset.name!r} has a numeric target.")
        if not suite.split.validation:
            raise InputError("The gradient suite tunes on validation rows, so split.validation cannot be 0.")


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


def _circuit_trials(suite: GradientSuite) -> Iterator[Trial]:
    trial = partial(Trial, suite=suite.name, dataset="random-angles", seed=suite.first_seed)
    if cost := suite.cost:
        backends = [*(cost.backends or suite.backends), *installed(cost.if_installed)]
        for backend, qubits, depth, method in product(backends, cost.qubits, cost.depths, cost.methods):
            if can_be_measured(cost, backend, method, qubits, depth):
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


def _descent_trials(suite: GradientSuite, datasets: Mapping[str, Dataset]) -> Iterator[Trial]:
    if not (suite.descent and datasets):
        return
    dataset = datasets[suite.descent.dataset or next(iter(datasets))]
    for seed in suite.seeds_of(dataset)[: suite.descent.repeats]:
        trial = partial(Trial, suite=suite.name, stage="descent", dataset=dataset.name, seed=seed)
        for backend, method in product(suite.backends, (*suite.descent.methods, "separable")):
            yield trial(method=method, backend=backend)
        yield trial(method="mlp", backend=CLASSICAL_BACKEND)


TASK = GradientTask()
