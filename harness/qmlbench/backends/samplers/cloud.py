"""D-Wave's QPUs and hybrid solver. Nothing here uses the network before the first call of `sample`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import dimod
import dwave.system
from dwave.cloud.config import load_config
from dwave.cloud.exceptions import ConfigFileError, SolverAuthenticationError, SolverNotFoundError

from qmlbench.backends.samplers.embedded import EmbeddingSampler
from qmlbench.errors import UnavailableError

_REMEDY = "Set DWAVE_API_TOKEN or run `dwave config create`. The dwave-emulated solver needs no account."
_MICROSECOND = 1e-6


def _has_token() -> bool:
    try:
        return bool(load_config().get("token"))
    except (ConfigFileError, ValueError):  # its message may quote the line that holds the token
        raise UnavailableError(f"D-Wave's configuration file or profile cannot be read. {_REMEDY}") from None


class _Cloud:
    """Holds a sampler of dwave-system: the one given, or one that is connected when first needed."""

    service: str  # the class in dwave.system

    def __init__(self, child: Any = None) -> None:
        # dwave-system may contact the service before it looks for a token, so look first.
        if child is None and not _has_token():
            raise UnavailableError(f"No D-Wave token is set up. {_REMEDY}")
        self._child = child

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            if self._child is None:
                self._child = getattr(dwave.system, self.service)()
            yield self._child
        except SolverAuthenticationError:
            raise UnavailableError(f"D-Wave refused the token. {_REMEDY}") from None
        except SolverNotFoundError:
            raise UnavailableError(f"This D-Wave account has no solver for {self.service} now.") from None

    def close(self) -> None:
        if self._child is not None:
            self._child.close()


class QpuSampler(_Cloud, EmbeddingSampler):
    """A quantum annealer. `info["measured"]["qpu_s"]` is its access time, without embedding or network."""

    service = "DWaveSampler"
    parameters: dict[str, list[str]] = {
        name: []
        for name in ("num_reads", "chain_strength", "embedding_timeout", "annealing_time", "anneal_schedule")
    }

    @cached_property
    def _working_graph(self) -> Any:
        with self._connected() as qpu:
            topology = qpu.properties["topology"]
            return dwave.system.qpu_graph(topology["type"], topology["shape"], qpu.nodelist, qpu.edgelist)

    def _graph(self, variables: int, options: dict[str, Any]) -> Any:
        return self._working_graph

    def _sample_qubits(self, bqm: dimod.BinaryQuadraticModel, **options: Any) -> dimod.SampleSet:
        with self._connected() as qpu:
            response = qpu.sample(bqm, **options)
            response.resolve()
        plain = [[0, 0], [options.get("annealing_time", qpu.properties["default_annealing_time"]), 1]]
        response.info["measured"] = {
            "chip": qpu.properties["chip_id"],
            "anneal_schedule": str(options.get("anneal_schedule", plain)),
            "qpu_s": response.info["timing"]["qpu_access_time"] * _MICROSECOND,
        }
        return response


class HybridSampler(_Cloud, dimod.Sampler):
    """Leap's hybrid solver, which gives one sample a call and does not reveal its embedding."""

    service = "LeapHybridSampler"
    parameters: dict[str, list[str]] = {"time_limit": []}
    properties: dict[str, Any] = {}

    def sample(self, bqm: dimod.BinaryQuadraticModel, **options: Any) -> dimod.SampleSet:
        with self._connected() as solver:
            response = solver.sample(bqm, **options)
            response.resolve()
        times = {"qpu_s": "qpu_access_time", "service_s": "run_time"}
        info = response.info
        info["measured"] = {name: info[key] * _MICROSECOND for name, key in times.items() if key in info}
        return response
