"""The page of several runs' trends."""

from collections.abc import Sequence

from qmlbench.reporting.drift.trends import trend_blocks
from qmlbench.reporting.pages.blocks import Figure, Fold, Heading, Lead, Text
from qmlbench.reporting.pages.document import Document, section
from qmlbench.reporting.privacy import SharedRun
from qmlbench.reporting.stored import StoredRun


def trend_document(runs: Sequence[StoredRun]) -> Document:
    # The first sentence is the finding, and each heading begins a suite.
    finding, *blocks = trend_blocks([SharedRun(run) for run in runs])
    sections = [section("Summary", [Lead(finding.text) if isinstance(finding, Text) else finding])]
    for block in blocks:
        if isinstance(block, Heading):
            sections.append(section(block.text, [], block.text.removeprefix("Suite ")))
        elif isinstance(block, Figure) and any(isinstance(each, Figure) for each in sections[-1].blocks):
            sections[-1].blocks.append(Fold(title="More quantities", blocks=[block]))
        else:
            sections[-1].blocks.append(block)
    subtitle = f"{len(runs)} runs, from {runs[0].name} to {runs[-1].name}"
    return Document(name="trends", title="qmlbench trends", subtitle=subtitle, sections=sections)
