"""Ways to train one network. Each takes in rows, and then offers better and better control points."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import dimod
import numpy as np

from qmlbench.models.kan.annealing import Annealer, Candidates
from qmlbench.models.kan.descent import Minibatches, descend, initial_points
from qmlbench.models.kan.encoding import Encoding
from qmlbench.models.kan.network import BezierNetwork
from qmlbench.models.kan.objective import Objective
from qmlbench.models.kan.polish import polish
from qmlbench.models.kan.qubo import Qubo, Reduction
from qmlbench.models.kan.stream import CompressedStream, Examples
from qmlbench.records.base import Array

FIRST_BATCH = 8  # reads
# Work with reads is counted in sweeps. These are about what submitting and decoding add to a read, and how
# many rows are compressed in the time of one sweep.
_SWEEPS_OF_OVERHEAD, _ROWS_PER_SWEEP = 32, 4
Steps = Iterator[tuple[float, Array]]  # (work so far, control points); the last is the learner's answer


@dataclass(frozen=True, kw_only=True)
class Training:
    """What all learners in a comparison share."""

    network: BezierNetwork
    encoding: Encoding
    penalty: float | None = None
    rows: Examples  # all that will ever arrive, in the order of arrival, which must be random
    sample_rows: int  # a learner that compresses rows starts with this many
    reads: int
    batch_size: int
    max_steps: int


class Learner(ABC):
    """Compression starts with a sample, so no learner has to read all rows before it can offer a model."""

    def __init__(self, training: Training) -> None:
        self.training = training
        self._stream: CompressedStream | None = None

    def absorb(self, stop: int, forgetting: float) -> None:
        """Set up for the rows up to `stop`. The weight of earlier ones is multiplied by `forgetting`."""
        self._stream = self._stream or CompressedStream(self.training.network, self.training.rows)
        self._sample_sizes = self._stream.advance(stop, forgetting, self.training.sample_rows)
        self._compress(self._sample_sizes[0])

    @abstractmethod
    def train(self, choice: float, validation: Examples, rng: np.random.Generator) -> Steps:
        """`choice` is the learner's one setting: sweeps, or a learning rate. It ends on all the rows."""

    def _compress(self, rows: int) -> None:
        assert self._stream is not None
        self.objective, self._sampled = self._stream.objective(rows), rows

    def _growing_objectives(self) -> Iterator[Objective]:
        yield self.objective
        for rows in self._sample_sizes[1:]:
            self._compress(rows)
            yield self.objective


class LeastSquares(Learner):
    def train(self, choice: float, validation: Examples, rng: np.random.Generator) -> Steps:
        for objective in self._growing_objectives():
            yield self._sampled, objective.least_squares()


class Descending(Learner):
    """Gradient descent on minibatches or on compressed rows. A `warm` one retrains from its last answer."""

    def __init__(
        self, training: Training, *, optimiser: str, compressed: bool = False, warm: bool = False
    ) -> None:
        super().__init__(training)
        self._optimiser, self._compressed, self._warm = optimiser, compressed, warm
        self._stops: list[int] = []
        self._weights: list[float] = []
        self._last: Array | None = None

    def absorb(self, stop: int, forgetting: float) -> None:
        self._stops = [*self._stops, stop]
        self._weights = [*(weight * forgetting for weight in self._weights), 1.0]
        if self._compressed:
            super().absorb(stop, forgetting)

    def train(self, choice: float, validation: Examples, rng: np.random.Generator) -> Steps:
        training, network = self.training, self.training.network
        batches = Minibatches(
            inputs=training.rows.inputs,
            targets=training.rows.targets,
            size=training.batch_size,
            stops=self._stops,
            weights=self._weights,
        )
        if self._last is None or not self._warm:
            self._last = initial_points(network, rng)
        yield 0, self._last
        done = 0
        for data in self._growing_objectives() if self._compressed else [batches]:
            for steps, points in descend(
                network,
                data,
                self._last,
                optimiser=self._optimiser,
                rate=choice,
                max_steps=training.max_steps,
                validation_loss=lambda points: validation.error(network.forward(points, validation.inputs)),
                rng=rng,
            ):
                self._last = points
                yield done + steps, points
            done += steps


class _Reading(Learner):
    """Takes reads in batches that double, so that an early success shows early.

    Each batch has a larger sample of the rows than the one before, and the last batch has them all.
    """

    def __init__(self, training: Training, first_batch: int = FIRST_BATCH) -> None:
        super().__init__(training)
        self._first_batch = first_batch

    @abstractmethod
    def _draw(self, reads: int, choice: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Control points and their losses."""

    def train(self, choice: float, validation: Examples, rng: np.random.Generator) -> Steps:
        done, best, sizes = 0, None, iter(self._sample_sizes)
        while done < self.training.reads:
            reads = min(max(done, self._first_batch), self.training.reads - done)
            done += reads
            rows = self._sample_sizes[-1] if done == self.training.reads else next(sizes, self._sampled)
            if rows != self._sampled:
                self._compress(rows)
            points, losses = self._draw(reads, choice, rng)
            if best is None or losses.min() < self.objective.loss(best):
                best = points[losses.argmin()]
            yield done * (choice + _SWEEPS_OF_OVERHEAD) + rows / _ROWS_PER_SWEEP, best


class RandomPolished(_Reading):
    def _draw(self, reads: int, choice: float, rng: np.random.Generator) -> tuple[Array, Array]:
        encoding = self.training.encoding
        states = rng.integers(2, size=(reads, len(encoding.weights)))
        points = polish(self.objective, encoding, encoding.decode(states))
        return points, self.objective.loss(points)


class Annealed(_Reading):
    """`drawn` holds the batches of reads since it last took in rows, and `qubo` is that of the last batch."""

    def __init__(
        self,
        training: Training,
        first_batch: int = FIRST_BATCH,
        *,
        sampler: dimod.Sampler,
        polished: bool,
        options: Mapping[str, Any],
    ) -> None:
        # A solver that cannot be asked for a number of reads is called once.
        super().__init__(training, first_batch if "num_reads" in sampler.parameters else training.reads)
        self._sampler, self._polished, self._options = sampler, polished, options
        self._reduction: Reduction | None = None
        self.drawn: list[Candidates] = []

    def absorb(self, stop: int, forgetting: float) -> None:
        super().absorb(stop, forgetting)
        self.drawn = []

    def _compress(self, rows: int) -> None:
        super()._compress(rows)
        self._reduction = self._reduction or Reduction(self.objective.expansion, self.training.encoding)
        self.qubo = Qubo(self._reduction, self.objective, self.training.penalty)
        self._annealer = Annealer(self.qubo, self._sampler, polished=self._polished, options=self._options)

    def _draw(self, reads: int, choice: float, rng: np.random.Generator) -> tuple[Array, Array]:
        self.drawn.append(self._annealer.draw(reads, int(choice), rng))
        return self.drawn[-1].points, self.drawn[-1].losses
