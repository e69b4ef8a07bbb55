"""Each metric and time across several runs, and where it stepped."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from qmlbench.errors import InputError
from qmlbench.records.base import Array
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.drift.findings import Alert, Place
from qmlbench.reporting.drift.formats import alert_cells, worst_alerts
from qmlbench.reporting.drift.history import History, Step, TrialOnData, trace, trials_on_data
from qmlbench.reporting.drift.inputs import environment_changes
from qmlbench.reporting.drift.summary import summarise
from qmlbench.reporting.pages import style
from qmlbench.reporting.pages.blocks import Block, Bullets, Figure, Heading, Table, Text
from qmlbench.reporting.stored import StoredRun
from qmlbench.reporting.wording import heading

if TYPE_CHECKING:
    import matplotlib.figure

_COLUMNS, _PANELS = 4, 16
_STEPS_IN_LEAD, _STEPS_IN_SUMMARY = 3, 5
_Lines: TypeAlias = list[tuple[Place, Array]]  # a method's mean of one metric in each run, or NaN


def trend_blocks(runs: Sequence[StoredRun]) -> Iterator[Block]:
    """A summary, what was not compared, and then each suite's steps and figures."""
    history = trace(runs)
    if not history.compared.total():
        raise InputError("No trial has a result in two of these runs, so there is no trend to draw.")
    yield from _summary(history, runs)
    yield Bullets(history.gaps, title="Not compared")
    yield Bullets(history.notes, title="Notes")
    yield _runs_table(runs)
    for suite in dict.fromkeys(suite for run in runs for suite in run.manifest.suites):
        steps = [step for step in history.steps if step.alert.place.suite == suite]
        yield Heading(f"Suite {suite}")
        if steps:
            yield _steps_table(suite, steps)
        else:
            yield Text("Nothing stepped." if history.compared[suite] else "No trial could be compared.")
        yield from _figures(suite, list(range(1, len(runs) + 1)), _lines(suite, runs), steps)


def _summary(history: History, runs: Sequence[StoredRun]) -> Iterator[Block]:
    changes = {numbers: summarise(alerts) for numbers, alerts in _by_runs(history.steps).items()}
    # Each step's main change, with those of results before those of times.
    main = sorted((found[0], number) for (number, _), found in changes.items())
    findings = [
        f"In run {_run_words(number, runs)}, {change.text}." for change, number in main[:_STEPS_IN_LEAD]
    ]
    yield Text(" ".join(findings) or "Nothing stepped in the trials that could be compared.")
    for (number, against), found in changes.items():
        sentences = [change.text for change in found[:_STEPS_IN_SUMMARY]]
        if len(found) > len(sentences):
            sentences.append(f"and {len(found) - len(sentences):,} more, in the tables below")
        yield Bullets(sentences, title=f"Run {_run_words(number, runs)}, against run {against}")
    yield Text(
        "Each trial was compared with the last run that had it on the same data. "
        f"Comparisons made: {history.compared.total():,}."
    )


def _run_words(number: int, runs: Sequence[StoredRun]) -> str:
    commit = runs[number - 1].manifest.project_commit
    return f"{number} (commit {commit})" if commit else str(number)


def _by_runs(steps: Sequence[Step]) -> dict[tuple[int, int], list[Alert]]:
    alerts: dict[tuple[int, int], list[Alert]] = defaultdict(list)
    for step in steps:
        alerts[step.run, step.against].append(step.alert)
    return alerts


def _runs_table(runs: Sequence[StoredRun]) -> Table:
    changes = ["", *("; ".join(environment_changes(*pair)) or "none" for pair in pairwise(runs))]
    rows = [
        (number, run.name, run.manifest.started, run.manifest.project_commit, change)
        for number, (run, change) in enumerate(zip(runs, changes, strict=True), 1)
    ]
    columns = ["run", "name", "started", "project commit", "changes of code or machine"]
    return Table(name="runs", caption="The runs", frame=pd.DataFrame(rows, columns=columns))


