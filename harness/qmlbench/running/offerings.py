"""What can be run here: suites, datasets, methods and backends."""

import inspect
from collections.abc import Callable, Iterator
from typing import NamedTuple

from qmlbench.data.catalog import sources
from qmlbench.running.suites import bundled_suites, load_suites
from qmlbench.tasks.protocol.catalog import get_method, method_names
from qmlbench.tasks.registry import TASK_NAMES, get_task


class Registry(NamedTuple):
    names: list[str]
    get: Callable[[str], object]
    knows: Callable[[str], bool]  # true of `names`, and of those names with their options
    why_unavailable: Callable[[str], str]


def backend_registry(kind: str) -> Registry:
    if kind == "sampler":
        from qmlbench.backends.samplers.registry import get_sampler, sampler_names, why_sampler_is_unavailable

        return Registry(
            sampler_names(), get_sampler, lambda name: name in sampler_names(), why_sampler_is_unavailable
        )
    from qmlbench.backends.registry import (
        backend_names,
        get_backend,
        is_backend_name,
        why_backend_is_unavailable,
    )

    return Registry(backend_names(), get_backend, is_backend_name, why_backend_is_unavailable)


def offerings() -> Iterator[tuple[str, dict[str, str]]]:
    """(heading, {name: description})."""
    yield "Suites", {suite.name: suite.description for suite in load_suites(bundled_suites())}
    yield "Datasets", {name: (inspect.getdoc(make) or "").split("\n")[0] for name, make in sources().items()}
    for task in TASK_NAMES:
        yield f"Methods of the {task} task", dict(get_task(task).methods)
    yield "Methods of every supervised task", {name: get_method(name).description for name in method_names()}
    for heading, kind in (("Circuit backends", "circuit"), ("Annealing backends", "sampler")):
        registry = backend_registry(kind)
        yield heading, {name: _availability(registry, name) for name in registry.names}


def _availability(registry: Registry, name: str) -> str:
    reason = registry.why_unavailable(name)
    return f"unavailable: {reason}" if reason else "available"
