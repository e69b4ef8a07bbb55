"""The drift check as one step of `git bisect run`."""

import sys
import traceback
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from tempfile import TemporaryDirectory

from qmlbench.errors import InputError
from qmlbench.reporting.drift.compare import compare
from qmlbench.reporting.drift.findings import Alert
from qmlbench.reporting.stored import StoredRun
from qmlbench.running.study import run


class Verdict(IntEnum):
    """The exit statuses that Git understands."""

    GOOD = 0
    BAD = 1
    SKIP = 125
    ABORT = 128


def judge_commit(baseline: Path, suites: Sequence[str], *, timing: bool) -> Verdict:
    """Run the suites on the code as it is checked out, and compare them with the baseline."""
    try:
        base = StoredRun(baseline)
    except (InputError, OSError) as error:  # no commit could be judged
        print(f"Error: {error}", file=sys.stderr)
        return Verdict.ABORT
    with TemporaryDirectory() as folder:
        try:
            # A worker keeps a crash of the project's code from ending the search.
            new = run(*suites, out=folder, workers=1, threads=base.manifest.environment.threads, report=False)
            comparison = compare(base, new, timing=timing)
        except (Exception, SystemExit) as error:  # loading the project's code may raise anything
            print(f"This commit cannot run: {traceback.format_exception_only(error)[-1]}", file=sys.stderr)
            return Verdict.SKIP
    print(comparison)
    return _verdict(comparison.alerts)


def _verdict(alerts: Sequence[Alert]) -> Verdict:
    # The baseline is unfinished, or its times are another machine's.
    if any(alert.kind == "run" for alert in alerts):
        return Verdict.ABORT
    # A trial without a result cannot say whether its numbers would have moved.
    if any(alert.quantity != "status" for alert in alerts):
        return Verdict.BAD
    return Verdict.SKIP if alerts else Verdict.GOOD
