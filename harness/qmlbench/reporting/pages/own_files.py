"""Tell the files that a report wrote from the user's, so that none of theirs is ever replaced.

Each folder that a report is written to has a hidden list of the hashes and names of what was written.
A file that is not listed, or that has been edited since, is the user's.
"""

import hashlib
import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from pathlib import Path

from qmlbench.errors import InputError
from qmlbench.records.writer import write_whole

LIST_OF_FILES = ".qmlbench-files"

# How the page and the Markdown begin in the reports of release 0.1.0, which kept no list.
_FIRST_RELEASE = {
    "report": (
        b"<title>Quantum against classical</title>",
        b"# Quantum against classical\n\nqmlbench run",
    ),
    "trends": (b"<title>qmlbench trends</title>", b"# qmlbench trends\n\n"),
}


def write_own_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write these files, named relative to `folder`, or none if one would replace a file of the user's."""
    known = _known_entries(folder)
    for name, content in files.items():
        path = folder / name
        if path.exists() and _entry(name, path.read_bytes()) not in known | {_entry(name, content)}:
            raise InputError(
                f"{path} was not written by qmlbench, or has been edited since, so it will not be replaced. "
                "Move it, or write the report elsewhere with `qmlbench report RUN --out DIR`."
            )
    # The list goes first, so that a crash leaves no file of ours unlisted.
    entries = known | {_entry(name, content) for name, content in files.items()}
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LIST_OF_FILES).open("a", encoding="utf-8") as listing:
        listing.writelines(f"{entry}\n" for entry in sorted(entries - _listed_entries(folder)))
    for name, content in files.items():
        write_whole(folder / name, content)


def report_files(folder: Path) -> set[str]:
    """The names, relative to `folder`, of the files in it that are still as a report wrote them."""
    known = _known_entries(folder)
    names = {entry.partition(" ")[2] for entry in known}
    present = (name for name in names if (folder / name).is_file())
    return {LIST_OF_FILES} | {name for name in present if _entry(name, (folder / name).read_bytes()) in known}


def _entry(name: str, content: bytes) -> str:
    unix_text = content.replace(b"\r\n", b"\n")  # Git may convert line ends, which is no edit
    return f"{hashlib.sha256(unix_text).hexdigest()[:16]} {name}"


def _listed_entries(folder: Path) -> set[str]:
    path = folder / LIST_OF_FILES
    return set(path.read_text(encoding="utf-8", errors="replace").splitlines()) if path.exists() else set()


def _known_entries(folder: Path) -> set[str]:
    return _listed_entries(folder) or set(_first_release_entries(folder))


def _first_release_entries(folder: Path) -> Iterator[str]:
    for name, (title, opening) in _FIRST_RELEASE.items():
        paths = folder / f"{name}.html", folder / f"{name}.md"
        page, markdown = (path.read_bytes() if path.is_file() else b"" for path in paths)
        if markdown.startswith(opening):
            yield _entry(f"{name}.md", markdown)
        if title in page and b"qmlbench" in page:
            yield _entry(f"{name}.html", page)
            # The page holds a copy of each figure that the Markdown links to.
            pictures = {b64decode(text) for text in re.findall(rb"image/png;base64,([\w+/=]+)", page)}
            for figure in (folder / "figures").glob("*.png"):
                if (picture := figure.read_bytes()) in pictures:
                    yield _entry(f"figures/{figure.name}", picture)
