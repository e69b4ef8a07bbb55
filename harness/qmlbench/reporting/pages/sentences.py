"""One row of the verdict table, in words."""

from collections.abc import Iterator
from math import isfinite, isinf, isnan
from typing import Any

import pandas as pd

from qmlbench.reporting import wording
from qmlbench.reporting.statistics.pairing import best_of
from qmlbench.reporting.wording import counted, number, rough, signed

_PHRASES = {
    "better": "is better than",
    "worse": "is worse than",
    "equivalent": "is equivalent to",
    "no_advantage": "has no advantage over",
    "nothing_learned": "did not beat the constant predictor, and nor did",
    "inconclusive": "cannot yet be told from",
}
_PHRASES_FOR_TIMES = _PHRASES | {"better": "is faster than", "worse": "is slower than"}
CONTROL_PHRASES = {
    "better": "did better",
    "yes": "did as well",
    "no": "did worse",
    "unclear": "trailed within chance",
}
_POWERS_OF_A_RATIO = (-4, 6)  # of ten; few repeats can give an interval that is far wider


def is_across_datasets(verdicts: pd.DataFrame) -> "pd.Series[bool]":
    """By a column that only those rows fill, since a user's table may be named "all" too."""
    return verdicts["mean_ranks"] != ""


def is_time(row: Any) -> bool:
    return bool(row.design == "censored")


def verdict_words(verdict: str) -> str:
    return verdict.replace("_", " ")


def sentence(row: Any) -> str:
    """All that the row says."""
    return " ".join([conclusion(row), *measurements(row), *shortcomings(row)])


def conclusion(row: Any) -> str:
    place = f"Across {counted(row.repeats, 'dataset')}" if row.mean_ranks else f"On {row.dataset}"
    if row.setting:
        place += f" with {wording.setting_words(row.setting)}"
    if not row.repeats:
        cause = "no repeat finished on both sides" if row.baseline else "no classical baseline finished"
        return f"{place}, {subject(row)} has no verdict on {wording.title(row.metric)}: {cause}."
    phrase = (_PHRASES_FOR_TIMES if is_time(row) else _PHRASES)[row.verdict]
    baseline = "the best classical method" if ", " in row.baseline_picks else row.baseline
    return f"{place}, {subject(row)} {phrase} {baseline}."


def subject(row: Any) -> str:
    """The judged side. One that runs classically is never called quantum."""
    name = f"the {row.method} method" if row.method == best_of(row.role) else row.method
    return name if row.role == "quantum" else f"{name} (run classically)"


def measurements(row: Any) -> Iterator[str]:
    if not row.repeats:
        return
    scores = f"{score_text(row, row.score)} against {score_text(row, row.baseline_score)}"
    yield f"Its {metric_words(row)} is {scores}, {difference_words(row)}."
    if not row.primary:
        yield "This comparison is exploratory."
    if row.mean_ranks:
        yield best_ranks(row)
    else:
        yield from filter(None, [_usual_picks(row), _remedy(row), control_words(row)])
        yield from filter(None, [cost_words(row.role, row.circuits, row.shots)])


def shortcomings(row: Any) -> Iterator[str]:
    side = f"{row.role} side"
    if row.withheld:
        yield f"It is ahead, but that counts as no win, because {row.withheld.replace('quantum side', side)}."
    if row.missing:
        yield f"Missing: {row.missing}."
    if row.absent_rivals:
        yield f"These strong rivals were absent: {row.absent_rivals}."
    if row.reduction and row.reduction == row.baseline_reduction:
        yield f"Both sides saw reduced rows ({row.reduction})."
        return
    for name, reduction in ((side, row.reduction), ("baseline", row.baseline_reduction)):
        if reduction:
            yield f"The {name} saw reduced rows ({reduction})."


def metric_words(row: Any) -> str:
    plain = row.higher_is_better or is_time(row)
    return wording.title(row.metric) + ("" if plain else " (lower is better)")


def best_ranks(row: Any) -> str:
    """Of a row across datasets."""
    return f"Best mean ranks: {', '.join(row.mean_ranks.split(', ')[:3])}."


def score_text(row: Any, value: float) -> str:
    """A score on the scale of this row, or of a criterion."""
    if isnan(value):
        return ""
    return wording.duration(value) if is_time(row) else wording.score(value, row.margin)


def difference_text(row: Any, value: float) -> str:
    """A difference of scores, or a ratio of times."""
    if isnan(value):
        return ""
    if not is_time(row):
        return signed(value, row.margin)
    least, most = _POWERS_OF_A_RATIO
    beyond = "<" if value < least else ">" if value > most else ""
    return f"{beyond}{number(10.0 ** max(least, min(value, most)), 2)}{wording.TIMES}"


def interval_text(row: Any) -> str:
    """Empty where too few repeats give none."""
    if not (isfinite(row.low) and isfinite(row.high)):
        return ""
    return f"{difference_text(row, row.low)} to {difference_text(row, row.high)}"


def difference_with_interval(row: Any) -> str:
    interval = interval_text(row)
    return difference_text(row, row.difference) + (f" ({interval})" if interval else "")


def difference_words(row: Any) -> str:
    return f"a {'time ratio' if is_time(row) else 'difference'} of {difference_with_interval(row)}"


def cost_words(role: str, circuits: float, shots: float, repeat: str = "a repeat") -> str:
    if isnan(circuits):
        return "Its circuits could not be counted, so their cost is unknown." if role == "quantum" else ""
    if not circuits:
        return ""
    needed = f"On hardware, {repeat} would need {rough(circuits)} circuit{'' if circuits == 1 else 's'}"
    if isnan(shots):
        return f"{needed} and an unknown number of shots."
    return f"{needed} and {rough(shots)} shots." if shots else f"{needed}, before shots."


def picks_of(tally: str) -> dict[str, int]:
    """From a column such as `picks`, "boosting 7, forest 3"."""
    entries = (entry.rpartition(" ") for entry in tally.split(", "))
    return {name: int(count) for name, _, count in entries if name and count.isdecimal()}


def _usual_picks(row: Any) -> str:
    ours = next(iter(picks_of(row.picks)), "") if row.method == best_of(row.role) else ""
    theirs = row.baseline if ", " in row.baseline_picks else ""
    if ours and theirs:
        return f"Validation most often picked {ours} against {theirs}."
    if theirs:
        return f"Its rival was most often {theirs}."
    return f"Validation most often picked {ours}." if ours else ""


def _remedy(row: Any) -> str:
    if row.verdict != "inconclusive" or row.missing or row.withheld:
        return ""
    if row.repeats < 2 and not isfinite(row.high):
        return "One split gives no interval."
    if isfinite(row.repeats_to_settle):
        return (
            f"About {counted(row.repeats_to_settle, 'repeat')} would settle it, whatever the true difference."
        )
    if isinf(row.repeats_to_settle) and row.design not in ("independent", "censored"):
        return "It needs more data: further repeats would reuse the same rows."
    return "Try ten repeats or more." if row.repeats < 10 else ""


def control_words(row: Any) -> str:
    if not row.control_as_good:
        return ""
    named = f"{row.control_kind} ({row.control})" if row.control_kind else row.control
    outcome = CONTROL_PHRASES[row.control_as_good]
    return f"The control {named} {outcome}, at {score_text(row, row.control_score)}."
