"""Which trials an annealing suite has, and whether the race or the protocol runs each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.samplers.registry import QUANTUM_SAMPLERS, hardware_of
from qmlbench.data.dataset import Dataset
from qmlbench.data.splits import split_rows
from qmlbench.errors import InputError, UnavailableError, unknown_name
from qmlbench.records.base import Array, Scalar
from qmlbench.records.trial import Role, Trial, TrialRecord
from qmlbench.tasks.annealing.checks import check_names, check_network
from qmlbench.tasks.annealing.kan import TUNED_DESCRIPTION, raced_kan, tuned_kan
from qmlbench.tasks.annealing.rows import first_rows, with_chosen_rows
from qmlbench.tasks.annealing.spec import (
    ON_A_SOLVER,
    RACED_FEATURES,
    RACERS,
    TUNED_FEATURES,
    TUNED_KAN,
    AnnealingSuite,
    NetworkSpec,
    Retraining,
    Solvers,
    SweptStage,
)
from qmlbench.tasks.estimators import check_entries, declared_role
from qmlbench.tasks.protocol.catalog import CONSTANT, get_method, is_method_name, method_names
from qmlbench.tasks.protocol.method import Method
from qmlbench.tasks.protocol.own import own_method
from qmlbench.tasks.protocol.task import SupervisedTask, check_labels, method_trials
from qmlbench.tasks.task import Context, Outcome, Task

# Features times outputs, for a user's table: about 600 variables, and as many as stay within the size limit.
_USUAL_EDGES, _MOST_EDGES = 12, 80


class AnnealingTask(SupervisedTask[AnnealingSuite]):
    suite_type = AnnealingSuite
    stage = "train"
    label_kinds = ("classes", "numbers")
    methods = RACERS | {TUNED_KAN: TUNED_DESCRIPTION}
    backend_kind = "sampler"

    def build_methods(self, suite: AnnealingSuite) -> Mapping[str, Method]:
        names = dict.fromkeys(name for stage in suite.stages.values() for name in stage.methods)
        return {method.name: method for method in (self._method(suite, name) for name in names)}

    def stored_method(self, suite: AnnealingSuite, name: str, arrays: Mapping[str, Array]) -> Method:
        if name not in suite.train.methods:
            raise InputError(
                f"Method {name!r} comes from your own module, and a stored run never imports code."
            )
        return self._method(suite, name)

    def _method(self, suite: AnnealingSuite, name: str) -> Method:
        if name in self.methods:
            return tuned_kan(suite) if name == TUNED_KAN else raced_kan(name, suite.network)
        if not is_method_name(name):
            raise unknown_name("method", name, [*self.methods, *method_names()])
        method = get_method(name)
        if method.runs_circuits:
            raise InputError(f"Method {name!r} runs circuits, so it belongs in a kernel or gradient suite.")
        return method

    def plan(self, suite: AnnealingSuite, datasets: Mapping[str, Dataset]) -> Iterator[Trial]:
        check_names(suite, datasets)
        check_entries(suite.estimators, self.methods_of(suite))
        for data in datasets.values():
            check_labels(suite, data)
            stages = {
                key: each for key, each in suite.stages.items() if data.name in (each.datasets or datasets)
            }
            check_network(suite, data, with_degrees="degrees" in stages)
            entered = {
                key: list(product(_points(suite, data, key), self._entrants(suite, data, key)))
                for key in stages
            }
            for repeat, seed in enumerate(suite.seeds_of(data)):
                for key, stage in stages.items():
                    if stage.repeats is None or repeat < stage.repeats:
                        for params, method in entered[key]:
                            yield from _trials(
                                suite, method, stage=key, dataset=data.name, seed=seed, params=params
                            )

    def _entrants(self, suite: AnnealingSuite, data: Dataset, key: str) -> list[Method]:
        listed = {self._method(suite, name).name for name in suite.stages[key].methods}
        if suite.network_for(data.name).hidden:
            listed.discard("least-squares")
        kind = "classes" if data.classes else "numbers"
        built_in = [
            each for each in self.methods_of(suite).values() if each.name in listed and kind in each.targets
        ]
        own = suite.estimators if key == "train" else ()
        return built_in + [own_method(spec, declared_role(spec), data) for spec in own]

    def run(self, context: Context[AnnealingSuite]) -> Outcome:
        context, suite, trial = with_chosen_rows(context), context.suite, context.trial
        if trial.method not in self.methods or trial.method not in self.methods_of(suite):
            return super().run(context)
        # Imported here, so that listing and planning do not wait for Numba and dimod.
        from qmlbench.backends.samplers.reads import billed_time
        from qmlbench.tasks.annealing.racers import warm_up
        from qmlbench.tasks.annealing.stages import retrain, train_once

        if suite.noise and trial.method in ON_A_SOLVER:
            raise UnavailableError("Gate and readout noise have no meaning for an annealer.")
        with context.timed(), unrecorded(compiling=True):
            warm_up()
        with billed_time() as bill:
            if trial.method == TUNED_KAN:
                network = NetworkSpec(max_features=suite.network.max_features or TUNED_FEATURES)
                outcome = super().run(replace(context, suite=suite.model_copy(update={"network": network})))
            elif suite.retrain and trial.stage == "retrain":
                outcome = retrain(context, suite.retrain)
            else:
                outcome = train_once(context)
        if trial.method in ON_A_SOLVER:
            outcome.metrics |= bill | {"hardware": hardware_of(trial.backend)}
        return outcome

    def depends_on(self, suite: AnnealingSuite, trial: Trial, key: str) -> bool:
        if key == "shots":  # which are reads
            return trial.method in (*ON_A_SOLVER, "random-polished")
        return Task.depends_on(self, suite, trial, key)

    def only_methods(self, suite: AnnealingSuite, names: Sequence[str]) -> tuple[dict[str, Any], set[str]]:
        shared = [name for name in names if is_method_name(name) and not get_method(name).runs_circuits]
        known = [name for name in names if name in self.methods or name in shared]
        train = suite.train.model_copy(update={"methods": (*known, CONSTANT)})
        other_stages = dict.fromkeys(suite.stages.keys() - {"train"})
        return {"train": train, "claims": (), **other_stages}, set(known)

    def overrides(
        self, suite: AnnealingSuite, *, data: Dataset | None, backends: tuple[str, ...]
    ) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        if data is not None:
            changes = {
                key: stage.model_copy(update={"datasets": None}) for key, stage in suite.stages.items()
            }
            outputs = len(data.classes) if len(data.classes) > 2 else 1
            fitting = min(RACED_FEATURES, max(3, _USUAL_EDGES // outputs), _MOST_EDGES // outputs)
            features = suite.network.max_features or max(1, fitting)
            raced = suite.network.model_copy(update={"max_features": features, "test_grid": None})
            changes |= {"networks": {data.name: raced}, "claims": ()}
        # The default solvers suit a tiny QUBO: on a table's, some would take minutes and others be skipped.
        if suite.solvers and (backends or (data and "backends" not in suite.solvers.model_fields_set)):
            solvers = changes.get("solvers", suite.solvers)
            changes["solvers"] = solvers.model_copy(update={"backends": suite.backends})
        return changes

    def predict(
        self, suite: AnnealingSuite, record: TrialRecord, *given: Any, **options: Any
    ) -> dict[str, Array]:
        return super().predict(suite.racing_on(record.dataset), record, *given, **options)


def _trials(suite: AnnealingSuite, method: Method, **place: Any) -> Iterator[Trial]:
    if method.name not in ON_A_SOLVER or method.is_own:
        yield from method_trials(suite, method, **place)
        return
    stage = suite.stages[place["stage"]]
    for backend in stage.backends if isinstance(stage, Solvers) else suite.backends:
        # Simulated annealing is a classical algorithm, and is never labelled quantum.
        role: Role = "quantum" if backend in QUANTUM_SAMPLERS else "quantum-inspired"
        yield Trial(suite=suite.name, method=method.name, backend=backend, role=role, **place)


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


TASK = AnnealingTask()
