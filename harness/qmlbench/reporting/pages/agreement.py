"""Whether each backend computes what an independent reference does."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf, isnan, nan
from statistics import median

import pandas as pd

from qmlbench.records.trial import Check, TrialRecord
from qmlbench.reporting.pages.blocks import Block, Table, Text
from qmlbench.reporting.pages.cells import table_of
from qmlbench.reporting.statistics.criteria import number
from qmlbench.reporting.stored import StoredRun
from qmlbench.reporting.wording import listed, point_words

FAILS = "FAILS"
_CHECKING_STAGES = ("check", "cost", "replica")  # their trials count even when they ended without a check
# By a check's name: what is compared, and with what. The kernel suite's checks name a backend instead.
_REFERENCES = {
    "jacobian": ("a Jacobian entry", "complex-step differentiation in NumPy"),
    "finite differences": ("a gradient entry", "central differences of the loss"),
    "singular values": ("a singular value", "the exact singular value decomposition"),
    "readings": ("a reading's probability", "the formula for phase estimation"),
    "certain success": ("a search's probability", "certain success, as theory gives"),
    "the answer": ("an entry of the answer", "a textbook simulator that is no backend"),
    "the sample": ("Pearson's statistic, in standard errors", "that simulator's probabilities"),
    "minima missed": ("the share of minima missed", "a scan of the list"),
}


def agreement_blocks(run: StoredRun) -> Iterator[Block]:
    table = agreement(run)
    if table.empty:
        return
    failing = dict.fromkeys(table.loc[table["result"] == FAILS, "backend"])
    agreeing = [
        name for name in table.loc[table["result"] == "agrees", "backend"].unique() if name not in failing
    ]
    unchecked = [name for name in table["backend"].unique() if name not in (*failing, *agreeing)]
    parts = (
        ("These backends FAIL a check", failing),
        ("These backends agree with their references in every check", agreeing),
        ("These could not be checked here", unchecked),
    )
    yield Text(" ".join(f"{words}: {listed(names)}." for words, names in parts if names))
    caption = "Each check, with the trial that came closest to its tolerance or went furthest past it"
    yield Table(name="agreement", caption=caption, frame=table, folded=not failing)


def agreement(run: StoredRun) -> pd.DataFrame:
    """A row for each backend and kind of check, the failing ones first."""
    checked, unfinished = defaultdict(list), defaultdict(list)
    for record in run.records:
        for check in record.checks:
            checked[record.suite, _backend(record, check), check.name].append((record, check))
        if record.stage in _CHECKING_STAGES and record.status != "ok":
            unfinished[record.suite, record.backend].append(record)
    rows = [_checked_row(run, pairs) for pairs in checked.values()]
    for (suite, backend), records in unfinished.items():
        errors = [record for record in records if record.status == "error"]
        if errors or not any(place[:2] == (suite, backend) for place in checked):
            record = (errors or records)[0]
            result = FAILS if errors else record.status.replace("_", " ")
            rows.append(
                {
                    "backend": backend,
                    "result": result,
                    "suite": suite,
                    "trial": _trial(record),
                    "reason": record.reason,
                }
            )
    columns = ["backend", "result", "suite", "compared", "error", "tolerance", "reference", "trial", "failed"]
    rows.sort(key=lambda row: row["result"] != FAILS)
    return table_of(rows, [*columns, "milliseconds a circuit", "reason"])


def _checked_row(run: StoredRun, pairs: Sequence[tuple[TrialRecord, Check]]) -> dict[str, object]:
    record, check = max(pairs, key=lambda pair: _severity(pair[1]))
    backend = record.metrics.get("reference") or run.manifest.suites[record.suite]["backends"][0]
    compared, reference = _REFERENCES.get(check.name, (check.name, f"the backend {backend}"))
    if check.backend:
        compared, reference = "values of the circuits that it ran", f"the backend {check.reference}"
    seconds = [time for each, _ in pairs if (time := number(each, "per_circuit_s")) is not None]
    return {
        "backend": _backend(record, check),
        "result": "agrees" if check.passed else FAILS,
        "suite": record.suite,
        "compared": compared,
        "error": check.error,
        "tolerance": check.tolerance,
        "reference": reference,
        "trial": _trial(record),
        "failed": f"{sum(not each.passed for _, each in pairs)} of {len(pairs)}",
        "milliseconds a circuit": 1e3 * median(seconds) if seconds else nan,
        "reason": "The result is not a number." if isnan(check.error) else "",
    }


def _backend(record: TrialRecord, check: Check) -> str:
    """A user's estimator may choose its own, which only its checks name."""
    return check.backend or record.backend


def _severity(check: Check) -> tuple[bool, float]:
    """Against its own tolerance, since a passing trial may have the larger error and a looser tolerance."""
    share = check.error / check.tolerance if check.tolerance else check.error
    return not check.passed, inf if isnan(share) else share


def _trial(record: TrialRecord) -> str:
    parts = [f"{record.method} on {record.dataset}", point_words(record.params), f"seed {record.seed}"]
    return ", ".join(filter(None, parts))
