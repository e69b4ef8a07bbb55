"""A suite's primary verdicts, grouped by who is judged and on what."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from qmlbench.reporting.pages.sentences import subject
from qmlbench.reporting.statistics.across import is_positive_control
from qmlbench.reporting.statistics.pairing import best_of
from qmlbench.reporting.statistics.verdicts import Verdict, verdict_rows
from qmlbench.reporting.view import SuiteView


@dataclass(frozen=True, kw_only=True, eq=False)
class JudgedSide:
    """One named method, or the best of a role, on scores or on times."""

    view: SuiteView
    name: str  # as the subject of a sentence
    is_own: bool  # the user's estimator or circuit
    rows: list[Verdict]  # one for each dataset and point of a sweep, the positive control included
    across: list[Verdict]  # one for each point of a sweep, if there are two datasets or more

    @property
    def role(self) -> str:
        return self.rows[0].role

    @property
    def is_timed(self) -> bool:
        return self.rows[0].scale == "ratio"

    @property
    def evidence(self) -> list[Verdict]:
        """Without the positive control, where a win is no evidence for quantum methods."""
        return [row for row in self.rows if not is_positive_control(self.view.spec, row.dataset)]


def judged_sides(view: SuiteView, verdicts: pd.DataFrame) -> Iterator[JudgedSide]:
    """Scores come before times."""
    primary = [row for row in verdict_rows(verdicts[verdicts["suite"] == view.name]) if row.primary]
    own = {record.method for record in view.records if record.is_own}
    named = own | set(view.spec.get("primary") or ())
    picking_roles = {row.role for row in primary if row.method == best_of(row.role)}
    groups = defaultdict(list)
    for row in sorted(primary, key=lambda row: row.scale == "ratio"):
        # Where only one method of a role fits a dataset, it is that role's best there.
        picks = row.role in picking_roles and row.method not in named
        groups[row.scale, row.role, None if picks else (row.method, row.backend)].append(row)
    fielded = [key[2] for key in groups if key[2]]
    for (_, role, method), rows in groups.items():
        speaker = next((row for row in rows if row.method == best_of(role)), rows[0])
        name = subject(speaker)
        if method and any(other[0] == method[0] and other != method for other in fielded):
            name += f" on {speaker.backend}"
        yield JudgedSide(
            view=view,
            name=name,
            is_own=speaker.method in own,
            rows=[row for row in rows if not row.mean_ranks],
            across=[row for row in rows if row.mean_ranks],
        )