def _steps_table(suite: str, steps: Sequence[Step]) -> Table:
    rows = [
        (number, against, *alert_cells(alert), alert.trial, remark)
        for (number, against), alerts in _by_runs(steps).items()
        for alert, remark in worst_alerts(alerts)
    ]
    columns = ["run", "against", "quantity", "before", "after", "tolerance", "trial", "remark"]
    return Table(name=f"{suite}-steps", caption="Steps", frame=pd.DataFrame(rows, columns=columns))


def _lines(suite: str, runs: Sequence[StoredRun]) -> dict[str, _Lines]:
    values: dict[tuple[str, Place], dict[TrialOnData, list[float]]] = defaultdict(
        lambda: defaultdict(lambda: [np.nan] * len(runs))
    )
    for column, run in enumerate(runs):
        for trial, record in trials_on_data(run, suite):
            place = Place.of(record)
            for name, value in _numbers(record):
                values[name, place][trial][column] = value
    metrics: dict[str, _Lines] = defaultdict(list)
    for (name, place), trials in values.items():
        for line in _shared_means(np.array(list(trials.values()))):
            metrics[name].append((place, line))
    return metrics


def _shared_means(table: Array) -> Iterator[Array]:
    """Lines through a (trials, runs) table with gaps, each the mean of trials that all its runs have.

    More or fewer repeats then do not look like a step, and runs on other data get a line of their own.
    """
    held = ~np.isnan(table)
    while held.sum(axis=1).max() > 1:
        runs = held[held.sum(axis=1).argmax()].copy()
        yield np.where(runs, table[held[:, runs].all(axis=1)].mean(axis=0), np.nan)
        held[:, runs] = False


def _numbers(record: TrialRecord) -> Iterator[tuple[str, float]]:
    for name, value in record.metrics.items():
        is_setting = isinstance(value, bool) or name.endswith(("_rows", "tolerance"))
        if isinstance(value, int | float) and abs(value) < np.inf and not is_setting:
            yield name, float(value)


def _figures(
    suite: str, numbers: list[int], metrics: dict[str, _Lines], steps: Sequence[Step]
) -> Iterator[Figure]:
    marks: dict[str, set[tuple[Place, int]]] = defaultdict(set)
    for step in steps:
        marks[step.alert.quantity].add((step.alert.place, step.run))
    names = sorted(metrics, key=lambda name: (not marks[name], name.endswith("_s"), name))
    methods = dict.fromkeys(place.method for lines in metrics.values() for place, _ in lines)
    looks = {
        method: {"color": colour, "marker": style.MARKERS[at // len(style.PALETTE) % len(style.MARKERS)]}
        for at, (method, colour) in enumerate(style.colours(methods).items())
    }
    for start in range(0, len(names), _PANELS):
        panels = [(name, metrics[name], marks[name]) for name in names[start : start + _PANELS]]
        rows = -(-len(panels) // _COLUMNS)
        yield Figure(
            name=f"{suite}-trend-{start // _PANELS + 1}",
            caption=f"Suite {suite}, by run. A line is a method's mean over the trials that its runs share. "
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
        means = np.array([line for _, line in lines])
        for place, line in lines:
            at = np.flatnonzero(~np.isnan(line))
            (drawn[place.method],) = axes.plot(at + 1, line[at], lw=0.9, ms=2.5, **looks[place.method])
            places = (place, Place(place.suite, backend=place.backend))  # a time may be a whole backend's
            if marked := [index for index in at if any((each, index + 1) in marks for each in places)]:
                axes.plot(np.add(marked, 1), line[marked], "D", color="black", ms=7, mfc="none")
        if np.nanmin(means) > 0 and np.nanmax(means) > 100 * np.nanmin(means):
            axes.set_yscale("log")
        axes.set_xticks(numbers[:: -(-len(numbers) // 6)])
        axes.set_title(textwrap.fill(heading(name), 22), fontsize=9)
        axes.tick_params(labelsize=8)
    figure.supxlabel("run", fontsize=9)
    figure.legend(drawn.values(), drawn.keys(), loc="outside upper center", ncols=_COLUMNS)
