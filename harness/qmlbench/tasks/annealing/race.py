"""The clock and the judge: when does a method first reach the loss target?"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qmlbench.backends.ledger import charge, unrecorded
from qmlbench.models.kan.objective import Objective
from qmlbench.records.base import Array
from qmlbench.tasks.annealing.learners import Learner, Setting
from qmlbench.tasks.annealing.methods import Method
from qmlbench.tasks.annealing.problem import Rows
from qmlbench.tasks.annealing.spec import AnnealingSuite
from qmlbench.tasks.task import Context


@dataclass(frozen=True, kw_only=True)
class Round:
    """The rows up to `stop`, and the training loss that every method is to reach on them."""

    stop: int
    forgetting: float
    validation: Rows
    objective: Objective
    target: float


def loss_target(objective: Objective, slack: float) -> float:
    """All but `slack` of the way from the best constant to the floor. No method has a say in it."""
    floor, variance = objective.floor(), objective.variance()
    return floor + slack * (variance - floor) + 1e-12 * objective.matrix[0, 0]  # and room for rounding


@dataclass(frozen=True, kw_only=True)
class Trace:
    setup_s: float
    seconds: Array  # since the start, set-up included
    work: Array
    losses: Array
    points: Array  # the method's answer
    target: float

    @property
    def reached(self) -> bool:
        return bool((self.losses <= self.target).any())

    def at_target(self, values: Array) -> float:
        return float(values[(self.losses <= self.target).argmax()]) if self.reached else np.inf

    @property
    def time_to_loss(self) -> float:
        return self.at_target(self.seconds)


def race(
    context: Context[AnnealingSuite],
    learner: Learner,
    choice: float,
    round_: Round,
    *,
    to_beat: float | None = None,
) -> Trace:
    """Run to the method's own end, with the clock running.

    A pilot has work `to_beat`. It stops at the target, or once it has done that much.
    """
    with unrecorded():
        rng = context.rng("measured" if to_beat is None else "pilot", round_.stop)
    started = context.ledger.seconds
    learner.absorb(round_.stop, round_.forgetting)
    setup_s, history = context.ledger.seconds - started, []
    for work, points in learner.train(choice, round_.validation, rng):
        now = context.ledger.seconds - started
        with unrecorded():
            history.append((now, work, float(round_.objective.loss(points))))
        if to_beat is not None and (history[-1][2] <= round_.target or work >= to_beat):
            break
    seconds, works, losses = np.array(history).T
    return Trace(
        setup_s=setup_s, seconds=seconds, work=works, losses=losses, points=points, target=round_.target
    )


def tune(
    context: Context[AnnealingSuite], method: Method, setting: Setting, round_: Round
) -> tuple[float, dict[str, Any]]:
    """The choice whose pilot run reaches the target in the least work, or else ends at the lowest loss.

    Work is a count, so the clock has no say, and the run that is reported has a fresh random stream.
    """
    charge(candidates=len(method.grid))
    if len(method.grid) == 1:
        return method.grid[0], {"tuning_s": 0.0} | ({method.tuned: method.grid[0]} if method.tuned else {})
    started = context.ledger.seconds
    pilots: list[Trace] = []
    ranks = [(np.inf, np.inf)]
    for choice in method.grid:
        pilots.append(race(context, method.make(setting), choice, round_, to_beat=min(ranks)[0]))
        ranks.append((pilots[-1].at_target(pilots[-1].work), pilots[-1].losses[-1]))
    place = ranks.index(min(ranks[1:]), 1) - 1
    return method.grid[place], {
        str(method.tuned): method.grid[place],
        "at_grid_edge": method.tuned if place in (0, len(pilots) - 1) else "",
        "tuning_s": context.ledger.seconds - started,
        "pilot_time_to_loss_s": pilots[place].time_to_loss,
    }
