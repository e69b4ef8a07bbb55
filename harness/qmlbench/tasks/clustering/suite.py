"""The settings of a clustering suite."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from qmlbench.backends.registry import has_own_noise
from qmlbench.data.dataset import Dataset
from qmlbench.records.base import Strict
from qmlbench.tasks.rules import VerdictRule
from qmlbench.tasks.suite import Suite

# Repeats draw fresh rows, or else subsample one table, which needs labels to be scored by accuracy.
DRAWN, SUBSAMPLED, UNLABELLED = REPEATED_STAGES = ("drawn", "subsampled", "unlabelled")
WHOLE, MODES, SEARCH, CHECK = "whole", "modes", "search", "check"

CIRCUIT_METHOD = "qc-pca-circuit"
ClockQubits = Annotated[int, Field(ge=2, le=14)]


class CircuitSpec(Strict):
    scored: tuple[str, ...] = ()  # datasets on which circuit mode is tuned and scored like any method
    compared: tuple[str, ...] = ()  # datasets on which one fit with default settings is set beside ideal mode
    clock_qubits: ClockQubits = 7
    walk: Literal["dense", "gates"] = "dense"
    retries: NonNegativeInt = 10

    @property
    def fixed(self) -> dict[str, Any]:
        """The settings of QC-PCA, without the lists of datasets."""
        return self.model_dump(exclude={"scored", "compared"})


class SearchSpec(Strict):
    items: tuple[Annotated[int, Field(ge=2, le=1024)], ...] = ()
    lists: int = Field(default=100, ge=1, le=100_000)
    retries: NonNegativeInt = 0


class CheckSpec(Strict):
    backends: tuple[str, ...] = ()
    rows: int = Field(default=4, ge=2)
    features: PositiveInt = 3
    clock_qubits: ClockQubits = 5
    walk: Literal["dense", "gates"] = "dense"
    items: int = Field(default=6, ge=2, le=1024)


def _rule(stage: str, metric: str, design: Literal["independent", "resampled"]) -> VerdictRule:
    return VerdictRule(
        stage=stage,
        metric=metric,
        higher_is_better=True,
        validation="validation_accuracy" if metric == "accuracy" else metric,
        validation_higher_is_better=True,
        design=design,
        margin=0.02,
        optional=True,
    )


class ClusteringSuite(Suite):
    splits_rows = False
    short_names = {"constant": "one-cluster"}
    planning_keys = Suite.planning_keys | {"circuit", "search", "check"}

    methods: tuple[str, ...] = (
        *("qc-pca", "qc-pca-literal", "qc", "edqc", "nsqc", "k-means", "pca-k-means", "k-medians"),
        *("random-starts", "single-linkage", "spectral", "gaussian-mixture", "constant"),
    )
    clusters: int | None = Field(default=None, ge=2)  # by default one per class, or chosen without labels
    scaling: Literal["standard", "none"] = "standard"
    max_rows: int = Field(default=2000, ge=10, le=10_000)  # in a subsample, a silhouette or a potential
    # Treats a bundled table as a source of subsamples this long, and never clusters it whole.
    subsample_rows: int | None = Field(default=None, ge=10)
    path_distances: bool = True  # false chooses by straight distances alone, which favours round clusters
    circuit: CircuitSpec = CircuitSpec()
    search: SearchSpec = SearchSpec()
    check: CheckSpec = CheckSpec()
    verdicts: tuple[VerdictRule, ...] = (
        _rule(DRAWN, "accuracy", "independent"),
        _rule(SUBSAMPLED, "accuracy", "resampled"),
        _rule(UNLABELLED, "silhouette", "resampled"),
    )

    def rows_per_repeat(self, table: Dataset) -> int:
        return min(len(table.features) // 2, self.subsample_rows or self.max_rows)

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if self.noise:
            raise ValueError("The clustering task has no noise model: remove `noise`.")
        if any(map(has_own_noise, self.backends)):
            raise ValueError("The clustering task has no noise model, so it cannot run on a device's twin.")
        if CIRCUIT_METHOD in self.methods:
            raise ValueError(f"Enter {CIRCUIT_METHOD!r} by naming its datasets in `circuit.scored`.")
        return self
