"""Times, compared only between like machines and threads."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.drift.findings import Alert, Pair, Place, Timing
from qmlbench.reporting.statistics.paired import ALPHA, PairedDifference
from qmlbench.reporting.stored import StoredRun

# An interval over one run's trials cannot see the load on the machine, which this margin allows for.
MARGIN = 1.3
_SHORTEST_MOVE = 0.02  # seconds over all of a method's trials; one pause of the process can cost less


def on_like_machines(pairs: Sequence[Pair], base: StoredRun, new: StoredRun) -> list[Pair]:
    def conditions(run: StoredRun, record: TrialRecord) -> object:
        environment = run.workers.get(record.worker, run.manifest.environment)
        return environment.machine, environment.threads

    return [pair for pair in pairs if conditions(base, pair.base) == conditions(new, pair.new)]


def timings(pairs: Sequence[Pair]) -> list[Timing]:
    """Each suite's wall time, then each time of each method. The intervals hold together at 95%."""
    suites: dict[tuple[Place, str], list[tuple[float, float]]] = defaultdict(list)
    methods: dict[tuple[Place, str], list[tuple[float, float]]] = defaultdict(list)
    for pair in pairs:
        for name, was in pair.base.metrics.items():
            now = pair.new.metrics.get(name)
            # Compiling depends on what was cached, and on which trial a worker met first.
            if not name.endswith("_s") or name == "compile_s" or name in pair.new.uncompared:
                continue
            if (
                isinstance(was, float)
                and isinstance(now, float)
                and 0 < was < math.inf
                and 0 < now < math.inf
            ):
                methods[pair.place, name].append((was, now))
                if name == "wall_s":
                    suites[Place(pair.new.suite), name].append((was, now))
    groups = suites | methods
    return [_timing(place, name, times, ALPHA / len(groups)) for (place, name), times in groups.items()]


def _timing(place: Place, name: str, times: list[tuple[float, float]], alpha: float) -> Timing:
    base, new = np.transpose(times)
    logs = PairedDifference.of(np.log(new / base), step=1e-5)  # times are stored to five digits
    low, high = (math.exp(end) if end < 700 else math.inf for end in logs.interval(alpha))
    return Timing(
        place=place,
        quantity=name,
        trials=len(times),
        base=float(base.sum()),
        new=float(new.sum()),
        ratio=math.exp(logs.mean),
        low=low,
        high=high,
        moved=(low > MARGIN or high < 1 / MARGIN) and float(abs(new - base).sum()) > _SHORTEST_MOVE,
    )


def timing_alert(timing: Timing) -> Alert:
    return Alert(
        kind="timing",
        place=timing.place,
        trial=f"{timing.place.label}, {timing.trials} trials",
        quantity=timing.quantity,
        base=timing.base,
        new=timing.new,
        tolerance=MARGIN,
        detail=f"{timing.ratio:.2f} times as long ({timing.low:.2f} to {timing.high:.2f})",
    )
