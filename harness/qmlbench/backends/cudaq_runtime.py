"""CUDA-Q's process-wide state, kept from leaking into our results or out into the caller's program."""

import multiprocessing
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from qmlbench.backends.threads import brief_spinning, thread_count
from qmlbench.errors import UnavailableError

_lock = threading.RLock()
_selected: tuple[object, ...] | None = None  # who last chose which target, and what CUDA-Q then reported
_INSTALL = 'run in the checkout: pip install ".[cudaq]"'
_PROBE_SECONDS = 120
_PROBE = """
import cudaq
cudaq.set_target({name!r}, **{options!r})
kernel = cudaq.make_kernel()
kernel.h(kernel.qalloc())
cudaq.sample(kernel, shots_count=1)
"""


@cache
def load_cudaq() -> Any:
    """Import CUDA-Q, which would otherwise parse our command line, warn, and fix the start method."""
    arguments, start_method = sys.argv, multiprocessing.get_start_method(allow_none=True)
    sys.argv = [""]
    try:
        with brief_spinning(), warnings.catch_warnings(action="ignore"):
            import cudaq
    except ImportError as error:
        raise UnavailableError(
            f"CUDA-Q cannot be imported ({error}). On Linux or Apple Silicon, {_INSTALL}"
        ) from error
    finally:
        sys.argv = arguments
        multiprocessing.set_start_method(start_method, force=True)
    return cudaq


def _name_and_options(target: str) -> tuple[str, dict[str, Any]]:
    """How CUDA-Q selects the target that has this name of ours."""
    if target.endswith(":emulate"):
        return target.removesuffix(":emulate"), {"emulate": True}
    return ("nvidia", {"option": "fp64"}) if target == "nvidia-fp64" else (target, {})


def require_gpu_target(target: str) -> None:
    """Raise `UnavailableError` unless this GPU target really runs a circuit."""
    if not load_cudaq().num_available_gpus():  # `has_target` is true without one
        raise UnavailableError(f"Backend 'cudaq:{target}' needs an NVIDIA GPU, and found none.")
    if failure := _probe_failure(target):
        raise UnavailableError(
            f"Backend 'cudaq:{target}' found a GPU but cannot run on it ({failure}). "
            f"To install CUDA-Q with its CUDA libraries, {_INSTALL}"
        )


@cache
def _probe_failure(target: str) -> str | None:
    """Why a circuit fails on the target, or None. It runs in a process of its own, which CUDA-Q may abort."""
    name, options = _name_and_options(target)
    command = [sys.executable, "-P", "-W", "ignore", "-c", _PROBE.format(name=name, options=options)]
    try:
        probe = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"no answer in {_PROBE_SECONDS} s"
    if probe.returncode == 0:
        return None
    return probe.stderr.strip().rpartition("\n")[2] or f"exit status {probe.returncode}"


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _current_target(cudaq: Any) -> tuple[str, str]:
    """The caller may have changed it. Only the simulator tells the two precisions of `nvidia` apart."""
    current = cudaq.get_target()
    return current.name, current.simulator


@contextmanager
def running_on(target: str, noise_model: Any = None, *, threaded: bool = False) -> Iterator[Any]:
    """CUDA-Q with this target and noise. The target's name is global, but each thread has its simulator."""
    global _selected
    cudaq = load_cudaq()
    runtime, wanted = cudaq.cudaq_runtime, (threading.current_thread(), target)
    name, options = _name_and_options(target)
    with _lock:
        if _selected != (*wanted, *_current_target(cudaq)):
            cudaq.set_target(name, **options)
            _selected = (*wanted, *_current_target(cudaq))
        # `get_state` takes no noise model, and an `observe` that raises leaves its own switched on.
        runtime.unset_noise()
        if noise_model is not None:
            runtime.set_noise(noise_model)  # keeps a bare pointer, so the model must outlive the block
        # The harness may have pinned its threads before CUDA-Q's OpenMP was loaded.
        threads = min(
            [thread_count() if threaded else 1, *(p.num_threads for p in _openmp().lib_controllers)]
        )
        try:
            with _openmp().limit(limits=threads):
                yield cudaq
        finally:
            runtime.unset_noise()
