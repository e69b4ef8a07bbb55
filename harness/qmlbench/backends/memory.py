"""Refuse, before starting, work that cannot fit in memory."""

import os
from collections.abc import Iterator
from functools import cache
from math import log10
from pathlib import Path, PurePosixPath

import psutil

from qmlbench.errors import InputError

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


@cache
def memory_limit() -> int:
    """Three quarters of the memory that the machine, a container and a Slurm job all allow, in bytes."""
    return int(min([psutil.virtual_memory().total, *_cgroup_limits(), *_slurm_limits()]) * 0.75)


def _cgroup_limits() -> Iterator[int]:
    """Linux limits a container or a job on its control group, or on any group above it."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers:  # version 2
            root, file = _CGROUP_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            root, file = _CGROUP_ROOT / "memory", "memory.limit_in_bytes"
        else:
            continue
        own = PurePosixPath(group.lstrip("/"))
        for path in (root / folder / file for folder in (own, *own.parents)):
            if os.access(path, os.R_OK) and (limit := path.read_text().strip()).isdigit():
                yield int(limit)


def _slurm_limits() -> Iterator[int]:
    """Some clusters enforce a job's memory by watching it, with no control group. Zero means all."""

    def setting(name: str) -> int:
        text = os.environ.get(f"SLURM_{name}", "")
        return int(text) if text.isdigit() else 0

    if mebibytes := setting("MEM_PER_NODE") or setting("MEM_PER_CPU") * setting("CPUS_ON_NODE"):
        yield mebibytes << 20


def require_memory(needed_bytes: int, what: str) -> None:
    if needed_bytes > memory_limit():
        raise InputError(
            f"{what} would need {_gibibytes(int(needed_bytes))} GiB of memory, "
            f"and the limit here is {_gibibytes(memory_limit())} GiB."
        )


def _gibibytes(size: int) -> str:
    whole = size >> 30
    if whole < 10:
        return f"{size / 2**30:.2g}"
    return f"{whole:,}" if whole < 10**9 else f"10^{log10(whole):.0f}"
