"""Show that the drift check is quiet when nothing has changed: `python -m bench.stability --help`.

Each run is compared with a compact baseline of the first, as CI would compare it. Exits with 1 on any alert.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import qmlbench as qb
from qmlbench.reporting.drift.baseline import accept_baseline
from qmlbench.tasks.context import Context

# The purposes of the streams behind shots, reads and minibatches. The others choose a trial's inputs.
SAMPLING = ("shots", "draws", "pilot", "measured")
SALT = "STABILITY_STREAM"
KINDS = ("reruns", "threads", "hashing", "blas", "processor", "streams")


def settings(reruns: int, streams: int) -> Iterator[tuple[str, dict[str, str]]]:
    """Each run's kind and environment variables."""
    yield from (("reruns", {}) for _ in range(reruns))
    yield from (("threads", {"QMLBENCH_THREADS": count}) for count in ("1", "3"))
    yield from (("hashing", {"PYTHONHASHSEED": seed}) for seed in ("1", "2"))
    if platform.machine() == "x86_64":
        yield from (("blas", {"OPENBLAS_CORETYPE": core}) for core in ("Haswell", "Sandybridge", "Nehalem"))
        # As near to another machine as one can get: no fused multiply-add or wide vectors anywhere.
        plain = {
            "NUMBA_CPU_NAME": "generic",
            "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
        }
        yield "processor", plain | {"OPENBLAS_CORETYPE": "Nehalem"}
    yield from (("streams", {SALT: str(salt)}) for salt in range(1, streams + 1))


def run_here(options: argparse.Namespace) -> None:
    usual, salt = Context.rng, os.environ.get(SALT)

    def salted(context, *purpose, **keywords):
        draws_shots = purpose[0] == "model" and context.suite.shots  # a kernel's seed does
        extra = [salt] if salt and (purpose[0] in SAMPLING or draws_shots) else []
        return usual(context, *purpose, *extra, **keywords)

    with patch.object(Context, "rng", salted):
        qb.run(*options.suites, out=options.only_run, repeats=options.repeats, workers=0, report=False)


def run_apart(folder: Path, variables: dict[str, str]) -> None:
    """The settings take effect as libraries load, so each run has a process of its own."""
    command = [sys.executable, __file__, *sys.argv[1:], "--only-run", str(folder)]
    finished = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help="default: the four default suites")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--reruns", type=int, default=20)
    parser.add_argument("--streams", type=int, default=5)
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--only-run", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only_run:
        return run_here(options)
    chosen = [entry for entry in settings(options.reruns, options.streams) if entry[0] in options.kinds]
    drifted = 0
    with tempfile.TemporaryDirectory() as scratch:
        run_apart(Path(scratch, "first"), {})
        base = accept_baseline(Path(scratch, "first"), Path(scratch, "baseline"))
        print(f"Baseline: {base.status_line}", flush=True)
        for number, (kind, variables) in enumerate(chosen):
            run_apart(Path(scratch, str(number)), variables)
            comparison = qb.compare(base, Path(scratch, str(number)))
            print(kind, *map("=".join, variables.items()), f"- {len(comparison.alerts)} alerts", flush=True)
            if comparison.alerts:
                drifted += 1
                print(comparison, flush=True)
    print(f"{drifted} of {len(chosen)} runs raised an alert.")
    sys.exit(1 if drifted else 0)


if __name__ == "__main__":
    main()
