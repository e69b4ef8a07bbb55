"""What the command line prints."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping

from qmlbench.reporting.formats import one_line
from qmlbench.reporting.stored import StoredRun

_MOST_LINES = 10


def print_summary(run: StoredRun) -> None:
    from qmlbench.reporting.document import claims
    from qmlbench.reporting.sentences import headlines, sentence

    print(run.status_line)
    primary = run.verdicts[run.verdicts["primary"].astype(bool)]
    few = len(primary) <= _MOST_LINES
    _print_list("Verdicts", map(sentence, primary.itertuples()) if few else headlines(primary))
    if exploratory := len(run.verdicts) - len(primary):
        print(f"  Exploratory comparisons: {exploratory}, in the report and in `qmlbench export --verdicts`")
    published = (item for item in run.reproductions if item.kind == "published")
    outcomes: Counter[tuple[str, str]] = Counter((item.suite, item.outcome) for item in published)
    outcomes.update((suite, claim.outcome) for suite, claim in claims(run))
    _print_list(
        "Published values and claims",
        (f"{suite}: {n} {outcome}" for (suite, outcome), n in sorted(outcomes.items())),
    )
    for status, title in (("skipped", "Skipped"), ("over_budget", "Over budget")):
        reasons = Counter((r.backend, r.reason) for r in run.records if r.status == status)
        _print_list(title, (f"{n} on {backend}: {reason}" for (backend, reason), n in reasons.items()))
    _print_list("FAILED", run.failures)
    print()


def print_listing(heading: str, entries: Mapping[str, str]) -> None:
    print(heading)
    width = max(map(len, entries), default=0)
    for name, description in entries.items():
        print(_wrapped(description, f"  {name:{width}}  ").rstrip())
    print()


def _print_list(title: str, items: Iterable[str]) -> None:
    lines = list(items)
    if lines:
        print(f"\n{title}")
    for line in lines[:_MOST_LINES]:
        print(_wrapped(line, "  - "))
    if len(lines) > _MOST_LINES:
        print(f"  and {len(lines) - _MOST_LINES} more, in the report")


def _wrapped(text: str, lead: str) -> str:
    width = min(shutil.get_terminal_size((110, 24)).columns, 110)
    lines = textwrap.wrap(one_line(text), max(20, width - len(lead)), break_on_hyphens=False)
    return lead + f"\n{' ' * len(lead)}".join(lines)
