"""The answer that the page, the Markdown, a notebook and the terminal all open with."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import isfinite
from statistics import median

import numpy as np

from qmlbench.reporting import wording
from qmlbench.reporting.pages import sentences
from qmlbench.reporting.pages.blocks import Alarm, Answer
from qmlbench.reporting.pages.caveats import caveats, truncation
from qmlbench.reporting.pages.devices import cost_remarks
from qmlbench.reporting.pages.sentences import place_words, verdict_words
from qmlbench.reporting.pages.subjects import Subject
from qmlbench.reporting.pages.sweep_curves import curves, turning_point
from qmlbench.reporting.statistics.verdicts import VERDICTS, Verdict
from qmlbench.reporting.stored import StoredRun
from qmlbench.reporting.wording import counted, listed
from qmlbench.tasks.metrics import METRICS

_MOST_NAMED = 4
_MOST_CURVES = 6
_OUTCOMES = {
    "equivalent": "was equivalent",
    "no_advantage": "had no advantage",
    "nothing_learned": "learned nothing, like its rivals,",
    "inconclusive": "was inconclusive",
}


def alarms(run: StoredRun) -> Iterator[Alarm]:
    if run.failures:
        title = f"{counted(len(run.failures), 'check')} failed. Do not cite this run until that is explained."
        yield Alarm(title=title, items=run.failures)
    if (missing := run.manifest.planned_trials - len(run.records)) > 0:
        advice = "Run the same command again, with this folder as --out, to finish it."
        yield Alarm(title=f"This run is unfinished, with {missing:,} not run yet.", items=[advice])


def lead(subjects: Sequence[Subject]) -> str:
    """The whole run in a sentence or two. Empty where one answer says it all."""
    if not subjects:
        return "This run has no quantum method to compare with a classical baseline."
    if len(subjects) == 1:
        return ""
    groups = {
        "Your own model": [subject for subject in subjects if subject.is_own],
        "The quantum side": [
            subject for subject in subjects if not subject.is_own and subject.role == "quantum"
        ],
        "Quantum-inspired methods, run classically,": [
            subject for subject in subjects if not subject.is_own and subject.role != "quantum"
        ],
    }
    parts = []
    for name, group in groups.items():
        rows = [row for subject in group for row in subject.evidence]
        if len(rows) == 1:
            parts.append(f"{name} had one comparison, with the verdict {verdict_words(rows[0].verdict)}.")
        elif rows:
            verdicts = Counter(row.verdict for row in rows)
            won, lost = (verdicts[verdict] or "none" for verdict in ("better", "worse"))
            undecided = f", with {verdicts['inconclusive']} inconclusive" if verdicts["inconclusive"] else ""
            has_control = any(len(subject.evidence) < len(subject.rows) for subject in group)
            aside = " (positive control aside)" if has_control else ""
            several_own = len({subject.name for subject in group if subject.is_own}) > 1
            parts.append(
                f"{name + 's' if several_own else name} won {won} of "
                f"{counted(len(rows), 'comparison')} and lost {lost}{undecided}{aside}."
            )
    return " ".join(parts)


def answer(subject: Subject) -> Answer:
    """Whether it won, where, by how much at most, and at what cost."""
    rows = subject.evidence or subject.rows
    if len(rows) == 1:
        headline = sentences.conclusion(rows[0], subject.name)
        found = [*sentences.measurements(rows[0]), _seconds(subject, rows)]
    else:
        headline = _headline(subject, rows)
        swept = [
            turning_point(curve) for curve in curves(subject) if any(curve.rows[0] is row for row in rows)
        ]
        found = _some(swept) if swept else list(_across(subject))
        found += [_at_most(rows), _circuits(subject, rows) or _seconds(subject, rows)]
    verdicts = Counter(row.verdict for row in rows)
    metrics = listed(dict.fromkeys(wording.title(row.metric) for row in subject.rows))
    whose = f"your model {subject.name}, by " if subject.is_own else ""
    return Answer(
        topic=f"{subject.view.name}: {whose}{metrics}",
        headline=headline,
        tally={verdict_words(verdict): verdicts[verdict] for verdict in VERDICTS if verdicts[verdict]},
        sentences=list(filter(None, found)),
        caveats=list(caveats(rows)),
    )


def verdict_in_full(row: Verdict, among: Sequence[Verdict] = ()) -> str:
    name = sentences.method_words(row) + sentences.backend_words(row, among)
    return " ".join([sentences.conclusion(row, name), *sentences.measurements(row), *caveats([row])])


def head_to_head(row: Verdict) -> str:
    """A verdict on two methods that a user chose."""
    found = [sentences.conclusion(row), sentences.scores(row), sentences.remedy(row), *caveats([row])]
    return " ".join(filter(None, found))


def details(subject: Subject) -> str:
    """What an answer on several datasets leaves to the suite's own section."""
    rows = subject.evidence or subject.rows
    if len(rows) == 1:
        return ""
    where = "" if any(row.setting for row in rows) else _where(rows)
    return " ".join(filter(None, [_headline(subject, rows), where, _control(rows), _seconds(subject, rows)]))


