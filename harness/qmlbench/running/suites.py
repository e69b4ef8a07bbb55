"""Find suites by name or path, and read them strictly."""

import tomllib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qmlbench.data.bundle import bundle_root
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import FILE_KEYS
from qmlbench.tasks.presets import DEFAULT_SUITES, validate_suite
from qmlbench.tasks.suite import Suite


def bundled_suites() -> dict[str, Path]:
    root = bundle_root() / "suites"
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in sorted(root.rglob("*.toml"))}


def load_suites(requests: Iterable[str | Path]) -> list[Suite]:
    """Each request is a bundled name, a bundled folder, a .toml file or a folder of them."""
    found = dict.fromkeys(
        entry for request in list(requests) or DEFAULT_SUITES for entry in _find(str(request))
    )
    suites = [_read(name, path) for name, path in found]
    for name, count in Counter(suite.name for suite in suites).items():
        if count > 1:
            raise InputError(f"Two suites are named {name!r}. Give one of them another `name`.")
    return suites


def write_starter(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists already. Name another file.")
    path.write_bytes(Path(__file__).with_name("starter.toml").read_bytes())


def _find(request: str) -> list[tuple[str, Path]]:
    bundled = bundled_suites()
    inside = [entry for entry in bundled.items() if f"{entry[0]}/".startswith(f"{request.rstrip('/')}/")]
    if inside:
        return inside
    path = Path(request)
    if files := sorted(path.glob("*.toml")) if path.is_dir() else [path] * path.is_file():
        return [(file.stem, file) for file in files]
    if path.suffix.lower() == ".toml":
        raise InputError(f"There is no suite file {request!r}.")
    raise unknown_name("suite", request, {*bundled, *(name.split("/")[0] for name in bundled)})


def _read(name: str, path: Path) -> Suite:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    return validate_suite({"name": name} | _anchored(settings, path.resolve().parent), str(path))


def _anchored(value: Any, folder: Path) -> Any:
    """Make every file's path absolute, so that a suite means the same from any working folder."""
    if isinstance(value, dict):
        files = {key: str(folder / value[key]) for key in FILE_KEYS if isinstance(value.get(key), str)}
        return {key: _anchored(item, folder) for key, item in value.items()} | files
    return [_anchored(item, folder) for item in value] if isinstance(value, list) else value
