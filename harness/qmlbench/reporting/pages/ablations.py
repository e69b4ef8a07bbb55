"""Paired differences beside the verdicts: what the reduction cost, and what training a circuit gave."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from qmlbench.reporting import wording
from qmlbench.reporting.pages.blocks import Block, Heading, Table, Text
from qmlbench.reporting.pages.cells import table_of
from qmlbench.reporting.pages.rankings import FROZEN, FROZEN_KIND, reduction_of
from qmlbench.reporting.pages.sentences import (
    difference_text,
    difference_with_interval,
    interval_text,
    score_text,
)
from qmlbench.reporting.statistics.differences import ArrayReader, Differences
from qmlbench.reporting.statistics.paired import ALPHA
from qmlbench.reporting.statistics.pairing import Contest
from qmlbench.reporting.statistics.sides import Series
from qmlbench.tasks.suite import STRONG_RIVALS

_MOST_NAMED = 5


def reduction_blocks(contests: Sequence[Contest], arrays: ArrayReader) -> Iterator[Block]:
    """The classical methods that saw the circuits' reduced rows, against the strong rivals."""
    rows, unmeasured, seen = [], [], set()
    for contest in (contest for contest in contests if not contest.criterion.censored):
        classical = contest.with_role("classical")
        rivals = [series for series in classical if series.first.method in STRONG_RIVALS]
        twins = [series for series in classical if reduction_of(series) and series not in rivals]
        if twins and rivals:
            # A sweep of shots or noise leaves both of these sides alone.
            if (pair := (*twins, *rivals)) not in seen:
                seen.add(pair)
                rows += _compared(contest, twins, rivals, arrays, saw_only=reduction_of(twins[0]))
        elif any(map(reduction_of, contest.with_role("quantum", "quantum-inspired"))):
            unmeasured.append(contest.dataset)
    if not rows and not unmeasured:
        return
    yield Heading("What the reduction cost")
    if rows:
        table = pd.DataFrame(rows)
        costs = (
            f"{difference_with_interval(row)} in {wording.title(row.metric)} on {_place(row)}"
            for row in table.itertuples()
        )
        yield Text(
            "Some classical methods were given the same reduced rows as the judged side. The best of "
            f"these twins differs from the best strong rival by {wording.listed(costs, _MOST_NAMED)}. "
            "Such a gap comes from the reduction, or from the rivals' other kinds of model."
        )
        yield _table(
            "reduction", "Reduced twins against the strong rivals", table, ("twins", "strong rivals")
        )
    if unmeasured:
        datasets = wording.listed(dict.fromkeys(unmeasured), _MOST_NAMED)
        yield Text(
            f"On {datasets} the cost of the reduction was not measured. That "
            "needs a classical method on the reduced rows and a strong rival on all columns."
        )


def frozen_blocks(contests: Sequence[Contest], arrays: ArrayReader) -> Iterator[Block]:
    rows = []
    for contest in contests:
        frozen = [series for series in contest.with_role("control") if series.first.method == FROZEN]
        hybrid = [series for series in contest.entrants if series.first.method == "hybrid"]
        rows += _compared(contest, frozen[:1], hybrid[:1], arrays)
    if not rows:
        return
    table = pd.DataFrame(rows)
    differences = (
        f"{difference_with_interval(row)} in {wording.title(row.metric)} on {_place(row)}"
        for row in table.itertuples()
    )
    yield Heading("What training the circuit gave")
    yield Text(
        f"The control {FROZEN_KIND} (frozen) trains only the classical layers. It differs from hybrid by "
        f"{wording.listed(differences, _MOST_NAMED)}. "
        "A difference near zero means that the classical layers do the work."
    )
    yield _table("frozen", "The frozen circuit against the trained one", table, ("frozen", "hybrid"))


def _compared(
    contest: Contest,
    ours: Sequence[Series],
    theirs: Sequence[Series],
    arrays: ArrayReader,
    saw_only: str = "",
) -> list[dict[str, object]]:
    """One row, or none if no repeat has both. Each side is picked on validation rows, as in a verdict."""
    first, second, criterion = contest.side(*ours), contest.side(*theirs), contest.criterion
    difference = Differences(criterion, arrays).between(first, second)
    if not difference.repeats:
        return []
    paired = [seed for seed in first.values if seed in second.values]
    point = {key: value for series in (*ours, *theirs) for key, value in series.first.params.items()}
    low, high = difference.interval(ALPHA)
    row = {
        "dataset": contest.dataset,
        "setting": ", ".join(wording.key_value(key, value) for key, value in point.items()),
        "saw_only": saw_only,
        **{name: getattr(criterion, name) for name in ("metric", "margin", "design")},
        "score": first.score(paired),
        "other_score": second.score(paired),
        "difference": difference.mean,
        "low": low,
        "high": high,
    }
    return [row]


def _table(name: str, caption: str, rows: pd.DataFrame, sides: tuple[str, str]) -> Table:
    shown = table_of(
        {
            "dataset": row.dataset,
            "setting": row.setting,
            "metric": wording.title(row.metric),
            sides[0]: score_text(row, row.score),
            sides[1]: score_text(row, row.other_score),
            "difference": difference_text(row, row.difference),
            "95% interval": interval_text(row),
            "saw only": row.saw_only,
        }
        for row in rows.itertuples()
    )
    exact = rows.rename(columns=dict(zip(("score", "other_score"), sides, strict=True)))
    return Table(name=name, caption=caption, frame=shown, exact=exact, folded=True)


def _place(row: Any) -> str:
    return " with ".join(filter(None, [row.dataset, row.setting]))
