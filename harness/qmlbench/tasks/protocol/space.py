"""Search spaces, and the candidates that a budget buys in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import isfinite, prod
from typing import Any, Self, TypeAlias

import numpy as np

from qmlbench.records.base import Scalar

Settings: TypeAlias = Mapping[str, Any]

_REFINED_SHARE = 0.4  # of the budget, at most, is kept for the neighbours of the first round's best
_LEAST_BUDGET_TO_REFINE = 8
_WORTH_OF_A_SHORTLIST = 20  # candidates of a grid, which is the largest budget of any default suite


@dataclass(frozen=True)
class Choice:
    """A setting whose values are tried as they stand.

    Parameters
    ----------
    values : sequence
        Numbers or text.

    Examples
    --------
    >>> space = {"layers": Choice([1, 5, 10]), "observable": Choice(["single", "full"])}
    """

    values: Sequence[Any]


@dataclass(frozen=True)
class LogRange:
    """A setting that is searched on a log scale.

    The range is cut into equal cells, and the middle of each is tried. The second round tries the other
    two thirds of the best cell. The budget of candidates sets the number of cells.

    Parameters
    ----------
    low, high : float
        The ends of the range, both above zero.
    weight : float
        A range with twice the weight of another gets about twice as many cells.
    integer : bool
        Whether values are rounded to whole numbers.
    include : float, optional
        A value that is always tried, in place of the nearest middle.

    Examples
    --------
    >>> LogRange(1, 1_000_000).middles(3)
    [10.0, 1000.0, 100000.0]
    """

    low: float
    high: float
    weight: float = 1.0
    integer: bool = False
    include: float | None = None

    def middles(self, cells: int) -> list[float]:
        values = self.low * (self.high / self.low) ** ((np.arange(cells) + 0.5) / cells)
        if self.include is not None:
            values[np.abs(np.log(values / self.include)).argmin()] = self.include
        return list(dict.fromkeys(self._rounded(value) for value in values))

    def beside(self, value: float, cells: int) -> list[float]:
        """The values a third of a cell below and above."""
        step = (self.high / self.low) ** (1 / (3 * cells))
        return [self._rounded(value / step), self._rounded(value * step)]

    def _rounded(self, value: float) -> float:
        # Three digits are easy to read, and the same on every machine.
        return max(1, round(value)) if self.integer else float(f"{value:.3g}")


Space: TypeAlias = Mapping[str, Choice | LogRange]
# For a user's circuit. The ZZ map needs the lower end, as it turns by about 2 pi for each feature and pair.
INPUT_SCALES = LogRange(0.03, 3.0, include=1.0)


@dataclass(frozen=True)
class Shortlist:
    """A few well-chosen candidates, which stand in for a grid of twenty.

    They are tried in order, as far as the budget goes. What a budget has over twenty is spent on `beyond`,
    which has the same settings.
    """

    candidates: Sequence[Settings]
    beyond: Space

    @classmethod
    def of(
        cls, names: Sequence[str], rows: Sequence[Sequence[Any]], beyond: Sequence[Choice | LogRange]
    ) -> Self:
        """From a table with a row for each candidate, and a column for each of `names`."""
        candidates = [dict(zip(names, row, strict=True)) for row in rows]
        return cls(candidates, dict(zip(names, beyond, strict=True)))

    def within(self, budget: int, rng: np.random.Generator) -> list[Settings]:
        wanted = list(self.candidates)
        if budget > _WORTH_OF_A_SHORTLIST:
            wanted += Grid(self.beyond, budget - _WORTH_OF_A_SHORTLIST, refine=False).first_round(rng)
        return [settings for at, settings in enumerate(wanted) if settings not in wanted[:at]][:budget]


class Grid:
    """The candidates of a space within a budget: a coarse grid, then the neighbours of its best point."""

    def __init__(self, space: Space | Shortlist, budget: int, *, refine: bool = True) -> None:
        self._shortlist = space if isinstance(space, Shortlist) else None
        if isinstance(space, Shortlist):
            space, refine = {}, False
        self._space, self._budget = space, budget
        self._ranges = {name: axis for name, axis in space.items() if isinstance(axis, LogRange)}
        self._refines = refine and budget >= _LEAST_BUDGET_TO_REFINE
        neighbours = min(3 ** len(self._ranges) - 1, int(_REFINED_SHARE * budget)) if self._refines else 0
        self._cells = self._share_cells(budget - neighbours)

    def first_round(self, rng: np.random.Generator) -> list[Settings]:
        """In order, with the last setting changing fastest. A grid over the budget gives a random part."""
        if self._shortlist:
            return self._shortlist.within(self._budget, rng)
        axes = {
            name: axis.values if isinstance(axis, Choice) else axis.middles(self._cells[name])
            for name, axis in self._space.items()
        }
        shape = [len(values) for values in axes.values()]
        size = prod(shape)
        places = range(size) if size <= self._budget else np.sort(rng.choice(size, self._budget, False))
        points = (np.unravel_index(place, shape) for place in places)
        return [{name: axes[name][at] for name, at in zip(axes, point, strict=True)} for point in points]

    def second_round(self, best: Settings, tried: Sequence[Settings]) -> list[Settings]:
        """As many untried neighbours of `best` as the budget has left, the nearest first."""
        if not self._refines:
            return []
        axes = {
            name: [best[name], *axis.beside(best[name], self._cells[name])]
            for name, axis in self._ranges.items()
        }
        around = [{**best, **dict(zip(axes, point, strict=True))} for point in product(*axes.values())]
        around.sort(key=lambda settings: sum(settings[name] != best[name] for name in axes))
        fresh: list[Settings] = []
        for settings in around:
            if settings not in tried and settings not in fresh:
                fresh.append(settings)
        return fresh[: self._budget - len(tried)]

    def _share_cells(self, points: int) -> dict[str, int]:
        """Add cells, always to the range with the fewest for its weight, while the grid fits `points`."""
        points //= prod(len(axis.values) for axis in self._space.values() if isinstance(axis, Choice))
        cells = dict.fromkeys(self._ranges, 1)
        while True:
            size = prod(cells.values())
            growable = [name for name, count in cells.items() if size // count * (count + 1) <= points]
            if not growable:
                return cells
            cells[min(growable, key=lambda name: (cells[name] + 0.5) / self._ranges[name].weight)] += 1


def ranges_tried(tried: Sequence[Settings]) -> dict[str, tuple[Scalar, ...]]:
    """Each setting, with its least and greatest value if it is a number, and otherwise with all its values.

    >>> ranges_tried([{"C": 1, "shape": "full"}, {"C": 30, "shape": "tied"}, {"C": 5, "shape": "full"}])
    {'C': (1, 30), 'shape': ('full', 'tied')}
    """
    ranges: dict[str, tuple[Scalar, ...]] = {}
    for name in tried[0]:
        values = [settings[name] for settings in tried]
        if all(type(value) in (int, float) and isfinite(value) for value in values):
            ranges[name] = tuple(dict.fromkeys([min(values), max(values)]))
        else:
            ranges[name] = tuple(dict.fromkeys(map(str, values)))
    return ranges


def edges_that_matter(
    tried: Sequence[Settings], losses: Sequence[float], best: int, least_gain: float
) -> str:
    """The numeric settings past whose range a better candidate may lie, separated by commas.

    Such a setting was chosen at an end of the values tried, and beat every other value by more than
    `least_gain`. Where the loss has levelled off, a wider range would change nothing.
    """
    edges = []
    for name, chosen in tried[best].items():
        values = [settings[name] for settings in tried]
        if not all(type(value) in (int, float) for value in values) or len(set(values)) < 2:
            continue
        nothing_lies_below = chosen == 0 or (chosen == 1 and isinstance(chosen, int))
        at_an_end = chosen == max(values) or (chosen == min(values) and not nothing_lies_below)
        runner_up = min(loss for value, loss in zip(values, losses, strict=True) if value != chosen)
        if at_an_end and runner_up - losses[best] > least_gain:
            edges.append(name)
    return ", ".join(edges)
