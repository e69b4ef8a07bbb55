"""`qmlbench.run`: plan, run what is not stored yet, and report."""

import secrets
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from qmlbench.backends.threads import thread_count
from qmlbench.errors import InputError
from qmlbench.records.run import Environment, RunManifest, table_notes
from qmlbench.records.store import MANIFEST, read_manifest
from qmlbench.records.writer import RunWriter, open_run
from qmlbench.reporting.run import Run, load
from qmlbench.running import executors
from qmlbench.running.environment import project_commit
from qmlbench.running.hardware import check_limit, run_with_devices
from qmlbench.running.plan import RunPlan, make_plan
from qmlbench.running.plug_ins import require_plug_ins
from qmlbench.running.request import Request
from qmlbench.running.snapshot import store_modules, store_snapshot
from qmlbench.running.user_code import CodeWatch, changed_code
from qmlbench.tasks.estimators import estimator_entry
from qmlbench.tasks.presets import get_preset

if TYPE_CHECKING:
    import pandas as pd

MAX_WORKERS = 512
_DEFAULT_WORKERS = 4  # at most: each imports the SDKs, and holds a trial's matrices


def run(
    *suites: str | Path,
    out: str | Path | None = None,
    repeats: int | None = None,
    backends: str | Sequence[str] = (),
    shots: int | None = None,
    qubits: int | None = None,
    max_qpu_seconds: float | None = None,
    metric: str | None = None,
    data: "str | Path | pd.DataFrame | None" = None,
    label: str | None = None,
    label_kind: str | None = None,
    ignore: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    test: "str | Path | pd.DataFrame | None" = None,
    header: bool = True,
    encoding: str | None = None,
    methods: str | Sequence[str] = (),
    estimators: Any = (),
    quantum: Any = (),
    workers: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
) -> Run:
    """Run suites, store every trial in a folder, and write the report. This is `qmlbench run` in Python.

    Parameters
    ----------
    *suites : str or Path
        Bundled suites by name, or TOML files. With none, the default suites that fit the data are run.
    out : str or Path, optional
        The run's folder. A run that has begun there is resumed. By default a new one in `reports/runs`.
    repeats : int, optional
        How many splits of each dataset every method gets. By default the suite or the dataset decides.
    backends : str or list of str
        Where circuits and annealing run, in place of the suites' own backends.
    shots : int, optional
        Shots for each circuit. By default the suite's, and without those, values are exact.
    qubits : int, optional
        The width of circuits, to which PCA reduces a wider table. A circuit of fixed size needs no telling.
    max_qpu_seconds : float, optional
        The most QPU time that the run may use, with all its resumptions. Nothing is sent to a device
        without it.
    metric : str, optional
        The score that is judged: "accuracy", "balanced_accuracy", "auc", "f1", "brier", "log_loss", "r2" or
        "rmse". By default each dataset gets one that suits its label.
    data : str, Path or DataFrame, optional
        Your table, with a row for each sample. It replaces the suites' datasets.
    label : str, optional
        The column to predict. Without it, the table can only be clustered.
    label_kind : {"classes", "numbers"}, optional
        What the label is, where its values leave that unclear.
    ignore : str or list of str
        Columns to leave out.
    keep : str or list of str
        Columns to use as features, although they look like IDs or dates.
    group : str, optional
        A column such as a patient's ID. Rows that share its value stay on one side of every split.
    time : str, optional
        A column of times. Methods then train on earlier rows and are tested on later ones.
    test : str, Path or DataFrame, optional
        A second table with the same columns, on which every method is tested.
    header : bool
        False if a file's first row is data. Its columns are then named 1, 2 and so on.
    encoding : str, optional
        The encoding of a text file, such as "cp1250". By default it is detected.
    methods : str or list of str
        Run only these methods and their controls. "MODULE:NAME" names a `Method` of your own.
    estimators : estimator, list or dict
        Your models, as classical rivals: PyTorch modules, or anything with `fit` and `predict`. Each is a
        class, an instance, a function that makes one, or "MODULE:NAME". A dictionary gives them names.
    quantum : estimator, list or dict
        Your estimators that are judged as the quantum side, in the same forms.
    workers : int, optional
        Worker processes, by default one for each core, up to four. With 0, trials run in this process,
        which suits a debugger or a profiler but cannot stop a hang or survive a crash.
    threads : int, optional
        Threads for each worker. By default the cores are shared evenly.
    scheduler : str, optional
        The address of a Dask scheduler, to run on its cluster in place of local workers.
    report : bool
        Whether to write `report.html` and `report.md`.

    Returns
    -------
    Run
        The finished run. A failed trial or check raises nothing, and is listed in its `failures`.

    Raises
    ------
    InputError
        If a suite, a table or an argument is at fault.

    Examples
    --------
    >>> import qmlbench as qb
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris(as_frame=True).frame
    >>> study = qb.run(data=iris, label="target", methods="linear-all", repeats=2, workers=0, report=False)
    >>> study.trials.groupby("method").size().to_dict()
    {'constant': 2, 'linear-all': 2}
    """
    request = Request(
        suites=[name for given in suites for name in _several(given, "a suite's name or path")],
        repeats=repeats,
        backends=_several(backends, "a backend's name"),
        shots=shots,
        qubits=qubits,
        metric=metric,
        data=data,
        label=_column(label, "label"),
        label_kind=label_kind,
        ignore=_several(ignore, "a column's name"),
        keep=_several(keep, "a column's name"),
        group=_column(group, "group"),
        time=_column(time, "time"),
        test=test,
        header=header,
        encoding=encoding,
        methods=_several(methods, "a method's name"),
        estimators=[*_entries(estimators, "classical"), *_entries(quantum, "quantum")],
    )
    return run_request(
        request, out, workers, threads, scheduler, report=report, max_qpu_seconds=max_qpu_seconds
    )


