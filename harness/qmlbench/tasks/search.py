"""The one search. It tries a grid and the neighbours of its best point, and keeps the lowest loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from qmlbench.backends.ledger import charge
from qmlbench.records.base import Scalar
from qmlbench.tasks.protocol.space import Grid, Settings, edges_that_matter, ranges_tried

ResultT = TypeVar("ResultT")
_TIE = 1e-7  # far above rounding, which would otherwise choose between equivalent settings


class Scored(NamedTuple, Generic[ResultT]):
    settings: Settings
    loss: float
    tie_break: float  # decides among equal losses, and the lowest wins too
    result: ResultT


@dataclass(frozen=True)
class Searched(Generic[ResultT]):
    best: Scored[ResultT]
    scored: Sequence[Scored[ResultT]]
    tried: Sequence[Settings]  # with those that failed
    edges: str  # the settings whose range may have been too narrow

    @property
    def ranges(self) -> dict[str, tuple[Scalar, ...]]:
        return ranges_tried(self.tried)


def search(
    grid: Grid,
    first_round: Sequence[Settings],
    score: Callable[[Sequence[Settings]], list[Scored[ResultT]]],
    least_gain: float,
) -> Searched[ResultT]:
    """`score` takes a whole round, so that it can share work, and leaves out the candidates that fail.

    A setting is at an edge of its grid if it beat all other values by more than `least_gain`.
    """
    charge(candidates=len(first_round))
    scored = score(first_round)
    if not scored:
        raise ArithmeticError(f"none of the {len(first_round)} candidates gave finite outputs")
    if neighbours := grid.second_round(scored[_best(scored)].settings, first_round):
        charge(candidates=len(neighbours))
        scored += score(neighbours)
    best = _best(scored)
    edges = edges_that_matter(
        [each.settings for each in scored], [each.loss for each in scored], best, least_gain
    )
    return Searched(scored[best], scored, [*first_round, *neighbours], edges)


def _best(scored: Sequence[Scored[ResultT]]) -> int:
    """The lowest loss, then the lowest tie-break, then the first."""
    tied = np.arange(len(scored))
    for values in ([each.loss for each in scored], [each.tie_break for each in scored]):
        remaining = np.array(values)[tied]
        lowest = remaining.min()
        tied = tied[remaining <= lowest + _TIE * min(1.0, abs(lowest) * 100)]
    return int(tied[0])
