"""Find the user's own modules and what they import, without importing anything.

A module is the user's if it is neither ours, nor Python's, nor installed. An editable install is theirs.
"""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from inspect import getattr_static
from pathlib import Path

# A script's or a notebook's classes travel as pickles, which the suite hashes.
NEVER_THE_USERS = {"qmlbench", "__main__", "__mp_main__", "__parents_main__"}


def find_module(name: str) -> ModuleSpec | None:
    """Where the module was loaded from, or would be."""
    # Read statically, because a lazy module loads itself when it is asked for any attribute.
    loaded = getattr_static(sys.modules.get(name), "__spec__", None)
    if isinstance(loaded, ModuleSpec):
        return loaded
    parent, _, last = name.rpartition(".")
    if not parent:
        return None if name in sys.modules or not name.isidentifier() else find_spec(name)
    package = find_module(parent)
    if package is None or package.submodule_search_locations is None:
        return None
    return PathFinder.find_spec(last, list(package.submodule_search_locations))


def users_file(name: str) -> Path | None:
    """The module's file, if the module is the user's."""
    spec = None if name.partition(".")[0] in NEVER_THE_USERS else find_module(name)
    if spec is None or spec.name.rpartition(".")[2] != name.rpartition(".")[2]:  # absent, or an alias
        return None
    if not spec.has_location or spec.origin is None:
        return None
    path = Path(spec.origin)
    return path if not _is_installed(path.parent) and path.is_file() else None


@cache
def _is_installed(folder: Path) -> bool:
    homes = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "platstdlib", "purelib", "platlib")]
    homes.append(Path(sys.base_prefix, "DLLs"))  # the compiled part of the standard library on Windows
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(folder.parts)
    return in_packages or any(map(folder.is_relative_to, homes))


def source_hash(path: Path) -> str:
    """The same whichever line ends Git checked the file out with."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def imports_of(name: str, path: Path) -> Iterator[str]:
    """What the module's import statements name, inside functions too. Some names are not modules."""
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # compiled code, or a fault that importing it will report
        return
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import from outside any package
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
