"""Circuit backends by name, ours and those that other packages add."""

from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pkgutil import resolve_name

from qmlbench.backends.gpu import gpu_model
from qmlbench.backends.program import Backend, Noise, Program
from qmlbench.circuits.circuit import Circuit
from qmlbench.errors import UnavailableError, unknown_name

ENTRY_POINT_GROUP = "qmlbench.backends"
# name: (class, arguments)
_BUILT_IN: dict[str, tuple[str, tuple[str, ...]]] = {
    "native": ("qmlbench.backends.native.backend:NativeBackend", ()),
    "mps": ("qmlbench.backends.mps.backend:MpsBackend", ()),
    "numpy": ("qmlbench.backends.numpy_backend:NumpyBackend", ()),
    "cirq": ("qmlbench.backends.cirq_backend:CirqBackend", ()),
    "cudaq": ("qmlbench.backends.cudaq_backend:CudaqBackend", ("qpp-cpu",)),
    "cudaq:qpp-cpu": ("qmlbench.backends.cudaq_backend:CudaqBackend", ("qpp-cpu",)),
    "cudaq:nvidia": ("qmlbench.backends.cudaq_backend:CudaqBackend", ("nvidia",)),
    "cudaq:nvidia-fp64": ("qmlbench.backends.cudaq_backend:CudaqBackend", ("nvidia-fp64",)),
    "cupy": ("qmlbench.backends.numpy_backend:CupyBackend", ()),
}


@cache
def _table() -> dict[str, tuple[str, tuple[str, ...]]]:
    added = {point.name: (point.value, ()) for point in entry_points(group=ENTRY_POINT_GROUP)}
    return _BUILT_IN | {name: entry for name, entry in added.items() if name not in _BUILT_IN}


def backend_names() -> list[str]:
    return list(_table())


def is_backend_name(name: str) -> bool:
    """Whether a backend has this name, even one that cannot run here. A bad option of `mps` raises."""
    if name.startswith("mps:"):
        return get_backend(name).name == name
    return name in _table()


def check_backend_name(name: str) -> None:
    if not is_backend_name(name):
        raise unknown_name("backend", name, _table())


def installed(names: Iterable[str]) -> list[str]:
    """Those of the backends whose SDK is installed, and whose GPU is there. No SDK is imported to tell."""
    return [name for name in names if _is_installed(name)]


@cache
def _is_installed(name: str) -> bool:
    family, _, target = name.partition(":")
    if family in ("cudaq", "cupy") and find_spec(family) is None:
        return False
    needs_gpu = family == "cupy" or target.startswith("nvidia")
    return not needs_gpu or gpu_model() is not None


@cache
def get_backend(name: str = "native") -> Backend:
    """A circuit backend, by its name.

    Parameters
    ----------
    name : str
        "native", "mps", "numpy", "cirq", "cudaq", "cupy", or another name from `qmlbench list`.

    Returns
    -------
    Backend
        Its `compile` turns a `Circuit` into a `Program`, which runs rows of parameters.

    Raises
    ------
    InputError
        If the name is unknown, or the backend cannot run here. The message gives the remedy.

    Examples
    --------
    >>> import qmlbench as qb
    >>> circuit = qb.Circuit.from_qasm("OPENQASM 3.0; input float a; qubit q; ry(a) q;")
    >>> qb.get_backend("numpy").compile(circuit).expectation([[0.0], [1.0]], "Z0").round(4).tolist()
    [1.0, 0.5403]
    """
    if name.startswith("mps:"):  # the rest of the name sets its bond dimension
        return resolve_name(_BUILT_IN["mps"][0])(name.removeprefix("mps:"))
    table = _BUILT_IN if name in _BUILT_IN else _table()
    if name not in table:
        raise unknown_name("backend", name, table)
    path, arguments = table[name]
    try:
        create = resolve_name(path)
    except ImportError as error:
        if name in _BUILT_IN:  # a fault of ours must never pass as a skip
            raise
        raise UnavailableError(f"Backend {name!r} cannot be imported: {error}") from error
    return create(*arguments)


@lru_cache(maxsize=32)
def compiled_program(circuit: Circuit, backend: str, noise: Noise | None) -> Program:
    """Kept here and not in a model, which must clone and pickle where an SDK's kernel cannot."""
    return get_backend(backend).compile(circuit, noise)
