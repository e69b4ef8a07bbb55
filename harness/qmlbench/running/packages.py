"""The versions of installed packages."""

import json
import re
from collections.abc import Collection, Iterable
from importlib.metadata import Distribution, distributions

from qmlbench.records.base import digest


def package_versions(names: Iterable[str]) -> dict[str, str]:
    """The version of each of these packages that is installed, by its normalised name."""
    found = {name: _installed(name) for name in sorted(map(_normalised, names))}
    return {name: _version(package) for name, package in found.items() if package is not None}


def packages_behind(modules: Collection[str]) -> set[str]:
    """The packages that provide these top-level modules, their plug-ins, and all that those require."""
    if not modules:
        return set()
    # Searching the lists of files is ten times as quick as `packages_distributions`. Plug-ins are loaded
    # by name and never imported, but have folders such as pennylane_qiskit and qiskit_aer.
    top_folder = re.compile(rf"\n(?:{'|'.join(map(re.escape, modules))})[/._]")
    providers = (item for item in distributions() if top_folder.search(f"\n{item.read_text('RECORD')}"))
    return with_requirements(item.name for item in providers)


def with_requirements(names: Iterable[str]) -> set[str]:
    """These packages and all that they require, apart from qmlbench."""
    waiting = set(map(_normalised, names))
    found: set[str] = set()
    while waiting:
        found |= waiting
        waiting = {required for name in waiting for required in _requirements(name)} - found - {"qmlbench"}
    return found


def _installed(name: str) -> Distribution | None:
    return next(iter(distributions(name=name)), None)  # the first on the path is the one imported


def _requirements(name: str) -> list[str]:
    package = _installed(name)
    lines = (package.requires or []) if package else []
    return [
        _normalised(re.split(r"[^\w.-]", line)[0]) for line in lines if not re.search(r"extra\s*==", line)
    ]


def _version(package: Distribution) -> str:
    """A package built from a folder or a repository changes under one version, so its code is hashed too."""
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    is_conda = (package.read_text("INSTALLER") or "").strip() == "conda"
    if is_conda or not origin.keys() & {"dir_info", "vcs_info"} or origin.get("dir_info", {}).get("editable"):
        return package.version
    hashes = sorted(
        f.hash.value for f in package.files or () if f.hash and f.suffix in (".py", ".so", ".pyd")
    )
    return f"{package.version}+{digest(hashes)[:6]}"


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
