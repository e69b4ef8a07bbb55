"""What a report says, and in which order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from qmlbench.errors import InputError
from qmlbench.records.run import table_notes
from qmlbench.reporting import run_tables
from qmlbench.reporting.blocks import Block, Bullets, Claim, Command, SuiteView, Table, Text
from qmlbench.reporting.cautions import cautions
from qmlbench.reporting.costs import cost_blocks
from qmlbench.reporting.intervals import interval_figure
from qmlbench.reporting.sentences import headlines, sentence
from qmlbench.reporting.stored import StoredRun
from qmlbench.tasks.registry import TASK_NAMES

_SENTENCES_IN_VIEW = 8
_VERDICT_COLUMNS = [
    *("suite", "dataset", "method", "baseline", "metric", "difference", "low", "high", "verdict"),
    *("primary", "repeats_to_settle", "circuits", "shots", "control_as_good", "backend", "setting"),
]
_STATISTICS = (
    "In each repeat, each side fields the method that did best on that repeat's validation rows, unless "
    "primary methods were named. Fresh draws and blocks get a t interval over repeats, rotating folds and "
    "fixed splits an interval over test rows, and resampled splits Nadeau and Bengio's correction. Times are "
    "compared as logarithms, with a missed target counted as the whole time budget. Holm's procedure holds "
    "the chance of any false better or worse among a suite's primary scores, or among its times, to 5%, and "
    "each interval is at the level of its step in that procedure. The other comparisons are exploratory. "
    "Equivalent means that the whole interval lies within the margin, and no advantage that it ends below it."
)


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    blocks: list[Block]


@dataclass(frozen=True, kw_only=True)
class Document:
    name: str  # of its files
    title: str
    subtitle: str
    sections: list[Section]


def run_document(run: StoredRun) -> Document:
    begun = [view for view in run.views if len(view.trials)]
    return _document(
        run,
        [
            ("Verdicts", _verdicts(run)),
            *((f"Suite {view.name}", _suite(view)) for view in begun),
            ("Score against cost", cost_blocks(run.views)),
            ("Backend agreement", _agreement(run)),
            ("Published claims", _published(run)),
            ("Our own checks", _own_checks(run)),
            ("Failures and skips", _failures(run)),
            ("Methods", _methods(run, begun)),
        ],
    )


def overview(run: StoredRun) -> Document:
    """The opening alone, for a notebook."""
    return _document(run, [("Verdicts", _verdicts(run)), ("Failures and skips", _failures(run))])


def trend_document(runs: Sequence[StoredRun]) -> Document:
    from qmlbench.reporting.drift.trends import trend_blocks

    sections = [Section("Trends", list(trend_blocks(runs)))]
    return Document(name="trends", title="qmlbench trends", subtitle=f"{len(runs)} runs", sections=sections)


def _document(run: StoredRun, parts: Iterable[tuple[str, Iterable[Block | None]]]) -> Document:
    sections = [Section(title, [block for block in blocks if block is not None]) for title, blocks in parts]
    return Document(
        name="report",
        title="Quantum against classical",
        subtitle=f"qmlbench run of {run.manifest.started[:10]}: {run.status_line}",
        sections=[section for section in sections if section.blocks],
    )


def _verdicts(run: StoredRun) -> Iterator[Block | None]:
    if run.failures:
        yield Text(f"{len(run.failures)} checks failed in this run. See Failures and skips before citing it.")
    yield Bullets(table_notes(run.manifest.datasets), title="How your data was read")
    verdicts = run.verdicts
    if verdicts.empty:
        yield Text("This run has no quantum method to compare with a classical baseline.")
        return
    sentences = [sentence(row) for row in verdicts.itertuples()]
    yield Bullets(headlines(verdicts))
    yield interval_figure(verdicts)
    yield Bullets(sentences, title="Every verdict in words", folded=len(sentences) > _SENTENCES_IN_VIEW)
    yield Table(name="verdicts", caption="Every verdict", frame=verdicts[_VERDICT_COLUMNS])
    yield Bullets((caution for view in run.views for caution in cautions(view)), title="Warnings")


def _section_module(view: SuiteView) -> ModuleType:
    # The name comes from a stored file, so only our own tasks may be imported by it.
    if view.spec["task"] not in TASK_NAMES:
        raise InputError(f"Suite {view.name!r} has the unknown task {view.spec['task']!r}.")
    return import_module(f"qmlbench.reporting.sections.{view.spec['task']}")


def _suite(view: SuiteView) -> Iterator[Block]:
    if view.spec["description"]:
        yield Text(view.spec["description"])
    yield from _section_module(view).blocks(view)


def claims(run: StoredRun) -> Iterator[tuple[str, Claim]]:
    """With its suite, each published claim that no single expected value can state."""
    for view in run.views:
        if len(view.trials) and hasattr(module := _section_module(view), "claims"):
            yield from ((view.name, claim) for claim in module.claims(view))


def _agreement(run: StoredRun) -> Iterator[Block]:
    if len(table := run_tables.agreement(run)):
        yield Table(name="agreement", caption="The same circuits on each backend", frame=table)


def _published(run: StoredRun) -> Iterator[Block]:
    if len(table := run_tables.published(run, claims(run))):
        counts = table["outcome"].value_counts()
        yield Text(f"Of {len(table)}: {', '.join(f'{count} {name}' for name, count in counts.items())}.")
        yield Table(name="published", caption="Published beside measured", frame=table)


def _own_checks(run: StoredRun) -> Iterator[Block]:
    if len(table := run_tables.own_checks(run)):
        yield Table(name="own-checks", caption="Self-checks and recomputed values", frame=table)


def _failures(run: StoredRun) -> Iterator[Block]:
    yield Bullets(run.failures, title="Failed checks", folded=len(run.failures) > _SENTENCES_IN_VIEW)
    if len(table := run_tables.unfinished(run)):
        yield Table(name="unfinished", caption="Trials without a result", frame=table)
    elif not run.failures:
        yield Text("None.")


def _methods(run: StoredRun, views: list[SuiteView]) -> Iterator[Block]:
    for view in views:
        budget = ", ".join(f"{limit:,.12g} {name}" for name, limit in view.spec["budget"].items() if limit)
        text = f"{view.name}. {_section_module(view).protocol(view)} Each trial's budget is {budget}."
        judged = run.verdicts[run.verdicts["suite"] == view.name]
        margins = dict.fromkeys(f"{row.margin:g} in {row.metric}" for row in judged.itertuples())
        yield Text(f"{text} The margin of equivalence is {', '.join(margins)}." if margins else text)
    yield Text(f"{_STATISTICS} This command reproduces the run:")
    yield Command(run.command)
    if len(table := run_tables.datasets(run)):
        yield Table(name="datasets", caption="Datasets", frame=table)
    yield Table(name="environment", caption="Environment", frame=run_tables.environments(run))
