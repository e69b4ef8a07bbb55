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


def module_file(name: str) -> Path | None:
    """The module's file, unless it has none or is ours."""
    spec = None if name.partition(".")[0] in NEVER_THE_USERS else find_module(name)
    if spec is None or spec.name.rpartition(".")[2] != name.rpartition(".")[2]:  # absent, or an alias
        return None
    return Path(spec.origin) if spec.has_location and spec.origin is not None else None


def users_file(name: str) -> Path | None:
    """The module's file, if the module is the user's."""
    path = module_file(name)
    return path if path and not _is_installed(path.parent) and path.is_file() else None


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
    except (SyntaxError, ValueError, OSError):  # compiled, zipped, or with a fault that importing reports
        return
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Call) and (module := _imported_by_call(node)):
            yield module
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import from outside any package
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)


def _imported_by_call(call: ast.Call) -> str:
    """The module in `import_module("name")`, by which an SDK is often loaded late. Otherwise empty."""
    match call:
        case ast.Call(
            func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
            args=[ast.Constant(value=str(module))],
        ):
            return module
    return ""
