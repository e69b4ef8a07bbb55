"""Which trials an annealing suite has."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from qmlbench.backends.samplers.registry import QUANTUM_SAMPLERS, sampler_names
from qmlbench.data.dataset import Dataset
from qmlbench.data.preparation import Preparation
from qmlbench.data.splits import split_rows
from qmlbench.errors import InputError, unknown_name
from qmlbench.models.kan.encoding import Encoding
from qmlbench.models.kan.moments import Scaling
from qmlbench.models.kan.outputs import probabilities
from qmlbench.models.kan.size import require_expandable, require_reducible
from qmlbench.records.base import Array, Scalar
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import Role, Trial, TrialRecord
from qmlbench.tasks.annealing.problem import grid_of, network_of
from qmlbench.tasks.annealing.spec import (
    ANNEALED,
    METHODS,
    AnnealingSuite,
    Retraining,
    Solvers,
    SpeedClaim,
    Stage,
    Sweep,
)
from qmlbench.tasks.estimators import check_entries
from qmlbench.tasks.task import CLASSICAL_BACKEND, Context, Outcome, Task

# Features times outputs, for a user's table: about 600 variables, and as many as stay within the size limit.
_USUAL_EDGES, _MOST_EDGES = 12, 80
_SURELY_SPLITS = 100_000  # rows of generated data, whose trial split would only cost seconds


class AnnealingTask(Task[AnnealingSuite]):
    suite_type = AnnealingSuite
    label_kinds = ("classes", "numbers")
    methods = METHODS
    backend_kind = "sampler"

    def plan(self, suite: AnnealingSuite, datasets: Mapping[str, Dataset]) -> Iterator[Trial]:
        _check_names(suite, datasets)
        for name, data in datasets.items():
            stages = {key: each for key, each in suite.stages.items() if name in (each.datasets or datasets)}
            _check_dataset(suite, data, stages)
            sweeps = {key: _sweep(suite, data, key, stage) for key, stage in stages.items()}
            for seed, (key, stage) in product(suite.seeds, stages.items()):
                if seed in suite.seeds[: stage.repeats]:
                    for params, (method, backend, role) in product(sweeps[key], _entrants(suite, name, key)):
                        place: dict[str, Any] = {
                            "suite": suite.name,
                            "stage": key,
                            "dataset": name,
                            "seed": seed,
                        }
                        yield Trial(**place, method=method, backend=backend, params=params, role=role)

    def run(self, context: Context[AnnealingSuite]) -> Outcome:
        # Imported here, so that listing and planning do not wait for Numba and dimod.
        from qmlbench.backends.samplers.reads import billed_time
        from qmlbench.tasks.annealing.estimators import fit_estimator
        from qmlbench.tasks.annealing.stages import retrain, train_once

        suite, trial = context.suite, context.trial
        users = {spec.name: spec for spec in suite.estimators}
        if trial.method in ("constant", *users):
            return fit_estimator(context, users.get(trial.method))
        with billed_time() as bill:
            if suite.retrain and trial.stage == "retrain":
                outcome = retrain(context, suite.retrain)
            else:
                outcome = train_once(context)
        outcome.metrics |= bill
        return outcome

    def overrides(
        self, suite: AnnealingSuite, *, data: Dataset | None, backends: tuple[str, ...]
    ) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        if data is not None:
            changes = {
                key: stage.model_copy(update={"datasets": None}) for key, stage in suite.stages.items()
            }
            outputs = len(data.classes) if len(data.classes) > 2 else 1
            features = suite.network.max_features
            if "max_features" not in suite.network.model_fields_set:
                features = max(1, min(features, max(3, _USUAL_EDGES // outputs), _MOST_EDGES // outputs))
            network = suite.network.model_copy(update={"max_features": features, "test_grid": None})
            changes |= {"network": network, "networks": {}, "claims": ()}
        # The default solvers suit a tiny QUBO: on a table's, some would take minutes and others be skipped.
        if suite.solvers and (backends or (data and "backends" not in suite.solvers.model_fields_set)):
            solvers = changes.get("solvers", suite.solvers)
            changes["solvers"] = solvers.model_copy(update={"backends": suite.backends})
        return changes

    def predict(
        self,
        suite: AnnealingSuite,
        record: TrialRecord,
        arrays: Mapping[str, Array],
        dataset: DatasetInfo,
        features: Array,
        *,
        layers: bool = False,
    ) -> dict[str, Array]:
        if layers:
            raise InputError("A KAN has no circuit layers to show.")
        network = network_of(suite.network_for(record.dataset), features.shape[1], len(dataset.classes))
        scaling = Scaling(arrays["target_centre"], arrays["target_unit"], network.shape[-1])
        inputs = Preparation.from_arrays(arrays).apply(features)
        outputs = scaling.restore(network.forward(arrays["points"], inputs))
        if not dataset.classes:
            return {"prediction": outputs[:, 0]}
        chances = probabilities(outputs)
        named = {
            f"probability_{name}": column for name, column in zip(dataset.classes, chances.T, strict=True)
        }
        return {"prediction": np.array(dataset.classes)[chances.argmax(axis=1)]} | named


def _entrants(suite: AnnealingSuite, dataset: str, key: str) -> Iterator[tuple[str, str, Role]]:
    stage = suite.stages[key]
    users = [spec.name for spec in suite.estimators] if key == "train" else []
    for method in (*stage.methods, *users):
        if method in ANNEALED:
            for backend in stage.backends if isinstance(stage, Solvers) else suite.backends:
                yield method, backend, "quantum" if backend in QUANTUM_SAMPLERS else "quantum-inspired"
        elif method != "least-squares" or not suite.network_for(dataset).hidden:
            yield method, CLASSICAL_BACKEND, "classical"


def _sweep(suite: AnnealingSuite, data: Dataset, key: str, stage: Stage) -> list[dict[str, Scalar]]:
    if isinstance(stage, Retraining):
        return [{"scenario": scenario} for scenario in stage.scenarios]
    if not isinstance(stage, Sweep):
        return [{}]
    if key == "degrees":
        return [{"degree": degree} for degree in stage.values]
    # A count that the data cannot supply is replaced by all the training rows there are.
    available = max(1, int(len(data.features) * suite.split.train + 1e-9))
    return [{"rows": rows} for rows in sorted({min(rows, available) for rows in stage.values})]


def _check_names(suite: AnnealingSuite, datasets: Mapping[str, Dataset]) -> None:
    users: tuple[Stage | SpeedClaim, ...] = (*suite.stages.values(), *suite.claims)
    for name in (*suite.networks, *(name for user in users for name in user.datasets or ())):
        if name not in datasets:
            raise unknown_name("dataset", name, datasets)
    for name in (*suite.sampler_options, *(suite.solvers.backends if suite.solvers else ())):
        if name not in sampler_names():
            raise unknown_name("sampler", name, sampler_names())
    for name, options in suite.sampler_options.items():
        for option in sorted(options.keys() & {"num_reads", "num_sweeps", "seed"}):
            raise InputError(
                f"sampler_options.{name} cannot set {option}: use reads, grids.sweeps or first_seed."
            )
    check_entries(suite.estimators, METHODS)


def _check_dataset(suite: AnnealingSuite, data: Dataset, stages: Mapping[str, Stage]) -> None:
    if data.target is None:
        raise InputError(
            f"The annealing task needs a target, and {data.name!r} has none. Name it with --label."
        )
    if data.target.min() == data.target.max():
        raise InputError(f"The target of {data.name!r} has one value only, so there is nothing to learn.")
    if not data.generated or len(data.features) < _SURELY_SPLITS:
        split_rows(data, suite.split, suite.first_seed)
    spec, source = (
        suite.network_for(data.name),
        next(each for each in suite.datasets if each.name == data.name),
    )
    if spec.test_grid and source.file:
        raise InputError(f"test_grid needs a generated dataset, and {data.name!r} is a file.")
    grid_of(source, spec.test_grid)
    for degree in (None, *(suite.degrees.values if suite.degrees and "degrees" in stages else ())):
        network = network_of(spec, data.features.shape[1], len(data.classes), degree)
        require_reducible(network, Encoding.of(network, spec.bits, spec.bound, spec.signed))
        require_expandable(network)


TASK = AnnealingTask()
