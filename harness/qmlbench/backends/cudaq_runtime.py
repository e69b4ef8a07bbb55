"""CUDA-Q's process-wide state, kept from leaking into our results or out into the caller's program."""

import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from qmlbench.backends.threads import thread_count
from qmlbench.errors import UnavailableError

_lock = threading.RLock()
_selected: tuple[threading.Thread, str] | None = None


@cache
def load_cudaq() -> Any:
    """Import CUDA-Q, which would otherwise parse our command line, warn, and fix the start method."""
    arguments, start_method = sys.argv, multiprocessing.get_start_method(allow_none=True)
    sys.argv = [""]
    # Its OpenMP threads meet at every gate. Spinning there for long makes a busy machine 100 times slower.
    brief_spin = {} if {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & {*os.environ} else {"GOMP_SPINCOUNT": "20000"}
    os.environ.update(brief_spin)
    try:
        with warnings.catch_warnings(action="ignore"):
            import cudaq
    except ImportError as error:
        raise UnavailableError(
            f'CUDA-Q cannot be imported ({error}). On Linux, run in the checkout: pip install ".[cudaq]"'
        ) from error
    finally:
        sys.argv = arguments
        for name in brief_spin:
            del os.environ[name]
        multiprocessing.set_start_method(start_method, force=True)
    return cudaq


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@contextmanager
def running_on(target: str, noise_model: Any = None, *, threaded: bool = False) -> Iterator[Any]:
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
        # The harness may have pinned its threads before CUDA-Q's OpenMP was loaded.
        threads = min(
            [thread_count() if threaded else 1, *(p.num_threads for p in _openmp().lib_controllers)]
        )
        try:
            with _openmp().limit(limits=threads):
                yield cudaq
        finally:
            runtime.unset_noise()
