"""Numba compilation, cached on disk wherever a folder is writable."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` without the GIL. A cache notices edits to its own file only: keep callees in it."""

    def decorate(function: Function) -> Function:
        kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # a read-only install with no writable home compiles on each start
            kernel.enable_caching()
        return kernel

    return decorate
