"""Write a document as a page, as Markdown, and as files for a paper."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from qmlbench.reporting.blocks import Block, Bullets, Command, Figure, Heading, Table, Text
from qmlbench.reporting.document import Document, Section
from qmlbench.reporting.formats import (
    as_csv,
    as_latex,
    as_markdown,
    markdown_text,
    numeric_columns,
    shown_rows,
)
from qmlbench.reporting.own_files import write_own_files
from qmlbench.reporting.style import render

_TEMPLATES = Environment(
    loader=PackageLoader("qmlbench.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(document: Document, folder: Path) -> Path:
    """The page holds its own figures. The Markdown links to them in `figures/`."""
    pictures = _pictures(document)
    files = {f"figures/{name}.png": picture for name, picture in pictures.items()}
    files[f"{document.name}.html"] = _html("page.html", document, pictures).encode()
    files[f"{document.name}.md"] = "\n\n".join(_markdown(document)).encode() + b"\n"
    write_own_files(folder, files)
    return folder / f"{document.name}.html"


def notebook_html(document: Document) -> str:
    return _html("body.html", document, _pictures(document))


def write_paper_files(document: Document, folder: Path, figure_format: str) -> Path:
    files = {}
    for name, block in _named_blocks(document):
        if isinstance(block, Figure):
            files[f"paper/{name}.{figure_format}"] = render(block, figure_format)
        else:
            files[f"paper/{name}.csv"] = as_csv(block.frame).encode()
            files[f"paper/{name}.tex"] = as_latex(block.frame).encode()
    write_own_files(folder, files)
    return folder / "paper"


def _file_name(document: Document, section: Section, block: Table | Figure) -> str:
    """Numbered by section, since a user's names may clash once they are fit for a file."""
    title = (
        "" if block.name in section.title.lower().replace(" ", "-") else section.title.removeprefix("Suite")
    )
    words = re.findall(r"[a-z0-9]+", f"{title[:40]} {block.name[:80]}".lower())
    return "-".join([str(document.sections.index(section) + 1), *words])


def _named_blocks(document: Document) -> Iterator[tuple[str, Table | Figure]]:
    for section in document.sections:
        for block in section.blocks:
            if isinstance(block, Table | Figure):
                yield _file_name(document, section, block), block


def _pictures(document: Document) -> dict[str, bytes]:
    return {name: render(block) for name, block in _named_blocks(document) if isinstance(block, Figure)}


def _html(template: str, document: Document, pictures: dict[str, bytes]) -> str:
    def picture(section: Section, figure: Figure) -> str:
        return b64encode(pictures[_file_name(document, section, figure)]).decode()

    helpers: dict[str, Callable[..., object]] = {
        "kind": lambda block: type(block).__name__,
        "picture": picture,
        "shown_rows": lambda frame: list(shown_rows(frame)),
        "numeric_columns": numeric_columns,
    }
    return _TEMPLATES.get_template(template).render(document=document, **helpers)


def _markdown(document: Document) -> Iterator[str]:
    yield f"# {markdown_text(document.title)}"
    yield markdown_text(document.subtitle)
    for section in document.sections:
        yield f"## {markdown_text(section.title)}"
        yield from filter(None, (_markdown_block(document, section, block) for block in section.blocks))


def _markdown_block(document: Document, section: Section, block: Block) -> str:
    match block:
        case Heading():
            return f"### {markdown_text(block.text)}"
        case Text():
            return markdown_text(block.text)
        case Command():
            return "\n".join(f"    {line}" for line in block.text.splitlines())
        case Bullets():
            title = f"**{markdown_text(block.title)}**\n\n" if block.title and block.items else ""
            return title + "\n".join(f"- {markdown_text(item)}" for item in block.items)
        case Table():
            return f"{markdown_text(block.caption)}\n\n{as_markdown(block.frame).rstrip()}"
        case Figure():
            link = f"figures/{_file_name(document, section, block)}.png"
            return f"![{markdown_text(block.name)}]({link})\n\n{markdown_text(block.caption)}"
