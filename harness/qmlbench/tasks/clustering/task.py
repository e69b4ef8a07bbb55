"""Which clustering trials a suite has, and where each kind is run."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from qmlbench.data.dataset import Dataset
from qmlbench.data.preparation import Preparation
from qmlbench.data.sources.clusters import true_clusters
from qmlbench.errors import InputError, unknown_name
from qmlbench.models.clustering.classical import KCentres
from qmlbench.models.clustering.mixture import MixtureClusterer
from qmlbench.records.base import Array
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import Trial, TrialRecord
from qmlbench.tasks.clustering import suite as names
from qmlbench.tasks.clustering.circuit_trials import estimation_check, grover_check, search_trial
from qmlbench.tasks.clustering.fitting_trials import modes_trial, tuned_trial
from qmlbench.tasks.clustering.methods import CIRCUIT_METHOD, METHODS, own_entrant
from qmlbench.tasks.clustering.suite import ClusteringSuite
from qmlbench.tasks.estimators import check_entries
from qmlbench.tasks.task import CLASSICAL_BACKEND, OWN_BACKEND, Context, Outcome, Task

_CHECKS = {"phase-estimation": estimation_check, "grover-long": grover_check}
_RUNNERS = {names.MODES: modes_trial, names.SEARCH: search_trial}
_MOST_ITEMS_OFF_NATIVE = 16  # an oracle has a gate for each item, and the SDKs take minutes beyond this


class ClusteringTask(Task[ClusteringSuite]):
    suite_type = ClusteringSuite
    label_kinds = ("classes", "none")
    methods = {name: method.description for name, method in METHODS.items()}

    def plan(self, suite: ClusteringSuite, datasets: Mapping[str, Dataset]) -> Iterator[Trial]:
        for name in (*suite.circuit.scored, *suite.circuit.compared):
            if name not in datasets:
                raise unknown_name("dataset in `circuit`,", name, datasets)
        check_entries(suite.estimators, METHODS)
        for spec in suite.datasets:
            dataset = datasets[spec.name]
            _require_clusterable(dataset, suite)
            seeds, stage = suite.seeds_of(dataset), names.DRAWN
            if suite.design_of(dataset) != "draws":
                stage = names.UNLABELLED if dataset.target is None else names.SUBSAMPLED
                if not suite.subsample_rows:
                    yield from _tuned_trials(suite, spec.name, names.WHOLE, seeds[:1])
            yield from _tuned_trials(suite, spec.name, stage, seeds)
        yield from _circuit_trials(suite)

    def run(self, context: Context[ClusteringSuite]) -> Outcome:
        stage, method = context.trial.stage, context.trial.method
        runner = _CHECKS[method] if stage == names.CHECK else _RUNNERS.get(stage, tuned_trial)
        return runner(context)

    def only_methods(self, suite: ClusteringSuite, names: Sequence[str]) -> tuple[dict[str, Any], set[str]]:
        known = [name for name in names if name in METHODS]
        controls = [control.method for name in known if (control := METHODS[name].control)]
        methods = [name for name in dict.fromkeys([*known, *controls]) if name != CIRCUIT_METHOD]
        changes: dict[str, Any] = {"methods": methods}
        if CIRCUIT_METHOD not in known:
            changes |= {"circuit": {}, "search": {}, "check": {}}
        return changes, set(known)

    def overrides(
        self, suite: ClusteringSuite, *, data: Dataset | None, backends: tuple[str, ...]
    ) -> dict[str, Any]:
        circuit, search, check = dict(suite.circuit), dict(suite.search), dict(suite.check)
        if backends:
            check["backends"] = backends
            if backends != ("native",):
                search["items"] = [items for items in suite.search.items if items <= _MOST_ITEMS_OFF_NATIVE]
        if data is not None:
            # Circuit mode takes seconds a fit, so a table enters it only when a backend or shots are named.
            asked = bool(backends or suite.shots)
            circuit |= {"scored": [data.name] if asked else [], "compared": []}
            search["items"] = []
            check["backends"] = check["backends"] if asked else []
        subsample_rows = suite.subsample_rows if data is None else None
        return {"circuit": circuit, "search": search, "check": check, "subsample_rows": subsample_rows}

    def predict(
        self,
        suite: ClusteringSuite,
        record: TrialRecord,
        arrays: Mapping[str, Array],
        dataset: DatasetInfo,
        features: Array,
        *,
        layers: bool = False,
    ) -> dict[str, Array]:
        model = KCentres() if "anchors" in arrays else MixtureClusterer()  # all others predict by anchors
        return {
            "prediction": model.load_arrays(arrays).predict(Preparation.from_arrays(arrays).apply(features))
        }


def _require_clusterable(dataset: Dataset, suite: ClusteringSuite) -> None:
    if dataset.target is not None and true_clusters(dataset) < 2:
        found = "one class" if dataset.classes else "a continuous label"
        raise InputError(f"Dataset {dataset.name!r} has {found}. Give a column of classes, or no label.")
    clusters = suite.clusters or true_clusters(dataset) or 2
    distinct = len(np.unique(np.nan_to_num(dataset.features, nan=np.inf), axis=0))
    if distinct < clusters:
        raise InputError(
            f"Cannot make {clusters} clusters from the {distinct} distinct rows of {dataset.name!r}."
        )
    if (size := suite.rows_per_repeat(dataset)) <= clusters:
        raise InputError(
            f"Dataset {dataset.name!r} has too few rows for {clusters} clusters: a repeat has {size}."
        )


def _tuned_trials(suite: ClusteringSuite, dataset: str, stage: str, seeds: range) -> Iterator[Trial]:
    entered = [(name, METHODS[name], CLASSICAL_BACKEND) for name in suite.methods]
    for spec in suite.estimators:
        method = own_entrant(spec)
        entered.append((spec.name, method, CLASSICAL_BACKEND if method.role == "classical" else OWN_BACKEND))
    if dataset in suite.circuit.scored:
        entered += [(CIRCUIT_METHOD, METHODS[CIRCUIT_METHOD], backend) for backend in suite.backends]
    for seed, (name, method, backend) in product(seeds, entered):
        place: dict[str, Any] = {"stage": stage, "dataset": dataset, "method": name, "backend": backend}
        if method.control:
            place |= {"control": method.control.method, "control_kind": method.control.kind}
        yield Trial(suite=suite.name, seed=seed, role=method.role, **place)


def _circuit_trials(suite: ClusteringSuite) -> Iterator[Trial]:
    def trial(stage: str, dataset: str, method: str, backend: str, **rest: Any) -> Trial:
        place: dict[str, Any] = {"stage": stage, "dataset": dataset, "method": method, "backend": backend}
        return Trial(suite=suite.name, seed=suite.first_seed, **place, **rest)

    for backend, dataset in product(suite.backends, suite.circuit.compared):
        yield trial(names.MODES, dataset, CIRCUIT_METHOD, backend, role="quantum")
    for backend, items in product(suite.backends, suite.search.items):
        yield trial(names.SEARCH, "random-lists", "minimum-search", backend, params={"items": items})
    for backend, method in product(suite.check.backends, _CHECKS):
        yield trial(names.CHECK, "small-circuits", method, backend)


TASK = ClusteringTask()
