"""Times, compared for each backend and each method, and only between like machines and threads."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from qmlbench.records.base import Array
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.drift.findings import Alert, Pair, Place, Timing
from qmlbench.reporting.statistics.paired import ALPHA, PairedDifference
from qmlbench.reporting.stored import StoredRun
from qmlbench.tasks.context import CLASSICAL_BACKEND, OWN_BACKEND

# Even CPU time rises when other work shares a core or its caches. An interval over one run's trials
# cannot see that, so this margin allows for it.
MARGIN = 1.3
_SHORTEST_MOVE = 0.02  # seconds over all of a method's trials; one pause of the process can cost less
# Below this share of wall time in both runs, a process was waiting for a service or for another process.
_LEAST_CPU_SHARE = 0.1


def runs_elsewhere(backend: str) -> bool:
    """Whether this is a GPU or a service, whose work our CPU time leaves out."""
    return re.fullmatch(r"cupy|cudaq:nvidia.*|dwave|dwave-hybrid", backend) is not None


def on_like_machines(pairs: Sequence[Pair], base: StoredRun, new: StoredRun) -> list[Pair]:
    def conditions(run: StoredRun, record: TrialRecord) -> object:
        environment = run.workers.get(record.worker, run.manifest.environment)
        return environment.machine, environment.threads

    return [pair for pair in pairs if conditions(base, pair.base) == conditions(new, pair.new)]


def timings(pairs: Sequence[Pair]) -> list[Timing]:
    """The times of each backend in each suite, then of each method. The intervals hold together at 95%."""
    backends: dict[Place, list[Pair]] = defaultdict(list)
    methods: dict[Place, list[Pair]] = defaultdict(list)
    for pair in pairs:
        place = pair.place._replace(backend=_backend(pair.new))
        backends[Place(place.suite, backend=place.backend)].append(pair)
        methods[place].append(pair)
    # The two families get half of the level each, so that many methods cost the backends no power.
    return [*_family(backends), *_family(methods)]


def _backend(record: TrialRecord) -> str:
    """A user's estimator chooses its own, which shows only as it runs."""
    if record.backend in (CLASSICAL_BACKEND, OWN_BACKEND) and len(record.conditions.backends) == 1:
        return record.conditions.backends[0]
    return record.backend


def _family(groups: dict[Place, list[Pair]]) -> Iterator[Timing]:
    for place, pairs in groups.items():
        clock = _clock(place.backend, pairs)
        base, new = _seconds(pairs, clock)
        if not len(base):
            continue
        logs = _trimmed_mean(np.log(new / base))
        low, high = logs.ratio_interval(ALPHA / 2 / len(groups))
        yield Timing(
            place=place,
            quantity=clock,
            trials=len(base),
            base=float(base.sum()),
            new=float(new.sum()),
            ratio=math.exp(logs.mean),
            low=low,
            high=high,
            moved=(low > MARGIN or high < 1 / MARGIN) and float(abs(new - base).sum()) > _SHORTEST_MOVE,
        )


def _clock(backend: str, pairs: Sequence[Pair]) -> str:
    """CPU time, which other work on the machine hardly moves, wherever it covers the work."""
    cpu, wall = (_seconds(pairs, clock).sum(axis=1) for clock in ("cpu_s", "wall_s"))
    is_covered = (cpu > _LEAST_CPU_SHARE * wall).any()  # never for a run that recorded no CPU time
    return "cpu_s" if is_covered and not runs_elsewhere(backend) else "wall_s"


def _seconds(pairs: Sequence[Pair], clock: str) -> Array:
    """(2, trials): the base's and the new times, of the trials that have both."""
    both = ([pair.base.metrics.get(clock), pair.new.metrics.get(clock)] for pair in pairs)
    timed = [times for times in both if all(isinstance(t, float) and 0 < t < math.inf for t in times)]
    return np.array(timed).reshape(-1, 2).T


def _trimmed_mean(values: Array) -> PairedDifference:
    """Less a tenth at each end (Tukey and McLaughlin), since a worker's first trial pays for its imports."""
    cut = len(values) // 10
    kept = np.sort(values)[cut : len(values) - cut]
    winsorised = PairedDifference.of(np.clip(values, kept[0], kept[-1]), step=1e-5)  # times have five digits
    error = winsorised.error * len(values) / len(kept)
    return PairedDifference(mean=float(kept.mean()), error=error, freedom=len(kept) - 1, repeats=len(kept))


def timing_alert(timing: Timing) -> Alert:
    return Alert(
        kind="timing",
        place=timing.place,
        trial=f"{timing.place.label}, {timing.trials} trials",
        trials=timing.trials,
        quantity=timing.quantity,
        base=timing.base,
        new=timing.new,
        tolerance=MARGIN,
        detail=f"{timing.ratio:.2f} times as long ({timing.low:.2f} to {timing.high:.2f})",
    )
