"""Feature maps that a suite names as MODULE:NAME."""

from contextlib import suppress
from functools import lru_cache
from pkgutil import resolve_name
from typing import Any

from qmlbench.circuits.lifting import Lifted
from qmlbench.circuits.sources import built_for
from qmlbench.circuits.storage import circuit_json
from qmlbench.errors import InputError
from qmlbench.records.base import digest
from qmlbench.tasks.kernel.suite import MethodSpec


def map_source(spec: MethodSpec, features: int) -> Any:
    """What `feature_map` takes. This imports the user's module, so never call it for a stored run."""
    if not spec.is_imported:
        return spec.feature_map
    return _converted_once(spec.feature_map, features, spec.circuit_sha256)


def pinned(entry: MethodSpec | str, max_features: int) -> MethodSpec | str:
    """With its circuit's hash, so that a run does not resume once the circuit has changed."""
    if isinstance(entry, str) or not (entry.feature_map and entry.is_imported):
        return entry
    found = _imported(entry.feature_map)
    for features in range(max_features, 0, -1):  # a function may be written for a narrower table
        with suppress(InputError):
            sha256 = digest(circuit_json(built_for(found, features)))
            return entry.model_copy(update={"circuit_sha256": sha256})
    return entry  # planning refuses it, with the width of a real dataset


@lru_cache(maxsize=16)
def _converted_once(path: str, features: int, sha256: str | None) -> Lifted:
    """The hash is part of the key, so that a module that was edited and reloaded is converted again."""
    found = _imported(path)
    try:
        return built_for(found, features)
    except InputError as error:
        raise InputError(f"Cannot use feature map {path!r}: {error}") from error


def _imported(path: str) -> Any:
    try:
        return resolve_name(path)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise InputError(f"Cannot use feature map {path!r}: {type(error).__name__}: {error}") from error
