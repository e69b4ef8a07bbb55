"""Verdicts in plain sentences."""

from collections.abc import Iterator
from math import isfinite, isinf, isnan
from typing import Any

import pandas as pd

from qmlbench.reporting.formats import shown
from qmlbench.reporting.pairing import best_of
from qmlbench.reporting.verdicts import VERDICTS

_PHRASES = {
    "better": "is better than",
    "worse": "is worse than",
    "equivalent": "is equivalent to",
    "no_advantage": "has no advantage over",
    "nothing_learned": "did not beat the constant predictor, and nor did",
    "inconclusive": "cannot yet be told from",
}
_CONTROL = {
    "better": "did better",
    "yes": "did as well",
    "no": "did worse",
    "unclear": "trailed, but within chance",
}
_MOST_NAMED = 5


def is_across_datasets(verdicts: pd.DataFrame) -> "pd.Series[bool]":
    """By a column that only those rows fill, since a user's table may be named "all" too."""
    return verdicts["mean_ranks"] != ""


def headlines(verdicts: pd.DataFrame) -> Iterator[str]:
    """A count of each suite's primary verdicts, and then its verdicts across datasets."""
    for suite, rows in verdicts[verdicts["primary"].astype(bool)].groupby("suite", sort=False):
        across = is_across_datasets(rows)
        for _, family in rows[~across].groupby(rows["design"] == "censored"):
            yield _count(str(suite), family)
        yield from (f"{suite}: {sentence(row)}" for row in rows[across].itertuples())


def _count(suite: str, rows: pd.DataFrame) -> str:
    side = "quantum" if (rows["role"] == "quantum").any() else "classically run, quantum-inspired"
    parts = []
    for verdict in VERDICTS:
        datasets = rows.loc[rows["verdict"] == verdict, "dataset"]
        if len(datasets) or verdict == "better":
            named = f" ({_some(list(datasets.unique()))})" if verdict == "worse" else ""
            parts.append(f"{verdict.replace('_', ' ')} in {len(datasets) or 'none'}{named}")
    count = "1 primary comparison" if len(rows) == 1 else f"{len(rows)} primary comparisons"
    metrics = " or ".join(rows["metric"].unique())
    text = f"{suite}, {metrics}: in {count} of the {side} side, the verdict is {_and(parts)}."
    wins = [_win(row) for row in rows[rows["verdict"] == "better"].itertuples()]
    return f"{text} Better: {_some(wins)}." if wins else text


def _win(row: Any) -> str:
    remarks = [] if row.role == "quantum" else ["run classically"]
    if row.control_as_good in ("yes", "better"):
        remarks.append(f"its control {row.control} {_CONTROL[row.control_as_good]}")
    if row.absent_rivals:
        remarks.append("strong rivals were absent")
    text = f"{_most_picked(row.picks)} on {row.dataset}"
    return f"{text} ({'; '.join(remarks)})" if remarks else text


def sentence(row: Any) -> str:
    """One row of the verdict table."""
    place = f"Across {row.repeats} datasets" if row.mean_ranks else f"On {row.dataset}"
    opening = f"{place} ({row.setting})" if row.setting else place
    if row.method == best_of(row.role):
        opening += f", {_picked(row.role, row.picks)}"
    else:
        opening += f", {row.method} on {row.backend}"
    if not row.repeats:
        cause = "no repeat finished on both sides" if row.baseline else "no classical baseline finished"
        return " ".join([f"{opening} has no verdict on {row.metric}: {cause}.", *_shortcomings(row)])
    baseline = _picked("classical", row.baseline_picks) if ", " in row.baseline_picks else row.baseline
    scores = f"{row.metric} {row.score:.3g} against {row.baseline_score:.3g}"
    parts = [f"{opening} {_PHRASES[row.verdict]} {baseline}: {scores}, {_difference(row)}."]
    if not row.primary:
        parts.append("This comparison is exploratory.")
    parts += _shortcomings(row)
    if row.verdict == "inconclusive" and not (row.missing or row.withheld or row.mean_ranks):
        parts.append(_remedy(row))
    if row.mean_ranks:
        parts.append(f"Best mean ranks: {', '.join(row.mean_ranks.split(', ')[:3])}.")
    else:
        parts += [_cost(row), _control(row)]
    return " ".join(filter(None, parts))


def _most_picked(picks: str) -> str:
    return picks.split(", ")[0].rpartition(" ")[0]


def _picked(role: str, picks: str) -> str:
    most_picked = _most_picked(picks)
    if not most_picked:
        return f"the best {role} method"
    return f"the best {role} method ({'most often' if ', ' in picks else 'always'} {most_picked})"


def _shortcomings(row: Any) -> Iterator[str]:
    if row.withheld:
        yield f"It is ahead, but that counts as no win, because {row.withheld}."
    if row.missing:
        yield f"Missing: {row.missing}."
    if row.absent_rivals:
        yield f"These strong rivals were absent: {row.absent_rivals}."
    if row.reduction and row.reduction == row.baseline_reduction:
        yield f"Both sides saw reduced rows ({row.reduction})."
        return
    for side, reduction in (("quantum side", row.reduction), ("baseline", row.baseline_reduction)):
        if reduction:
            yield f"The {side} saw reduced rows ({reduction})."


def _difference(row: Any) -> str:
    if row.design == "censored":
        text = f"{10**row.difference:.3g} times as long"
        low, high = (shown(float(f"{10.0 ** min(end, 99):.2g}")) for end in (row.low, row.high))
    else:
        text = f"a difference of {row.difference:+.3g}"
        low, high = f"{row.low:+.2g}", f"{row.high:+.2g}"
    return f"{text} ({low} to {high})" if isfinite(row.low) and isfinite(row.high) else text


def _remedy(row: Any) -> str:
    if row.repeats < 2 and not isfinite(row.high):
        return "One split gives no interval."
    if isfinite(row.repeats_to_settle):
        return f"About {row.repeats_to_settle:.0f} repeats would settle it, whatever the true difference."
    if isinf(row.repeats_to_settle) and row.design not in ("independent", "censored"):
        return "It needs more data: further repeats would reuse the same rows."
    return "Try ten repeats or more." if row.repeats < 10 else ""


def _cost(row: Any) -> str:
    if isnan(row.circuits):
        return "Its circuits could not be counted." if row.role == "quantum" else ""
    if not row.circuits:
        return ""
    if isnan(row.shots):
        shots = "an unknown number of shots"
    else:
        shots = f"{row.shots:,.0f} shots" if row.shots else "no shots (exact values)"
    return f"A repeat costs {row.circuits:,.0f} circuits and {shots}."


def _control(row: Any) -> str:
    if not row.control_as_good:
        return ""
    named = f"{row.control_kind} ({row.control})" if row.control_kind else row.control
    return f"The control {named} {_CONTROL[row.control_as_good]}, at {row.control_score:.3g}."


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _and(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
