"""Numba compilation, cached on disk wherever a folder is writable."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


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
