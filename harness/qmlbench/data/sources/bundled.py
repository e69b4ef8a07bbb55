"""Public datasets that ship with the package. `datasets/index.toml` describes and credits each."""

import gzip
import hashlib
import tomllib
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from qmlbench.data.bundle import bundle_root
from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError, unknown_name

_INDEX = tomllib.loads((bundle_root() / "datasets" / "index.toml").read_text(encoding="utf-8"))


def _with_classes(
    name: str, seed: int, *, classes: Sequence[str | int] | None = None, drop_duplicates: bool = False
) -> Dataset:
    """Rows stay in file order. `classes` keeps only those named, and numbers them in that order."""
    names, lines = _read_lines(name, drop_duplicates)
    labels = [line.rpartition(",")[2] for line in lines]
    present = dict.fromkeys(labels)
    numbers = {label: number for number, label in enumerate(dict.fromkeys(map(str, classes or present)))}
    for label in numbers:
        if label not in present:
            raise unknown_name("class", label, present)
    kept = [line for line, label in zip(lines, labels, strict=True) if label in numbers]
    return Dataset(
        name=name,
        features=np.loadtxt(kept, delimiter=",", usecols=range(len(names) - 1)),
        target=np.array([numbers[label] for label in labels if label in numbers]),
        feature_names=tuple(names[:-1]),
        classes=tuple(numbers),
        source=_credit(name),
    )


def _with_numbers(name: str, seed: int, *, drop_duplicates: bool = False) -> Dataset:
    names, lines = _read_lines(name, drop_duplicates)
    values = np.loadtxt(lines, delimiter=",")
    return Dataset(
        name=name,
        features=values[:, :-1].copy(),
        target=values[:, -1].copy(),
        feature_names=tuple(names[:-1]),
        source=_credit(name),
    )


def _read_lines(name: str, drop_duplicates: bool) -> tuple[list[str], list[str]]:
    """The column names, and a line of text for each row."""
    path, expected = bundle_root() / "datasets" / _INDEX[name]["file"], _INDEX[name]["sha256"]
    content = path.read_bytes()
    if (found := hashlib.sha256(content).hexdigest()) != expected:
        raise InputError(f"{path.name} is damaged: its SHA-256 is {found}, not {expected}.")
    header, *lines = (gzip.decompress(content) if path.suffix == ".gz" else content).decode().splitlines()
    return header.split(","), list(dict.fromkeys(lines)) if drop_duplicates else lines


def _credit(name: str) -> str:
    return f"{_INDEX[name]['source']}. Licence: {_INDEX[name]['licence']}."


def _source(name: str, entry: Mapping[str, str]) -> Callable[..., Dataset]:
    load = partial(_with_classes if entry["label"] == "classes" else _with_numbers, name)
    load.__doc__ = entry["description"]  # which `qmlbench list` shows
    return load


SOURCES: dict[str, Callable[..., Dataset]] = {name: _source(name, entry) for name, entry in _INDEX.items()}
