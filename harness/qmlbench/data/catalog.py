"""Datasets by name."""

import inspect
import json
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from importlib import import_module

from qmlbench.data.dataset import Dataset, DatasetSpec
from qmlbench.errors import InputError, unknown_name

# Each has SOURCES, a table of functions `(seed, *, option=default, ...) -> Dataset`.
_SOURCE_MODULES = ("bundled", "classification", "regression", "clusters")


def sources() -> dict[str, Callable[..., Dataset]]:
    modules = (import_module(f"qmlbench.data.sources.{name}") for name in _SOURCE_MODULES)
    return {name: make for module in modules for name, make in module.SOURCES.items()}


def load_dataset(spec: DatasetSpec, seed: int = 0) -> Dataset:
    """A bundled or generated dataset. The seed matters only with `redraw`."""
    options = json.dumps(spec.options, sort_keys=True)
    return _load(spec.name, spec.source or spec.name, options, spec.draw + seed * spec.redraw)


@lru_cache(maxsize=4)
def _load(name: str, source: str, options_json: str, seed: int) -> Dataset:
    known = sources()
    if source not in known:
        raise unknown_name("dataset", source, known)
    options = json.loads(options_json)
    accepted = list(inspect.signature(known[source]).parameters)[1:]
    for option in sorted(options.keys() - set(accepted)):
        raise unknown_name(f"option of dataset {source!r},", option, accepted)
    try:
        return replace(known[source](seed, **options), name=name)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot make dataset {name!r} with options {options}: {error}") from error
