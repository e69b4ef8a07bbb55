"""Public datasets that ship with the package."""

import csv
import hashlib
import tomllib
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from qmlbench.data.bundle import bundle_root
from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError, unknown_name


def _bundled(
    name: str, seed: int, *, classes: Sequence[str] | None = None, drop_duplicates: bool = False
) -> Dataset:
    """Rows stay in file order. `classes` keeps only those named, and numbers them in that order."""
    folder = bundle_root() / "datasets"
    entry = tomllib.loads((folder / "index.toml").read_text(encoding="utf-8"))[name]
    content = (folder / f"{name}.csv").read_bytes()
    if (found := hashlib.sha256(content).hexdigest()) != entry["sha256"]:
        raise InputError(f"{name}.csv is damaged: its SHA-256 is {found}, not {entry['sha256']}.")
    header, *rows = map(tuple, csv.reader(content.decode().splitlines()))
    present = list(dict.fromkeys(row[-1] for row in rows))
    kept = list(dict.fromkeys(classes or present))
    for stranger in (label for label in kept if label not in present):
        raise unknown_name("class", stranger, present)
    rows = [row for row in (dict.fromkeys(rows) if drop_duplicates else rows) if row[-1] in kept]
    return Dataset(
        name=name,
        features=np.array([row[:-1] for row in rows], dtype=np.float64),
        target=np.array([kept.index(row[-1]) for row in rows]),
        feature_names=header[:-1],
        classes=tuple(kept),
        source=f"{entry['source']}. Licence: {entry['licence']}.",
    )


SOURCES: dict[str, Callable[..., Dataset]] = {
    name: partial(_bundled, name) for name in ("iris", "wine", "breast-cancer")
}
