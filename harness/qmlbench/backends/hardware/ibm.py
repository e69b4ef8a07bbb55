"""`ibm:NAME`: a device of IBM's runtime, or one of its fake devices in local mode.

Jobs go in job mode, which bills QPU time. A session would bill the time between them too.
"""

import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np
import qiskit_ibm_runtime as runtime
from qiskit.circuit import Parameter
from qiskit_ibm_runtime.exceptions import RuntimeInvalidStateError

from qmlbench.backends.hardware.counts import Batch, Counts, CountsBackend, JobFailedError, Ticket
from qmlbench.backends.hardware.pace import MOST_SHOTS, SECONDS_PER_JOB, shot_delay, shot_seconds
from qmlbench.backends.twin.calibration import Calibration, calibration_of, snapshots
from qmlbench.backends.twin.routing import Route, route
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import digest

POLL_SECONDS = 5.0
_MOST_JOB_SECONDS = 3 * 3600
_LOOKS_FOR_A_LOST_JOB = 6  # the service's list may lag behind a job's creation
_PROGRESS = ("DONE", "RUNNING", "QUEUED", "INITIALIZING", "ERROR", "CANCELLED")
_ENDED = ("DONE", "ERROR", "CANCELLED")


class IbmBackend(CountsBackend):
    """Nothing is contacted until a run asks for its quote."""

    seconds_per_job = SECONDS_PER_JOB

    def __init__(self, device: str) -> None:
        self.name, self._device_name = f"ibm:{device}", device
        kind, _, self._short_name = device.partition("_")
        if kind not in ("ibm", "fake") or not re.fullmatch(r"\w+", self._short_name):
            raise InputError(
                f"Name a device as IBM does, such as ibm:ibm_fez, or ibm:fake_manila for the runtime's free "
                f"local mode, and not {self.name!r}."
            )
        self.is_billed = kind == "ibm"
        if self._short_name in snapshots():
            self.stand_in = f"twin:{self._short_name}"
        elif not self.is_billed:
            raise unknown_name("fake device", device, (f"fake_{name}" for name in snapshots()))

    @property
    def most_shots(self) -> int:  # type: ignore[override]
        """Where shots are slow, a job meets the limit on its time first."""
        return min(MOST_SHOTS, int(_MOST_JOB_SECONDS / 2 / shot_delay(self._device)))

    def seconds_per_shot(self, batch: Batch) -> float:
        if batch.shots > (most := getattr(self._device.configuration(), "max_shots", None) or MOST_SHOTS):
            raise InputError(f"{self.name} takes at most {most:,} shots of a circuit, not {batch.shots:,}.")
        return shot_seconds(shot_delay(self._device), self._route(batch).seconds)

    def run(self, batches: Sequence[Batch], ticket: Ticket) -> list[list[Counts]]:
        pubs, shots = [self._pub(batch) for batch in batches], batches[0].shots
        if not self.is_billed:
            return _counts(runtime.Sampler(self._device).run(pubs, shots=shots).result())
        if not ticket.most_seconds:
            raise InputError(f"A job for {self.name} needs a limit on its time. Use --max-qpu-seconds.")
        options = {
            "max_execution_time": min(ticket.most_seconds, _MOST_JOB_SECONDS),
            "environment": {"job_tags": [ticket.tag]},
        }
        with self._talking():
            ticket.account = self._account()
            ticket.save()
            if not self._jobs(ticket):
                ticket.job_id = runtime.Sampler(self._device, options).run(pubs, shots=shots).job_id()
                ticket.save()
            return self._results(ticket)

    def recover(self, ticket: Ticket) -> list[list[Counts]] | None:
        if not ticket.account:  # which is noted before anything is sent
            return None
        with self._talking():
            if ticket.account != self._account():
                raise InputError(
                    f"The job tagged {ticket.tag} was sent from another instance of IBM's, so it cannot be "
                    "looked up from this one. Resume with the same account and instance."
                )
            for _ in range(_LOOKS_FOR_A_LOST_JOB):
                if self._jobs(ticket):
                    return self._results(ticket)
                time.sleep(POLL_SECONDS)
        return None

    def _results(self, ticket: Ticket) -> list[list[Counts]]:
        """The client repeats a request that meets a server error, so one tag may have several jobs."""
        print(
            f"Waiting for the job tagged {ticket.tag}. It goes on if you stop this run.",
            file=sys.stderr,
        )
        while True:
            status = {job: job.status() for job in self._jobs(ticket)}
            kept, *copies = sorted(
                status, key=lambda job: (_PROGRESS.index(status[job]), job.job_id() != ticket.job_id)
            )
            for copy in copies:
                if status[copy] not in _ENDED:
                    with suppress(RuntimeInvalidStateError):  # it has just ended
                        copy.cancel()
            if ticket.job_id != kept.job_id():
                ticket.job_id = kept.job_id()
                ticket.save()
            if status[kept] in _ENDED:
                break
            time.sleep(POLL_SECONDS)
        ticket.billed_seconds = sum(_billed_seconds(job, ticket) for job in status)
        if status[kept] == "DONE":
            return _counts(kept.result())
        ending = "was cancelled" if status[kept] == "CANCELLED" else f"failed ({kept.error_message()})"
        raise JobFailedError(
            f"IBM's job {kept.job_id()} {self._without_secrets(ending)}, and counts for "
            f"{ticket.billed_seconds:g} s. Earlier jobs' results are kept. Resuming sends this one anew."
        )

    def _jobs(self, ticket: Ticket) -> list[Any]:
        jobs = self._service.jobs(limit=None, job_tags=[ticket.tag])
        if ticket.job_id and ticket.job_id not in [job.job_id() for job in jobs]:
            jobs.append(self._service.job(ticket.job_id))
        return jobs

    def _account(self) -> str:
        """Of the instance that holds the device. The service lists the jobs of its active instance only."""
        self._service.jobs(limit=1, instance=self._device._instance)  # makes that instance the active one
        return digest(self._service.active_instance())[:16]

    def _route(self, batch: Batch) -> Route:
        routed = route(batch.circuit, self._calibration)
        return routed.there_and_back if batch.is_overlap else routed

    def _pub(self, batch: Batch) -> tuple[Any, Any]:
        routed, halves = self._route(batch), np.hsplit(batch.rows, 1 + batch.is_overlap)
        angles = np.hstack([batch.circuit.gate_angles(half) for half in halves])
        isa, column = routed.measured(batch.bases), {each: at for at, each in enumerate(routed.parameters)}
        if not isa.parameters:  # Aer's Sampler then runs only the first row, so a free gate takes one
            idle = isa.copy_empty_like()
            idle.rz(Parameter("unused"), routed.starts[0])
            return idle.compose(isa), np.zeros((len(angles), 1))
        return isa, angles[:, [column[parameter] for parameter in isa.parameters]]

    @cached_property
    def _service(self) -> Any:
        try:
            return runtime.QiskitRuntimeService()
        except Exception as error:  # its message may quote a token that we cannot recognise yet
            raise InputError(
                f"Cannot sign in to IBM's runtime ({type(error).__name__}). Check the connection, and save "
                "an account with QiskitRuntimeService.save_account."
            ) from None

    @cached_property
    def _device(self) -> Any:
        if not self.is_billed:
            return snapshots()[self._short_name]()
        with self._talking():
            return self._service.backend(self._device_name)

    @cached_property
    def _calibration(self) -> Calibration:
        with self._talking():
            return calibration_of(self._device)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # the client passes on those of every library beneath it
            raise InputError(
                f"The exchange with {self.name} broke off ({type(error).__name__}: "
                f"{self._without_secrets(str(error))}). Resuming fetches any job that was sent."
            ) from None

    def _without_secrets(self, text: str) -> str:
        if self.is_billed and (token := (self._service.active_account() or {}).get("token")):
            text = text.replace(token, "...")
        # Any long run of characters may be the access token that the saved one obtains.
        return re.sub(r"[\w.~+=-]{32,}", "...", " ".join(text.split()))


def _billed_seconds(job: Any, ticket: Ticket) -> float:
    """A job's usage reads 0 until the service has worked it out, so a job that ran counts as expected."""
    least = 0.0 if job.status() == "CANCELLED" else ticket.expected_seconds
    return float(job.usage() or max(job.usage(partial=True) or 0.0, least))


def _counts(results: Any) -> list[list[Counts]]:
    """Qiskit writes bit 0 last."""
    return [
        [{bits[::-1]: count for bits, count in table.get_counts(row).items()} for row in range(table.size)]
        for table in (result.data.c for result in results)
    ]
