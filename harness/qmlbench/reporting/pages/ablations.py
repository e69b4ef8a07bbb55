"""Paired differences beside the verdicts: what the reduction cost, and how further controls did."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from qmlbench.reporting import wording
from qmlbench.reporting.pages.blocks import Block, Heading, Table, Text
from qmlbench.reporting.pages.cells import table_of
from qmlbench.reporting.pages.sentences import difference_with_interval, place_words
from qmlbench.reporting.statistics.arms import QUANTUM_ROLES, Series
from qmlbench.reporting.statistics.differences import ArrayReader, Differences
from qmlbench.reporting.statistics.paired import ALPHA
from qmlbench.reporting.statistics.pairing import Leaderboard
from qmlbench.reporting.statistics.verdicts import Verdict, as_table

_MOST_NAMED = 5
_EXACT_COLUMNS = ("dataset", "setting", "reduction", "metric", "margin", "design")


def reduction_blocks(boards: Sequence[Leaderboard], arrays: ArrayReader) -> Iterator[Block]:
    """The classical methods that saw only what the circuits did, against the strong rivals."""
    rows, unmeasured, seen = [], [], set()
    for board in (board for board in boards if board.expected_rivals):
        classical = board.with_role("classical")
        rivals = [series for series in classical if series.first.method in board.expected_rivals]
        reduced = [series for series in classical if series.reduction and series not in rivals]
        if reduced and rivals:
            # A sweep of shots or noise leaves both of these arms alone.
            if (pair := (*reduced, *rivals)) not in seen:
                seen.add(pair)
                rows += _compared(board, reduced, rivals, arrays)
        elif any(series.reduction for series in board.with_role(*QUANTUM_ROLES)):
            unmeasured.append(board.dataset)
    if not rows and not unmeasured:
        return
    yield Heading("What the reduction cost")
    if rows:
        yield Text(
            "Some classical methods also saw only a part of the data. The best of them differs from "
            f"the best strong rival by {_differences(rows)}. "
            "Such a gap comes from the reduction, or from the rivals' other kinds of model."
        )
        caption = "Classical methods on a part of the data, against the strong rivals"
        yield _table("reduction", caption, rows, ("reduced", "strong rivals"))
    if unmeasured:
        datasets = wording.listed(dict.fromkeys(unmeasured), _MOST_NAMED)
        yield Text(
            f"On {datasets} the cost of the reduction was not measured. That "
            "needs a classical method that saw the same part of the data, and a strong rival that saw all."
        )


def control_blocks(boards: Sequence[Leaderboard], arrays: ArrayReader) -> Iterator[Block]:
    """Each method against its further controls. Its first control is part of its verdict."""
    found: dict[tuple[str, str], list[Verdict]] = {}
    descriptions: dict[str, str] = {}
    for board in boards:
        for series in board.with_role(*QUANTUM_ROLES):
            for control in series.first.further_controls:
                if ran := board.named(control):
                    beside = next(
                        (each for each in ran if each.first.backend == series.first.backend), ran[0]
                    )
                    rows = _compared(board, [beside], [series], arrays)
                    found.setdefault((control, board.label(series)), []).extend(rows)
                    if beside.finished:
                        descriptions[control] = beside.finished[0].conditions.description
    if any(found.values()):
        yield Heading("What the further controls show")
    for number, ((control, method), rows) in enumerate(found.items(), 1):
        if rows:
            described = f" ({descriptions[control]})" if descriptions.get(control) else ""
            yield Text(
                f"The control {control}{described} differs from {method} by {_differences(rows)}. "
                "The part that it lacks is shown to help only where the whole interval favours the method."
            )
            yield _table(f"control-{number}", f"{control} against {method}", rows, ("control", "method"))


def _compared(
    board: Leaderboard, ours: Sequence[Series], theirs: Sequence[Series], arrays: ArrayReader
) -> list[Verdict]:
    """One row, or none if no repeat has both. Its interval is not corrected, so it has no verdict."""
    first, second = board.arm(*ours), board.arm(*theirs)
    difference = Differences(board.criterion, arrays).between(first, second)
    if not difference.repeats:
        return []
    point = {key: value for series in (*ours, *theirs) for key, value in series.first.params.items()}
    low, high = difference.interval(ALPHA, widest=board.criterion.widest)
    return [
        replace(board.describe(first, second), setting=point, difference=difference.mean, low=low, high=high)
    ]


def _differences(rows: Sequence[Verdict]) -> str:
    parts = (
        f"{difference_with_interval(row)} in {wording.title(row.metric)} on {place_words(row)}"
        for row in rows
    )
    return wording.listed(parts, _MOST_NAMED)


def _table(name: str, caption: str, rows: Sequence[Verdict], arms: tuple[str, str]) -> Table:
    shown = table_of(
        {
            "dataset": row.dataset,
            "setting": wording.point_words(row.setting),
            "metric": wording.title(row.metric),
            arms[0]: row.scale.score_text(row.score),
            arms[1]: row.scale.score_text(row.baseline_score),
            "difference": row.scale.difference_text(row.difference),
            "95% interval": row.scale.interval_text(row.low, row.high),
            "saw": row.reduction,
        }
        for row in rows
    )
    exact = as_table(rows)[[*_EXACT_COLUMNS, "score", "baseline_score", "difference", "low", "high"]]
    exact = exact.rename(columns={"score": arms[0], "baseline_score": arms[1]})
    return Table(name=name, caption=caption, frame=shown, exact=exact, folded=True)
