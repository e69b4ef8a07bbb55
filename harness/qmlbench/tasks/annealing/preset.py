"""The annealing preset: the comparison, and races as rows, degrees, solvers and the data change."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from qmlbench.data.dataset import Dataset
from qmlbench.data.splits import split_rows
from qmlbench.errors import unknown_name
from qmlbench.records.base import Scalar
from qmlbench.tasks.annealing.checks import check_names, check_network
from qmlbench.tasks.annealing.rows import first_rows, with_chosen_rows
from qmlbench.tasks.annealing.suite import AnnealingSuite, Retraining, Solvers, Stage, SweptStage
from qmlbench.tasks.base_method import BaseMethod
from qmlbench.tasks.catalog import compared_methods, methods_of
from qmlbench.tasks.context import Context
from qmlbench.tasks.method_tables import MethodEntry
from qmlbench.tasks.methods.kans import RACED, RacedKAN
from qmlbench.tasks.network_tables import RACED_FEATURES
from qmlbench.tasks.preset import Experiment, Preset

# Features times outputs, for a user's table: about 600 variables, and as many as stay within the size limit.
_USUAL_EDGES, _MOST_EDGES = 12, 80


class AnnealingPreset(Preset[AnnealingSuite]):
    suite_type = AnnealingSuite
    backend_kind = "sampler"
    further_tables = ("rows", "degrees", "retrain", "solvers", "claims")

    def experiments(self, suite: AnnealingSuite, dataset: Dataset) -> Iterator[Experiment]:
        for key, stage in suite.stages.items():
            if stage.datasets and dataset.name not in stage.datasets:
                continue
            if key == "train":
                methods = compared_methods(suite, suite.listed, dataset, adds_constant=bool(suite.methods))
            else:
                methods = [_in_stage(method, stage) for method in methods_of(suite, stage.methods)]
            yield Experiment(
                stage=key,
                methods=methods,
                points=_points(suite, dataset, key),
                backends=stage.backends if isinstance(stage, Solvers) else None,
                repeats=stage.repeats,
                definition=stage.model_dump(exclude={*Stage.model_fields, "values", "scenarios", "backends"}),
            )

    def check(self, suite: AnnealingSuite, datasets: Mapping[str, Dataset]) -> None:
        check_names(suite, datasets)
        baselines = [method for claim in suite.claims for method in claim.baselines]
        for method in (*baselines, *(suite.retrain.methods if suite.retrain else ())):
            if method not in RACED:
                raise unknown_name("method for retraining or a claim,", method, RACED)
        if suite.degrees:
            for name in suite.degrees.datasets or datasets:
                for degree in suite.degrees.values:
                    check_network(suite, datasets[name], degree)

    def with_only(self, suite: AnnealingSuite, entries: Sequence[MethodEntry]) -> dict[str, Any]:
        return super().with_only(suite, entries) | {"train": suite.train.model_dump(exclude={"methods"})}

    def adapted(
        self, suite: AnnealingSuite, table: Dataset | None, backends: tuple[str, ...]
    ) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        if table is not None:
            changes = {
                key: stage.model_copy(update={"datasets": None}) for key, stage in suite.stages.items()
            }
            outputs = len(table.classes) if len(table.classes) > 2 else 1
            fitting = min(RACED_FEATURES, max(3, _USUAL_EDGES // outputs), _MOST_EDGES // outputs)
            features = suite.network.max_features or suite.qubits or max(1, fitting)
            raced = suite.network.model_copy(update={"max_features": features, "test_grid": None})
            changes |= {"networks": {table.name: raced}, "claims": ()}
        # The default solvers suit a tiny QUBO: on a table's, some would take minutes and others be skipped.
        if suite.solvers and (backends or (table and "backends" not in suite.solvers.model_fields_set)):
            solvers = changes.get("solvers", suite.solvers)
            changes["solvers"] = solvers.model_copy(update={"backends": suite.backends})
        return changes

    def prepared(self, context: Context[AnnealingSuite]) -> Context[Any]:
        return with_chosen_rows(context)


def _in_stage(method: BaseMethod, stage: Stage) -> BaseMethod:
    if isinstance(method, RacedKAN) and isinstance(stage, Solvers):
        return replace(method, solvers=stage, settings={"reads": stage.reads, "sweeps": stage.sweeps})
    if isinstance(method, RacedKAN) and isinstance(stage, Retraining):
        return replace(method, retraining=stage)
    return method


def _points(suite: AnnealingSuite, data: Dataset, key: str) -> list[dict[str, Scalar]]:
    """The coordinates of a stage's trials."""
    stage = suite.stages[key]
    available = suite.train_rows or len(split_rows(data, suite.split, suite.first_seed).train)
    if isinstance(stage, Retraining):
        spare = available - first_rows(suite, data.name, key, available)
        return [{"scenario": scenario} for scenario in stage.scenarios if spare > stage.rounds]
    if not isinstance(stage, SweptStage):
        return [{}]
    if key == "degrees":
        return [{"degree": degree} for degree in stage.values]
    # A count that the data cannot supply is replaced by all the training rows there are.
    return [{"rows": rows} for rows in sorted({min(rows, available) for rows in stage.values})]


PRESET = AnnealingPreset()
