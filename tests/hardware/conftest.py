"""A stand-in for IBM's service, with a queue, failures and a bill. No test here opens a connection.

The Sampler and the job objects are the client's own. What is replaced is the service object, and the
HTTP client beneath a job, whose replies have the fields that `RuntimeJobV2` reads.
"""

import json
import socket
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from qmlbench.backends.registry import compiled_program, get_backend
from qmlbench.models.kernels.quantum import _compiled
from qmlbench.models.variational.blueprint import engine_for

TOKEN = "a-short-secret"


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*arguments, **_):
        raise AssertionError(f"A test tried to reach {arguments}.")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


@dataclass
class Remote:
    """One job, as the service holds it."""

    id: str
    tags: list
    cap: int
    pubs: list
    shots: int
    ending: str
    polls_left: int
    status: str = "Queued"
    billed: float = 0.0


@dataclass
class MockService:
    token: str = TOKEN
    instance: str = "crn:first"
    remote: list = field(default_factory=list)
    queue_polls: int = 2
    seconds_per_job: float = 3.0
    endings: list = field(default_factory=list)  # of the next jobs; "Completed" after those
    hooks: dict = field(default_factory=dict)  # called once each: before_post, after_post, poll, fetch
    copies: int = 1  # how many jobs one request creates
    hidden_listings: int = 0  # how many searches by tag miss a job that exists
    signed_in: int = 0
    request: tuple = ()  # the latest PUBs and shots, before the client encodes them
    is_local = False

    @property
    def billed(self):
        return sum(job.billed for job in self.remote)

    def backend(self, name):
        from qiskit_ibm_runtime.fake_provider import FakeManilaV2

        device = FakeManilaV2()
        device._instance = self.instance
        return device

    def active_instance(self):
        return self.instance

    def active_account(self):
        return {"token": self.token}

    def jobs(self, limit=10, job_tags=None, instance=None):
        if job_tags and self.hidden_listings:
            self.hidden_listings -= 1
            return []
        tagged = [job for job in reversed(self.remote) if set(job_tags or ()) <= set(job.tags)]
        return [self.job(job.id) for job in tagged[:limit]]

    def job(self, job_id):
        from qiskit_ibm_runtime import RuntimeJobV2

        decoder = SimpleNamespace(is_applicable=lambda _: True, decode=lambda results: results)
        return RuntimeJobV2(None, self, job_id, "executor", self, result_decoder=[decoder])

    def _run(self, program_id, options, inputs, calibration_id, dry_run):
        assert not dry_run and json.dumps(inputs)
        self._hook("before_post")
        ending = self.endings.pop(0) if self.endings else "Completed"
        for _ in range(self.copies):
            terms = options["job_tags"], options["max_execution_time"]
            self.remote.append(
                Remote(f"job{len(self.remote)}", *terms, *self.request, ending, self.queue_polls)
            )
        self._hook("after_post")
        return self.job(self.remote[-1].id)

    def job_get(self, job_id, **_):
        self._hook("poll")
        job = self._find(job_id)
        job.polls_left -= 1
        if job.polls_left < 0 and job.status == "Queued":
            job.status, job.billed = job.ending, min(self.seconds_per_job, job.cap)
        reason = f"Calibration lost for {self.token}" if job.status == "Failed" else None
        return {"state": {"status": job.status, "reason": reason}}

    def job_cancel(self, job_id):
        self._find(job_id).status = "Cancelled"

    def job_metadata(self, job_id):
        return {"usage": {"status": "completed", "qpu_charge_time_seconds": self._find(job_id).billed}}

    def job_results(self, job_id):
        from qiskit_aer.primitives import SamplerV2

        job = self._find(job_id)
        if job.status != "Completed":
            return ""
        self._hook("fetch")
        return SamplerV2(seed=0).run(job.pubs, shots=job.shots).result()

    def _find(self, job_id):
        return next(job for job in self.remote if job.id == job_id)

    def _hook(self, moment):
        self.hooks.pop(moment, lambda: None)()


@pytest.fixture
def forget():
    """Drop what a new process would not have."""

    def clear():
        get_backend.cache_clear()
        for cached in (compiled_program, _compiled, engine_for):
            cached.cache_clear()

    return clear


@pytest.fixture
def service(monkeypatch, forget):
    """Any billed device of IBM's is then a noiseless one with the five qubits of Manila."""
    runtime = pytest.importorskip("qiskit_ibm_runtime")
    mock = MockService()

    def sign_in():
        mock.signed_in += 1
        return mock

    def run(sampler, pubs, *, shots, real_run=runtime.Sampler.run):
        mock.request = pubs, shots
        return real_run(sampler, pubs, shots=shots)

    monkeypatch.setattr(runtime, "QiskitRuntimeService", sign_in)
    monkeypatch.setattr(runtime.Sampler, "run", run)
    for module in ("executor.executor", "executor_sampler.sampler"):
        place = f"qiskit_ibm_runtime.{module}.get_mode_service_backend"
        monkeypatch.setattr(place, lambda device: (None, mock, device))
    monkeypatch.setattr("qmlbench.backends.hardware.ibm.POLL_SECONDS", 0)
    forget()
    yield mock
    forget()


@pytest.fixture
def tiny(workdir):
    """Write a suite with few rows and candidates, and return its path."""

    def write(extra="", methods='["zz", "rbf"]', repeats=1):
        rows = np.random.default_rng(0).normal(size=(24, 2)).round(3)
        Path("table.csv").write_text("a,b,kind\n" + "".join(f"{a},{b},{a > b}\n" for a, b in rows))
        Path("tiny.toml").write_text(
            f'task = "kernel"\nrepeats = {repeats}\nmethods = {methods}\nlearners = ["krr"]\n'
            'datasets = [{ name = "table", file = "table.csv", label = "kind" }]\n'
            f"budget = {{ candidates = 2 }}\n{extra}"
        )
        return "tiny.toml"

    return write
