"""`qmlbench export`: a run's trials or verdicts as one table."""

from qmlbench.reporting.formats import as_csv, as_latex, as_markdown
from qmlbench.reporting.stored import StoredRun

# What fits across a page. CSV has every column.
_TRIAL_COLUMNS = ("suite", "dataset", "method", "backend", "seed", "status", "accuracy", "brier", "wall_s")
_VERDICT_COLUMNS = (
    "suite",
    "dataset",
    "method",
    "baseline",
    "metric",
    "difference",
    "low",
    "high",
    "verdict",
)


def exported_table(run: StoredRun, table_format: str, *, verdicts: bool) -> str:
    frame = run.verdicts if verdicts else run.trials
    if table_format == "csv":
        return as_csv(frame)
    columns = [name for name in (_VERDICT_COLUMNS if verdicts else _TRIAL_COLUMNS) if name in frame]
    # Rows that these columns cannot tell apart need their other coordinates.
    if frame.duplicated([name for name in columns if name in (*_TRIAL_COLUMNS[:5], "metric")]).any():
        sweeps = dict.fromkeys(name for record in run.records for name in record.params)
        columns[3:3] = ["stage", "backend", "setting"] if verdicts else ["stage", *sweeps]
    return (as_latex if table_format == "latex" else as_markdown)(frame[columns])
