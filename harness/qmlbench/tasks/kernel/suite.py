"""The keys of a kernel suite."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from qmlbench.circuits.feature_maps import NAMED_MAPS, Entanglement
from qmlbench.data.preparation import Scaling
from qmlbench.errors import unknown_name
from qmlbench.records.base import Strict
from qmlbench.records.trial import Role
from qmlbench.tasks.own_circuits import imported_circuit, is_imported, read_qasm
from qmlbench.tasks.protocol.catalog import STRONG_RIVALS, is_method_name, method_names
from qmlbench.tasks.rules import VerdictRule, judged_rule
from qmlbench.tasks.suite import Suite

Grid: TypeAlias = Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]
LearnerName: TypeAlias = Literal["krr", "svm"]
CLASSICAL = ("rbf", "linear", "polynomial")
KERNELS: dict[str, dict[str, str]] = {
    **{name: {"kernel": "fidelity", "feature_map": name} for name in NAMED_MAPS},
    "projected": {"kernel": "projected", "feature_map": "zz"},
    **{name: {"kernel": name} for name in CLASSICAL},
}


class MethodSpec(Strict):
    """A kernel. A known name says all the rest."""

    name: str = Field(min_length=1)
    kernel: Literal["fidelity", "projected", "rbf", "linear", "polynomial"] = "fidelity"
    feature_map: str | None = None  # a name, MODULE:NAME of a circuit or function, or OpenQASM text
    reps: int | None = Field(default=None, ge=1, le=1000)
    entanglement: Entanglement = "full"  # which pairs of qubits `zz` and `iqp` couple
    bandwidth: PositiveFloat | None = None  # fixes it for this kernel, in place of tuning it
    learners: tuple[LearnerName, ...] = ()  # a part of the suite's learners; by default all of them
    file: str | None = None  # OpenQASM, read into `feature_map` at once so that a run does not depend on it
    circuit_sha256: str | None = None  # of a MODULE:NAME circuit; filled in when a run is planned

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if isinstance(path := values.get("file"), str):
            if values.get("feature_map"):
                raise ValueError("give `file` or `feature_map`, not both.")
            return values | {"file": None, "feature_map": read_qasm(path)}
        name = values.get("name")
        adjustments = {"reps", "entanglement", "bandwidth", "learners"}
        if isinstance(name, str) and values.keys() <= {"name", *adjustments}:
            if name not in KERNELS:
                raise unknown_name("kernel", name, KERNELS)
            return values | KERNELS[name]
        return values

    @model_validator(mode="after")
    def _has_a_map_if_quantum(self) -> Self:
        if self.kernel in CLASSICAL and (self.feature_map or self.reps):
            raise ValueError(f"the {self.kernel} kernel is classical, and takes no feature map or reps.")
        if self.kernel not in CLASSICAL and not self.feature_map:
            raise ValueError(f"method {self.name!r} needs a `feature_map` or a `file`.")
        return self

    @property
    def role(self) -> Role:
        if self.kernel in CLASSICAL:
            return "classical"
        return "control" if self.feature_map == "separable" else "quantum"

    @property
    def is_imported(self) -> bool:
        return is_imported(self.feature_map)

    def source(self, features: int) -> Any:
        """What `QuantumKernel` takes. This imports the user's module, so never call it for a stored run."""
        if not self.is_imported:
            return self.feature_map
        return imported_circuit(self.feature_map, features, self.circuit_sha256)


def _method_entry(entry: Any) -> MethodSpec | str:
    if not isinstance(entry, str):
        return MethodSpec.model_validate(entry)
    if entry in KERNELS:
        return MethodSpec(name=entry)
    if not is_method_name(entry):
        raise unknown_name("method", entry, [*KERNELS, *method_names()])
    return entry


MethodEntry: TypeAlias = Annotated[MethodSpec | str, BeforeValidator(_method_entry)]


class CheckSpec(Strict):
    """Which Gram entries other backends recompute, by compute-uncompute."""

    backends: tuple[str, ...] = ()
    if_installed: tuple[str, ...] = ()  # further backends, left out of the plan where they are missing
    datasets: PositiveInt = 1  # the first so many
    repeats: PositiveInt = 1
    # A block of test rows by training rows, for ridge regression at bandwidth 1 and lambda 0.1;
    # or "all", every row by every training row, for the tuned model.
    entries: tuple[PositiveInt, PositiveInt] | Literal["all"] = (4, 8)


class KernelSuite(Suite):
    # Kernels, and the names of any other methods.
    methods: tuple[MethodEntry, ...] = Field(default=(*KERNELS, *STRONG_RIVALS), validate_default=True)
    learners: tuple[LearnerName, ...] = Field(default=("krr", "svm"), min_length=1)
    qubits: PositiveInt = 6  # wider data is reduced to this many features, for all but the strong rivals
    scaling: Scaling = (-1.0, 1.0)
    unscaled: tuple[str, ...] = ()  # datasets whose values are angles already
    bandwidths: Grid | None = None  # these three default to grids that use up `budget.candidates`
    lambdas: Grid | None = None
    costs: Grid | None = None
    krr_intercept: bool = True
    fidelity: Literal["overlap", "compute-uncompute"] = "overlap"
    tuning_rows: int = Field(default=800, ge=10)  # more training rows than this join only the final fit
    diagnostic_rows: int = Field(default=64, ge=10)
    stored_rows: int = Field(default=500, ge=10)  # of a stored Gram matrix
    check: CheckSpec = CheckSpec()
    verdicts: tuple[VerdictRule, ...] = (judged_rule("score"),)

    @property
    def kernels(self) -> list[MethodSpec]:
        return [entry for entry in self.methods if isinstance(entry, MethodSpec)]

    @property
    def max_features(self) -> int:
        return self.qubits

    def scaling_of(self, dataset: str) -> Scaling:
        return "none" if dataset in self.unscaled else self.scaling

    def with_qubits(self, qubits: int) -> dict[str, Any]:
        return {"qubits": qubits}

    @model_validator(mode="after")
    def _scaling_is_a_range(self) -> Self:
        if isinstance(self.scaling, tuple) and self.scaling[0] >= self.scaling[1]:
            raise ValueError(f"scaling must run from low to high, not {list(self.scaling)}.")
        return self
