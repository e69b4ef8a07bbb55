"""The keys of a suite that compares backends."""

from typing import Annotated, NamedTuple, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from qmlbench.backends.program import Noise
from qmlbench.errors import unknown_name
from qmlbench.tasks.backends.workloads import FEWEST_ROWS, WORKLOADS
from qmlbench.tasks.suite import Budget, Suite

Widths = Annotated[tuple[Annotated[int, Field(ge=2)], ...], Field(min_length=1)]
_KEYS_FOR_DATA = ("datasets", "estimators", "split", "metric", "primary", "train_rows", "sweep", "verdicts")
_MOST_QUBITS, _MOST_NOISY_QUBITS = 22, 10  # that the reference simulates in good time


class _Entry(NamedTuple):
    name: str


class BackendsSuite(Suite):
    splits_rows = False
    planning_keys = Suite.planning_keys | {"widths", "rows"}

    repeats: int = Field(default=5, ge=1, le=1000)
    shots: PositiveInt = 1000
    noise: Noise = Noise(
        depolarizing=0.001, two_qubit_depolarizing=0.01, amplitude_damping=0.002, readout=0.01
    )
    budget: Budget = Budget(seconds=30)
    # The workloads to run, each with its numbers of qubits.
    widths: dict[str, Widths] = {name: workload.widths for name, workload in WORKLOADS.items()}
    rows: tuple[Annotated[int, Field(ge=FEWEST_ROWS)], ...] = Field(default=(FEWEST_ROWS, 32), min_length=1)
    layers: PositiveInt = 2
    batch_seconds: PositiveFloat = 0.1  # a batch that would take longer is cut short, and its time scaled

    @property
    def methods(self) -> list[_Entry]:
        """The workloads, which `--method` chooses among."""
        return list(map(_Entry, self.widths))

    @property
    def listed(self) -> tuple[()]:
        return ()

    @model_validator(mode="after")
    def _widths_can_be_checked(self) -> Self:
        for name, widths in self.widths.items():
            if name not in WORKLOADS:
                raise unknown_name("workload", name, WORKLOADS)
            if max(widths) > (most := _MOST_NOISY_QUBITS if name == "noise" else _MOST_QUBITS):
                raise ValueError(f"the reference checks `{name}` on up to {most} qubits, not {max(widths)}.")
        return self

    @model_validator(mode="after")
    def _every_key_is_used(self) -> Self:
        for key in _KEYS_FOR_DATA:
            if getattr(self, key) != Suite.model_fields[key].default:
                raise ValueError(f"backends are compared on circuits of their own, so leave out `{key}`.")
        if "noise" in self.widths and not self.noise:
            raise ValueError(
                "the workload `noise` needs some noise. Give a rate, or leave it out of `widths`."
            )
        return self
