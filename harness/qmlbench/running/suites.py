"""Find suites by name or path, and read them strictly."""

import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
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


@dataclass(frozen=True)
class SuiteFile:
    name: str
    path: Path
    # Where the files that it names are now, by the paths that it gives, if it is a copy in a run's folder.
    moved: Mapping[str, Path] = field(default_factory=dict, compare=False)

    def locate(self, written: str) -> Path:
        """Absolute, so that a suite means the same from any working folder."""
        return self.moved.get(written) or self.path.resolve().parent / written

    def settings(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.path.read_text(encoding="utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{self.path} is not valid TOML: {error}") from error

    def read(self) -> Suite:
        located = _with_paths(self.settings(), lambda written: str(self.locate(written)))
        return validate_suite({"name": self.name} | located, str(self.path))

    def named_files(self) -> tuple[list[str], list[str]]:
        """Its tables and its circuits, as it gives their paths."""
        settings = self.settings()
        tables: list[str] = []
        circuits: list[str] = []
        _with_paths(settings.pop("datasets", []), tables.append)
        _with_paths(settings, circuits.append)
        return tables, circuits


def find_suites(requests: Iterable[str | Path]) -> list[SuiteFile]:
    """Each request is a bundled name, a bundled folder, a .toml file or a folder of them."""
    found = (entry for request in list(requests) or DEFAULT_SUITES for entry in _find(str(request)))
    return [SuiteFile(name, path) for name, path in dict.fromkeys(found)]


def load_suites(requests: Iterable[str | Path], copies: Iterable[SuiteFile] = ()) -> list[Suite]:
    """The `copies` in a run's folder stand in for the requests, if there are any."""
    suites = [file.read() for file in list(copies) or find_suites(requests)]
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


def _with_paths(value: Any, changed: Callable[[str], Any]) -> Any:
    """The settings, with each file's path passed through `changed`."""
    if isinstance(value, dict):
        files = {key: changed(value[key]) for key in FILE_KEYS if isinstance(value.get(key), str)}
        return {key: _with_paths(item, changed) for key, item in value.items()} | files
    return [_with_paths(item, changed) for item in value] if isinstance(value, list) else value
