"""The tables that every run has, whatever its tasks."""

from collections.abc import Iterable
from dataclasses import asdict

import pandas as pd

from qmlbench.reporting.blocks import Claim
from qmlbench.reporting.expected import Reproduction
from qmlbench.reporting.stored import StoredRun


def agreement(run: StoredRun) -> pd.DataFrame:
    """Each backend's largest error against its tolerance, and what a circuit took there."""
    checked = [record for record in run.records if record.stage == "check"]
    wanted = ["suite", "backend", "status", "max_error", "tolerance", "circuits", "per_circuit_s"]
    rows = pd.DataFrame([record.row for record in checked]).reindex(columns=wanted)
    rows["failed"] = [r.status == "error" or not all(check.passed for check in r.checks) for r in checked]
    table = []
    for (suite, backend), trials in rows.groupby(["suite", "backend"], sort=False):
        done = trials[trials["status"] == "ok"]
        worst = done.sort_values("max_error").tail(1)
        result = "agrees" if len(done) else trials["status"].iloc[0].replace("_", " ")
        table.append(
            {
                "suite": suite,
                "backend": backend,
                "result": "FAILS" if trials["failed"].any() else result,
                "largest error": worst["max_error"].max(),
                "tolerance": worst["tolerance"].max(),
                "circuits": done["circuits"].sum(min_count=1),
                "ms per circuit": 1e3 * done["per_circuit_s"].median(),
            }
        )
    return pd.DataFrame(table)


def published(run: StoredRun, claims: Iterable[tuple[str, Claim]]) -> pd.DataFrame:
    values = [_expected_row(item) for item in run.reproductions if item.kind == "published"]
    columns = ["suite", "outcome", "statement", "published", "measured", "source"]
    return pd.DataFrame(
        [{"suite": suite, **asdict(claim)} for suite, claim in claims] + values, columns=columns
    )


def own_checks(run: StoredRun) -> pd.DataFrame:
    """Expected values that nobody published: self-checks, and values recomputed for a published set-up."""
    rows = [
        _expected_row(item) | {"kind": item.kind} for item in run.reproductions if item.kind != "published"
    ]
    table = pd.DataFrame(rows).rename(columns={"published": "expected"})
    return table.replace({"outcome": {"reproduced": "passed", "not reproduced": "failed"}})


def _expected_row(item: Reproduction) -> dict[str, str]:
    return {
        "suite": item.suite,
        "statement": item.what,
        "published": f"{item.published:.10g}" + (f" ± {item.tolerance:g}" if item.tolerance else ""),
        "measured": "" if item.measured is None else f"{item.measured:.9g}",
        "outcome": item.outcome,
        "source": f"{item.source}. {item.untestable}" if item.untestable else item.source,
    }


def unfinished(run: StoredRun) -> pd.DataFrame:
    """Every trial that is not ok, with those that share a reason on one row."""
    trials = run.trials[run.trials["status"] != "ok"]
    groups = trials.groupby(["status", "suite", "backend", "reason"], sort=False, as_index=False)
    table = groups.agg(trials=("id", "size"), methods=("method", _listed), datasets=("dataset", _listed))
    order = table["status"].map({"error": 0, "over_budget": 1, "skipped": 2}).argsort(kind="stable")
    return table.iloc[order][["status", "trials", "suite", "backend", "methods", "datasets", "reason"]]


def datasets(run: StoredRun) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "suite": info.suite,
            "dataset": info.name,
            "rows": info.rows,
            "features": len(info.feature_names),
            "classes": len(info.classes),
            "SHA-256": info.sha256[:12],
            "source": info.source,
        }
        for info in run.manifest.datasets
    )


def environments(run: StoredRun) -> pd.DataFrame:
    """A column for the run, and one for each worker that differs from it."""
    own = run.manifest.environment
    others = {f"worker {key}": worker for key, worker in run.workers.items() if worker != own}
    columns = {name: place.facts for name, place in ({"run": own} | others).items()}
    return pd.DataFrame(columns, dtype=object).rename_axis("item").reset_index()


def _listed(names: pd.Series) -> str:
    return ", ".join(names.unique())
