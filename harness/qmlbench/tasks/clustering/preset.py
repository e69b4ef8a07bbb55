"""The clustering preset: the comparison, and QC-PCA's circuits on their own."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from qmlbench.backends.registry import check_backend_name
from qmlbench.data.dataset import Dataset
from qmlbench.data.sources.clusters import true_clusters
from qmlbench.errors import InputError, unknown_name
from qmlbench.tasks.base_method import Probe
from qmlbench.tasks.catalog import compared_methods
from qmlbench.tasks.clustering import suite as stages
from qmlbench.tasks.clustering.circuit_trials import estimation_check, grover_check, search_trial
from qmlbench.tasks.clustering.fitting_trials import modes_trial
from qmlbench.tasks.clustering.suite import CIRCUIT_METHOD, ClusteringSuite
from qmlbench.tasks.method_tables import MethodEntry
from qmlbench.tasks.preset import Experiment, Preset

_MOST_ITEMS_OFF_NATIVE = 16  # an oracle has a gate for each item, and the SDKs take minutes beyond this


class ClusteringPreset(Preset[ClusteringSuite]):
    suite_type = ClusteringSuite
    label_kinds = ("classes", "none")
    further_tables = ("circuit", "search", "check")

    def experiments(self, suite: ClusteringSuite, dataset: Dataset) -> Iterator[Experiment]:
        circuit = [CIRCUIT_METHOD] if dataset.name in suite.circuit.scored else []
        methods = compared_methods(suite, [*suite.methods, *circuit], dataset, adds_constant=False)
        if suite.design_of(dataset) == "draws":
            yield Experiment(stage=stages.DRAWN, methods=methods)
        else:
            if not suite.subsample_rows:
                yield Experiment(stage=stages.WHOLE, methods=methods, repeats=1)
            yield Experiment(
                stage=stages.UNLABELLED if dataset.target is None else stages.SUBSAMPLED, methods=methods
            )
        if dataset.name in suite.circuit.compared:
            both_modes = Probe(name=CIRCUIT_METHOD, role="quantum", measure=modes_trial)
            yield Experiment(
                stage=stages.MODES, methods=[both_modes], repeats=1, definition=suite.circuit.fixed
            )

    def measurements(self, suite: ClusteringSuite) -> Iterator[Experiment]:
        once = partial(Experiment, repeats=1)
        yield once(
            stage=stages.SEARCH,
            subject="random-lists",
            methods=[Probe(name="minimum-search", measure=search_trial)],
            points=[{"items": items} for items in suite.search.items],
            definition=suite.search.model_dump(exclude={"items"}),
        )
        yield once(
            stage=stages.CHECK,
            subject="small-circuits",
            methods=[
                Probe(name="phase-estimation", measure=estimation_check),
                Probe(name="grover-long", measure=grover_check),
            ],
            backends=suite.check.backends,
            definition=suite.check.model_dump(exclude={"backends"}),
        )

    def check(self, suite: ClusteringSuite, datasets: Mapping[str, Dataset]) -> None:
        for name in (*suite.circuit.scored, *suite.circuit.compared):
            if name not in datasets:
                raise unknown_name("dataset in `circuit`,", name, datasets)
        for name in suite.check.backends:
            check_backend_name(name)
        for dataset in datasets.values():
            _require_clusterable(dataset, suite)

    def with_only(self, suite: ClusteringSuite, entries: Sequence[MethodEntry]) -> dict[str, Any]:
        if CIRCUIT_METHOD not in entries:
            return super().with_only(suite, entries)
        return {"methods": [entry for entry in entries if entry != CIRCUIT_METHOD]}

    def adapted(
        self, suite: ClusteringSuite, table: Dataset | None, backends: tuple[str, ...]
    ) -> dict[str, Any]:
        circuit, search, check = dict(suite.circuit), dict(suite.search), dict(suite.check)
        if backends:
            check["backends"] = backends
            if backends != ("native",):
                search["items"] = [items for items in suite.search.items if items <= _MOST_ITEMS_OFF_NATIVE]
        if table is not None:
            # Circuit mode takes seconds a fit, so a table enters it only when a backend or shots are named.
            asked = bool(backends or suite.shots)
            circuit |= {"scored": [table.name] if asked else [], "compared": []}
            search["items"] = []
            check["backends"] = check["backends"] if asked else []
        subsample_rows = suite.subsample_rows if table is None else None
        return {"circuit": circuit, "search": search, "check": check, "subsample_rows": subsample_rows}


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


PRESET = ClusteringPreset()