def remarks(run: StoredRun, subjects: Sequence[Subject]) -> Iterator[str]:
    """What stands under the answers."""
    yield from filter(None, [_positive_control(subjects), *map(truncation, run.views)])
    yield from cost_remarks(run)


def _headline(subject: Subject, rows: Sequence[Verdict]) -> str:
    wins = [row for row in rows if row.verdict == "better"]
    name = wording.capitalised(subject.name) if subject.name.startswith("the ") else subject.name
    won = subject.scale.won
    if not any(row.repeats for row in rows):
        return f"{name} has no verdict: no repeat finished on both sides."
    if any(row.setting for row in rows):
        return f"{name} {won} at {len(wins) or 'none'} of the sweep's {len(rows)} points."
    where = f": {_places(wins)}" if wins else ""
    return f"{name} {won} on {len(wins) or 'none'} of {counted(len(rows), 'dataset')}{where}."


def _where(rows: Sequence[Verdict]) -> str:
    outcomes = {"worse": rows[0].scale.lost} | _OUTCOMES
    parts = [
        f"{words} on {'all of them' if len(alike) == len(rows) else _places(alike)}"
        for verdict, words in outcomes.items()
        if (alike := [row for row in rows if row.verdict == verdict])
    ]
    if len(parts) > 1:
        parts[-1] = f"and {parts[-1]}"
    return f"It {(', ' if len(parts) == 2 else '; ').join(parts)}." if parts else ""


def _across(subject: Subject) -> Iterator[str]:
    for row in subject.across:
        if row.repeats:
            metric = (
                f" in {wording.title(row.metric)}"
                if len(subject.across) > 1 or "relative" in row.metric
                else ""
            )
            found = f"{verdict_words(row.verdict)}, with {sentences.difference_words(row)}{metric}"
            yield f"Across datasets the verdict is {found}. {sentences.best_ranks(row)}"


def _at_most(rows: Sequence[Verdict]) -> str:
    """The best that was measured, and the best that any interval leaves possible."""
    measured = [row for row in rows if row.repeats]
    if not measured:
        return ""
    # Gains are counted in margins, so that datasets with different metrics can be set side by side.
    best = max(measured, key=lambda row: row.sign * row.difference / row.margin)
    scale = best.scale
    result = scale.result.format(
        difference=scale.difference_text(best.difference), metric=sentences.metric_words(best)
    )
    text = f"Its best result is {result}, on {place_words(best)}"
    if not all(isfinite(row.low) and isfinite(row.high) for row in measured):
        return f"{text}."
    ends = ((row, row.sign * end) for row in measured for end in (row.low, row.high))
    hopeful, gain = max(ends, key=lambda pair: pair[1] / pair[0].margin)
    if gain <= 0:
        return f"{text}, and every interval rules out a gain."
    is_all_there_is = hopeful.metric in METRICS and gain == METRICS[hopeful.metric].width
    if is_all_there_is or not scale.can_show(hopeful.sign * gain):
        return f"{text}, but the intervals are too wide to say how much {scale.better} it could be."
    is_alike = (hopeful.metric, hopeful.margin) == (best.metric, best.margin)
    where = "" if is_alike else f" in {wording.title(hopeful.metric)}, on {place_words(hopeful)}"
    return f"{text}, and {scale.limit.format(gain=hopeful.scale.gain_text(gain))}{where}."


def _control(rows: Sequence[Verdict]) -> str:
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


def _circuits(subject: Subject, rows: Sequence[Verdict]) -> str:
    ran = [row for row in rows if row.picks]
    if not ran:
        return ""
    circuits, shots = (
        float(np.median([getattr(row, name) for row in ran])) for name in ("circuits", "shots")
    )
    return sentences.cost_words(subject.role, circuits, shots, "a median repeat")


def _seconds(subject: Subject, rows: Sequence[Verdict]) -> str:
    """Of the methods that each side chose most often."""
    if subject.scale.is_of_times or "wall_s" not in subject.view.trials:
        return ""
    trials = subject.view.trials
    judged = trials["method"].isin({name for row in rows for name in row.picks})
    trials = trials[~judged | trials["backend"].isin({name for row in rows for name in row.backend})]
    seconds = trials.groupby(["stage", "dataset", "method"])["wall_s"].median().to_dict()
    usual = ((row, next(iter(row.picks), "")) for row in rows if row.repeats)
    pairs = [
        [seconds.get((row.stage, row.dataset, name)) for name in (ours, row.baseline)] for row, ours in usual
    ]
    if not (known := [pair for pair in pairs if None not in pair]):
        return ""
    ours, theirs = (wording.duration(median(times)) for times in zip(*known, strict=True))
    return f"A median trial took {ours} on this machine, against {theirs} for the baseline."


def _positive_control(subjects: Sequence[Subject]) -> str:
    there = [(subject, row) for subject in subjects for row in subject.rows if row not in subject.evidence]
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


def _some(turning_points: list[str]) -> list[str]:
    more = len(turning_points) - _MOST_CURVES
    rest = [f"The suite's section has {counted(more, 'more curve')}."] if more > 0 else []
    return turning_points[:_MOST_CURVES] + rest


def _places(rows: Sequence[Verdict]) -> str:
    return listed(map(place_words, rows), _MOST_NAMED)
