"""CUDA-Q's process-wide state, kept from leaking into our results or out into the caller's program."""

import multiprocessing
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from qmlbench.errors import UnavailableError

_lock = threading.RLock()
_selected: tuple[threading.Thread, str] | None = None


@cache
def load_cudaq() -> Any:
    """Import CUDA-Q, which would otherwise parse our command line, warn, and fix the start method."""
    arguments, start_method = sys.argv, multiprocessing.get_start_method(allow_none=True)
    sys.argv = [""]
    try:
        with warnings.catch_warnings(action="ignore"):
            import cudaq
    except ImportError as error:
        raise UnavailableError(
            f'CUDA-Q cannot be imported ({error}). On Linux, run in the checkout: pip install ".[cudaq]"'
        ) from error
    finally:
        sys.argv = arguments
        multiprocessing.set_start_method(start_method, force=True)
    return cudaq


@contextmanager
def running_on(target: str, noise_model: Any = None) -> Iterator[Any]:
    """CUDA-Q with this target and noise. The target's name is global, but each thread has its simulator."""
    global _selected
    cudaq = load_cudaq()
    runtime, wanted = cudaq.cudaq_runtime, (threading.current_thread(), target)
    with _lock:
        if _selected != wanted or cudaq.get_target().name != target:
            cudaq.set_target(target)
            _selected = wanted
        # `get_state` takes no noise model, and an `observe` that raises leaves its own switched on.
        runtime.unset_noise()
        if noise_model is not None:
            runtime.set_noise(noise_model)  # keeps a bare pointer, so the model must outlive the block
        try:
            yield cudaq
        finally:
            runtime.unset_noise()
