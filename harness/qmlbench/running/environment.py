"""Describe the code and the machine of this process."""

import json
import platform
import shutil
import subprocess
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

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
    *("qiskit", "qiskit-ibm-runtime", "qiskit-aer", "pennylane-lightning", "qulacs"),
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


def project_commit() -> str | None:
    """The commit of the user's project, which is the repository that the working folder is in."""
    return _checked_out(Path.cwd())


def _commit() -> str | None:
    if (bundle_root() / ".git").exists():
        return _checked_out(bundle_root(), "harness")
    return install_origin().get("vcs_info", {}).get("commit_id", "")[:12] or None


def install_origin() -> dict[str, Any]:
    """What the installer noted of where qmlbench came from (PEP 610), if anything."""
    origins = (package.read_text("direct_url.json") or "{}" for package in distributions(name="qmlbench"))
    return json.loads(next(origins, "{}"))


def _checked_out(folder: Path, *paths: str) -> str | None:
    """The commit, with "+" and a hash of any uncommitted changes to tracked files."""
    head = git_output(folder, "rev-parse", "--short=12", "HEAD")
    changes = head and git_output(folder, "diff", "--no-ext-diff", "--no-textconv", "HEAD", "--", *paths)
    return f"{head}+{digest(changes)[:6]}" if changes else head or None


def git_output(folder: Path, *arguments: str) -> str:
    """Empty if the command fails, as it does outside a repository, or if Git is not installed."""
    if not shutil.which("git"):
        return ""
    finished = subprocess.run(
        ["git", *arguments], cwd=folder, capture_output=True, text=True, errors="replace"
    )
    return finished.stdout.strip() if finished.returncode == 0 else ""
