"""A compact copy of a run, small enough to commit."""

import io
import secrets
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from qmlbench.errors import InputError
from qmlbench.records import store
from qmlbench.records.base import Array
from qmlbench.records.trial import TrialRecord
from qmlbench.records.writer import write_whole
from qmlbench.reporting.stored import StoredRun, opened

_SPARE_BYTES = 350_000  # of each suite's arrays that the drift check can do without
_BLOCK = 4096  # the least that a file takes on disk
MARKER = "BASELINE"
_RUN_FILES = {MARKER, store.MANIFEST, store.TRIALS, store.ARRAYS, store.WORKERS}
_REBUILT = {".lock", ".DS_Store", "figures", "paper", "report.html", "report.md", "trends.html", "trends.md"}


def accept_baseline(run: StoredRun | Path | str, destination: Path | str) -> StoredRun:
    """Copy every record, the sampled arrays and a few others. The old one stays until the copy is whole."""
    run = opened(run)
    destination = Path(destination).resolve()
    if len(run.records) < run.manifest.planned_trials:
        raise InputError(f"{run.path} is unfinished: {run.status_line}. Resume it before accepting it.")
    if destination == run.path.resolve():
        raise InputError(
            f"{run.path} cannot replace itself, as the copy leaves arrays out. Name another folder."
        )
    _refuse_other_files(destination)
    draft, retired = (destination.with_name(f".{destination.name}.{secrets.token_hex(4)}") for _ in range(2))
    try:
        for path, content in _files(run, draft):
            write_whole(path, content)
        if destination.exists():
            destination.rename(retired)
        draft.rename(destination)
    finally:
        if retired.exists() and not destination.exists():
            retired.rename(destination)
        shutil.rmtree(draft, ignore_errors=True)
    shutil.rmtree(retired, ignore_errors=True)
    return StoredRun(destination)


def _refuse_other_files(destination: Path) -> None:
    if not destination.exists() or (destination.is_dir() and not any(destination.iterdir())):
        return
    if not (destination / MARKER).is_file():
        raise InputError(f"{destination} is not a baseline, so it will not be replaced. Name a new folder.")
    store.read_manifest(destination)
    if others := sorted({path.name for path in destination.iterdir()} - _RUN_FILES - _REBUILT):
        raise InputError(
            f"Replacing {destination} would delete {', '.join(others[:5])}. Move that out first."
        )


def _files(run: StoredRun, folder: Path) -> Iterator[tuple[Path, bytes]]:
    yield folder / MARKER, b"A compact copy of a run. `qmlbench accept` may replace this folder.\n"
    yield folder / store.MANIFEST, run.manifest.model_dump_json(indent=1).encode()
    lines = (record.model_dump_json(exclude_defaults=True) + "\n" for record in run.records)
    yield folder / store.TRIALS, "".join(lines).encode()
    for path in (run.path / store.WORKERS).glob("*.json"):
        yield folder / store.WORKERS / path.name, path.read_bytes()
    whole = dict(_first_repeats(run))
    for record in run.records:
        if record.id in whole:
            yield store.array_path(folder, record.id), whole[record.id]
        elif draws := _draws(run, record):
            yield store.array_path(folder, record.id), _packed(draws)


def _draws(run: StoredRun, record: TrialRecord) -> dict[str, Array]:
    names = set(record.sampled) & set(record.arrays)
    return {name: array for name, array in run.arrays(record.id).items() if name in names} if names else {}


def _first_repeats(run: StoredRun) -> Iterator[tuple[str, bytes]]:
    """Figures show the first repeat, so as much of it as fits keeps all its arrays."""
    for suite, spec in run.manifest.suites.items():
        room = _SPARE_BYTES
        first = (r for r in run.records if r.suite == suite and r.seed == spec["first_seed"] and r.arrays)
        for record in first:
            if room >= _BLOCK and (arrays := run.arrays(record.id)):
                packed = _packed(arrays)
                if len(packed) <= room:
                    room -= max(len(packed), _BLOCK)
                    yield record.id, packed


def _packed(arrays: Mapping[str, Array]) -> bytes:
    packed = io.BytesIO()
    np.savez_compressed(packed, allow_pickle=False, **arrays)
    return packed.getvalue()
