"""D-Wave's QPUs and hybrid solver. Nothing here uses the network before the first call of `sample`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import dimod
import dwave.system
from dwave.cloud.exceptions import SolverAuthenticationError, SolverNotFoundError

from qmlbench.backends.ledger import charge, unrecorded
from qmlbench.backends.samplers.account import REMEDY, read_config
from qmlbench.backends.samplers.embedded import EmbeddingSampler
from qmlbench.backends.samplers.options import known_options

_MICROSECOND = 1e-6
# Generous allowances for a job's length, in microseconds: programming, and each read's delay and readout.
_JOB_OVERHEAD, _READ_OVERHEAD = 50_000, 400


class ServiceError(RuntimeError):
    """D-Wave's service refused or failed. A trial that meets it is an error, so the run does not pass."""


def _without_secrets(message: str, config: Mapping[str, Any]) -> str:
    """HTTP libraries quote headers and proxy addresses in their errors, and a run stores its errors."""
    secrets = [config.get(name) or "" for name in ("token", "proxy")]
    secrets += [line.partition(":")[2] for line in (config.get("headers") or "").splitlines()]
    for secret in filter(None, map(str.strip, secrets)):
        message = message.replace(secret, "***")
    return re.sub(r"://[^/\s]+@", "://***@", message)


class _Cloud:
    """Holds a sampler of dwave-system: the one given, or one that is connected when first needed."""

    service: str  # the class in dwave.system
    is_hybrid: bool
    default_solver: dict[str, str]  # the filter by which that class chooses a solver

    def __init__(self, child: Any = None) -> None:
        # dwave-system may contact the service before it looks for a token, so look first.
        self._config = read_config() if child is None else {}
        self._child = child

    def _overrides(self) -> dict[str, Any]:
        """What Ocean would get wrong if it used the configuration as it is written."""
        overrides: dict[str, Any] = {}
        token, solver = self._config["token"], self._config.get("solver")
        if token != token.strip():  # as after reading a file with Windows line ends
            overrides["token"] = token.strip()
        # Both of our samplers read the one setting, and it can name a solver of only one kind.
        if solver and ("hybrid" in solver.lower()) != self.is_hybrid:
            overrides["solver"] = dict(self.default_solver)
        return overrides

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            if self._child is None:
                with unrecorded(compiling=True):  # logging in is no part of solving
                    self._child = getattr(dwave.system, self.service)(**self._overrides())
            yield self._child
        except SolverAuthenticationError:
            raise ServiceError(f"D-Wave refused the token. {REMEDY}") from None
        except SolverNotFoundError:
            raise ServiceError(
                f"This D-Wave account has no solver for {self.service} now. Is DWAVE_API_SOLVER right?"
            ) from None
        except Exception as error:
            message = _without_secrets(f"{type(error).__name__}: {error}", self._config)
            raise ServiceError(f"The call to D-Wave failed with {message}") from None

    def close(self) -> None:
        if self._child is not None:
            self._child.close()


class QpuSampler(_Cloud, EmbeddingSampler):
    """A quantum annealer. `info["measured"]["qpu_s"]` is its access time, without embedding or network.

    More reads than the solver allows in one job are taken in several.
    """

    service = "DWaveSampler"
    is_hybrid = False
    default_solver = {"order_by": "-num_active_qubits"}
    parameters: dict[str, list[str]] = {
        name: []
        for name in ("num_reads", "chain_strength", "embedding_timeout", "annealing_time", "anneal_schedule")
    }

    @cached_property
    def _working_graph(self) -> Any:
        with self._connected() as qpu, unrecorded(compiling=True):
            topology = qpu.properties["topology"]
            return dwave.system.qpu_graph(topology["type"], topology["shape"], qpu.nodelist, qpu.edgelist)

    def _graph(self, variables: int, options: dict[str, Any]) -> Any:
        return self._working_graph

    def _sample_qubits(self, bqm: dimod.BinaryQuadraticModel, **options: Any) -> dimod.SampleSet:
        with self._connected() as qpu:
            properties = qpu.properties
        plain = [[0, 0], [options.get("annealing_time", properties["default_annealing_time"]), 1]]
        schedule = options.get("anneal_schedule", plain)
        reads, per_job = (
            options.pop("num_reads", 1),
            _reads_per_job(properties, annealing_time=schedule[-1][0]),
        )
        jobs = []
        for done in range(0, reads, per_job):
            charge()  # no further job once the time budget has run out
            with self._connected() as qpu:
                jobs.append(qpu.sample(bqm, num_reads=min(per_job, reads - done), **options))
                jobs[-1].resolve()
        response = dimod.concatenate(jobs)
        response.info["measured"] = {
            "chip": properties["chip_id"],
            "anneal_schedule": str(schedule),
            "qpu_s": sum(job.info["timing"]["qpu_access_time"] for job in jobs) * _MICROSECOND,
        }
        return response


def _reads_per_job(properties: Mapping[str, Any], *, annealing_time: float) -> int:
    """The most reads that stay within the solver's limits on a job's reads and on its length."""
    longest_job = properties["problem_run_duration_range"][1]
    fitting = int((longest_job - _JOB_OVERHEAD) // (annealing_time + _READ_OVERHEAD))
    return max(1, min(fitting, properties["num_reads_range"][1]))


class HybridSampler(_Cloud, dimod.Sampler):
    """Leap's hybrid solver, which gives one sample a call and does not reveal its embedding."""

    service = "LeapHybridSampler"
    is_hybrid = True
    default_solver = {"supported_problem_types__contains": "bqm", "order_by": "-properties.version"}
    parameters: dict[str, list[str]] = {"time_limit": []}
    properties: dict[str, Any] = {}

    def sample(self, bqm: dimod.BinaryQuadraticModel, **options: Any) -> dimod.SampleSet:
        options = known_options(self, options)
        with self._connected() as solver:
            response = solver.sample(bqm, **options)
            response.resolve()
        times = {"qpu_s": "qpu_access_time", "service_s": "run_time"}
        info = response.info
        info["measured"] = {name: info[key] * _MICROSECOND for name, key in times.items() if key in info}
        return response
