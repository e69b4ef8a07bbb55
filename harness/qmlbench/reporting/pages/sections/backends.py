"""Which simulator is right, and which is fastest at what."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from math import inf, isfinite
from typing import TYPE_CHECKING

import pandas as pd

from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.pages import style
from qmlbench.reporting.pages.agreement import FAILS
from qmlbench.reporting.pages.blocks import Block, Figure, Lead, Table, Text
from qmlbench.reporting.pages.cells import table_of
from qmlbench.reporting.statistics.speeds import Ratio, ratios
from qmlbench.reporting.view import SuiteView
from qmlbench.reporting.wording import TIMES, counted, duration, listed, number
from qmlbench.tasks.backends.workloads import WORKLOADS

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

TITLE = "Which simulator is right, and which is fastest"
_PANELS_ACROSS = 4
_BUSY_SHARE = 0.8  # of the wall time, below which the CPU time shows that something else was running
_SCALED = "~"
_RATIOS = "Time as a multiple of the fastest backend's, over all sizes, with its 95% interval"


def answer(view: SuiteView) -> Iterator[Block]:
    """For the report's first screen."""
    ranked = _ranked(view)
    yield Lead(_lead(view, ranked))
    if details := _details(view):
        yield Text(details)
    yield _standings(view, ranked)
    if ranked:
        yield _width_figure(view)
    yield from map(Text, _remarks(view))


def summary(view: SuiteView) -> Iterator[tuple[str, str]]:
    """The same answer for the terminal, as labels and their texts."""
    ranked = _ranked(view)
    yield from (("", text) for text in (_lead(view, ranked), _details(view), ""))
    if ranked:
        yield "", f"{_RATIOS}:"
    for workload, found in ranked.items():
        yield f"  {_title(workload):16}", ", ".join(f"{each.backend} {_cell(each, found)}" for each in found)
    yield from (("", text) for text in ("", *_remarks(view)))


def blocks(view: SuiteView) -> Iterator[Block]:
    trials = view.ok("check")
    if trials.empty:
        return
    cases = trials.groupby(["method", "qubits", "rows", "backend"], sort=False)
    frame = cases.agg(
        **{
            "wall milliseconds": ("wall_s", lambda seconds: 1e3 * seconds.median()),
            "CPU milliseconds": ("cpu_s", lambda seconds: 1e3 * seconds.median()),
            "fewest rows timed": ("rows_timed", "min"),
        }
    )
    frame = frame.reset_index().rename(columns={"method": "workload"})
    yield Table(name="cases", caption="The median time of a batch in each case", frame=frame, folded=True)


def protocol(view: SuiteView) -> str:
    descriptions = {record.method: record.conditions.description for record in _finished(view)}
    work = "; ".join(f"{name}, {description}" for name, description in descriptions.items())
    return (
        f"Backends took turns, one at a time, in {counted(view.spec['repeats'], 'repeat')} on circuits of "
        f"{counted(view.spec['layers'], 'layer')} on a line of qubits. The workloads were: {work}. "
        "Values were checked against a separate textbook simulator, and counts by Pearson's test against its "
        "probabilities. Each ratio is a geometric mean of wall times over widths and batch sizes, without "
        "compiling, and has a 95% t interval over repeats."
    )


def _finished(view: SuiteView) -> list[TrialRecord]:
    return [record for record in view.records if record.status == "ok"]


def _title(workload: str) -> str:
    return WORKLOADS[workload].title if workload in WORKLOADS else workload


def _in_a_sentence(workloads: Iterable[str]) -> str:
    return listed(title if title.startswith("Gram") else title.lower() for title in map(_title, workloads))


def _faults(view: SuiteView) -> dict[str, list[str]]:
    """For each backend that gave a wrong answer or raised an error: the workloads in which it did."""
    faults: dict[str, dict[str, None]] = defaultdict(dict)
    for record in view.records:
        if record.status == "error" or not all(check.passed for check in record.checks):
            faults[record.backend][record.method] = None
    return {backend: list(workloads) for backend, workloads in faults.items()}


def _sound_trials(view: SuiteView) -> pd.DataFrame:
    trials = view.ok("check")
    return trials[~trials["backend"].isin(_faults(view))]


