"""A suite's primary verdicts, grouped by who is judged and on what."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from qmlbench.reporting.pages.sentences import backend_words, method_words
from qmlbench.reporting.statistics.pairing import is_positive_control
from qmlbench.reporting.statistics.scales import Scale
from qmlbench.reporting.statistics.verdicts import Verdict
from qmlbench.reporting.stored import StoredRun
from qmlbench.reporting.view import SuiteView


@dataclass(frozen=True, kw_only=True, eq=False)
class Subject:
    """What one answer is about: a named method, or the best of a role, on scores or on times."""

    view: SuiteView
    name: str  # as the subject of a sentence
    is_own: bool  # the user's estimator or circuit
    rows: list[Verdict]  # one for each dataset and point of a sweep, the positive control included
    across: list[Verdict]  # one for each point of a sweep, if there are two datasets or more

    @property
    def role(self) -> str:
        return self.rows[0].role

    @property
    def scale(self) -> Scale:
        return self.rows[0].scale

    @cached_property
    def evidence(self) -> list[Verdict]:
        """Without the positive control, where a win is no evidence for quantum methods."""
        return [row for row in self.rows if not is_positive_control(self.view.spec, row.dataset)]


def all_subjects(run: StoredRun) -> list[Subject]:
    """The user's own models first."""
    subjects = (subject for view in run.views for subject in _subjects(view, run.verdict_rows))
    return sorted(subjects, key=lambda subject: not subject.is_own)


def other_own_models(run: StoredRun) -> Iterator[Subject]:
    """The user's models that no primary verdict names. A classical one or a control has only its score."""
    for view in run.views:
        verdicts = [row for row in run.verdict_rows if row.suite == view.name]
        by_model: dict[tuple[str, str, str], dict[object, Verdict]] = defaultdict(dict)
        for board in view.leaderboards:
            for series in (series for series in board.entries if series.first.is_own):
                # Without a verdict, it has one row for all the points of a sweep that leaves it alone.
                row = board.verdict_on(series, verdicts) or replace(
                    board.describe(board.arm(series), board.arm()), setting=series.first.params
                )
                if not row.primary:
                    place = row.dataset, row.metric, frozenset(row.setting.items())
                    by_model[board.label(series), row.role, row.scale.name][place] = row
        for (name, role, _), by_place in by_model.items():
            rows = list(by_place.values())
            kind = f"{role}, exploratory" if rows[0].verdict else role
            yield Subject(view=view, name=f"{name} ({kind})", is_own=True, rows=rows, across=[])


def _subjects(view: SuiteView, verdicts: Sequence[Verdict]) -> Iterator[Subject]:
    """Scores come before times."""
    primary = [row for row in verdicts if row.suite == view.name and row.primary]
    own = {record.method for record in view.records if record.is_own}
    named = own.union(*(board.named_primary for board in view.leaderboards))
    choosing_roles = {row.role for row in primary if row.is_best_of_role}
    groups = defaultdict(list)
    for row in sorted(primary, key=lambda row: row.scale.name):
        # Where only one method of a role fits a dataset, it is that role's best there.
        is_best = row.role in choosing_roles and row.method not in named
        groups[row.scale.name, row.role, None if is_best else (row.method, row.backend)].append(row)
    for rows in groups.values():
        typical = next((row for row in rows if row.is_best_of_role), rows[0])
        yield Subject(
            view=view,
            name=method_words(typical) + backend_words(typical, primary),
            is_own=typical.method in own,
            rows=[row for row in rows if not row.is_across],
            across=[row for row in rows if row.is_across],
        )
