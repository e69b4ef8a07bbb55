"""What limits one verdict, or several on the same method. Each caveat is worded here alone."""

from collections.abc import Iterator, Sequence

from qmlbench.reporting.pages.sentences import control_words, place_words
from qmlbench.reporting.statistics.verdicts import Verdict
from qmlbench.reporting.view import SuiteView
from qmlbench.reporting.wording import counted, listed, number

_MOST_NAMED = 4
_MOST_IN_FULL = 2


def caveats(rows: Sequence[Verdict]) -> Iterator[str]:
    """Of several verdicts, a caveat says where it applies."""

    def where(alike: Sequence[Verdict]) -> str:
        return f" on {listed(map(place_words, alike), _MOST_NAMED)}" if len(rows) > 1 else ""

    if len(rows) > 1:  # a single verdict's own sentences say how its control did
        matched = [
            row for row in rows if row.verdict == "better" and row.control_as_good in ("yes", "better")
        ]
        yield from (control_words(row, f"On {place_words(row)}, the") for row in matched[:_MOST_IN_FULL])
    for reason in dict.fromkeys(row.withheld for row in rows if row.withheld):
        yield f"Its lead{where([row for row in rows if row.withheld == reason])} counts as no win, because {reason}."
    incomplete = [row for row in rows if row.missing]
    yield from (f"Missing{where([row])}: {row.missing}." for row in incomplete[:_MOST_IN_FULL])
    if others := incomplete[_MOST_IN_FULL:]:
        yield f"More is missing in {counted(len(others), 'other comparison')}."
    yield from absent_rivals(rows)
    yield from _reductions(rows)


def absent_rivals(rows: Sequence[Verdict]) -> Iterator[str]:
    if absent := dict.fromkeys(name for row in rows for name in row.absent_rivals):
        yield f"These strong rivals did not take part: {listed(absent)}."


def truncation(view: SuiteView) -> str:
    """Empty unless a backend cut something off a state."""
    largest = view.trials["discarded_weight"].max() if "discarded_weight" in view.trials else 0
    if not largest > 0:
        return ""
    return (
        f"The results of {view.name} are approximate: states were truncated, and the largest weight "
        f"discarded from one was {number(largest, 2)}."
    )


def _reductions(rows: Sequence[Verdict]) -> Iterator[str]:
    seen = {"it": [row.reduction for row in rows], "its rival": [row.baseline_reduction for row in rows]}
    if seen["it"] == seen["its rival"]:
        seen = {"both": seen["it"]}
    for who, reductions in seen.items():
        reduced = [(row, words) for row, words in zip(rows, reductions, strict=True) if words]
        if len(set(reductions)) == 1 and reduced:
            yield f"{who.capitalize()} saw {reductions[0]}."
        elif reduced:
            first, words = reduced[0]
            others = dict.fromkeys(row.dataset for row, _ in reduced if row.dataset != first.dataset)
            rest = f", and only a part of {listed(others, _MOST_NAMED)} too" if others else ""
            yield f"On {place_words(first)} {who} saw {words}{rest}."
