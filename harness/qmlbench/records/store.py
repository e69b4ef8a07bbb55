"""Reading a run's folder. It holds JSON and plain arrays only, so opening it never executes code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from pydantic import ValidationError

from qmlbench.errors import InputError
from qmlbench.records.base import Array, explain
from qmlbench.records.migrations import Json, migrate_manifest, migrate_record
from qmlbench.records.run import FORMAT_VERSION, Environment, RunManifest
from qmlbench.records.trial import TrialRecord

MANIFEST = "run.json"
TRIALS = "trials.jsonl"
ARRAYS = "arrays"
WORKERS = "workers"
_DAMAGE = (ValueError, KeyError, TypeError)  # what parsing, migrating or validating bad JSON raises


def read_manifest(folder: Path) -> RunManifest:
    """`run.json`, migrated to today's format."""
    stored = _stored_manifest(folder)
    with _damage_in(str(folder / MANIFEST)):
        migrate_manifest(stored)
        return RunManifest.model_validate(stored)


def _stored_manifest(folder: Path) -> Json:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{str(folder)!r} is not a stored run: {cause}.")
    with _damage_in(str(path)):
        stored = json.loads(path.read_bytes())
        is_newer = stored["format_version"] > FORMAT_VERSION
    if is_newer:
        raise InputError(
            f"{folder} is stored in format {stored['format_version']}, and this qmlbench reads up to "
            f"{FORMAT_VERSION}. Upgrade qmlbench to open it."
        )
    return stored


def read_records(folder: Path) -> list[TrialRecord]:
    """Finished trials, migrated, in the order planned. A last line cut short is no finished trial."""
    manifest = _stored_manifest(folder)
    path = folder / TRIALS
    records: list[TrialRecord] = []
    if not path.exists():
        return records
    with path.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    records.append(_parse_record(line, manifest))
            except _DAMAGE as error:
                if line.endswith(b"\n"):
                    raise _damaged(f"Line {number} of {path}", error) from error
    return sorted(records, key=lambda record: record.position)


def _parse_record(line: bytes, stored_manifest: Json) -> TrialRecord:
    record = json.loads(line)
    migrate_record(record, stored_manifest)
    return TrialRecord.model_validate(record)


def _damaged(place: str, error: Exception) -> InputError:
    cause = explain(error) if isinstance(error, ValidationError) else f"{type(error).__name__}: {error}"
    return InputError(f"{place} is damaged: {cause}")


@contextmanager
def _damage_in(place: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise _damaged(place, error) from error


def read_workers(folder: Path) -> dict[str, Environment]:
    """The environments that ran trials, by `TrialRecord.worker`."""
    paths = sorted((folder / WORKERS).glob("*.json"))
    with _damage_in(f"A file in {folder / WORKERS}"):
        return {path.stem: Environment.model_validate_json(path.read_bytes()) for path in paths}


def array_path(folder: Path, trial_id: str) -> Path:
    return folder / ARRAYS / f"{trial_id}.npz"


def read_arrays(folder: Path, trial_id: str) -> dict[str, Array]:
    """A trial's arrays: none if it made none, or if a compact baseline left them out."""
    path = array_path(folder, trial_id)
    if not path.exists():
        return {}
    try:
        with np.load(path, allow_pickle=False) as stored:
            return dict(stored)
    except (ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"{path} does not hold plain arrays: {error}") from error
