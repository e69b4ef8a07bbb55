"""Which plug-in backends and samplers a study uses."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import EntryPoint
from typing import Any

from qmlbench.backends.plug_ins import create_plug_in
from qmlbench.backends.registry import backend_plug_ins
from qmlbench.backends.samplers.registry import sampler_plug_ins
from qmlbench.errors import UnavailableError
from qmlbench.running.trial import Study

# The settings that name a backend, at any depth of a suite. `if_installed` asks for none that is missing.
BACKEND_KEYS = ("backend", "backends", "sampler")


def all_plug_ins() -> list[EntryPoint]:
    return [*backend_plug_ins().values(), *sampler_plug_ins().values()]


def named_plug_ins(study: Study) -> list[EntryPoint]:
    names = set(_backend_names([suite.model_dump(mode="json") for suite in study.suites.values()]))
    return [point for point in all_plug_ins() if point.name in names]


def require_plug_ins(study: Study) -> None:
    """Try each plug-in that the study names, so that a broken one stops it before any work starts."""
    for point in named_plug_ins(study):
        with suppress(UnavailableError):  # it is sound and says why it cannot run, so its trials are skipped
            create_plug_in(point)


def _backend_names(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _backend_names(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _backend_names(item, key)
    elif isinstance(value, str) and key in BACKEND_KEYS:
        yield value
