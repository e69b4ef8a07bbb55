"""What a comparison of two runs finds."""

import sys
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from qmlbench.circuits.storage import CIRCUIT_KEY
from qmlbench.records.base import Scalar
from qmlbench.records.trial import TESTED_CIRCUIT, Trial, TrialRecord

# Causes come before their effects, and alerts are listed in this order.
Kind: TypeAlias = Literal[
    "run", "suite", "dataset", "vanished", "status", "check", "precision", "nan", "exact", "sampled", "timing"
]


class Place(NamedTuple):
    """A method at one stage of a suite. Parts that do not apply are empty."""

    suite: str = ""
    stage: str = ""
    method: str = ""
    backend: str = ""

    @classmethod
    def of(cls, trial: Trial) -> Self:
        return cls(trial.suite, trial.stage, trial.method, trial.backend)

    @property
    def label(self) -> str:
        path = "/".join(part for part in (self.suite, self.stage, self.method) if part)
        return f"{path} on {self.backend}" if self.backend else path or "the run"


@dataclass(frozen=True, kw_only=True)
class Alert:
    kind: Kind
    place: Place
    trial: str  # or the trials that were tested together
    trials: int = 1  # how many those are
    quantity: str
    base: Scalar
    new: Scalar
    tolerance: float | None = None  # None where values must be equal; for `sampled`, the p-value's level
    p_value: float | None = None
    detail: str = ""  # such as which entry of an array the values are


@dataclass(frozen=True)
class Pair:
    """One trial in both runs."""

    base: TrialRecord
    new: TrialRecord

    @property
    def place(self) -> Place:
        return Place.of(self.new)

    @property
    def sampled(self) -> set[str]:
        return {*self.base.sampled, *self.new.sampled} - {*self.base.uncompared, *self.new.uncompared}

    def is_compared(self, name: str) -> bool:
        """Times have a comparison of their own, and a stored circuit is judged by the numbers it gives."""
        is_only_shown = name in self.base.uncompared or name in self.new.uncompared
        return not (is_only_shown or name.endswith(("_s", CIRCUIT_KEY, TESTED_CIRCUIT)))

    def is_exact(self, name: str) -> bool:
        return self.is_compared(name) and name not in self.base.sampled and name not in self.new.sampled

    def tolerance(self, size: Any) -> Any:
        """How far a value of this size may move: well above rounding, and well below a real fault."""
        if "single" in (self.base.precision, self.new.precision):
            return 1e-5 + 1e-4 * size
        return 1e-10 + 1e-9 * size

    def tolerance_of(self, name: str, size: Any) -> Any:
        """A fit magnifies the rounding in its scores, but not in the watched arrays that it starts from."""
        condition = 1.0 if name in self.base.fingerprints else max(self.base.condition, self.new.condition)
        return self.tolerance(size) + sys.float_info.epsilon * condition * max(1.0, size)

    def alert(self, kind: Kind, quantity: str, base: Scalar, new: Scalar, **more: Any) -> Alert:
        return Alert(
            kind=kind, place=self.place, trial=self.new.label, quantity=quantity, base=base, new=new, **more
        )


@dataclass(frozen=True, kw_only=True)
class Timing:
    """The time of a backend's or a method's trials. The ratio, new over base, is a geometric mean."""

    place: Place
    quantity: str
    trials: int
    base: float  # seconds in all
    new: float
    ratio: float
    low: float
    high: float
    moved: bool  # in either direction


@dataclass(frozen=True, kw_only=True, repr=False)
class Findings:
    base: str
    new: str
    changes: list[str]  # the packages, commits, machines and settings that differ
    alerts: list[Alert]
    timings: list[Timing]
    notes: list[str]  # what is worth knowing and is no alert
    compared: dict[Place, int]  # how many trials both runs hold
