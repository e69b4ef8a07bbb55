"""Backends by name, of both kinds: those that run circuits, and the samplers that anneal."""

from collections.abc import Iterable

from qmlbench.backends.registry import backend_names, get_backend, is_backend_name
from qmlbench.backends.samplers.registry import get_sampler, sampler_names
from qmlbench.errors import unknown_name
from qmlbench.tasks.base_method import BackendKind


def of_kind(kind: BackendKind, names: Iterable[str]) -> list[str]:
    """Those of the names that this kind has. Both have one that is called `native`."""
    if kind == "sampler":
        return [name for name in names if name == "native" or name in sampler_names()]
    return [name for name in names if name == "native" or is_backend_name(name)]


def check_known(names: Iterable[str], kinds: Iterable[BackendKind]) -> None:
    """Each name must belong to one of these kinds."""
    kinds = set(kinds)
    for name in names:
        if not any(of_kind(kind, [name]) for kind in kinds):
            known = [sampler_names() if kind == "sampler" else backend_names() for kind in kinds]
            raise unknown_name("backend", name, {each for listed in known for each in listed})


def require_working(name: str) -> None:
    """Raises `UnavailableError`, with the remedy, for a backend that cannot run here."""
    (get_backend if of_kind("circuit", [name]) else get_sampler)(name)
