"""Print the verdicts' error rates. Run from the root: python -m bench.calibration --help

Exits with 1 if any case has false wins in over 5% of its studies, or if the positive control is ever missed.
"""

import argparse
import pickle
import sys
import time
from pathlib import Path
from typing import Any

from bench.calibration.cases import CASES, Case

from qmlbench.backends.threads import pin_threads
from qmlbench.reporting.statistics import ALPHA


def measured(case: Case, studies: int, folder: Path | None) -> Any:
    if folder is None:
        return case.measure(studies)
    path = folder / f"{case.name}-{studies}.pickle"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(case.measure(studies)))
    return pickle.loads(path.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: {'; '.join(case.name for case in CASES)}")
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--keep", type=Path, help="a folder of your own for the trials, to reuse next time")
    options = parser.parse_args()
    if unknown := set(options.cases) - {case.name for case in CASES}:
        parser.error(f"there is no case {unknown.pop()!r}")
    pin_threads(1)
    failed = False
    print("| Case | Studies | False wins | Coverage | Power |\n|---|--:|--:|--:|--:|")
    for case in CASES:
        if options.cases and case.name not in options.cases:
            continue
        for name, rates in case.rates(measured(case, options.studies, options.keep), options.studies):
            shares = (
                "" if each is None else f"{each:.1%}"
                for each in (rates.false_wins, rates.coverage, rates.power)
            )
            print(f"| {name} | {rates.studies} | {' | '.join(shares)} |", flush=True)
            failed |= rates.power != 1 if rates.false_wins is None else rates.false_wins > ALPHA
        print(f"{time.process_time():.0f} s of processor time so far", file=sys.stderr)
    sys.exit(failed)


if __name__ == "__main__":
    main()
