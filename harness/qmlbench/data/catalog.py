"""Datasets by name."""

import inspect
import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from qmlbench.data.dataset import Dataset, DatasetSpec
from qmlbench.data.designs import SplitSpec
from qmlbench.errors import InputError, unknown_name

# Each has SOURCES, a table of functions `(seed, *, option=default, ...) -> Dataset`. A generator has the
# option `rows`. Its seed draws the rows alone: whatever else is random in it follows its option `task`.
_GENERATOR_MODULES = ("classification", "regression", "clusters")
_TABLE_MODULES = ("bundled", "better_than_classical")  # their rows are the same for every seed


def sources() -> dict[str, Callable[..., Dataset]]:
    return _sources_of(_TABLE_MODULES) | _generators()


def source_options(source: str) -> list[str]:
    """The options that a bundled dataset or generator takes."""
    make = sources().get(source)
    return list(inspect.signature(make).parameters)[1:] if make else []


def load_dataset(spec: DatasetSpec, seed: int = 0, split: SplitSpec | None = None) -> Dataset:
    """A bundled or generated dataset, as the repeat with this seed sees it.

    Where `split` allows it, a generator draws afresh for each seed, with test rows of their own at the end.
    Otherwise it gives its `rows`, and the seed matters only with `redraw`.
    """
    source = spec.source or spec.name
    options = json.dumps(spec.options, sort_keys=True)
    if split is not None and _draws_afresh(spec, split):
        return _load(spec.name, source, options, spec.draw, spec.draw + seed, split)
    return _load(spec.name, source, options, spec.draw, spec.draw + seed if spec.redraw else spec.draw, None)


def _generators() -> dict[str, Callable[..., Dataset]]:
    return _sources_of(_GENERATOR_MODULES)


@cache
def _sources_of(names: tuple[str, ...]) -> dict[str, Callable[..., Dataset]]:
    modules = (import_module(f"qmlbench.data.sources.{name}") for name in names)
    return {name: make for module in modules for name, make in module.SOURCES.items()}


def _draws_afresh(spec: DatasetSpec, split: SplitSpec) -> bool:
    is_random = (spec.source or spec.name) in _generators() and spec.options.get("grid") is None
    wanted = split.design == "draws" or (split.design == "auto" and split.shuffle)
    return is_random and wanted and spec.redraw is not False


@lru_cache(maxsize=4)
def _load(
    name: str, source: str, options_json: str, task: int, seed: int, split: SplitSpec | None
) -> Dataset:
    known = sources()
    if source not in known:
        raise unknown_name("dataset", source, known)
    make, given = known[source], json.loads(options_json)
    defaults = {key: option.default for key, option in list(inspect.signature(make).parameters.items())[1:]}
    if unknown := sorted(given.keys() - defaults.keys()):
        raise unknown_name(f"option of dataset {source!r},", unknown[0], defaults)
    options = defaults | ({"task": task} if "task" in defaults else {}) | given
    try:
        dataset = _with_test_rows(make, options, seed, split) if split else make(seed, **options)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot make dataset {name!r} with options {given}: {error}") from error
    return replace(dataset, name=name)


def _with_test_rows(
    make: Callable[..., Dataset], options: dict[str, Any], seed: int, split: SplitSpec
) -> Dataset:
    """The shares of `rows` that train and validate, followed by a separate draw that tests."""
    fitting_rows = round(options["rows"] * (split.train + split.validation))
    test_rows = max(split.test_rows, options["rows"] - fitting_rows)
    test_seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
    fitting = make(seed, **options | {"rows": fitting_rows})
    test = make(test_seed, **options | {"rows": test_rows})
    return replace(
        test,
        features=np.concatenate([fitting.features, test.features]),
        target=np.concatenate([np.asarray(fitting.target), np.asarray(test.target)]),
        fixed_test_rows=test_rows,
    )
