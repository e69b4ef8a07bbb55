"""Run suites on seeds that nobody has looked at: python -m bench.calibration.fresh_seeds --help

Prints the share of primary verdicts that are decisive, and how many have another label than in the baseline.
"""

import argparse
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import qmlbench as qb
from qmlbench.running.suites import DEFAULT_SUITES, bundled_suites

_COMPARISON = ["suite", "dataset", "metric"]
_BASELINE = Path(__file__).parents[2] / "reports" / "baseline"


def labels(verdicts: pd.DataFrame) -> pd.Series:
    return verdicts[verdicts["primary"]].set_index(_COMPARISON)["verdict"]


def labels_from(first_seed: int, suites: Sequence[str], workers: int | None) -> pd.Series:
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(folder, f"{name}.toml") for name in suites]
        for name, copy in zip(suites, copies, strict=True):
            text = re.sub(r"(?m)^first_seed = .*\n", "", bundled_suites()[name].read_text())
            copy.write_text(f"first_seed = {first_seed}\n{text}")
        return labels(qb.run(*copies, out=Path(folder, "run"), workers=workers, report=False).verdicts)


def summary(found: pd.Series, baseline: pd.Series) -> str:
    """A reversal is `better` in one run and `worse` in the other."""
    both = pd.concat([found, baseline], axis=1, join="inner").to_numpy()
    changed = [set(pair) for pair in both if pair[0] != pair[1]]
    decisive = found != "inconclusive"
    return (
        f"{decisive.sum()} of {len(found)} decisive ({decisive.mean():.0%}). "
        f"{len(changed)} of {len(both)} labels changed: "
        f"{sum('inconclusive' in pair for pair in changed)} to or from inconclusive, and "
        f"{changed.count({'better', 'worse'})} reversed."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=DEFAULT_SUITES, help="default: the default suites")
    parser.add_argument(
        "--seeds",
        type=int,
        nargs="+",
        default=[1005, 2000],
        help="multiples of 5 start a pass over the folds",
    )
    parser.add_argument("--baseline", type=Path, default=_BASELINE, help="the run to compare labels with")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    baseline = labels(qb.load(options.baseline).verdicts)
    runs = {f"seed {seed}": labels_from(seed, options.suites, options.workers) for seed in options.seeds}
    print(pd.DataFrame(runs).assign(baseline=baseline).to_string())
    for name, found in runs.items():
        print(f"From {name}: {summary(found, baseline)}")


if __name__ == "__main__":
    main()
