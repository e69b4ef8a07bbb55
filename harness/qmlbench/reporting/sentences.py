"""Verdicts in plain sentences."""

from collections.abc import Iterator
from math import isfinite, isnan
from typing import Any

import pandas as pd

from qmlbench.reporting.formats import shown
from qmlbench.reporting.verdicts import VERDICTS

_PHRASES = {
    "better": "is better than",
    "worse": "is worse than",
    "equivalent": "is equivalent to",
    "inconclusive": "cannot yet be told from",
}
_CONTROL = {
    "yes": "The entanglement-free control did as well.",
    "no": "The entanglement-free control did worse.",
    "unclear": "The entanglement-free control trailed, but within chance.",
}
_MOST_NAMED = 5


def headlines(verdicts: pd.DataFrame) -> Iterator[str]:
    """A sentence for each suite and metric, and one more where something won."""
    for (suite, metric), rows in verdicts.groupby(["suite", "metric"], sort=False):
        side = "quantum" if (rows["role"] == "quantum").any() else "classically run, quantum-inspired"
        parts = []
        for verdict in VERDICTS:
            datasets = rows.loc[rows["verdict"] == verdict, "dataset"]
            if len(datasets) or verdict == "better":
                named = f" ({_some(list(datasets.unique()))})" if verdict == "worse" else ""
                parts.append(f"{verdict} in {len(datasets) or 'none'}{named}")
        count = f"{len(rows)} comparison{'s' * (len(rows) != 1)} with the classical baseline"
        wins = [_win(row) for row in rows[rows["verdict"] == "better"].itertuples()]
        yield (
            f"{suite}, {metric}: of {count}, the {side} side is {_and(parts)}."
            + f" Better: {_some(wins)}." * bool(wins)
        )


def _win(row: Any) -> str:
    remarks = ["run classically"] * (row.role != "quantum")
    remarks += ["as good without entanglement"] * (row.control_as_good == "yes")
    return f"{row.method} on {row.dataset}" + f" ({'; '.join(remarks)})" * bool(remarks)


def sentence(row: Any) -> str:
    """One row of the verdict table."""
    opening = f"On {row.dataset}{f' ({row.setting})' if row.setting else ''}, {row.method} on {row.backend}"
    if not row.repeats:
        cause = "no repeat finished on both sides" if row.baseline else "no classical baseline finished"
        return f"{opening} has no verdict on {row.metric}: {cause}."
    scores = f"{row.metric} {row.score:.3g} against {row.baseline_score:.3g}"
    parts = [f"{opening} {_PHRASES[row.verdict]} {row.baseline}: {scores}, {_difference(row)}."]
    if row.misses or row.baseline_misses:
        fate = "A miss counts as the whole time budget" if row.design == "censored" else "Those are left out"
        parts.append(f"It missed in {row.misses} repeats and the baseline in {row.baseline_misses}. {fate}.")
    elif row.verdict == "inconclusive":
        parts.append(_remedy(row))
    if row.circuits > 0:
        shots = f"{row.shots:,.0f} shots" if row.shots > 0 else "no shots (exact values)"
        parts.append(f"A repeat costs {row.circuits:,.0f} circuits and {shots}.")
    return " ".join([*parts, _CONTROL.get(row.control_as_good, "")]).strip()


def _difference(row: Any) -> str:
    bounded = isfinite(row.low) and isfinite(row.high)
    if row.design == "censored":
        low, high = (shown(float(f"{10.0 ** min(end, 99):.2g}")) for end in (row.low, row.high))
        return f"{10**row.difference:.3g} times as long" + f" ({low} to {high})" * bounded
    return f"a difference of {row.difference:+.3g}" + f" ({row.low:+.2g} to {row.high:+.2g})" * bounded


def _remedy(row: Any) -> str:
    if row.repeats < 2:
        return "One split gives no interval."
    if isfinite(row.repeats_to_settle):
        return f"About {row.repeats_to_settle:.0f} repeats would settle it."
    if isnan(row.repeats_to_settle):
        return "Try ten repeats or more."
    if row.design == "resampled":
        return "If this mean and spread hold, it needs more data: further repeats reuse the same rows."
    return "If this mean and spread hold, even 10,000 repeats would not settle it."


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _and(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
