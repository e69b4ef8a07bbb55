"""Which clustering trials a suite has, and where each kind is run."""

from collections.abc import Iterator, Mapping
from itertools import product
from pkgutil import resolve_name
from typing import Any

import numpy as np

from qmlbench.data.dataset import Dataset
from qmlbench.data.preparation import Preparation
from qmlbench.data.sources.clusters import true_clusters
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Array
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import Trial, TrialRecord
from qmlbench.tasks.clustering import suite as names
from qmlbench.tasks.clustering.suite import CIRCUIT_METHOD, METHODS, ClusteringSuite, Method
from qmlbench.tasks.estimators import check_entries
from qmlbench.tasks.task import CLASSICAL_BACKEND, Context, Outcome, Task

_CHECKS = {
    "phase-estimation": "circuit_trials:estimation_check",
    "grover-long": "circuit_trials:grover_check",
}
_RUNNERS = {names.MODES: "scoring:modes_trial", names.SEARCH: "circuit_trials:search_trial"}
_MOST_ITEMS_OFF_NATIVE = 16  # an oracle has a gate for each item, and the SDKs take minutes beyond this


class ClusteringTask(Task[ClusteringSuite]):
    suite_type = ClusteringSuite
    label_kinds = ("classes", "none")
    methods = {name: method.description for name, method in METHODS.items()}

    def plan(self, suite: ClusteringSuite, datasets: Mapping[str, Dataset]) -> Iterator[Trial]:
        for name in sorted({*suite.circuit.scored, *suite.circuit.compared} - datasets.keys()):
            raise unknown_name("dataset in `circuit`,", name, datasets)
        check_entries(suite.estimators, METHODS)
        for spec in suite.datasets:
            dataset = datasets[spec.name]
            _require_clusterable(dataset, suite)
            fixed = names.UNLABELLED if dataset.target is None else names.SUBSAMPLED
            if spec.redraw and dataset.generated:
                yield from _tuned_trials(suite, spec.name, names.DRAWN, suite.seeds)
            else:
                yield from _tuned_trials(suite, spec.name, names.WHOLE, suite.seeds[:1])
                yield from _tuned_trials(suite, spec.name, fixed, suite.seeds)
        yield from _circuit_trials(suite)

    def run(self, context: Context[ClusteringSuite]) -> Outcome:
        stage, method = context.trial.stage, context.trial.method
        runner = _CHECKS[method] if stage == names.CHECK else _RUNNERS.get(stage, "scoring:tuned_trial")
        return resolve_name(f"{__package__}.{runner}")(context)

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
        return {"circuit": circuit, "search": search, "check": check}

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
        from qmlbench.models.clustering.refinement import nearest

        rows = Preparation.from_arrays(arrays).apply(features)
        return {
            "prediction": arrays["anchor_labels"][nearest(rows, arrays["anchors"], str(arrays["metric"]))]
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
    if (size := min(len(dataset.features) // 2, suite.max_rows)) <= clusters:
        raise InputError(
            f"Dataset {dataset.name!r} has too few rows for {clusters} clusters: a repeat has {size}."
        )


def _tuned_trials(suite: ClusteringSuite, dataset: str, stage: str, seeds: range) -> Iterator[Trial]:
    entrants = [
        (name, CLASSICAL_BACKEND) for name in (*suite.methods, *(spec.name for spec in suite.estimators))
    ]
    if dataset in suite.circuit.scored:
        entrants += [(CIRCUIT_METHOD, backend) for backend in suite.backends]
    for seed, (name, backend) in product(seeds, entrants):
        role, _, control = METHODS.get(name, Method("classical", ""))
        place: dict[str, Any] = {"stage": stage, "dataset": dataset, "method": name, "backend": backend}
        yield Trial(suite=suite.name, **place, seed=seed, role=role, control=control)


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
