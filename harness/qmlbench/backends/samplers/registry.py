"""Samplers by name, ours and those that other packages add."""

from functools import cache
from importlib.metadata import EntryPoint
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from qmlbench.backends.plug_ins import create_plug_in, find_plug_ins
from qmlbench.errors import InputError, unknown_name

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
def sampler_plug_ins() -> dict[str, EntryPoint]:
    return find_plug_ins(ENTRY_POINT_GROUP, _BUILT_IN)


def sampler_names() -> list[str]:
    return [*_BUILT_IN, *sampler_plug_ins()]


def why_sampler_is_unavailable(name: str) -> str:
    """Empty if it can run here. To tell, only plug-ins and the reader of D-Wave's settings are loaded."""
    try:
        if name in QUANTUM_SAMPLERS:
            from qmlbench.backends.samplers.account import read_config

            read_config()
        elif name not in _BUILT_IN:
            get_sampler(name)
    except InputError as error:
        return str(error)
    return ""


def hardware_of(name: str) -> str:
    """What really does the sampling."""
    if name == "dwave-emulated":
        return "classical emulation"
    return QUANTUM_SAMPLERS.get(name, "classical" if name in _BUILT_IN else "not stated")


def get_sampler(name: str = "native") -> "dimod.Sampler":
    """A new sampler, made offline. Raises `UnavailableError`, with the remedy, if it cannot run."""
    if name in _BUILT_IN:
        return resolve_name(_BUILT_IN[name])()
    if name not in sampler_plug_ins():
        raise unknown_name("sampler", name, sampler_names())
    return create_plug_in(sampler_plug_ins()[name])