def _ranked(view: SuiteView) -> dict[str, list[Ratio]]:
    return {str(name): ratios(own) for name, own in _sound_trials(view).groupby("method", sort=False)}


def _largest_errors(view: SuiteView) -> dict[str, float]:
    errors: dict[str, float] = {}
    for record in _finished(view):
        if "max_error" in record.metrics:
            error = record.metrics["max_error"]
            size = error if isinstance(error, float) and isfinite(error) else inf
            errors[record.backend] = max(size, errors.get(record.backend, 0))
    return errors


def _lead(view: SuiteView, ranked: Mapping[str, Sequence[Ratio]]) -> str:
    faults, errors = _faults(view), _largest_errors(view)
    sentences = [
        f"{backend} FAILS at {_in_a_sentence(workloads)}, and is not ranked."
        for backend, workloads in faults.items()
    ]
    if right := list(_sound_trials(view)["backend"].unique()):
        worst = max((errors[name] for name in right if name in errors), default=None)
        subject = f"All {len(right)} backends" if len(right) > 2 and not faults else listed(right)
        within = "" if worst is None else f", to within {number(worst, 2)}"
        sentences.append(f"{subject} {'are' if right[1:] else 'is'} right{within}.")
    leaders = defaultdict(list)
    for workload, (fastest, *others) in ranked.items():
        if others:
            level = [each.backend for each in others if isfinite(each.high) and not each.is_slower]
            leaders[fastest.backend, *level].append(workload)
    for names, workloads in leaders.items():
        at = "every workload" if len(workloads) == len(ranked) > 1 else _in_a_sentence(workloads)
        tie = f", though not measurably ahead of {listed(names[1:])}" if names[1:] else ""
        sentences.append(f"{names[0]} is fastest at {at}{tie}.")
    if leaders and view.trials["seed"].nunique() == 1:
        sentences.append("One repeat gives no intervals, so the order is not certain.")
    return " ".join(sentences) or "No backend gave a result."


def _details(view: SuiteView) -> str:
    errors = [f"{name} {number(error, 2)}" for name, error in _largest_errors(view).items()]
    sentences = [f"The largest errors are: {', '.join(errors)}."] if errors else []
    if exceptions := list(_exceptions(_sound_trials(view))):
        sentences.append(f"At some widths another backend is fastest: {'; '.join(exceptions)}.")
    return " ".join(sentences)


def _cell(ratio: Ratio, found: Sequence[Ratio], unit: str = TIMES) -> str:
    if ratio is found[0]:
        return "fastest" if found[1:] else "alone"
    middle, low, high = (f"{float(f'{each:.2g}'):.12g}" for each in (ratio.ratio, ratio.low, ratio.high))
    interval = f" ({low}\N{EN DASH}{high})" if isfinite(ratio.high) else ""
    return f"{_SCALED if ratio.is_scaled else ''}{middle}{unit}{interval}"


def _standings(view: SuiteView, ranked: Mapping[str, Sequence[Ratio]]) -> Table:
    faults, rows = _faults(view), []
    for backend in view.trials["backend"].unique():
        row = {"backend": backend}
        own = view.trials[view.trials["backend"] == backend]
        for workload in own["method"].unique():
            statuses, found = set(own.loc[own["method"] == workload, "status"]), ranked.get(workload, ())
            if workload in faults.get(backend, ()):
                cell = FAILS
            elif "ok" not in statuses:
                cell = "over budget" if "over_budget" in statuses else "lacks it"
            else:
                cells = (_cell(each, found, unit="") for each in found if each.backend == backend)
                cell = next(cells, "not ranked")
            row[_title(workload)] = cell
        rows.append(row)
    exact = [{"workload": workload, **each._asdict()} for workload, found in ranked.items() for each in found]
    return Table(name="standings", caption=_RATIOS, frame=table_of(rows), exact=pd.DataFrame(exact))