def run_request(
    request: Request,
    out: str | Path | None,
    workers: int | None,
    threads: int | None = None,
    scheduler: str | None = None,
    *,
    report: bool,
    max_qpu_seconds: float | None = None,  # no part of the request, which is stored and can be rerun
    check: Callable[[RunPlan], None] = lambda _: None,
) -> Run:
    """`check` may refuse the plan before anything is written."""
    folder = _fresh_folder() if out is None else Path(out)
    already_loaded = set(sys.modules)
    plan = make_plan(request)
    check_limit(plan.jobs, max_qpu_seconds)
    check(plan)
    workers, threads = _share_cores(plan, folder, workers, threads, scheduler)
    require_plug_ins(plan.study)
    code = CodeWatch(plan.study, threads, unrelated=already_loaded)
    if not (workers or scheduler):
        code.refuse_outdated_modules()
    manifest = _manifest(request, plan, code.planned_environment())
    with ExitStack() as stack:
        client = stack.enter_context(executors.connect(scheduler)) if scheduler else None
        writer = stack.enter_context(
            open_run(
                folder,
                manifest,
                [job.id for job in plan.jobs],
                partial(changed_code, today=manifest.environment),
            )
        )
        store_snapshot(folder, request, plan.study, manifest.environment.sources)
        if writer.resumption is not None:
            print(writer.resumption.summary(len(plan.jobs)), file=sys.stderr)
        for note in table_notes(plan.datasets):
            print(note, file=sys.stderr)
        jobs = [job for job in plan.jobs if job.id not in writer.finished]
        if client is not None:
            execute = partial(executors.run_on_cluster, plan.study, threads=threads, client=client)
        elif workers:
            execute = partial(executors.run_on_workers, plan.study, threads=threads, workers=workers)
        else:
            execute = partial(executors.run_in_process, plan.study, threads=threads, code=code)
        _store(run_with_devices(execute, jobs, folder, max_qpu_seconds), writer, len(plan.jobs))
        finished = load(folder)
        met_in_trials = {name for worker in finished.workers.values() for name in worker.sources}
        store_modules(folder, met_in_trials - manifest.environment.sources.keys())
        if report:
            finished.write_report()
    return finished


def _several(names: object, what: str) -> tuple[str, ...]:
    """One name or a list of them. Numbers count, since a DataFrame's columns may be numbered."""
    listed = names if isinstance(names, list | tuple) else [names]
    for name in listed:
        if not isinstance(name, str | Path | Integral):
            raise InputError(f"Give {what}, not a {type(name).__name__}.")
    return tuple(map(str, listed))


def _entries(estimators: Any, role: str) -> list[dict[str, Any]]:
    """From one estimator, a list of them, or a dictionary of them by name."""
    if isinstance(estimators, Mapping):
        return [estimator_entry(given, role, str(name)) for name, given in estimators.items()]
    listed = estimators if isinstance(estimators, list | tuple) else [estimators]
    return [estimator_entry(given, role) for given in listed]


def _column(name: object, role: str) -> str | None:
    return None if name is None else _several([name], f"the {role} column's name")[0]


def _fresh_folder() -> Path:
    return Path("reports", "runs", f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")


def _share_cores(
    plan: RunPlan, folder: Path, workers: int | None, threads: int | None, scheduler: str | None
) -> tuple[int, int]:
    """(workers, threads for each). Most trials are too small for threads, so cores go to workers first."""
    for option, count, least in (("--workers", workers, 0), ("--threads", threads, 1)):
        if count is not None and not least <= count <= MAX_WORKERS:
            raise InputError(f"{option} must be from {least} to {MAX_WORKERS}, not {count}.")
    if scheduler and workers is not None:
        raise InputError("Give --workers or --scheduler, not both.")
    if threads is None and (folder / MANIFEST).exists():  # so that a resumed run's times stay comparable
        threads = read_manifest(folder).environment.threads
    if alone := [name for name, suite in plan.study.suites.items() if get_preset(suite.task).runs_alone]:
        if scheduler or (workers or 0) > 1:
            raise InputError(
                f"Suite {alone[0]!r} times its trials, which would slow one another. Leave out --workers "
                "and --scheduler. To time on several cores, give --threads."
            )
        return 1 if workers is None else workers, threads or 1
    if workers is None:
        workers = max(1, min(_DEFAULT_WORKERS, thread_count() // (threads or 1)))
    return workers, threads or (1 if scheduler else max(1, thread_count() // max(1, workers)))


def _manifest(request: Request, plan: RunPlan, environment: Environment) -> RunManifest:
    return RunManifest(
        run_id=secrets.token_hex(8),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        command=request.command,
        only_methods=tuple(sorted(request.methods)),
        suites={name: suite.model_dump(mode="json") for name, suite in plan.study.suites.items()},
        datasets=plan.datasets,
        planned_trials=len(plan.jobs),
        environment=environment,
        project_commit=project_commit(),
    )


def _store(results: executors.Results, writer: RunWriter, total: int) -> None:
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    progress = Progress(*columns, console=Console(stderr=True), refresh_per_second=2, redirect_stdout=False)
    with progress, closing(results):
        bar = progress.add_task("Trials", total=total, completed=len(writer.finished))
        try:
            for finished in results:
                writer.append(finished.record, finished.arrays, finished.worker)
                progress.advance(bar)
        except BaseException:
            kept = f"Stopped with {len(writer.finished)} of {total} trials stored"
            print(f"{kept}. To resume, run the same command with --out {writer.folder}", file=sys.stderr)
            raise
