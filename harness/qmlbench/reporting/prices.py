"""What devices cost: dated list prices, and a user's own."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import NonNegativeFloat, TypeAdapter, ValidationError, field_validator, model_validator

from qmlbench.errors import InputError
from qmlbench.records.base import Strict, explain

_UNITS = ("minute", "shot", "circuit")


class Tariff(Strict):
    per_minute: NonNegativeFloat | None = None  # of QPU time
    per_shot: NonNegativeFloat | None = None
    per_circuit: NonNegativeFloat | None = None
    currency: str = "USD"
    date: str = "undated"
    source: str = "your file of prices"

    def price(self, circuits: float, shots: float, qpu_seconds: float) -> float:
        amounts = {"minute": qpu_seconds / 60, "shot": shots, "circuit": circuits}
        return sum(rate * amounts[unit] for unit, rate in self._rates.items())

    def money(self, amount: float) -> str:
        return f"{amount:,.{2 if amount < 100 else 0}f} {self.currency}"

    @property
    def terms(self) -> str:
        rates = " and ".join(f"{rate:g} {self.currency} a {unit}" for unit, rate in self._rates.items())
        return f"{rates} ({self.source}, {self.date})"

    @property
    def _rates(self) -> dict[str, float]:
        return {unit: rate for unit in _UNITS if (rate := getattr(self, f"per_{unit}")) is not None}

    @field_validator("date", mode="before")
    @classmethod
    def _date_may_be_unquoted(cls, date: Any) -> str:
        return str(date)

    @model_validator(mode="after")
    def _has_a_rate(self) -> Self:
        if not self._rates:
            raise ValueError("give per_minute, per_shot or per_circuit.")
        return self


def load_tariffs(own: Path | None = None) -> dict[str, Tariff]:
    """By the name of a provider or a device."""
    return _read(Path(__file__).with_suffix(".toml")) | (_read(own) if own else {})


def _read(path: Path) -> dict[str, Tariff]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        tariffs = TypeAdapter(dict[str, Tariff]).validate_python(tables)
    except ValidationError as error:
        raise InputError(f"In {path}, {explain(error)} Write tables such as [ibm] per_minute = 48.") from None
    except ValueError as error:
        raise InputError(f"{path} is not a TOML file: {error}") from None
    return {name.lower(): tariff for name, tariff in tariffs.items()}
