"""Copy into a run's folder what `qmlbench rerun` needs: the request, the suites and the user's code."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import cloudpickle

from qmlbench.errors import InputError
from qmlbench.records.base import Strict
from qmlbench.records.store import RECIPE, SOURCE
from qmlbench.records.writer import write_whole
from qmlbench.running.request import Request
from qmlbench.running.sources import users_file
from qmlbench.running.suites import SuiteFile, find_suites
from qmlbench.running.trial import Study
from qmlbench.running.user_code import named_objects

MODULES = "modules"
MAIN_OBJECTS = "pickles/main.pickle"
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_NOT_OPTIONS = ("data", "test", "suite_files", "estimators")


class StoredSuite(Strict):
    name: str
    copy_at: str
    # Both are by the path that the suite's file gives.
    circuits: dict[str, str]  # where the copy is
    tables: dict[str, str]  # what run.json calls the table, of which there is no copy


class Recipe(Strict):
    """How to make the run again. Its paths start in the folder `source`."""

    options: dict[str, Any]  # fields of `Request`
    data: str | None  # what run.json calls the table of --data
    test: str | None
    suites: list[StoredSuite]
    estimators: list[dict[str, Any]]  # `pickled` is a path here
    names_main: bool  # whether something is named as __main__:NAME
    python: str


def store_snapshot(folder: Path, request: Request, study: Study, modules: Iterable[str]) -> None:
    files: dict[str, bytes] = {}
    estimators = [dict(entry) for entry in request.estimators]
    for number, entry in enumerate(estimators, 1):
        if pickled := entry.get("pickled"):
            entry["pickled"] = f"pickles/{number}.pickle"
            files[entry["pickled"]] = pickled
    if objects := dict(_objects_of_main(study)):
        try:
            files[MAIN_OBJECTS] = cloudpickle.dumps(objects)
        except Exception as error:  # pickling runs the user's code, which may raise anything
            raise InputError(
                f"Cannot store {', '.join(objects)} with the run: {error}. Define it in a module."
            ) from error
    table = request.table_spec
    options = {field.name: getattr(request, field.name) for field in fields(request)}
    options |= {"suites": list(map(str, request.suites)), "table_name": table and table.name}
    suite_files = request.suite_files or find_suites(request.suites)
    recipe = Recipe(
        options={name: _plain(value) for name, value in options.items() if name not in _NOT_OPTIONS},
        data=table.file if table else None,
        test=table.test_file if table else None,
        suites=[_copied(suite, f"suites/{number}", files) for number, suite in enumerate(suite_files, 1)],
        estimators=estimators,
        names_main=bool(objects),
        python=PYTHON,
    )
    store_modules(folder, modules)
    for name, content in (files | {RECIPE: recipe.model_dump_json(indent=1).encode()}).items():
        write_whole(folder / SOURCE / name, content)


def store_modules(folder: Path, names: Iterable[str]) -> None:
    """Laid out so that one entry of the import path finds them all."""
    for name in names:
        if path := users_file(name):
            parts = name.split(".")
            package = parts if path.stem == "__init__" else parts[:-1]
            write_whole(folder.joinpath(SOURCE, MODULES, *package, path.name), path.read_bytes())


def _copied(suite: SuiteFile, place: str, files: dict[str, bytes]) -> StoredSuite:
    """Adds the suite's file and its circuits to `files`."""
    tables, circuits = suite.named_files()
    copies = {
        written: f"{place}/circuits/{number}-{suite.locate(written).name}"
        for number, written in enumerate(circuits, 1)
    }
    copy_at = f"{place}/{suite.path.name}"
    files[copy_at] = suite.path.read_bytes()
    files |= {copy: suite.locate(written).read_bytes() for written, copy in copies.items()}
    return StoredSuite(
        name=suite.name,
        copy_at=copy_at,
        circuits=copies,
        tables={written: str(suite.locate(written)) for written in tables},
    )


def _objects_of_main(study: Study) -> Iterator[tuple[str, object]]:
    """A script or a notebook cannot be imported, so what a suite names in one is stored as a pickle."""
    for path in named_objects(study):
        module, _, attribute = path.partition(":")
        name = attribute.partition(".")[0]
        if module == "__main__" and hasattr(sys.modules[module], name):
            yield name, getattr(sys.modules[module], name)


def _plain(value: Any) -> Any:
    """From Python, a number may come as NumPy's."""
    return value.item() if hasattr(value, "item") else value
