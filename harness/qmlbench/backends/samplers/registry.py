"""Samplers by name, ours and those that other packages add."""

from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from qmlbench.errors import unknown_name

if TYPE_CHECKING:
    import dimod

ENTRY_POINT_GROUP = "qmlbench.samplers"
QUANTUM_SAMPLERS = {"dwave": "QPU", "dwave-hybrid": "hybrid of QPU and classical"}
_BUILT_IN = {
    "native": "qmlbench.backends.samplers.native:AnnealingSampler",
    "neal": "neal:SimulatedAnnealingSampler",
    "tabu": "qmlbench.backends.samplers.tabu:CountedTabuSampler",
    "exact": "qmlbench.backends.samplers.exact:EnumeratingSampler",
    "dwave": "qmlbench.backends.samplers.cloud:QpuSampler",
    "dwave-hybrid": "qmlbench.backends.samplers.cloud:HybridSampler",
    "dwave-emulated": "qmlbench.backends.samplers.embedded:EmulatedSampler",
}


@cache
def _table() -> dict[str, str]:
    added = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    return _BUILT_IN | {name: path for name, path in added.items() if name not in _BUILT_IN}


def sampler_names() -> list[str]:
    return list(_table())


def hardware_of(name: str) -> str:
    """What really does the sampling."""
    if name == "dwave-emulated":
        return "classical emulation"
    return QUANTUM_SAMPLERS.get(name, "classical" if name in _BUILT_IN else "not stated")


def get_sampler(name: str = "native") -> "dimod.Sampler":
    """A new sampler, made offline. Raises `UnavailableError`, with the remedy, if it cannot run."""
    table = _BUILT_IN if name in _BUILT_IN else _table()
    if name not in table:
        raise unknown_name("sampler", name, table)
    return resolve_name(table[name])()
