"""Take the names of the user's folders out of what others will read. A file keeps its own name."""

import re
import shlex
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Any

from qmlbench.records.base import FILE_KEYS

_ROOT = r"(?:~?/|[A-Za-z]:[\\/]|\\\\)"
_PART = r"""[^\\/\s'"]+"""
_PATH_IN_TEXT = re.compile(
    rf"""(?<=['"]){_ROOT}[^'"\n]+(?=['"])"""  # absolute and quoted, as Python's errors write them
    rf"""|(?<=['"])(?:{_PART}(?: {_PART})*[\\/]+)+{_PART}\.[A-Za-z]\w*(?=['"])"""  # a quoted, relative file
    rf"""|(?<![^\s(\[=]){_ROOT}(?:{_PART}(?: {_PART}){{0,3}}[\\/]+)+[^\\/\s'",;:)\]]*"""  # absolute and bare
)
_CALIBRATION_FOLDER = re.compile(r"(?<=twin:)(?:(?!\.json(?![^\\/\s]*[\\/])).)*[\\/](?=[^\\/]*\.json)", re.I)
_FILE_OPTIONS = ("--data", "--test")


def file_name(path: str) -> str:
    """The last part of a path, whichever system wrote it."""
    return PureWindowsPath(path).name


def twin_without_folders(text: str) -> str:
    """
    >>> twin_without_folders("backend twin:/home/ada/my study/fez.json+readout")
    'backend twin:fez.json+readout'
    """
    return _CALIBRATION_FOLDER.sub("", text)


def text_without_folders(text: str) -> str:
    """
    >>> text_without_folders("No such file: '/home/ada/my study/weights.npy' (in /home/ada)")
    "No such file: 'weights.npy' (in <folder>)"
    """
    return _PATH_IN_TEXT.sub(lambda match: _name_if_a_file(match[0]), twin_without_folders(text))


def settings_without_folders(value: Any, key: str = "") -> Any:
    """A suite's JSON, with each table's path and any other absolute path cut down to a file's name."""
    if isinstance(value, dict):
        return {name: settings_without_folders(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [settings_without_folders(item) for item in value]
    if not isinstance(value, str) or "\n" in value:  # OpenQASM may open with a comment's slashes
        return value
    if key in FILE_KEYS:
        return file_name(value)
    return _name_if_a_file(value) if re.match(rf"{_ROOT}[^/*]", value) else text_without_folders(value)


def command_without_folders(command: str, suites: Iterable[str]) -> str:
    """A `qmlbench run` command as it would be typed in a folder that holds all its files."""
    words = shlex.split(command)
    options_start = next((at for at, word in enumerate(words) if word.startswith("--")), len(words))
    names = [f"{suite}/" for suite in suites]
    for at, word in enumerate(words[2:], start=2):
        if at < options_start and word.lower().endswith(".toml"):
            words[at] = file_name(word)
        elif at < options_start and not any(name.startswith(f"{word.rstrip('/')}/") for name in names):
            words[at] = "."  # a folder of suites
        elif words[at - 1] in _FILE_OPTIONS:
            words[at] = file_name(word)
        elif words[at - 1] == "--backend":
            words[at] = twin_without_folders(word)
    return shlex.join(words)


def _name_if_a_file(path: str) -> str:
    return file_name(path) if PureWindowsPath(path).suffix else "<folder>"
