"""What every spec and record shares: strict validation, array types and stable hashes."""

import hashlib
import json
import reprlib
from typing import Any, TypeAlias

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from qmlbench.errors import unknown_name

FILE_KEYS = ("file", "test_file")  # the settings that hold paths

Scalar: TypeAlias = bool | int | float | str | None
Array: TypeAlias = NDArray[Any]


class Strict(BaseModel):
    """A frozen model that refuses unknown keys, and names the nearest known one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in sorted(values.keys() - cls.model_fields.keys()):
                raise unknown_name("key", key, cls.model_fields)
        return values


def digest(value: Any) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def explain(error: ValidationError) -> str:
    """The first fault, as "place: cause"."""
    fault = error.errors()[0]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    cause = fault["msg"].removeprefix("Value error, ")
    if fault["type"] not in ("value_error", "missing", "json_invalid"):
        cause += f", not {fault['input']!r}"
    return f"{place.lstrip('.')}: {cause}" if place else cause


def changed_values(old: Any, new: Any, place: str = "") -> list[str]:
    """Where two JSON values differ, as "place was old, now new"."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return [change for i, pair in pairs for change in changed_values(*pair, f"{place}[{i}]")]
    if isinstance(old, dict) and isinstance(new, dict):
        places = {key: f"{place}.{key}".lstrip(".") for key in old | new}
        return [c for key, at in places.items() for c in changed_values(old.get(key), new.get(key), at)]
    return [] if old == new else [f"{place} was {_in_brief(old)}, now {_in_brief(new)}"]


def _in_brief(value: Any) -> str:
    """A list of datasets or models is shown by their names."""
    if isinstance(value, list):
        value = [item.get("name", item) if isinstance(item, dict) else item for item in value]
    return reprlib.repr(value)


def without_paths(value: Any) -> Any:
    """Settings less their paths: what a file holds is hashed, and where it lies changes nothing."""
    if isinstance(value, dict):
        return {key: without_paths(item) for key, item in value.items() if key not in FILE_KEYS}
    return [without_paths(item) for item in value] if isinstance(value, list) else value
