"""Refuse, before starting, work that cannot fit in memory."""

from functools import cache
from math import log10

import psutil

from qmlbench.errors import InputError


@cache
def memory_limit() -> int:
    """Three quarters of the machine's memory, in bytes."""
    return int(psutil.virtual_memory().total * 0.75)


def require_memory(needed_bytes: int, what: str) -> None:
    if needed_bytes > memory_limit():
        gibibytes = int(needed_bytes) >> 30
        size = f"{gibibytes:,}" if gibibytes < 10**9 else f"10^{log10(gibibytes):.0f}"
        raise InputError(
            f"{what} would need {size} GiB of memory, and the limit here is {memory_limit() / 2**30:.0f} GiB."
        )
