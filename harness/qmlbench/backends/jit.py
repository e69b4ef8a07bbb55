"""Numba compilation, cached on disk wherever a folder is writable."""

import gc
import threading
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
_loading = threading.Lock()


def jit(*, callees: Path | Sequence[Path] = (), **options: Any) -> Callable[[Function], Function]:
    """`numba.njit` without the GIL.

    A cache notices edits to its own file only: keep callees in it, or name their folders in `callees`.
    """

    def decorate(function: Function) -> Function:
        if callees:  # cache files are named after the function
            folders = [callees] if isinstance(callees, Path) else callees
            sources = b"".join(path.read_bytes() for each in folders for path in sorted(each.glob("*.py")))
            function.__qualname__ += f"_{zlib.crc32(sources):08x}"
        kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # a read-only install with no writable home compiles on each start
            kernel.enable_caching()
        return kernel

    return decorate


@cache
def load_kernel(kernel: Any, signature: tuple[Any, ...]) -> None:
    """Compile, or read from the cache, the one version of a kernel that serves every call."""
    with _loading, ExitStack() as afterwards:
        if gc.isenabled():  # collections would add a fifth to the wait
            gc.disable()
            afterwards.callback(gc.enable)
        if not kernel.signatures:  # another thread may have come first
            kernel.compile(signature)
            kernel.disable_compile()