def _remarks(view: SuiteView) -> Iterator[str]:
    trials = _sound_trials(view)
    if len(trials):
        if len(cut := trials[trials["rows_timed"] < trials["rows"]]):
            cases = len(cut.drop_duplicates(["backend", "method", "qubits", "rows"]))
            yield (
                f"{_SCALED} marks times that are scaled up from fewer rows: {counted(cases, 'slow case')} of "
                f"{listed(cut['backend'].unique())} stopped at the budget of "
                f"{duration(view.spec['batch_seconds'])} for a batch."
            )
        if (share := (trials["cpu_s"] / trials["wall_s"]).mean()) < _BUSY_SHARE:
            yield (
                f"CPU time was only {share:.0%} of wall time. Unless the work ran on a GPU or elsewhere, the "
                "machine was busy, and the ratios are less sure."
            )
    skipped = view.trials[view.trials["status"] == "skipped"]
    for _, own in skipped.groupby(["backend", "method"], sort=False):
        reason = own["reason"].iloc[0].partition(". ")[0].removesuffix(".")
        yield f"{own['backend'].iloc[0]} lacks {_places(view, own)} ({reason})."
    for backend, own in view.trials[view.trials["status"] == "over_budget"].groupby("backend", sort=False):
        budget = duration(view.spec["budget"]["seconds"])
        yield f"{backend} was stopped at the budget of {budget}, with no result, at {_places(view, own)}."


def _places(view: SuiteView, trials: pd.DataFrame) -> str:
    places = []
    for workload, widths in trials.groupby("method", sort=False)["qubits"]:
        some = sorted(set(widths))
        are_all = some == sorted(view.spec["widths"][workload])
        places.append(
            _in_a_sentence([str(workload)]) + ("" if are_all else f" on {listed(map(str, some))} qubits")
        )
    return listed(places)


def _exceptions(trials: pd.DataFrame) -> Iterator[str]:
    """The widths at which another backend beats the one that is fastest at the workload as a whole."""
    for workload, own in trials.groupby("method", sort=False):
        usual = ratios(own)[0].backend
        for qubits, at_width in own.groupby("qubits"):
            fastest, *others = found = ratios(at_width)
            for each in others:
                if each.backend == usual and each.is_slower:
                    place = f"{_in_a_sentence([str(workload)])} on {qubits} qubits"
                    yield f"{fastest.backend} at {place}, where {usual} takes {_cell(each, found)}"


def _width_figure(view: SuiteView) -> Figure:
    trials = _sound_trials(view)
    largest = trials[trials["rows"] == trials["rows"].max()]
    lines = -(-largest["method"].nunique() // _PANELS_ACROSS)
    return Figure(
        name="time-against-width",
        caption=(
            f"The median time of a batch of {largest['rows'].max()} rows against width. A hollow mark is "
            "scaled up from fewer rows."
        ),
        draw=partial(_draw_widths, largest, lines),
        size=(8.0, 0.6 + 1.7 * lines),
    )


def _draw_widths(trials: pd.DataFrame, lines: int, canvas: "Canvas") -> None:
    by_workload, colours = trials.groupby("method", sort=False), style.colours(trials["backend"])
    markers = dict(zip(colours, cycle(style.MARKERS)))
    across = min(_PANELS_ACROSS, len(by_workload))
    panels = canvas.subplots(lines, across, sharey=True, squeeze=False).ravel()
    for axes, (workload, own) in zip(panels, by_workload, strict=False):
        for backend, runs in own.groupby("backend", sort=False):
            milliseconds = 1e3 * runs.groupby("qubits")["wall_s"].median()
            is_cut = (runs["rows_timed"] < runs["rows"]).groupby(runs["qubits"]).any()
            look = {"color": colours[backend], "marker": markers[backend], "markersize": 4.5}
            axes.plot(milliseconds, linewidth=1.2, label=style.short(str(backend)), **look)
            axes.plot(milliseconds[is_cut], linestyle="", markerfacecolor="white", **look)
        axes.set(title=_title(str(workload)), yscale="log", xticks=own["qubits"].unique())
    for axes in panels[len(by_workload) :]:
        axes.set_axis_off()
    style.shared_legend(canvas, "outside right upper")
    canvas.supxlabel("Qubits", fontsize="medium")
    canvas.supylabel("Milliseconds", fontsize="medium")
