"""Each method, as something that takes in rows and then offers better and better control points."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import dimod
import numpy as np

from qmlbench.models.kan.annealing import Annealer, Candidates
from qmlbench.models.kan.descent import Minibatches, descend, initial_points
from qmlbench.models.kan.encoding import Encoding
from qmlbench.models.kan.expansion import Expansion
from qmlbench.models.kan.moments import Moments
from qmlbench.models.kan.network import Network
from qmlbench.models.kan.objective import Objective
from qmlbench.models.kan.polish import polish
from qmlbench.models.kan.qubo import Qubo, Reduction
from qmlbench.records.base import Array
from qmlbench.tasks.annealing.problem import Rows
from qmlbench.tasks.annealing.spec import NetworkSpec

_SWEEPS_OF_OVERHEAD = 32  # about what submitting and decoding add to a read
Steps = Iterator[tuple[float, Array]]  # (work so far, control points); the last is the method's answer


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What all methods of a trial share."""

    network: Network
    spec: NetworkSpec
    rows: Rows  # all that will ever arrive, in order
    reads: int
    batch_size: int
    max_steps: int


class Compressed:
    """The loss on the rows so far."""

    def __init__(self, setting: Setting) -> None:
        self.expansion, self._rows, self._seen = Expansion.of(setting.network), setting.rows, 0
        self._moments = Moments(self.expansion.inputs, setting.network.shape[0], setting.network.shape[-1])

    def extend(self, stop: int, forgetting: float) -> Objective:
        new, self._seen = self._rows[self._seen : stop], stop
        self._moments = self._moments.forgotten(forgetting)
        self._moments.add(new.inputs, new.targets)
        return Objective(self.expansion, self._moments.means())


class Learner(ABC):
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self._compressed: Compressed | None = None

    def absorb(self, stop: int, forgetting: float) -> None:
        """All set-up for the rows up to `stop`. The weight of earlier ones is multiplied by `forgetting`."""
        self._compressed = self._compressed or Compressed(self.setting)
        self.objective = self._compressed.extend(stop, forgetting)

    @abstractmethod
    def train(self, choice: float, validation: Rows, rng: np.random.Generator) -> Steps:
        """`choice` is a value from the method's grid."""


class LeastSquares(Learner):
    def train(self, choice: float, validation: Rows, rng: np.random.Generator) -> Steps:
        yield 1, self.objective.least_squares()


class Descending(Learner):
    def __init__(self, setting: Setting, *, optimiser: str, on_moments: bool, warm: bool) -> None:
        super().__init__(setting)
        self._optimiser, self._on_moments, self._warm = optimiser, on_moments, warm
        self._stops: list[int] = []
        self._weights: list[float] = []
        self._last: Array | None = None

    def absorb(self, stop: int, forgetting: float) -> None:
        self._stops = [*self._stops, stop]
        self._weights = [*(weight * forgetting for weight in self._weights), 1.0]
        if self._on_moments:
            super().absorb(stop, forgetting)

    def train(self, choice: float, validation: Rows, rng: np.random.Generator) -> Steps:
        setting, network = self.setting, self.setting.network
        batches = Minibatches(
            inputs=setting.rows.inputs,
            targets=setting.rows.targets,
            size=setting.batch_size,
            stops=self._stops,
            weights=self._weights,
        )
        start = self._last if self._warm and self._last is not None else initial_points(network, rng)
        yield 0, start
        for steps, points in descend(
            network,
            self.objective if self._on_moments else batches,
            start,
            optimiser=self._optimiser,
            rate=choice,
            max_steps=setting.max_steps,
            validation_loss=lambda points: validation.error(network.forward(points, validation.inputs)),
            rng=rng,
        ):
            self._last = points
            yield steps, points


class Quantised(Learner):
    """Takes reads in batches that double, so that an early success shows early."""

    def __init__(self, setting: Setting, first_batch: int) -> None:
        super().__init__(setting)
        self.encoding = Encoding.of(
            setting.network, setting.spec.bits, setting.spec.bound, setting.spec.signed
        )
        self._first_batch = first_batch

    @abstractmethod
    def _draw(self, reads: int, choice: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Control points and their losses."""

    def train(self, choice: float, validation: Rows, rng: np.random.Generator) -> Steps:
        done, best, lowest = 0, np.empty(0), np.inf
        while done < self.setting.reads:
            reads = min(max(done, self._first_batch), self.setting.reads - done)
            points, losses = self._draw(reads, choice, rng)
            if losses.min() < lowest:
                best, lowest = points[losses.argmin()], losses.min()
            done += reads
            yield done * (choice + _SWEEPS_OF_OVERHEAD), best


class RandomPolished(Quantised):
    def _draw(self, reads: int, choice: float, rng: np.random.Generator) -> tuple[Array, Array]:
        states = rng.integers(2, size=(reads, len(self.encoding.weights)))
        points = polish(self.objective, self.encoding, self.encoding.decode(states))
        return points, self.objective.loss(points)


class Annealed(Quantised):
    def __init__(
        self,
        setting: Setting,
        first_batch: int,
        *,
        sampler: dimod.Sampler,
        polished: bool,
        options: Mapping[str, Any],
    ) -> None:
        # A solver that cannot be asked for a number of reads is called once.
        super().__init__(setting, first_batch if "num_reads" in sampler.parameters else setting.reads)
        self._sampler, self._polished, self._options = sampler, polished, options
        self._reduction: Reduction | None = None
        self.drawn: list[Candidates] = []

    def absorb(self, stop: int, forgetting: float) -> None:
        super().absorb(stop, forgetting)
        self._reduction = self._reduction or Reduction(self.objective.expansion, self.encoding)
        self.qubo = Qubo(self._reduction, self.objective, self.setting.spec.penalty)
        self._annealer = Annealer(self.qubo, self._sampler, polished=self._polished, options=self._options)
        self.drawn = []

    def _draw(self, reads: int, choice: float, rng: np.random.Generator) -> tuple[Array, Array]:
        self.drawn.append(self._annealer.draw(reads, int(choice), rng))
        return self.drawn[-1].points, self.drawn[-1].losses
