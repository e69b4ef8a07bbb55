"""Which backend is fastest at a workload, and how many times as long each of the others takes."""

from math import exp
from typing import NamedTuple

import numpy as np
import pandas as pd

from qmlbench.reporting.statistics.paired import ALPHA, PairedDifference


class Ratio(NamedTuple):
    """A backend's time over the fastest one's: the geometric mean over the sizes that both ran."""

    backend: str
    ratio: float
    low: float
    high: float
    is_scaled: bool  # some of its batches were cut short

    @property
    def is_slower(self) -> bool:
        return self.low > 1


def ratios(trials: pd.DataFrame) -> list[Ratio]:
    """From the finished trials of one workload, the fastest first. Times are paired by size and repeat."""
    times = trials.pivot(index=["seed", "qubits", "rows"], columns="backend", values="wall_s")
    logs = times.astype(float).map(np.log)
    sizes_run = logs.notna().groupby(["qubits", "rows"]).any().sum()
    lag = logs.sub(logs.min(axis=1), axis=0).mean()
    # No backend comes first by leaving out the hard sizes.
    fastest = min(logs.columns, key=lambda name: (-sizes_run[name], lag[name]))
    scaled = set(trials.loc[trials["rows_timed"] < trials["rows"], "backend"])
    found = []
    for name in logs.columns.drop(fastest):
        by_repeat = (logs[name] - logs[fastest]).dropna().unstack(["qubits", "rows"]).dropna().mean(axis=1)
        if len(by_repeat):
            paired = PairedDifference.of(by_repeat.to_numpy(), step=1e-5)  # times are stored to five digits
            low, high = paired.ratio_interval(ALPHA)
            found.append(Ratio(name, exp(paired.mean), low, high, name in scaled))
    return [Ratio(fastest, 1, 1, 1, fastest in scaled), *sorted(found, key=lambda each: each.ratio)]
