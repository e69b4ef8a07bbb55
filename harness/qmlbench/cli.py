"""Argument parsing and wiring. Each command imports what it needs, so that --help is instant."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import qmlbench
from qmlbench.errors import InputError

if TYPE_CHECKING:
    from qmlbench.reporting.drift.compare import Comparison

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run's folder.", show_default=False)]
Timing = Annotated[bool, Option("--timing", help="Let a slower backend or method fail the check too.")]
NoHeader = Annotated[bool, Option("--no-header", help="The table has none. Its columns are named 1, 2, ...")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of the table's text, such as cp1250. Default: detected.")
]


class TableFormat(StrEnum):
    csv = "csv"
    latex = "latex"
    markdown = "markdown"


class FigureFormat(StrEnum):
    svg = "svg"
    pdf = "pdf"


class DriftFormat(StrEnum):
    table = "table"
    markdown = "markdown"
    json = "json"
    junit = "junit"


def _show_version(asked: bool) -> None:
    if asked:
        print(f"qmlbench {qmlbench.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Fair, fast benchmarks of quantum against classical machine learning.

    Exit status: 0 all well, 1 a check failed, 2 bad usage or input.
    """


@app.command()
def run(
    suites: Annotated[
        list[str] | None,
        Argument(
            metavar="[SUITE]...", help="A bundled name, `published`, or a .toml path. Default: all four."
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run's folder. Name it again to resume.")
    ] = None,
    repeats: Annotated[int | None, Option(metavar="N", help="Seeds for each method.")] = None,
    backend: Annotated[list[str] | None, Option(metavar="NAME", help="Run trials here. Repeatable.")] = None,
    shots: Annotated[int | None, Option(metavar="N", help="Sample circuits, with this many shots.")] = None,
    qubits: Annotated[int | None, Option(metavar="N", help="The width that circuits get.")] = None,
    max_qpu_seconds: Annotated[
        float | None, Option(metavar="S", help="The most QPU time to pay for. A device needs it.")
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The one to judge: accuracy, balanced_accuracy, auc, f1, brier, log_loss, r2 or rmse.",
        ),
    ] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="Your table, for the suite's datasets.")] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")] = None,
    label_kind: Annotated[str | None, Option(metavar="KIND", help="classes or numbers, if unclear.")] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Use though ID-like. Repeatable.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave out. Repeatable.")] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep rows that share its value on one side of a split.")
    ] = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="Train on earlier rows only.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Test on this table's rows.")] = None,
    no_header: NoHeader = False,
    encoding: Encoding = None,
    estimator: Annotated[
        list[str] | None,
        Option(metavar="MODULE:CLASS", help="Your estimator, as a classical rival. Repeatable."),
    ] = None,
    quantum: Annotated[
        list[str] | None,
        Option(metavar="MODULE:CLASS", help="Your estimator, judged as the quantum side. Repeatable."),
    ] = None,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only these methods, with their controls. Repeatable.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Processes. Default: one a core, up to 4.")
    ] = None,
    threads: Annotated[int | None, Option(metavar="N", help="For each worker. Default: its share.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    baseline: Annotated[
        Path | None, Option(metavar="RUN", help="Then check for drift from this run.")
    ] = None,
    timing: Timing = False,
    report: Annotated[bool, Option(help="Draw report.html and report.md.")] = True,
) -> None:
    """Run suites and write a report."""
    from qmlbench.reporting.terminal import print_summary

    if timing and not baseline:
        raise InputError("--timing applies to a drift check, so it needs --baseline.")
    base = qmlbench.load(baseline) if baseline else None
    if base and out and out.exists() and out.samefile(base.path):
        raise InputError("--out and --baseline name one folder, and a run is never compared with itself.")
    finished = qmlbench.run(
        *suites or (),
        out=out,
        repeats=repeats,
        backends=backend or (),
        shots=shots,
        qubits=qubits,
        max_qpu_seconds=max_qpu_seconds,
        metric=metric,
        data=data,
        label=label,
        label_kind=label_kind,
        ignore=ignore or (),
        keep=keep or (),
        group=group,
        time=time,
        test=test,
        header=not no_header,
        encoding=encoding,
        estimators=estimator or (),
        quantum=quantum or (),
        methods=method or (),
        workers=workers,
        threads=threads,
        scheduler=scheduler,
        report=report,
    )
    if base and finished.is_copy_of(base):
        raise InputError(
            f"{baseline} is a copy of the trials in {out}, and a run is never compared with itself. "
            "Choose a new --out, so that the trials run again."
        )
    print_summary(finished)
    partial = bool(suites or repeats or backend or method)
    drifted = base and _show_drift(qmlbench.compare(base, finished, timing=timing, partial=partial))
    print(f"Report: {finished.path / 'report.html'}" if report else f"Run: {finished.path}")
    raise typer.Exit(1 if finished.failures or drifted else 0)


