"""Print the verdicts' error rates. Run from the root: python -m bench.calibration --help

Exits with 1 if a case has a false `better` or `worse` in over 5% of its studies.
"""

import argparse
import sys
import time

from bench.calibration.cases import CASES, Effort

from qmlbench.backends.threads import pin_threads
from qmlbench.reporting.statistics.paired import ALPHA


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: {'; '.join(case.name for case in CASES)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each case's number of studies")
    parser.add_argument("--seed", type=int, default=0, help="another gives other studies")
    options = parser.parse_args()
    if unknown := set(options.cases) - {case.name for case in CASES}:
        parser.error(f"there is no case {unknown.pop()!r}")
    pin_threads(1)
    failed = False
    print("| Case | Studies | False calls | Wrong at the margin | Coverage | Power |")
    print("|---|--:|--:|--:|--:|--:|")
    for case in CASES:
        if options.cases and case.name not in options.cases:
            continue
        for name, rates in case.rates(Effort(options.scale, options.seed)):
            figures = rates.false_calls, rates.wrong_at_margin, rates.coverage, rates.power
            shares = ("" if each is None else f"{each:.1%}" for each in figures)
            print(f"| {name} | {rates.studies} | {' | '.join(shares)} |", flush=True)
            failed |= case.is_promised and (rates.false_calls or 0) > ALPHA
        print(f"{time.process_time():.0f} s of processor time so far", file=sys.stderr)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
