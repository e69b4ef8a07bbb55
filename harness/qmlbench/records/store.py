"""Reading a run's folder. It holds JSON and plain arrays only, so opening it never executes code."""

import json
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from pydantic import ValidationError

from qmlbench.errors import InputError
from qmlbench.records.base import Array, explain
from qmlbench.records.run import FORMAT_VERSION, Environment, RunManifest
from qmlbench.records.trial import TrialRecord

MANIFEST = "run.json"
TRIALS = "trials.jsonl"
ARRAYS = "arrays"
WORKERS = "workers"


def read_manifest(folder: Path) -> RunManifest:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{str(folder)!r} is not a stored run: {cause}.")
    try:
        stored = json.loads(path.read_bytes())
        version = int(stored["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} is stored in format {version}, and this qmlbench reads up to {FORMAT_VERSION}. "
            "Upgrade qmlbench to open it."
        )
    try:
        return RunManifest.model_validate(stored)
    except ValidationError as error:
        raise InputError(f"{path} is damaged: {explain(error)}") from error


def read_records(folder: Path) -> list[TrialRecord]:
    """Finished trials, in the order planned. A last line that was cut short is no finished trial."""
    path = folder / TRIALS
    records: list[TrialRecord] = []
    if not path.exists():
        return records
    with path.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                records += [TrialRecord.model_validate_json(line)] if line.strip() else []
            except ValidationError as error:
                if line.endswith(b"\n"):
                    raise InputError(f"Line {number} of {path} is damaged: {explain(error)}") from error
    return sorted(records, key=lambda record: record.position)


def read_workers(folder: Path) -> dict[str, Environment]:
    """The environments that ran trials, by `TrialRecord.worker`."""
    paths = sorted((folder / WORKERS).glob("*.json"))
    try:
        return {path.stem: Environment.model_validate_json(path.read_bytes()) for path in paths}
    except ValidationError as error:
        raise InputError(f"A file in {folder / WORKERS} is damaged: {explain(error)}") from error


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
