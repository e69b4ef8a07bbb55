"""The answer that the page, the Markdown, a notebook and the terminal all open with."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import isfinite
from statistics import median
from typing import Any

import numpy as np

from qmlbench.reporting import wording
from qmlbench.reporting.pages import sentences
from qmlbench.reporting.pages.blocks import Alarm, Answer
from qmlbench.reporting.pages.devices import cost_remarks
from qmlbench.reporting.pages.judged import JudgedSide, judged_sides
from qmlbench.reporting.pages.sentences import difference_text, picks_of, verdict_words
from qmlbench.reporting.pages.sweep_curves import curves, turning_point
from qmlbench.reporting.statistics.across import is_positive_control
from qmlbench.reporting.statistics.verdicts import VERDICTS
from qmlbench.reporting.stored import StoredRun
from qmlbench.reporting.view import SuiteView
from qmlbench.reporting.wording import counted, listed
from qmlbench.tasks.metrics import METRICS

_MOST_NAMED = 4
_MOST_CURVES = 6
_OUTCOMES = {
    "worse": "lost",
    "equivalent": "was equivalent",
    "no_advantage": "had no advantage",
    "nothing_learned": "learned nothing, like its rivals,",
    "inconclusive": "was inconclusive",
}


def all_sides(run: StoredRun) -> list[JudgedSide]:
    """The user's own models first."""
    sides = (side for view in run.views for side in judged_sides(view, run.verdicts))
    return sorted(sides, key=lambda side: not side.is_own)


def alarms(run: StoredRun) -> Iterator[Alarm]:
    if run.failures:
        title = f"{counted(len(run.failures), 'check')} failed. Do not cite this run until that is explained."
        yield Alarm(title=title, items=run.failures)
    if (missing := run.manifest.planned_trials - len(run.records)) > 0:
        advice = "Run the same command again, with this folder as --out, to finish it."
        yield Alarm(title=f"This run is unfinished, with {missing:,} not run yet.", items=[advice])


def lead(sides: Sequence[JudgedSide]) -> str:
    """The whole run in a sentence or two. Empty where one answer says it all."""
    if not sides:
        return "This run has no quantum method to compare with a classical baseline."
    if len(sides) == 1:
        return ""
    subjects = {
        "Your own model": [side for side in sides if side.is_own],
        "The quantum side": [side for side in sides if not side.is_own and side.role == "quantum"],
        "Quantum-inspired methods, run classically,": [
            side for side in sides if not side.is_own and side.role != "quantum"
        ],
    }
    parts = []
    for name, group in subjects.items():
        rows = [row for side in group for row in side.evidence]
        if len(rows) == 1:
            parts.append(f"{name} had one comparison, with the verdict {verdict_words(rows[0].verdict)}.")
        elif rows:
            verdicts = Counter(row.verdict for row in rows)
            won, lost = (verdicts[verdict] or "none" for verdict in ("better", "worse"))
            undecided = f", with {verdicts['inconclusive']} inconclusive" if verdicts["inconclusive"] else ""
            has_control = any(len(side.evidence) < len(side.rows) for side in group)
            aside = " (positive control aside)" if has_control else ""
            several_own = len({side.name for side in group if side.is_own}) > 1
            parts.append(
                f"{name + 's' if several_own else name} won {won} of "
                f"{counted(len(rows), 'comparison')} and lost {lost}{undecided}{aside}."
            )
    return " ".join(parts)


def answer(side: JudgedSide) -> Answer:
    """Whether it won, where, by how much at most, and at what cost."""
    rows = side.evidence or side.rows
    if len(rows) == 1:
        headline, found = sentences.conclusion(rows[0]), list(sentences.measurements(rows[0]))
        found.append(_seconds(side, rows))
        caveats = list(sentences.shortcomings(rows[0]))
    else:
        headline, caveats = _headline(side, rows), list(_caveats(side, rows))
        swept = [turning_point(curve) for curve in curves(side) if any(curve.rows[0] is row for row in rows)]
        found = _some(swept) if swept else list(_across(side))
        found += [_at_most(rows), _circuits(side, rows) or _seconds(side, rows)]
    verdicts = Counter(row.verdict for row in rows)
    metrics = listed(dict.fromkeys(wording.title(row.metric) for row in side.rows))
    return Answer(
        topic=f"{side.view.name}: {'your model, by ' if side.is_own else ''}{metrics}",
        headline=headline,
        tally={verdict_words(verdict): verdicts[verdict] for verdict in VERDICTS if verdicts[verdict]},
        sentences=list(filter(None, found)),
        caveats=caveats,
    )