@app.command("list")
def list_offerings() -> None:
    """List suites, datasets, methods and backends, with why any is unavailable."""
    from qmlbench.reporting.terminal import print_listing
    from qmlbench.running.offerings import offerings

    for heading, entries in offerings():
        print_listing(heading, entries)


@app.command()
def init(
    path: Annotated[
        Path | None, Argument(metavar="[FILE]", help="The suite file to write. Default: study.toml.")
    ] = None,
    ci: Annotated[
        str | None,
        Option(
            metavar="SUITE", help="Instead, set up asv, pytest-benchmark and a drift check for this suite."
        ),
    ] = None,
) -> None:
    """Write a commented suite to start from, or set up a project's CI."""
    from qmlbench.running.suites import write_starter

    if ci is not None:
        from qmlbench.ci.scaffold import set_up_ci

        if path is not None:
            raise InputError("Give FILE or --ci, not both. --ci takes one suite, which must exist.")
        print(set_up_ci(ci), end="")
        return
    path = path or Path("study.toml")
    write_starter(path)
    print(f"Wrote {path}. Edit it, then: qmlbench run {path}")


@app.command()
def export(
    folder: RunFolder,
    verdicts: Annotated[bool, Option("--verdicts", help="A row per comparison, not per trial.")] = False,
    predictions: Annotated[bool, Option("--predictions", help="A row per trial and test row.")] = False,
    table_format: Annotated[TableFormat, Option("--format", help="How to write it.")] = TableFormat.csv,
) -> None:
    """Print a run's trials, verdicts or test predictions as a table."""
    from qmlbench.reporting.export import exported_predictions, exported_table

    if verdicts and predictions:
        raise InputError("Give --verdicts or --predictions, not both.")
    if predictions:
        sys.stdout.writelines(exported_predictions(qmlbench.load(folder), table_format))
    else:
        sys.stdout.write(exported_table(qmlbench.load(folder), table_format, verdicts=verdicts))


@app.command()
def quote(
    folder: RunFolder,
    device: Annotated[
        str,
        Option(metavar="NAME", help="Such as fez, iqm-garnet, or a calibration file."),
    ],
    shots: Annotated[int | None, Option(metavar="N", help="For each circuit of an exact trial.")] = None,
    prices: Annotated[Path | None, Option(metavar="FILE", help="Your own prices, as TOML.")] = None,
    table_format: Annotated[TableFormat, Option("--format", help="How to write it.")] = TableFormat.markdown,
) -> None:
    """Say what a run would cost on a device: the whole study, and testing the final model alone."""
    from qmlbench.reporting.export import table_text
    from qmlbench.reporting.formats import one_line
    from qmlbench.reporting.quote import quote as make_quote

    quoted = make_quote(qmlbench.load(folder), device, shots, prices)
    sys.stdout.write(table_text(quoted.table, table_format))
    print(*map(one_line, quoted.notes), sep="\n", file=sys.stderr)


@app.command()
def report(
    folders: Annotated[list[Path], Argument(metavar="RUN...", help="One run, or several, oldest first.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: the (last) run's folder.")] = None,
    paper: Annotated[
        FigureFormat | None,
        Option(help="Also write a main table, methods, BibTeX, all tables, and figures in this format."),
    ] = None,
) -> None:
    """Rebuild a run's report. Several runs give trends."""
    from qmlbench.reporting.drift.trend_page import trend_document
    from qmlbench.reporting.pages.document import run_document
    from qmlbench.reporting.pages.output import write_paper_files, write_report
    from qmlbench.reporting.pages.paper import paper_files

    runs = [qmlbench.load(folder) for folder in folders]
    document = run_document(runs[0]) if len(runs) == 1 else trend_document(runs)
    if paper:
        texts = paper_files(runs[0]) if len(runs) == 1 else {}
        print(f"For a paper: {write_paper_files(document, out or folders[-1], paper, texts)}")
    print(f"Report: {write_report(document, out or folders[-1])}")


