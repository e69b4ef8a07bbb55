"""Writing a run's folder, so that no crash, full disk or second run can spoil a finished trial."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock, Timeout

from qmlbench.errors import InputError
from qmlbench.records import store
from qmlbench.records.base import Array
from qmlbench.records.run import Environment, RunManifest
from qmlbench.records.trial import TrialRecord

_LOCK = ".lock"
_UNFINISHED = ".part"


def write_whole(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}{_UNFINISHED}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """As one whole .npz without pickles, under exactly this name."""
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    write_whole(path, packed.getvalue())


class RunWriter:
    def __init__(self, folder: Path, lines: BinaryIO, finished: set[str]) -> None:
        self.folder, self._lines, self.finished = folder, lines, finished
        self._known_workers: set[str] = set()

    def append(self, record: TrialRecord, arrays: Mapping[str, Array], worker: Environment | None) -> None:
        """The line goes last, so a trial that has one has all its files."""
        if worker is not None and record.worker not in self._known_workers:
            path = self.folder / store.WORKERS / f"{record.worker}.json"
            write_whole(path, worker.model_dump_json(indent=1).encode())
            self._known_workers.add(record.worker)
        if arrays:
            write_arrays(store.array_path(self.folder, record.id), arrays)
        self._lines.write(record.model_dump_json(exclude_defaults=True).encode() + b"\n")
        self._lines.flush()
        self.finished.add(record.id)


@contextmanager
def open_run(folder: Path, manifest: RunManifest) -> Iterator[RunWriter]:
    """Start a run in an empty folder, or resume the same one. Any other folder is refused untouched."""
    _refuse_strangers(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    with held:
        if not (folder / store.MANIFEST).exists():
            write_whole(folder / store.MANIFEST, manifest.model_dump_json(indent=1).encode())
        elif changes := store.read_manifest(folder).differences(manifest):
            raise InputError(f"Cannot resume {folder}: {'; '.join(changes[:5])}. Choose another --out.")
        finished = {record.id for record in store.read_records(folder)}
        with (folder / store.TRIALS).open("a+b") as lines:
            _mend_last_line(lines)
            yield RunWriter(folder, lines, finished)
            os.fsync(lines.fileno())


def _refuse_strangers(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file. --out names a folder.")
    names = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if store.MANIFEST not in names and any(n != _LOCK and not n.endswith(_UNFINISHED) for n in names):
        raise InputError(f"{folder} holds other files and is not a run. Choose an empty or new --out.")


def _mend_last_line(lines: BinaryIO) -> None:
    """Drop a record that was cut short, and end one that lacks only its line break."""
    lines.seek(0)
    tail = lines.read().rpartition(b"\n")[2]
    if not tail:
        return
    try:
        TrialRecord.model_validate_json(tail)
    except ValueError:
        lines.truncate(lines.tell() - len(tail))
    else:
        lines.write(b"\n")
