"""Writing a run's folder, so that no crash, full disk or second run can spoil a finished trial."""

import io
import os
import secrets
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock, Timeout

from qmlbench.errors import InputError
from qmlbench.records import store
from qmlbench.records.base import Array
from qmlbench.records.resuming import ChangedCode, Resumption, sort_out
from qmlbench.records.run import Environment, RunManifest
from qmlbench.records.trial import TrialRecord

_LOCK = ".lock"
_UNFINISHED = ".part"


def write_whole(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}{_UNFINISHED}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def pack_arrays(arrays: Mapping[str, Any], *, compressed: bool = False) -> bytes:
    """The bytes of an .npz that holds no pickle."""
    plain: dict[str, Any] = {name: np.asarray(array) for name, array in arrays.items()}
    # Checked here because `savez(allow_pickle=False)` needs NumPy 2.2.
    if objects := [name for name, array in plain.items() if array.dtype.hasobject]:
        raise ValueError(f"Only plain arrays can be stored, and {objects[0]!r} holds Python objects.")
    packed = io.BytesIO()
    (np.savez_compressed if compressed else np.savez)(packed, **plain)
    return packed.getvalue()


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """As one whole .npz without pickles, under exactly this name."""
    write_whole(path, pack_arrays(arrays))


def record_line(record: TrialRecord) -> bytes:
    return record.model_dump_json(exclude_defaults=True).encode() + b"\n"


class RunWriter:
    def __init__(self, folder: Path, lines: BinaryIO, resumption: Resumption | None) -> None:
        self.folder, self._lines, self.resumption = folder, lines, resumption
        self.finished = {record.id for record in resumption.reused} if resumption else set()
        self._known_workers: set[str] = set()

    def append(self, record: TrialRecord, arrays: Mapping[str, Array], worker: Environment | None) -> None:
        """The line goes last, so a trial that has one has all its files."""
        if worker is not None and record.worker not in self._known_workers:
            path = store.worker_path(self.folder, record.worker)
            write_whole(path, worker.model_dump_json(indent=1).encode())
            self._known_workers.add(record.worker)
        if arrays:
            write_arrays(store.array_path(self.folder, record.id), arrays)
        self._lines.write(record_line(record))
        self._lines.flush()
        self.finished.add(record.id)


@contextmanager
def open_run(
    folder: Path, manifest: RunManifest, planned: Sequence[str] = (), changed_code: ChangedCode = lambda _: ()
) -> Iterator[RunWriter]:
    """Start a run in an empty folder, or go on with one whose trials are all among the `planned` IDs.

    Any other folder is refused untouched.
    """
    positions = {trial_id: position for position, trial_id in enumerate(planned)}
    _refuse_strangers(folder)
    _refuse_another_run(folder, manifest, positions)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    with held:
        _refuse_another_run(folder, manifest, positions)  # one may have begun and ended since the first look
        resumption = None
        if (folder / store.MANIFEST).exists():
            resumption = _resume(folder, manifest, positions, changed_code)
        else:
            _write_manifest(folder, manifest)
        with (folder / store.TRIALS).open("a+b") as lines:
            _mend_last_line(lines)
            yield RunWriter(folder, lines, resumption)
            os.fsync(lines.fileno())


def _write_manifest(folder: Path, manifest: RunManifest) -> None:
    write_whole(folder / store.MANIFEST, manifest.model_dump_json(indent=1).encode())


def _resume(
    folder: Path, manifest: RunManifest, positions: Mapping[str, int], changed_code: ChangedCode
) -> Resumption:
    """Take out the trials that must run again. A crash between two steps leaves no stale trial in use."""
    stored = store.read_manifest(folder)
    resumption = sort_out(folder, stored, changed_code)
    if results := [record for record in resumption.dropped if record.status in ("ok", "over_budget")]:
        with (folder / store.SUPERSEDED).open("ab") as superseded:
            superseded.writelines(map(record_line, results))
    placed = [record.model_copy(update={"position": positions[record.id]}) for record in resumption.reused]
    if resumption.dropped or placed != resumption.reused:
        write_whole(folder / store.TRIALS, b"".join(map(record_line, placed)))
    for record in resumption.dropped:
        store.array_path(folder, record.id).unlink(missing_ok=True)
    for key in store.read_workers(folder).keys() - {record.worker for record in resumption.reused}:
        store.worker_path(folder, key).unlink()
    if resumption.reused:  # otherwise this is a new run in all but its folder
        manifest = manifest.model_copy(update={"run_id": stored.run_id, "started": stored.started})
    _write_manifest(folder, manifest)
    return resumption


def _refuse_another_run(folder: Path, manifest: RunManifest, planned: Container[str]) -> None:
    if (folder / store.BASELINE_MARKER).exists():
        raise InputError(
            f"{folder} is a baseline, which only `qmlbench accept` changes. Choose another --out."
        )
    if not (folder / store.MANIFEST).exists():
        return
    stored = store.read_manifest(folder)
    changes = stored.environment_changes(manifest)
    if not changes and (lost := [each for each in store.read_records(folder) if each.id not in planned]):
        changes = stored.study_changes(manifest) or [f"its trial {lost[0].label} is no longer planned"]
    if changes:
        remedy = "Choose another --out."
        if (paid := folder / store.HARDWARE).exists():
            remedy += f" To reuse what was paid for, start it with --max-qpu-seconds 0 and copy {paid} there."
        raise InputError(f"Cannot resume {folder}: {'; '.join(changes[:5])}. {remedy}")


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
