"""The results as Markdown: warm times with the verdict, then first calls, memory and agreement."""

from collections.abc import Callable
from math import isfinite

from bench.peers.timing import Timing
from bench.peers.workload import OURS, Case

Result = tuple[Case, dict[str, Timing]]

SINGLE_PRECISION_TOLERANCE = 1e-4
FLOOR_ALLOWANCE = 1.5  # a case with a floor also meets its target when it comes this close to the floor


def disagrees(case: Case, name: str, timing: Timing) -> bool:
    tolerance = SINGLE_PRECISION_TOLERANCE if name in case.single_precision else case.tolerance
    return timing.difference is not None and not timing.difference <= tolerance


def verdict(case: Case, timings: dict[str, Timing]) -> list[str]:
    """The fastest peer whose result agrees with ours, our speed-up over it, and whether that is on target."""
    ours = timings[OURS].warm_s
    peers = {
        name: case.limit_s if timing.stopped and not isfinite(timing.warm_s) else timing.warm_s
        for name, timing in timings.items()
        if name != OURS
        and name in case.entrants
        and not (timing.failed or timing.unknown or disagrees(case, name, timing))
    }
    if not peers or not isfinite(ours):
        return ["", "", "not measured"]
    fastest = min(peers, key=peers.__getitem__)
    speed_up = peers[fastest] / ours
    is_bound = not isfinite(timings[fastest].warm_s)
    shortfall = "undecided" if is_bound else "**missed**"
    met = f"{case.target:g}x: {'met' if speed_up >= case.target else shortfall}"
    floors = [timings[name].warm_s for name in case.floors if name in timings]
    if floors and speed_up < case.target and isfinite(min(floors)):
        near = ours / min(floors)
        met = f"{near:.2f}x the floor: met" if near <= FLOOR_ALLOWANCE else f"{met}, {near:.2f}x the floor"
    met += "".join(f" without {name}" for name, timing in timings.items() if timing.unknown)
    return [fastest, f"{'over ' * is_bound}{speed_up:.1f}x", met]


def render(title: str, results: list[Result]) -> str:
    names = list(dict.fromkeys(name for _, timings in results for name in timings))
    single = {name for case, _ in results for name in case.single_precision}
    header = [name + " (single precision)" * (name in single) for name in names]

    def cells(result: Result, show: Callable[[Case, str, Timing], str]) -> list[str]:
        case, timings = result
        return [case.name, *(show(case, name, timings[name]) if name in timings else "" for name in names)]

    warm = [cells(result, _warm) + verdict(*result) for result in results]
    parts = [f"### {title}", _table(["Warm, ms", *header, "Fastest peer", "Speed-up", "Target"], warm)]
    for heading, show in {
        "First call, ms": _first,
        "Peak memory, MB": _peak,
        "Difference": _difference,
    }.items():
        parts.append(_table([heading, *header], [cells(result, show) for result in results]))
    notes = [
        f"- {case.name}, {name}: {t.note}" for case, each in results for name, t in each.items() if t.note
    ]
    return "\n\n".join([*parts, "\n".join(notes)]).rstrip() + "\n"


def _warm(case: Case, name: str, timing: Timing) -> str:
    if timing.failed:
        return "failed"
    if timing.unknown:
        return "no first result"
    if timing.stopped and not isfinite(timing.warm_s):
        return f"stopped at {_figure(1e3 * case.limit_s)}"
    return _figure(1e3 * timing.warm_s) + " (**wrong**)" * disagrees(case, name, timing)


def _first(case: Case, name: str, timing: Timing) -> str:
    return _figure(1e3 * timing.first_s) if isfinite(timing.first_s) else ""


def _peak(case: Case, name: str, timing: Timing) -> str:
    return f"{timing.peak_bytes / 1e6:,.0f}" if isfinite(timing.first_s) else ""


def _difference(case: Case, name: str, timing: Timing) -> str:
    return "" if timing.difference is None else f"{timing.difference:.0e}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])