def details(side: JudgedSide) -> str:
    """What an answer on several datasets leaves to the suite's own section."""
    rows = side.evidence or side.rows
    if len(rows) == 1:
        return ""
    where = "" if any(row.setting for row in rows) else _where(rows)
    return " ".join(filter(None, [_headline(side, rows), where, _control(rows), _seconds(side, rows)]))


def remarks(run: StoredRun, sides: Sequence[JudgedSide]) -> Iterator[str]:
    """What stands under the answers."""
    yield from filter(None, [_positive_control(sides), *map(truncation, run.views)])
    yield from cost_remarks(run)


def truncation(view: SuiteView) -> str:
    """Empty unless a backend cut something off a state."""
    largest = view.trials["discarded_weight"].max() if "discarded_weight" in view.trials else 0
    if not largest > 0:
        return ""
    return (
        f"The results of {view.name} are approximate: states were truncated, and the largest weight "
        f"discarded from one was {wording.number(largest, 2)}."
    )


def _headline(side: JudgedSide, rows: Sequence[Any]) -> str:
    wins = [row for row in rows if row.verdict == "better"]
    name = wording.capitalised(side.name) if side.name.startswith("the ") else side.name
    won = "was faster" if side.is_timed else "won"
    if not any(row.repeats for row in rows):
        return f"{name} has no verdict: no repeat finished on both sides."
    if any(row.setting for row in rows):
        return f"{name} {won} at {len(wins) or 'none'} of the sweep's {len(rows)} points."
    where = f": {_places(wins)}" if wins else ""
    return f"{name} {won} on {len(wins) or 'none'} of {counted(len(rows), 'dataset')}{where}."


def _where(rows: Sequence[Any]) -> str:
    outcomes = _OUTCOMES | ({"worse": "was slower"} if sentences.is_time(rows[0]) else {})
    parts = [
        f"{words} on {'all of them' if len(alike) == len(rows) else _places(alike)}"
        for verdict, words in outcomes.items()
        if (alike := [row for row in rows if row.verdict == verdict])
    ]
    if len(parts) > 1:
        parts[-1] = f"and {parts[-1]}"
    return f"It {(', ' if len(parts) == 2 else '; ').join(parts)}." if parts else ""


def _across(side: JudgedSide) -> Iterator[str]:
    for row in side.across:
        if row.repeats:
            metric = (
                f" in {wording.title(row.metric)}" if len(side.across) > 1 or "relative" in row.metric else ""
            )
            found = f"{verdict_words(row.verdict)}, with {sentences.difference_words(row)}{metric}"
            yield f"Across datasets the verdict is {found}. {sentences.best_ranks(row)}"


def _at_most(rows: Sequence[Any]) -> str:
    """The best that was measured, and the best that any interval leaves possible."""
    measured = [row for row in rows if row.repeats]
    if not measured:
        return ""
    best = max(measured, key=lambda row: _gain(row, row.difference))
    metric = "the baseline's time" if sentences.is_time(best) else f"in {sentences.metric_words(best)}"
    text = f"Its best result is {difference_text(best, best.difference)} {metric}, on {_place(best)}"
    if not all(isfinite(row.low) and isfinite(row.high) for row in measured):
        return f"{text}."
    ends = ((row, end) for row in measured for end in (row.low, row.high))
    hopeful, end = max(ends, key=lambda pair: _gain(*pair))
    if (bound := difference_text(hopeful, end)).startswith("<"):
        return f"{text}, but the intervals are too wide to say how much faster it could be."
    if hopeful.metric in METRICS and abs(end) == METRICS[hopeful.metric].width:
        return f"{text}, but the intervals are too wide to say how much better it could be."
    scale = "" if hopeful.margin == best.margin else f" on {_place(hopeful)}"
    return f"{text}, and no interval reaches past {bound}{scale}."


def _gain(row: Any, difference: float) -> float:
    """In margins, so that datasets with different metrics can be set side by side."""
    return float((difference if row.higher_is_better else -difference) / row.margin)


def _control(rows: Sequence[Any]) -> str:
    controlled = [row for row in rows if row.control_as_good]
    if not controlled:
        return ""
    kinds = {row.control_kind for row in controlled}
    name = " ".join(filter(None, ["Its control", kinds.pop() if len(kinds) == 1 else ""]))
    outcomes = Counter(row.control_as_good for row in controlled)
    parts = (
        f"{words} in {outcomes[key]}" for key, words in sentences.CONTROL_PHRASES.items() if outcomes[key]
    )
    return f"{name} {listed(parts)} of {counted(len(controlled), 'comparison')}."


