"""Run the trials that test on a device: rehearse, quote, send, and then score.

Only this process talks to a service. Workers hold no token, and never wait in a queue.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from math import isfinite
from numbers import Real
from pathlib import Path

from qmlbench.backends.hardware.counts import Batch
from qmlbench.backends.hardware.journal import DeviceJob, Journal
from qmlbench.backends.registry import is_hardware
from qmlbench.errors import InputError
from qmlbench.records.trial import DeviceUse
from qmlbench.reporting.prices import load_tariffs
from qmlbench.reporting.wording import counted
from qmlbench.running.executors import Results
from qmlbench.running.trial import Finished, Job
from qmlbench.tasks.context import DeviceTest
from qmlbench.tasks.hardware import device_named

Execute = Callable[[Sequence[Job]], Results]


def check_limit(jobs: Iterable[Job], limit: float | None) -> None:
    """The limit is no key of a suite, so that a file which somebody shares can never spend money."""
    devices = _devices(jobs)
    if limit is None:
        if devices:
            raise InputError(
                f"Backend {devices[0]!r} is a device, and nothing is sent to one without --max-qpu-seconds "
                "(max_qpu_seconds in Python), which only `run` takes. Give 0 to see the quote."
            )
    elif isinstance(limit, bool) or not isinstance(limit, Real) or not isfinite(limit) or limit < 0:
        raise InputError(f"--max-qpu-seconds must be a finite number of at least 0, not {limit!r}.")
    elif not devices:
        raise InputError("--max-qpu-seconds limits a device, and this run has none. Name one with --backend.")


def run_with_devices(execute: Execute, jobs: Sequence[Job], folder: Path, limit: float | None) -> Results:
    devices = _devices(jobs)
    if not devices or limit is None:
        yield from execute(jobs)
        return
    journal = Journal(folder)
    on_device = [job for job in jobs if job.trial.backend in devices]
    asked = _rehearse(execute, on_device)
    journal.note_requests(asked)
    journal.settle(device_named)
    unsent: list[DeviceJob] = []
    for name in devices:
        batches = (batch for job in on_device if job.trial.backend == name for batch in asked[job.id])
        unsent += (device_jobs := journal.unsent(device_named(name), batches))
        if device_jobs:
            print(_quote(name, device_jobs), file=sys.stderr)
    journal.require_within(limit, unsent)
    # A mistake that stops the run should show before anything is paid for.
    yield from execute([job for job in jobs if job.trial.backend not in devices])
    if any(job.backend.is_billed for job in unsent):
        print(f"Sending. Resume with --out {folder}: another folder pays again.", file=sys.stderr)
    journal.send(unsent, limit)
    answered = []
    for job in on_device:
        counts = journal.counts(job.trial.backend, asked[job.id])
        answered.append(job._replace(device_test=DeviceTest(job.trial.backend, counts)))
    with closing(execute(answered)) as results:
        for finished in results:
            yield _with_device_use(finished, asked[finished.record.id], journal)


def _devices(jobs: Iterable[Job]) -> list[str]:
    return sorted(filter(is_hardware, {job.trial.backend for job in jobs}))


def _rehearse(execute: Execute, jobs: Sequence[Job]) -> dict[str, Sequence[Batch]]:
    """The batches of each trial, by its ID. Counts are of use only if the trial will ask for them again."""
    asked: dict[str, Sequence[Batch]] = {}
    rehearsals = (
        [job._replace(device_test=DeviceTest(job.trial.backend, rehearsal=number)) for job in jobs]
        for number in range(2)
    )
    for rehearsal in rehearsals:
        with closing(execute(rehearsal)) as results:
            for finished in results:
                record = finished.record
                if record.status != "ok":
                    raise InputError(
                        f"Nothing was sent, because trial {record.label} gave no result in its rehearsal "
                        f"({record.status.replace('_', ' ')}): {record.reason}"
                    )
                first = asked.setdefault(record.id, finished.asked)
                if [batch.key for batch in first] != [batch.key for batch in finished.asked]:
                    raise InputError(
                        f"Nothing was sent, because {record.method!r} asked for different circuits in two "
                        "rehearsals, so the counts would fit no model. Give it a `random_state` that fixes "
                        "all its draws. Its circuits must not depend on the counts of earlier ones."
                    )
    return asked


def _quote(name: str, jobs: Sequence[DeviceJob]) -> str:
    circuits, shots = sum(job.circuits for job in jobs), sum(job.shots for job in jobs)
    seconds = sum(job.seconds for job in jobs)
    work = f"{circuits:,} circuits and {shots:,} shots, in {counted(len(jobs), 'job')}"
    text = f"Quote for {name}: {work} and {seconds:,.1f} s of QPU time."
    if not jobs[0].backend.is_billed:
        return f"{text} It is free."
    if name.startswith("ibm:"):
        tariff = load_tariffs()["ibm"]
        return f"{text} About {tariff.money(tariff.price(circuits, shots, seconds))}, at {tariff.terms}."
    return text


def _with_device_use(finished: Finished, batches: Sequence[Batch], journal: Journal) -> Finished:
    record, backend = finished.record, finished.record.backend
    use = DeviceUse(
        trained_on=device_named(backend).stand_in,
        is_billed=device_named(backend).is_billed,
        circuits=sum(len(batch.rows) for batch in batches),
        shots=sum(len(batch.rows) * batch.shots for batch in batches),
        jobs=journal.seconds_by_job(backend, batches),
    )
    changes: dict[str, object] = {"conditions": record.conditions.model_copy(update={"device": use})}
    if record.status == "over_budget":  # its rehearsals were not, and a resumed run tries errors again
        changes["status"] = "error"
    return Finished(record.model_copy(update=changes), finished.worker, finished.arrays)
