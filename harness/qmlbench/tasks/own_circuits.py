"""The user's own circuits as a suite names them: an OpenQASM file, or MODULE:NAME."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeAlias

from qmlbench.backends.ledger import unrecorded
from qmlbench.circuits.lifting import Lifted
from qmlbench.circuits.sources import built_for, is_name
from qmlbench.circuits.storage import circuit_json
from qmlbench.errors import InputError
from qmlbench.records.base import digest

Shape: TypeAlias = int | Sequence[int] | Mapping[str, "Shape"] | None


def read_qasm(path: str) -> str:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise ValueError(f"cannot read the circuit {path!r}: {error}") from error
    if is_name(text):
        raise ValueError(f"{path!r} holds no OpenQASM statement.")
    return text


def is_imported(source: str | None) -> bool:
    """Whether this is MODULE:NAME, and neither a built-in name nor OpenQASM text."""
    return source is not None and is_name(source) and ":" in source


def imported_circuit(path: str, features: int, sha256: str | None, weight_shape: Shape = None) -> Lifted:
    """The circuit at MODULE:NAME, converted. This runs the user's code, so never call it for a stored run.

    The suite's `circuit_sha256` is part of the cache's key, so that an edited circuit is converted again.
    """
    return _converted_once(path, features, sha256, json.dumps(weight_shape))  # a dictionary would not hash


@lru_cache(maxsize=16)
def _converted_once(path: str, features: int, sha256: str | None, shape_json: str) -> Lifted:
    with unrecorded(compiling=True):  # a worker's first trial imports the user's SDK here
        return _converted(path, features, json.loads(shape_json))


def circuit_sha256(path: str, max_features: int, weight_shape: Shape = None) -> str | None:
    """The hash of the circuit as it is now, which keeps a run from resuming once it has changed."""
    for features in range(max_features, 0, -1):  # the data may be narrower than the suite allows
        with suppress(InputError):  # planning says what is wrong, for the data's own width
            return digest(circuit_json(_converted(path, features, weight_shape)))
    return None


def _converted(path: str, features: int, weight_shape: Shape) -> Lifted:
    try:
        return built_for(resolve_name(path), features, weight_shape)
    except Exception as error:  # the user's code may raise anything
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"Cannot use circuit {path!r}: {cause}") from error