def _circuits(side: JudgedSide, rows: Sequence[Any]) -> str:
    ran = [row for row in rows if row.picks]
    if not ran:
        return ""
    circuits, shots = (
        float(np.median([getattr(row, name) for row in ran])) for name in ("circuits", "shots")
    )
    return sentences.cost_words(side.role, circuits, shots, "a median repeat")


def _seconds(side: JudgedSide, rows: Sequence[Any]) -> str:
    """Of the methods that each side picked most often."""
    if side.is_timed or "wall_s" not in side.view.trials:
        return ""
    trials = side.view.trials
    seconds = trials.groupby(["stage", "dataset", "method"])["wall_s"].median().to_dict()
    usual = ((row, next(iter(picks_of(row.picks)), "")) for row in rows if row.repeats)
    pairs = [
        [seconds.get((row.stage, row.dataset, name)) for name in (ours, row.baseline)] for row, ours in usual
    ]
    if not (known := [pair for pair in pairs if None not in pair]):
        return ""
    ours, theirs = (wording.duration(median(times)) for times in zip(*known, strict=True))
    return f"A median trial took {ours} on this machine, against {theirs} for the baseline."


def _positive_control(sides: Sequence[JudgedSide]) -> str:
    there = [
        (side, row) for side in sides for row in side.rows if is_positive_control(side.view.spec, row.dataset)
    ]
    rows = [row for _, row in there]
    if not rows:
        return ""
    wins = sum(row.verdict == "better" for row in rows)
    if len(rows) > 1:
        outcome = f"There, {wins or 'none'} of {len(rows)} comparisons gave a win"
    elif rows[0].repeats:
        won = "won" if wins else "did not win"
        outcome = f"There {there[0][0].name} {won}, with {sentences.difference_words(rows[0])}"
    else:
        outcome = "It has no verdict"
    return (
        "The positive control is a dataset whose labels were made by a quantum circuit, to check that the "
        f"test finds an advantage where there is one. {outcome}. That says nothing about other data."
    )


def _caveats(side: JudgedSide, rows: Sequence[Any]) -> Iterator[str]:
    for row in [row for row in rows if row.verdict == "better" and row.control_as_good in ("yes", "better")][
        :2
    ]:
        yield f"On {_place(row)}, the{sentences.control_words(row).removeprefix('The')}"
    if withheld := [row for row in rows if row.withheld]:
        reason = withheld[0].withheld.replace("quantum side", f"{side.role} side")
        others = f" The same goes for {_places(withheld[1:])}." if withheld[1:] else ""
        yield f"Its lead on {_place(withheld[0])} counts as no win, because {reason}.{others}"
    if missing := [f"on {_place(row)}, {row.missing}" for row in side.rows if row.missing]:
        more = f"; and more in {counted(len(missing) - 2, 'other comparison')}" if missing[2:] else ""
        yield f"Missing: {'; '.join(missing[:2])}{more}."
    absent = dict.fromkeys(name for row in rows for name in row.absent_rivals.split(", ") if name)
    if absent:
        yield f"These strong rivals were absent: {', '.join(absent)}."
    columns = {"It": "reduction", "The baseline": "baseline_reduction"}
    if all(row.reduction == row.baseline_reduction for row in rows):
        columns = {"Both sides": "reduction"}
    for name, column in columns.items():
        if reduced := {row.dataset: getattr(row, column) for row in rows if getattr(row, column)}:
            dataset, reduction = next(iter(reduced.items()))
            rest = [other for other in reduced if other != dataset]
            yield f"{name} saw reduced rows on {listed([f'{dataset} ({reduction})', *rest], _MOST_NAMED)}."


def _some(turning_points: list[str]) -> list[str]:
    more = len(turning_points) - _MOST_CURVES
    rest = [f"The suite's section has {counted(more, 'more curve')}."] if more > 0 else []
    return turning_points[:_MOST_CURVES] + rest


def _place(row: Any) -> str:
    return f"{row.dataset} with {wording.setting_words(row.setting)}" if row.setting else str(row.dataset)


def _places(rows: Sequence[Any]) -> str:
    return listed(map(_place, rows), _MOST_NAMED)
