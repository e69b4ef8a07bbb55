"""Who is compared with whom, on each dataset and at each point of a sweep."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from qmlbench.records.base import Scalar
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.statistics.criteria import Criterion, criterion_of
from qmlbench.reporting.statistics.sides import QUANTUM_ROLES, Series, Side
from qmlbench.tasks.rules import VerdictRule
from qmlbench.tasks.suite import CONSTANT


@dataclass(frozen=True, kw_only=True, eq=False)
class Contest:
    """Every method that took part on one dataset, at one point of a sweep, under one rule."""

    criterion: Criterion
    dataset: str
    point: Mapping[str, Scalar]
    entrants: Sequence[Series]
    seeds: Sequence[int]

    def side(self, *candidates: Series) -> Side:
        return Side.picking(self.criterion, candidates, self.seeds)

    def with_role(self, *roles: str) -> list[Series]:
        return [series for series in self.entrants if series.role in roles]


@dataclass(frozen=True, kw_only=True, eq=False)
class Pairing:
    contest: Contest
    primary: bool
    quantum: Side
    baseline: Side
    strongest_rival: Side  # the one classical method with the best test score, which can only deny a win
    constant: Side
    control: Side

    @property
    def name(self) -> str:
        first, *others = self.quantum.candidates
        return best_of(first.role) if others else first.first.method


def best_of(role: str) -> str:
    """The name of a side that picks among several methods."""
    return f"best {role}"


def contests(
    suite: Mapping[str, Any], records: Sequence[TrialRecord], datasets: Mapping[str, DatasetInfo]
) -> Iterator[Contest]:
    for rule in map(VerdictRule.model_validate, suite["verdicts"]):
        for dataset, everyone in _series_by_dataset(records, rule.stage).items():
            criterion = criterion_of(rule, suite, dataset, datasets.get(dataset))
            if not any(series.takes_part(criterion) for series in everyone):
                continue
            for point in _points(everyone):
                # A method that does not depend on a key of the sweep stands at each of its values.
                here = [series for series in everyone if series.first.params.items() <= point.items()]
                entrants = [series for series in here if series.takes_part(criterion)]
                seeds = sorted({seed for series in entrants for seed in series.records})
                yield Contest(
                    criterion=criterion, dataset=dataset, point=point, entrants=entrants, seeds=seeds
                )


def pairings(suite: Mapping[str, Any], contest: Contest) -> Iterator[Pairing]:
    """The primary comparisons, and then an exploratory one for each other quantum method."""
    quantum, classical = contest.with_role(*QUANTUM_ROLES), contest.with_role("classical")
    if not quantum:
        return
    named = _named_primary(suite, quantum)
    # A method that runs classically must not win in the name of those that are truly quantum.
    primaries = [[series] for series in named] or [contest.with_role("quantum") or quantum]
    fielded = [(candidates, True) for candidates in primaries]
    fielded += [([series], False) for series in quantum if [series] not in primaries]
    baseline = contest.side(*classical).at_full_strength()
    strongest = _strongest(contest, classical)
    constant = contest.side(*(series for series in contest.entrants if series.first.method == CONSTANT))
    for candidates, primary in fielded:
        side = contest.side(*candidates)
        yield Pairing(
            contest=contest,
            primary=primary,
            quantum=side,
            baseline=baseline,
            strongest_rival=strongest,
            constant=constant,
            control=_controls(contest, side),
        )


def _series_by_dataset(records: Sequence[TrialRecord], stage: str) -> dict[str, list[Series]]:
    datasets: dict[str, dict[object, dict[int, TrialRecord]]] = defaultdict(lambda: defaultdict(dict))
    for record in records:
        if record.stage == stage:
            place = record.method, record.backend, frozenset(record.params.items())
            datasets[record.dataset][place][record.seed] = record
    return {name: [Series(by_seed) for by_seed in groups.values()] for name, groups in datasets.items()}


def _points(everyone: Sequence[Series]) -> list[dict[str, Scalar]]:
    """The distinct settings of the sweep, leaving out those that are a part of another."""
    distinct = {frozenset(series.first.params.items()): series.first.params for series in everyone}
    return [params for items, params in distinct.items() if not any(items < other for other in distinct)]


def _named_primary(suite: Mapping[str, Any], quantum: Sequence[Series]) -> list[Series]:
    """The methods that the suite names as primary, or else the user's own."""
    if names := suite.get("primary"):
        return [series for series in quantum if series.first.method in names]
    return [series for series in quantum if series.first.is_own]


def _strongest(contest: Contest, classical: Sequence[Series]) -> Side:
    sides = [side for side in map(contest.side, classical) if side.values]
    sign = contest.criterion.sign
    return max(sides, key=lambda side: sign * fmean(side.values.values()), default=contest.side())


def _controls(contest: Contest, quantum: Side) -> Side:
    """In each repeat, the control of the method that was picked, on the same backend if it ran there."""
    picks = {}
    for seed, pick in quantum.picks.items():
        named = [series for series in contest.entrants if series.first.method == pick.control]
        ran = [series.records[seed] for series in named if seed in series.records]
        if ran:
            picks[seed] = next((record for record in ran if record.backend == pick.backend), ran[0])
    return Side(contest.criterion, (), contest.seeds, picks)