@app.command()
def compare(
    base: Annotated[Path, Argument(metavar="BASE", help="The run to compare with.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The run to check.")],
    timing: Timing = False,
    partial: Annotated[bool, Option("--partial", help="NEW ran only a part of BASE, on purpose.")] = False,
    drift_format: Annotated[DriftFormat, Option("--format", help="How to write it.")] = DriftFormat.table,
) -> None:
    """Say which numbers moved between two runs. Exits with 1 on drift."""
    drifted = _show_drift(qmlbench.compare(base, new, timing=timing, partial=partial), drift_format)
    raise typer.Exit(int(drifted))


@app.command()
def bisect(
    base: Annotated[Path, Argument(metavar="BASE", help="A run of the suites at a good commit.")],
    suites: Annotated[list[str], Argument(metavar="SUITE...", help="The suites to run.")],
    timing: Timing = False,
) -> None:
    """Check for drift as a step of `git bisect run`.

    Exit status: 0 no drift, 1 drift, 125 this commit cannot run, 128 BASE cannot be used.
    """
    from qmlbench.ci.bisect import judge_commit

    raise typer.Exit(judge_commit(base, suites, timing=timing))


@app.command()
def versus(
    folder: RunFolder,
    first: Annotated[str, Argument(metavar="A", help="A method, or 'METHOD on BACKEND'.")],
    second: Annotated[str, Argument(metavar="B", help="The method to set it against.")],
    table_format: Annotated[TableFormat | None, Option("--format", help="A table, not sentences.")] = None,
) -> None:
    """Compare any two methods of a run, on each dataset and across them."""
    from qmlbench.reporting.export import table_text
    from qmlbench.reporting.terminal import print_versus

    if table_format:
        sys.stdout.write(table_text(qmlbench.load(folder).versus(first, second), table_format))
    else:
        print_versus(qmlbench.load(folder), first, second)


@app.command()
def rerun(
    folder: RunFolder,
    out: Annotated[Path, Option(metavar="DIR", help="The new run's folder.")],
    data: Annotated[
        list[Path] | None, Option(metavar="FILE", help="The run's table, if it had one. Repeatable.")
    ] = None,
    test: Annotated[list[Path] | None, Option(metavar="FILE", help="Its test table. Repeatable.")] = None,
    workers: Annotated[int | None, Option(metavar="N", help="Processes. Default: as for run.")] = None,
    report: Annotated[bool, Option(help="Draw report.html and report.md.")] = True,
) -> None:
    """Make a run again from its folder, and compare the two. This executes the code stored in it."""
    from qmlbench.running.rerun import rerun

    original = qmlbench.load(folder)
    finished = rerun(original, out, data or (), test or (), workers=workers, report=report)
    drifted = _show_drift(qmlbench.compare(original, finished))
    print(f"Report: {finished.path / 'report.html'}" if report else f"Run: {finished.path}")
    raise typer.Exit(1 if finished.failures or drifted else 0)


@app.command()
def accept(
    folder: RunFolder,
    baseline: Annotated[Path, Argument(metavar="[BASELINE]")] = Path("reports/baseline"),
) -> None:
    """Make a compact copy of a run the baseline."""
    from qmlbench.reporting.drift.baseline import accept_baseline

    accept_baseline(qmlbench.load(folder), baseline)
    print(f"Baseline: {baseline}")


@app.command()
def predict(
    folder: RunFolder,
    method: Annotated[str, Option(metavar="NAME", help="The method whose stored model to use.")],
    data: Annotated[Path, Option(metavar="FILE", help="The new rows.")],
    suite: Annotated[str | None, Option(metavar="NAME", help="Where several have the method.")] = None,
    dataset: Annotated[str | None, Option(metavar="NAME", help="Where several have these columns.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Default: the first with a model.")] = None,
    layers: Annotated[bool, Option("--layers", help="Show each layer's values too.")] = False,
    no_header: NoHeader = False,
    encoding: Encoding = None,
) -> None:
    """Score new rows with a stored model, as CSV."""
    from qmlbench.reporting.formats import as_csv

    rows = qmlbench.predict(
        folder,
        method,
        data,
        suite=suite,
        dataset=dataset,
        seed=seed,
        layers=layers,
        header=not no_header,
        encoding=encoding,
    )
    print(f"Model: {rows.attrs['model']}", *rows.attrs["notes"], sep="\n", file=sys.stderr)
    sys.stdout.write(as_csv(rows))


def _show_drift(comparison: "Comparison", drift_format: DriftFormat = DriftFormat.table) -> bool:
    from qmlbench.reporting.drift.formats import render

    print(render(comparison, drift_format.value))
    return bool(comparison.alerts)


def _print_any_character() -> None:
    """Files and pipes get UTF-8, so that no label is lost. A terminal shows an escape for what it lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def main() -> None:
    _print_any_character()
    try:
        app()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
