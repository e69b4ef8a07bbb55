"""One suite of a stored run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from qmlbench.records.base import Array
from qmlbench.records.run import FORMAT_VERSION, DatasetInfo
from qmlbench.records.trial import TrialRecord


@dataclass(frozen=True, kw_only=True)
class SuiteView:
    """One stored suite, as a module of `sections` sees it.

    Such a module has `blocks(view) -> Iterator[Block]`. It may have `protocol(view) -> str`, for the task's
    rules in the methods paragraph, and `claims(view) -> Iterator[Claim]`, for claims that no single expected
    value can state.
    If some of its trials have other limits than the suite's budget, `other_budgets(view) -> str` says so.
    One whose result is no verdict has its own `TITLE`, its `answer(view) -> Iterator[Block]` for the first
    screen, and its `summary(view)`, which yields (label, text) lines for the terminal.
    """

    name: str
    spec: Mapping[str, Any]  # the resolved suite
    datasets: Mapping[str, DatasetInfo]
    # A row per trial: id, suite, stage, dataset, method, backend, seed, role, control, status, reason,
    # then params and metrics. A column is absent when no trial has it.
    trials: pd.DataFrame
    records: Sequence[TrialRecord] = ()
    arrays: Callable[[str], Mapping[str, Array]]  # by trial id; empty when the run keeps none for it
    stored_version: int = FORMAT_VERSION  # the format that the trials ran under, and so their protocol

    def ok(self, stage: str) -> pd.DataFrame:
        return self.trials[(self.trials["stage"] == stage) & (self.trials["status"] == "ok")]
