"""The one trainer: Adam on batches until the loss stops moving, for any number of fits at once."""

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from qmlbench.backends.program import Seed
from qmlbench.backends.threads import in_parallel, thread_count
from qmlbench.models.variational.descent import Descent
from qmlbench.models.variational.kernels import adam
from qmlbench.models.variational.kernels.adam import Adam
from qmlbench.models.variational.network import Network
from qmlbench.records.base import Array

Batches: TypeAlias = Callable[[int], Array]  # the next so many, as row numbers: (steps, examples, members)


class Engine(ABC):
    """A way to run a network's circuit."""

    network: Network
    is_threadsafe = False

    @abstractmethod
    def outputs(self, weights: Array, table: Array, examples: Array, seed: Seed = None) -> Array:
        """(examples, outputs). `examples` holds row numbers of `table`, (examples, members)."""

    @abstractmethod
    def begin(self, fits: Sequence["Fit"], threads: int) -> Callable[[], None]:
        """Get ready for one group of fits, on up to so many threads. Returns what takes their next steps."""

    def team_of(self, fit: "Fit") -> Hashable:
        """Fits with equal groups take each step together."""
        return fit

    def charge_steps(self, steps: int, examples: int) -> None:  # noqa: B027
        """Charge the ledger for steps just taken, if taking them did not."""


class Fit(Descent):
    """One vector of weights on its way down a network's loss.

    Parameters
    ----------
    engine : Engine
        Runs the network.
    table : array of shape (rows, columns)
        The data, from `Network.table`.
    weights : array of shape (weights,)
        Where to start.
    batches : callable
        Gives the row numbers of the next steps' examples.
    rate, decay : float or array of shape (weights,)
        As for `Descent`.
    seed : int or Generator
        For shots and SPSA.
    """

    def __init__(
        self,
        engine: Engine,
        table: Array,
        weights: Array,
        batches: Batches,
        *,
        batch_size: int,
        max_steps: int,
        rate: ArrayLike,
        decay: ArrayLike = 0.0,
        optimiser: Adam = Adam(),  # noqa: B008
        seed: Seed = None,
    ) -> None:
        super().__init__(weights, optimiser, rate, decay)
        self.engine, self.table, self.batches = engine, table, batches
        self.batch_size, self.max_steps = batch_size, max_steps
        self.rng = np.random.default_rng(seed)

    @property
    def is_finished(self) -> bool:
        return self.status != adam.RUNNING or self.steps >= self.max_steps

    def next_batches(self, most: int) -> Array:
        """Draw up to so many batches, and make room for their losses."""
        count = min(most, self.max_steps - self.steps)
        self.make_room(count)
        return np.ascontiguousarray(self.batches(count), np.int64)


def train(fits: Sequence[Fit]) -> None:
    """Finish every fit: a group on each thread, or a lone one on all."""
    groups = defaultdict(list)
    for fit in fits:
        groups[fit.engine.team_of(fit)].append(fit)
    waiting = deque(groups.values())
    running: list[tuple[list[Fit], Callable[[], None]]] = []
    threads = thread_count() if all(fit.engine.is_threadsafe for fit in fits) else 1

    def advance(first: int, last: int) -> None:
        for _, take_steps in running[first:last]:
            take_steps()

    while waiting or running:
        while waiting and len(running) < threads:
            group = waiting.popleft()
            running.append((group, group[0].engine.begin(group, threads if len(groups) == 1 else 1)))
        steps_before = {fit: fit.steps for group, _ in running for fit in group}
        in_parallel(advance, len(running))
        for fit, before in steps_before.items():
            fit.engine.charge_steps(fit.steps - before, fit.batch_size)
        running[:] = [each for each in running if not all(fit.is_finished for fit in each[0])]
