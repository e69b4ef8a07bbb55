"""Training by sampling the QUBO."""

from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import dimod
import numpy as np

from qmlbench.backends.samplers.reads import Reads, take_reads
from qmlbench.models.kan.polish import polish
from qmlbench.models.kan.qubo import Qubo
from qmlbench.records.base import Array


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """Decoded reads. Each is scored on its true loss, as a broken constraint makes its energy mislead."""

    points: Array
    losses: Array
    broken: Array  # constraints that each read broke
    reads: Reads
    seconds: float  # of sampling and polishing

    @property
    def best(self) -> int:
        return int(self.losses.argmin())


class Annealer:
    def __init__(
        self, qubo: Qubo, sampler: dimod.Sampler, *, polished: bool, options: Mapping[str, Any]
    ) -> None:
        self.qubo, self.sampler, self.polished, self.options = qubo, sampler, polished, options
        self._bqm = qubo.to_bqm()

    def draw(self, reads: int, sweeps: int, rng: np.random.Generator) -> Candidates:
        reduction, objective = self.qubo.reduction, self.qubo.objective
        taken = take_reads(self.sampler, self._bqm, reads=reads, sweeps=sweeps, rng=rng, options=self.options)
        started = perf_counter()
        points = reduction.encoding.decode(taken.states)
        points = polish(objective, reduction.encoding, points) if self.polished else points
        seconds = taken.seconds + perf_counter() - started
        broken = reduction.broken(taken.states)
        return Candidates(
            points=points, losses=objective.loss(points), broken=broken, reads=taken, seconds=seconds
        )
