"""Describe the code and the machine of this process."""

import json
import platform
import shutil
import subprocess
from functools import cache
from importlib.metadata import distributions

import psutil
from llvmlite.binding import get_host_cpu_name
from loky import cpu_count

from qmlbench import __version__
from qmlbench.backends.gpu import gpu_model
from qmlbench.data.bundle import bundle_root
from qmlbench.records.base import digest
from qmlbench.records.run import Environment
from qmlbench.running.packages import package_versions

# Whatever can move a number.
_PACKAGES = (
    *("numpy", "scipy", "scikit-learn", "numba", "llvmlite", "pandas", "cirq-core"),
    *("cuda-quantum-cu12", "cuda-quantum-cu13", "cupy-cuda12x", "cupy-cuda13x"),
    *("qiskit-aer", "pennylane-lightning", "qulacs"),
    *("dimod", "dwave-neal", "dwave-samplers", "dwave-system", "minorminer"),
)


@cache
def describe_environment(threads: int) -> Environment:
    versions = package_versions(_PACKAGES)
    gpu = gpu_model()
    return Environment(
        packages={"qmlbench": __version__, "python": platform.python_version()} | versions,
        commit=_commit(),
        machine={
            "system": platform.system(),
            "architecture": platform.machine(),
            "cpu": get_host_cpu_name(),
            "cores": cpu_count(),
            "memory_gib": round(psutil.virtual_memory().total / 2**30),
            **({"gpu": gpu} if gpu else {}),
        },
        threads=threads,
    )


def _commit() -> str | None:
    if (bundle_root() / ".git").exists() and shutil.which("git"):
        head, changes = _git("rev-parse", "--short=12", "HEAD"), _git("diff", "HEAD", "--", "harness")
        return f"{head}+{digest(changes)[:6]}" if changes else head or None
    origins = (package.read_text("direct_url.json") or "{}" for package in distributions(name="qmlbench"))
    return json.loads(next(origins, "{}")).get("vcs_info", {}).get("commit_id", "")[:12] or None


def _git(*arguments: str) -> str:
    command = ["git", "-C", str(bundle_root()), *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout.strip()
