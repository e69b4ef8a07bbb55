"""The tables that a suite may list among its `methods`: a kernel, or a variational model."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from qmlbench.circuits.feature_maps import NAMED_MAPS, Entanglement
from qmlbench.circuits.sources import is_name
from qmlbench.errors import unknown_name
from qmlbench.integrations.width import ansatz_width, kernel_width
from qmlbench.records.base import Strict
from qmlbench.records.trial import Role
from qmlbench.tasks.own_circuits import circuit_sha256, imported_circuit, is_imported, read_qasm

LearnerName: TypeAlias = Literal["krr", "svm"]
CLASSICAL = ("rbf", "linear", "polynomial")
KERNELS: dict[str, dict[str, str]] = {
    **{name: {"kernel": "fidelity", "feature_map": name} for name in NAMED_MAPS},
    "projected": {"kernel": "projected", "feature_map": "zz"},
    **{name: {"kernel": name} for name in CLASSICAL},
}


class KernelSpec(Strict):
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
    def is_own(self) -> bool:
        return self.feature_map not in (None, *NAMED_MAPS)

    @property
    def is_imported(self) -> bool:
        return is_imported(self.feature_map)

    def source(self, features: int) -> Any:
        """What `QuantumKernel` takes. This imports the user's module, so never call it for a stored run."""
        if self.feature_map is None or not self.is_imported:
            return self.feature_map
        return imported_circuit(self.feature_map, features, self.circuit_sha256)


SEARCHED_KEYS = ("layers", "depth", "repeats", "copies", "observable", "input_scale", "learning_rate")
_Sizes: TypeAlias = PositiveInt | tuple[PositiveInt, ...]
_one_or_more = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else (value,))


class ModelSpec(Strict):
    """A model with settings of the suite's own. Each of `SEARCHED_KEYS` is a value, or a list to search."""

    name: str = Field(min_length=1)
    model: str  # a built-in model, MODULE:NAME of the user's circuit, or OpenQASM text
    file: str | None = None  # OpenQASM, read into `model` at once so that a run does not depend on it
    feature_parameters: str | tuple[str | int, ...] | None = None
    weight_shape: _Sizes | dict[str, _Sizes | dict[str, _Sizes]] | None = None
    layers: Annotated[tuple[PositiveInt, ...], _one_or_more] = ()
    depth: Annotated[tuple[PositiveInt, ...], _one_or_more] = ()
    repeats: Annotated[tuple[PositiveInt, ...], _one_or_more] = ()
    copies: Annotated[tuple[PositiveInt, ...], _one_or_more] = ()
    observable: Annotated[tuple[str, ...], _one_or_more] = ()
    input_scale: Annotated[tuple[PositiveFloat, ...], _one_or_more] = ()
    learning_rate: Annotated[tuple[PositiveFloat, ...], _one_or_more] = ()
    circuit_sha256: str | None = None  # of a MODULE:NAME circuit; filled in when a run is planned

    @model_validator(mode="before")
    @classmethod
    def _fill_model(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if isinstance(path := values.get("file"), str):
            if values.get("model"):
                raise ValueError("give `file` or `model`, not both.")
            return values | {"file": None, "model": read_qasm(path)}
        return {"model": values.get("name")} | values

    def source(self, features: int) -> Any:
        """What a variational estimator takes. This imports the user's module, as a kernel's `source` does."""
        if not is_imported(self.model):
            return self.model
        return imported_circuit(self.model, features, self.circuit_sha256, self.weight_shape)


MethodEntry: TypeAlias = KernelSpec | ModelSpec | str


def method_entry(entry: Any, usual: type[KernelSpec | ModelSpec]) -> MethodEntry:
    """A name, or a table of the kind that its keys show. One that could be either is of the `usual` kind."""
    if isinstance(entry, KernelSpec | ModelSpec | str):
        return entry
    keys = entry.keys() if isinstance(entry, dict) else set()
    kinds = (usual, KernelSpec, ModelSpec)
    return next((kind for kind in kinds if keys <= kind.model_fields.keys()), usual).model_validate(entry)


def name_of(entry: MethodEntry) -> str:
    return entry if isinstance(entry, str) else entry.name


def fixed_features(entry: MethodEntry, usual: int) -> int | None:
    """How many features the user's circuit takes, if the usual number does not suit it."""
    width = None
    if isinstance(entry, KernelSpec) and entry.is_own:
        width = kernel_width(entry.source, usual)
    elif isinstance(entry, ModelSpec) and (is_imported(entry.model) or not is_name(entry.model)):
        width = ansatz_width(entry.source, usual, feature_parameters=entry.feature_parameters)
    return width.features if width else None


def pinned(entry: MethodEntry, features: int) -> MethodEntry:
    """With its circuit's hash, so that a run does not resume once the user's module has changed it."""
    if isinstance(entry, KernelSpec) and entry.feature_map and entry.is_imported:
        return entry.model_copy(update={"circuit_sha256": circuit_sha256(entry.feature_map, features)})
    if isinstance(entry, ModelSpec) and is_imported(entry.model):
        sha256 = circuit_sha256(entry.model, features, entry.weight_shape)
        return entry.model_copy(update={"circuit_sha256": sha256})
    return entry
