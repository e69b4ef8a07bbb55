"""Each metric and time across several runs, and where it stepped."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from qmlbench.errors import InputError
from qmlbench.records.base import Array
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting import style
from qmlbench.reporting.blocks import Block, Figure, Heading, Table, Text
from qmlbench.reporting.drift.compare import compare
from qmlbench.reporting.drift.findings import Alert, Place
from qmlbench.reporting.drift.formats import alert_cells, worst_alerts
from qmlbench.reporting.drift.inputs import environment_changes
from qmlbench.reporting.drift.timing import timing_alert
from qmlbench.reporting.stored import StoredRun

if TYPE_CHECKING:
    import matplotlib.figure

_COLUMNS, _PANELS = 4, 16
_Lines: TypeAlias = dict[Place, Array]  # each method's mean of one metric, in each run
_Steps: TypeAlias = dict[int, list[Alert]]  # by the number of the run that differs from the one before it


def trend_blocks(runs: Sequence[StoredRun]) -> Iterator[Block]:
    """The runs are taken in the order given. A step is whatever `compare` would raise an alert for."""
    suites = dict.fromkeys(suite for run in runs for suite in run.manifest.suites)
    numbered = {
        suite: {n: run for n, run in enumerate(runs, 1) if suite in run.manifest.suites} for suite in suites
    }
    metrics = {suite: _lines(suite, holders) for suite, holders in numbered.items() if len(holders) > 1}
    if not any(metrics.values()):
        raise InputError("No trial has a result in two of these runs, so there is no trend to draw.")
    yield _runs_table(runs)
    if lone := [suite for suite in suites if suite not in metrics]:
        yield Text(f"In one run only, and so not drawn: {', '.join(lone)}.")
    found: dict[tuple[int, int], list[Alert]] = {}
    for suite, lines in metrics.items():
        steps: _Steps = {}
        for earlier, later in pairwise(numbered[suite]):
            if (earlier, later) not in found:
                found[earlier, later] = _alerts(runs[earlier - 1], runs[later - 1])
            steps[later] = [alert for alert in found[earlier, later] if alert.place.suite == suite]
        yield Heading(f"Suite {suite}")
        yield _steps_table(suite, steps) if any(steps.values()) else Text("Nothing stepped.")
        yield from _figures(suite, list(numbered[suite]), lines, steps)


def _alerts(earlier: StoredRun, later: StoredRun) -> list[Alert]:
    with suppress(InputError):  # runs with no trial in common have no step between them
        comparison = compare(earlier, later, partial=True)
        return comparison.alerts + [timing_alert(timing) for timing in comparison.timings if timing.moved]
    return []


def _runs_table(runs: Sequence[StoredRun]) -> Table:
    changes = ["", *("; ".join(environment_changes(*pair)) or "none" for pair in pairwise(runs))]
    rows = [
        (number, str(run.path), run.manifest.started, run.manifest.environment.commit, change)
        for number, (run, change) in enumerate(zip(runs, changes, strict=True), 1)
    ]
    columns = ["run", "folder", "started", "commit", "changes of code or machine"]
    return Table(name="runs", caption="The runs", frame=pd.DataFrame(rows, columns=columns))


def _steps_table(suite: str, steps: _Steps) -> Table:
    rows = [
        (number, *alert_cells(alert), alert.trial, remark)
        for number, alerts in steps.items()
        for alert, remark in worst_alerts(alerts)
    ]
    columns = ["run", "quantity", "before", "after", "tolerance", "trial", "remark"]
    return Table(name=f"{suite}-steps", caption="Steps", frame=pd.DataFrame(rows, columns=columns))


def _lines(suite: str, runs: dict[int, StoredRun]) -> dict[str, _Lines]:
    """Means over trials that all the runs share, so that more or fewer repeats do not look like a step."""
    values: dict[tuple[str, Place], dict[str, Array]] = defaultdict(dict)
    for column, run in enumerate(runs.values()):
        for record in (record for record in run.records if record.suite == suite):
            key, place = record.key, Place.of(record)
            for name, value in _numbers(record):
                trials = values[name, place]
                if key not in trials:
                    trials[key] = np.full(len(runs), np.nan)
                trials[key][column] = value
    metrics: dict[str, _Lines] = defaultdict(dict)
    for (name, place), trials in values.items():
        table = np.array(list(trials.values()))
        held = ~np.isnan(table).all(axis=0)
        shared = table[~np.isnan(table[:, held]).any(axis=1)]
        if held.sum() > 1 and len(shared):
            metrics[name][place] = shared.mean(axis=0)
    return metrics


def _numbers(record: TrialRecord) -> Iterator[tuple[str, float]]:
    for name, value in record.metrics.items():
        is_setting = isinstance(value, bool) or name.endswith(("_rows", "tolerance"))
        if isinstance(value, int | float) and abs(value) < np.inf and not is_setting:
            yield name, float(value)


def _figures(suite: str, numbers: list[int], metrics: dict[str, _Lines], steps: _Steps) -> Iterator[Figure]:
    marks: dict[str, set[tuple[Place, int]]] = defaultdict(set)
    for number, alerts in steps.items():
        for alert in alerts:
            marks[alert.quantity].add((alert.place, number))
    names = sorted(metrics, key=lambda name: (not marks[name], name.endswith("_s"), name))
    methods = dict.fromkeys(place.method for lines in metrics.values() for place in lines)
    looks = {
        method: {"color": colour, "marker": style.MARKERS[at // len(style.PALETTE) % len(style.MARKERS)]}
        for at, (method, colour) in enumerate(style.colours(methods).items())
    }
    for start in range(0, len(names), _PANELS):
        panels = [(name, metrics[name], marks[name]) for name in names[start : start + _PANELS]]
        rows = -(-len(panels) // _COLUMNS)
        yield Figure(
            name=f"{suite}-trend-{start // _PANELS + 1}",
            caption=f"Suite {suite}, by run. Each line is a method's mean over the trials that all share. "
            "A diamond marks a step, which may be too small to see. A move without one is within chance or "
            "tolerance, has too few trials to test, or is a time on another machine.",
            draw=partial(_draw, numbers, panels, rows, looks),
            size=(8.0, 0.3 + 1.55 * rows + 0.2 * -(-len(looks) // _COLUMNS)),
        )


def _draw(
    numbers: list[int],
    panels: list[Any],
    rows: int,
    looks: dict[str, Any],
    figure: "matplotlib.figure.Figure",
) -> None:
    drawn = {}
    for index, (name, lines, marks) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, _COLUMNS, index)
        means = np.array(list(lines.values()))
        for place, line in lines.items():
            (drawn[place.method],) = axes.plot(numbers, line, lw=0.9, ms=2.5, **looks[place.method])
        for place, number in sorted(marks):
            if place in lines:
                axes.plot(number, lines[place][numbers.index(number)], "D", color="black", ms=7, mfc="none")
        if np.nanmin(means) > 0 and np.nanmax(means) > 100 * np.nanmin(means):
            axes.set_yscale("log")
        axes.set_xticks(numbers[:: -(-len(numbers) // 6)])
        axes.set_title(name, fontsize=9)
        axes.tick_params(labelsize=8)
    figure.supxlabel("run", fontsize=9)
    figure.legend(drawn.values(), drawn.keys(), loc="outside upper center", ncols=_COLUMNS)
