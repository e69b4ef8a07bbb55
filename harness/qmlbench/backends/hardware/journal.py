"""A run's jobs on devices. Each is written down before it is sent, so that none is paid for twice.

Only the process that holds the run's folder sends, one job at a time, so the limit needs no further lock.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from math import ceil, floor
from pathlib import Path
from secrets import token_hex
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from qmlbench.backends.hardware.counts import Batch, Counts, CountsBackend, JobFailedError, Ticket
from qmlbench.errors import InputError
from qmlbench.records.base import digest
from qmlbench.records.store import HARDWARE
from qmlbench.records.writer import write_whole

# A job that the service stops at its cap is paid for and gives nothing, so each needs room to overrun.
HEADROOM = 1.25
_TICKET_FIELDS = {each.name for each in fields(Ticket)} - {"save"}


class Piece(NamedTuple):
    """Some rows of a batch."""

    key: str
    start: int
    stop: int


@dataclass
class DeviceJob:
    """A job that is yet to be sent."""

    backend: CountsBackend
    seconds: float
    pieces: list[Piece] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)

    @property
    def circuits(self) -> int:
        return sum(len(batch.rows) for batch in self.batches)

    @property
    def shots(self) -> int:
        return sum(len(batch.rows) * batch.shots for batch in self.batches)

    @property
    def reserved_seconds(self) -> int:
        return ceil(HEADROOM * self.seconds)


class Entry(BaseModel):
    backend: str
    pieces: list[Piece]
    state: Literal["open", "done", "failed"] = "open"
    tag: str
    expected_seconds: float
    most_seconds: int | None
    job_id: str = ""
    account: str = ""
    billed_seconds: float | None = None

    @property
    def seconds(self) -> float:
        return self.expected_seconds if self.billed_seconds is None else self.billed_seconds


class _Contents(BaseModel):
    salt: str = Field(default_factory=partial(token_hex, 8))  # keeps the tags of two runs apart
    asked: dict[str, list[str]] = {}  # the keys of each trial's batches, by the trial's ID
    jobs: list[Entry] = []


class Journal:
    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder / HARDWARE
        self._path = self._folder / "journal.json"
        if not self._path.exists() and not any(self._folder.glob("*.json")):
            self._contents = _Contents()
            return
        try:
            self._contents = _Contents.model_validate_json(self._path.read_bytes())
        except (OSError, ValidationError):
            raise _damaged(self._path) from None

    @property
    def spent_seconds(self) -> float:
        return sum(entry.seconds for entry in self._contents.jobs)

    def note_requests(self, asked: Mapping[str, Sequence[Batch]]) -> None:
        """What each trial asks for, by its ID. One that was sent for before must ask for the same again."""
        sent = {piece.key for entry in self._entries("open", "done") for piece in entry.pieces}
        for trial, batches in asked.items():
            keys = [batch.key for batch in batches]
            if (sent & set(self._contents.asked.get(trial, ()))) - set(keys):
                raise InputError(
                    f"Trial {trial} now needs other circuits than those that were paid for, so its model has "
                    "changed. Nothing was sent. Undo the change, or choose another --out to pay again."
                )
            self._contents.asked[trial] = keys

    def settle(self, backend_named: Callable[[str], CountsBackend]) -> None:
        """Wait for any job that an earlier attempt left open, and keep its results. It sends nothing."""
        for entry in self._entries("open"):
            self._await(entry, backend_named(entry.backend).recover)

    def unsent(self, backend: CountsBackend, batches: Iterable[Batch]) -> list[DeviceJob]:
        """The jobs that would give all counts that are still missing, within the service's limits."""
        jobs: list[DeviceJob] = []
        for batch in sorted({batch.key: batch for batch in batches}.values(), key=lambda each: each.shots):
            most = min(backend.most_circuits, backend.most_shots // batch.shots)
            if not most:
                raise InputError(f"A job on {backend.name} takes at most {backend.most_shots:,} shots.")
            start = sum(piece.stop - piece.start for _, _, piece in self._paid(backend.name, batch.key))
            while start < len(batch.rows):
                if not jobs or jobs[-1].circuits == most or jobs[-1].batches[0].shots != batch.shots:
                    jobs.append(DeviceJob(backend, backend.seconds_per_job))
                job = jobs[-1]
                stop = min(len(batch.rows), start + most - job.circuits)
                job.pieces.append(Piece(batch.key, start, stop))
                job.batches.append(replace(batch, rows=batch.rows[start:stop]))
                job.seconds += (stop - start) * batch.shots * backend.seconds_per_shot(batch)
                start = stop
        return jobs

    def require_within(self, limit: float, jobs: Sequence[DeviceJob]) -> None:
        needed = self.spent_seconds + sum(job.reserved_seconds for job in jobs)
        if jobs and needed > limit:
            raise InputError(
                f"This run needs --max-qpu-seconds {ceil(needed)} or more, and has {limit:g}. That is "
                f"{self.spent_seconds:.4g} s already spent and {sum(job.seconds for job in jobs):.4g} s to "
                f"send, with {HEADROOM - 1:.0%} more in case a job overruns. Nothing "
                f"{'more ' if self._contents.jobs else ''}was sent. Raise the limit, or use fewer repeats, "
                "methods, rows or shots."
            )

    def send(self, jobs: Sequence[DeviceJob], limit: float) -> None:
        """Before each job, what the earlier ones were really billed is set against the limit."""
        for place, job in enumerate(jobs):
            self.require_within(limit, jobs[place:])
            left = limit - self.spent_seconds - sum(later.reserved_seconds for later in jobs[place + 1 :])
            identity = [self._contents.salt, len(self._contents.jobs), job.backend.name, job.pieces]
            entry = Entry(
                backend=job.backend.name,
                pieces=job.pieces,
                tag=f"qmlbench-{digest(identity)[:15]}",
                expected_seconds=job.seconds,
                most_seconds=max(job.reserved_seconds, floor(left)),
            )
            self._contents.jobs.append(entry)
            self._save()
            self._await(entry, partial(job.backend.run, job.batches))

    def counts(self, backend: str, batches: Iterable[Batch]) -> dict[str, list[Counts]]:
        """By each batch's key."""
        results: dict[str, list[list[Counts]]] = {}
        found: dict[str, list[Counts]] = {batch.key: [] for batch in batches}
        for key, counts in found.items():
            for entry, place, _ in self._paid(backend, key):
                if entry.tag not in results:
                    results[entry.tag] = self._read_results(entry)
                counts += results[entry.tag][place]
        return found

    def seconds_by_job(self, backend: str, batches: Iterable[Batch]) -> dict[str, float]:
        """The jobs that ran these batches, by ID, each with all the time that it was billed."""
        entries = (entry for batch in batches for entry, _, _ in self._paid(backend, batch.key))
        return {entry.job_id or entry.tag: entry.seconds for entry in entries}

    def _await(self, entry: Entry, call: Callable[[Ticket], list[list[Counts]] | None]) -> None:
        def save() -> None:
            for name in _TICKET_FIELDS:
                setattr(entry, name, getattr(ticket, name))
            self._save()

        ticket = Ticket(**entry.model_dump(include=_TICKET_FIELDS), save=save)
        try:
            results = call(ticket)
        except JobFailedError:
            entry.state = "failed"
            save()
            raise
        if results is None:
            self._contents.jobs.remove(entry)  # the next job takes its tag, should it turn up after all
        else:
            _write_durably(self._folder / f"{entry.tag}.json", json.dumps(results, default=int))
            if [len(counts) for counts in results] != [piece.stop - piece.start for piece in entry.pieces]:
                raise InputError(f"{entry.backend} did not return counts for each circuit of {entry.tag}.")
            entry.state = "done"
        save()

    def _entries(self, *states: str) -> list[Entry]:
        return [entry for entry in self._contents.jobs if entry.state in states]

    def _paid(self, backend: str, key: str) -> Iterator[tuple[Entry, int, Piece]]:
        """The pieces of a batch that have results, in the order of its rows, each with its place in a job."""
        for entry in self._entries("done"):
            for place, piece in enumerate(entry.pieces):
                if (entry.backend, piece.key) == (backend, key):
                    yield entry, place, piece

    def _read_results(self, entry: Entry) -> list[list[Counts]]:
        path = self._folder / f"{entry.tag}.json"
        try:
            return json.loads(path.read_bytes())
        except (OSError, ValueError):
            raise _damaged(path) from None

    def _save(self) -> None:
        _write_durably(self._path, self._contents.model_dump_json(indent=1))


def _write_durably(path: Path, text: str) -> None:
    write_whole(path, text.encode())
    with path.open("r+b") as written:
        os.fsync(written.fileno())


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is missing or damaged, so what was paid for is unknown and nothing is sent. "
        "Restore the file, or choose another --out to pay again."
    )
