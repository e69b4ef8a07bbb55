"""`qmlbench rerun`: make a run again from its folder. Nothing else executes the code that a run stores."""

import pickle
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from qmlbench.errors import InputError
from qmlbench.records.base import explain
from qmlbench.records.folders import file_name
from qmlbench.records.store import RECIPE, SOURCE
from qmlbench.reporting.formats import one_line
from qmlbench.reporting.run import Run
from qmlbench.running.plan import RunPlan
from qmlbench.running.request import Request
from qmlbench.running.snapshot import MAIN_OBJECTS, MODULES, PYTHON, Recipe
from qmlbench.running.sources import source_hash, users_file
from qmlbench.running.study import run_request
from qmlbench.running.suites import SuiteFile


def rerun(
    original: Run, out: Path, data: Sequence[Path], test: Sequence[Path], *, workers: int | None, report: bool
) -> Run:
    """`data` and `test` are the run's tables, in the order of `original.rerun_command`."""
    source = original.path.resolve() / SOURCE
    recipe = _read_recipe(original)
    if out.exists() and out.samefile(original.path):
        raise InputError("--out names the run itself. Choose a new folder.")
    tables = _given_tables(original, "file", data) | _given_tables(original, "test_file", test)
    request = _request(recipe, source, tables)
    print(
        f"This executes the code in {original.path / SOURCE}, and whatever its suites name, to repeat:\n"
        f"  {one_line(original.command)}",
        file=sys.stderr,
    )
    _import_from(source / MODULES, original.manifest.environment.sources)
    if recipe.names_main:
        vars(sys.modules["__main__"]).update(pickle.loads(_pickle_at(source / MAIN_OBJECTS, recipe)))
        workers = 0  # a worker has a __main__ of its own
    return run_request(request, out, workers, report=report, check=partial(_check_tables, original))


def _read_recipe(run: Run) -> Recipe:
    if not run.can_be_rerun:
        raise InputError(
            f"{run.path} holds no suites or code, as it is a baseline or the run of an earlier release. "
            f"Rerun the full run, or gather its files and use: {one_line(run.command)}"
        )
    try:
        recipe = Recipe.model_validate_json((run.path / SOURCE / RECIPE).read_bytes())
    except ValidationError as error:
        raise InputError(f"{run.path / SOURCE / RECIPE} is damaged: {explain(error)}") from error
    if unknown := recipe.options.keys() - {field.name for field in fields(Request)}:
        raise InputError(
            f"{run.path} was made with the option {min(unknown)!r}. Upgrade qmlbench to rerun it."
        )
    return recipe


def _given_tables(run: Run, key: str, given: Sequence[Path]) -> dict[str, Path]:
    """By what the run calls each."""
    needed = run.manifest.tables(key)
    if len(given) == len(needed):
        return {name: path.resolve() for name, path in zip(needed, given, strict=True)}
    names = ", ".join(repr(file_name(name)) for name in needed)
    cause = f"A run does not store its tables, and this one needs {names}"
    if not needed:
        cause = f"This run takes no {'--data' if key == 'file' else '--test'}"
    raise InputError(f"{cause}. Use: {run.rerun_command}")


def _request(recipe: Recipe, source: Path, tables: Mapping[str, Path]) -> Request:
    suite_files = []
    for suite in recipe.suites:
        moved = {written: source / copy for written, copy in suite.circuits.items()}
        moved |= {written: tables[name] for written, name in suite.tables.items() if name in tables}
        suite_files.append(SuiteFile(suite.name, source / suite.copy_at, moved))
    estimators = [
        entry | {"pickled": _pickle_at(source / entry["pickled"], recipe)} if entry.get("pickled") else entry
        for entry in recipe.estimators
    ]
    return Request(
        **recipe.options,
        data=tables.get(recipe.data or ""),
        test=tables.get(recipe.test or ""),
        suite_files=suite_files,
        estimators=estimators,
    )


def _pickle_at(path: Path, recipe: Recipe) -> bytes:
    pickled = path.read_bytes()
    # cloudpickle stores such a class as bytecode, which can crash any other version of Python.
    if b"cloudpickle" in pickled and recipe.python != PYTHON:
        raise InputError(
            f"This run holds code from a notebook or a script, which only Python {recipe.python} can load. "
            f"This is Python {PYTHON}."
        )
    return pickled


def _import_from(modules: Path, hashes: Mapping[str, str]) -> None:
    sys.path.insert(0, str(modules))  # ahead of any namesake in the working folder
    for name, expected in hashes.items():
        path = users_file(name)
        if path is None or source_hash(path) != expected:
            raise InputError(f"The module {name!r} in {modules} is missing, or was changed after the run.")


def _check_tables(original: Run, plan: RunPlan) -> None:
    """The hash is of the values as they were read, so the file's name and format are free."""
    stored = {(info.suite, info.name): info for info in original.manifest.datasets}
    for place, table in plan.study.tables.items():
        if (info := stored.get(place)) and info.sha256 != table.sha256:
            raise InputError(
                f"The table given for {info.name!r} is not the one that the run used. That had "
                f"{info.rows:,} rows, {len(info.feature_names):,} features and the hash {info.sha256[:12]}, "
                f"and this has {len(table.features):,}, {len(table.feature_names):,} and {table.sha256[:12]}."
            )
