"""The keys of a variational suite."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from qmlbench.backends.gradients import GradientChoice
from qmlbench.circuits.sources import is_name
from qmlbench.data.preparation import Scaling
from qmlbench.errors import unknown_name
from qmlbench.models.variational.model import HALF_TURN
from qmlbench.models.variational.zoo import MODELS
from qmlbench.records.base import Strict
from qmlbench.tasks.own_circuits import is_imported, read_qasm
from qmlbench.tasks.protocol.catalog import STRONG_RIVALS
from qmlbench.tasks.rules import VerdictRule, judged_rule
from qmlbench.tasks.suite import Suite

SEARCHED_KEYS = ("layers", "repeats", "copies", "observable", "learning_rate")
_one_or_more = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else (value,))


class ModelSpec(Strict):
    """A model with settings of the suite's own. Each of `SEARCHED_KEYS` is a value, or a list to search."""

    name: str = Field(min_length=1)
    model: str  # a built-in model, MODULE:NAME of the user's circuit, or OpenQASM text
    file: str | None = None  # OpenQASM, read into `model` at once so that a run does not depend on it
    feature_parameters: str | tuple[str | int, ...] | None = None
    weight_shape: PositiveInt | tuple[PositiveInt, ...] | None = None
    layers: Annotated[tuple[PositiveInt, ...], _one_or_more] = ()
    repeats: Annotated[tuple[PositiveInt, ...], _one_or_more] = ()
    copies: Annotated[tuple[PositiveInt, ...], _one_or_more] = ()
    observable: Annotated[tuple[str, ...], _one_or_more] = ()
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

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if is_name(self.model) and not is_imported(self.model) and self.model not in MODELS:
            raise unknown_name("model", self.model, MODELS)
        return self


MethodEntry: TypeAlias = Annotated[
    ModelSpec | str,
    BeforeValidator(lambda entry: entry if isinstance(entry, str) else ModelSpec.model_validate(entry)),
]


class VariationalSuite(Suite):
    methods: tuple[MethodEntry, ...] = (*MODELS, *STRONG_RIVALS)
    # With "better-than-classical", the names in `methods` stand for that study's models, grids and selection.
    protocol: Literal["usual", "better-than-classical"] = "usual"
    qubits: PositiveInt = 4  # wider data is reduced to this many features, for all but the strong rivals
    scaling: Scaling = HALF_TURN  # for the user's own circuits and estimators
    gradient: GradientChoice = "auto"
    batch_size: PositiveInt | None = None
    max_steps: PositiveInt | None = None
    verdicts: tuple[VerdictRule, ...] = (judged_rule("train"),)

    @property
    def max_features(self) -> int:
        return self.qubits

    def scaling_of(self, dataset: str) -> Scaling:
        return self.scaling

    def with_qubits(self, qubits: int) -> dict[str, Any]:
        return {"qubits": qubits}

    @model_validator(mode="after")
    def _study_is_followed(self) -> Self:
        has_own_settings = self.batch_size or self.max_steps or self.gradient != "auto"
        has_tables = any(isinstance(entry, ModelSpec) for entry in self.methods)
        if self.protocol != "usual" and (has_own_settings or has_tables):
            raise ValueError("the study fixes its models' settings, so give `methods` as names alone.")
        return self
