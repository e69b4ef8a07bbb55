"""What every spec and record shares: strict validation, array types and stable hashes."""

import hashlib
import json
from typing import Any, TypeAlias

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, model_validator

from qmlbench.errors import unknown_name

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
