from pathlib import Path

import qmlbench as qb

ROOT = Path(__file__).parents[1]
TITLES = {
    ("kernel", False): "`kernel`: quantum kernels",
    ("gradient", False): "`gradient`: a hybrid network",
    ("annealing", False): "`annealing`: annealed KANs, in score",
    ("annealing", True): "`annealing`: the same, in time to a loss",
    ("clustering", False): "`clustering`: QC-PCA and its kin",
}


def interval(row):
    if row.metric.endswith("_s"):
        return f"{10**row.difference:.1f} times as long ({10**row.low:.1f} to {10**row.high:.1f})"
    return f"{row.difference:+.3f} ({row.low:+.3f} to {row.high:+.3f})"


def findings(verdicts):
    """The README's table: a row for each suite, and one for the positive control."""
    primary = verdicts.query("primary")
    is_control = primary["dataset"] == "positive-control"
    real = primary[~is_control]
    for (suite, is_time), title in TITLES.items():
        rows = real[(real["suite"] == suite) & (real["metric"].str.endswith("_s") == is_time)]
        (across,) = rows.query("dataset == 'all'").itertuples()
        counts = rows.query("dataset != 'all'")["verdict"].str.replace("_", " ").value_counts().sort_index()
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        yield f"| {title} | {tally} | {interval(across)} | {across.verdict.replace('_', ' ')} |"
    (control,) = primary[is_control].itertuples()
    yield f"| The positive control, built for `zz` | 1 {control.verdict} | {interval(control)} | |"


def test_the_readmes_findings_are_those_of_the_baseline():
    table = "\n".join(findings(qb.load(ROOT / "reports" / "baseline").verdicts))
    assert table in (ROOT / "README.md").read_text(), table
