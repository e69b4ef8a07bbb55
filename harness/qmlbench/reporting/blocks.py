"""The pieces a report is made of. All their strings are plain text: each output format escapes them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from qmlbench.records.base import Array
from qmlbench.records.run import DatasetInfo
from qmlbench.tasks.rules import ClaimOutcome

if TYPE_CHECKING:
    import matplotlib.figure


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


class Bullets:
    """A list, left out when empty. A folded one opens on a click."""

    def __init__(self, items: Iterable[str], *, title: str = "", folded: bool = False) -> None:
        self.items, self.title, self.folded = list(items), title, folded


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True, kw_only=True)
class Table:
    name: str  # for exported files, unique within its suite
    caption: str
    frame: pd.DataFrame  # its index is not shown; floats get four significant digits


@dataclass(frozen=True, kw_only=True)
class Figure:
    name: str  # for exported files, unique within its suite
    caption: str
    draw: Callable[["matplotlib.figure.Figure"], None]  # on a styled, empty figure; never through pyplot
    size: tuple[float, float] = (8.0, 3.5)  # inches; no wider than 8, to stay legible on a phone


Block: TypeAlias = Heading | Text | Bullets | Command | Table | Figure


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A published statement beside what we measured."""

    statement: str
    published: str
    measured: str
    outcome: ClaimOutcome
    source: str


@dataclass(frozen=True, kw_only=True)
class SuiteView:
    """One stored suite, as a module of `sections` sees it.

    Such a module has `blocks(view) -> Iterator[Block]`, `protocol(view) -> str` for the methods paragraph
    and, if its task has claims that no single expected value can state, `claims(view) -> Iterator[Claim]`.
    """

    name: str
    spec: Mapping[str, Any]  # the resolved suite
    datasets: Mapping[str, DatasetInfo]
    # A row per trial: id, suite, stage, dataset, method, backend, seed, role, control, status, reason,
    # then params and metrics. A column is absent when no trial has it.
    trials: pd.DataFrame
    arrays: Callable[[str], Mapping[str, Array]]  # by trial id; empty when the run keeps none for it

    def ok(self, stage: str) -> pd.DataFrame:
        return self.trials[(self.trials["stage"] == stage) & (self.trials["status"] == "ok")]
