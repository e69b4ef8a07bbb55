"""Paired differences, their intervals, and Holm's correction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import exp
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from qmlbench.records.base import Array

ALPHA = 0.05
_ROUND_COUNTS = np.array([20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000])


@dataclass(frozen=True, kw_only=True)
class PairedDifference:
    """A mean of paired differences, with its standard error and that error's degrees of freedom."""

    mean: float
    error: float
    freedom: float  # below 1, there is no interval
    repeats: int
    least_reach: float = 0.0  # no interval ends nearer to the mean than this, at any level

    @classmethod
    def of(cls, differences: Array, *, overlap: float = 0.0, step: float = 0.0) -> Self:
        """From one difference for each repeat. The variance of the mean is (1 / repeats + overlap) s².

        `overlap` is test rows / training rows for resampled splits (Nadeau and Bengio, 2003), and 0 for
        independent repeats. `step` is the grain of a score such as accuracy, which can hide a finer spread.
        """
        repeats = len(differences)
        if repeats < 2:
            mean = float(differences[0]) if repeats else np.nan
            return cls(mean=mean, error=np.inf, freedom=0, repeats=repeats)
        rounding = step / np.sqrt(6)  # of a difference of two scores, each uniform within a step
        error = max(np.std(differences, ddof=1), rounding) * np.sqrt(1 / repeats + overlap)
        return cls(mean=float(np.mean(differences)), error=float(error), freedom=repeats - 1, repeats=repeats)

    def times(self, factor: float) -> Self:
        size = abs(factor)
        return replace(
            self, mean=self.mean * factor, error=self.error * size, least_reach=self.least_reach * size
        )

    @property
    def _is_constant(self) -> bool:
        """Then t is undefined, and all that is left to test is the signs."""
        return not self.least_reach and self.error <= 1e-12 * abs(self.mean)

    @property
    def p_value(self) -> float:
        """Two-sided, for a true difference of zero."""
        if self.freedom < 1 or abs(self.mean) <= self.least_reach:
            return 1.0
        if self._is_constant:
            return 2.0**-self.freedom
        return float(2 * stdtr(self.freedom, -abs(self.mean) / self.error)) if self.error else 0.0

    def interval(self, alpha: float, widest: float = np.inf) -> tuple[float, float]:
        """Few repeats can give more than is possible, so a finite interval ends at `widest` either way."""
        if self.freedom < 1:
            half = np.inf
        elif self._is_constant:
            half = 0.0 if 2.0**-self.freedom < alpha else np.inf
        else:
            half = max(float(stdtrit(self.freedom, 1 - alpha / 2)) * self.error, self.least_reach)
        reach = widest if np.isfinite(half) else np.inf
        return max(self.mean - half, -reach), min(self.mean + half, reach)

    def ratio_interval(self, alpha: float) -> tuple[float, float]:
        """For a difference of natural logarithms. An end that would overflow is infinite."""
        low, high = (exp(end) if end < 700 else np.inf for end in self.interval(alpha))
        return low, high

    def repeats_to_settle(self, alpha: float, margin: float) -> float:
        """A round number of independent repeats that would give a verdict, whatever the true difference.

        An interval narrower than the margin must leave out zero or end below the margin. So the answer rests
        on the spread alone, and not on the mean, which is the uncertain part. Infinite past 10,000.
        """
        counts = _ROUND_COUNTS[self.repeats < _ROUND_COUNTS]
        reaches = np.maximum(stdtrit(counts - 1, 1 - alpha / 2) * self.error, self.least_reach)
        widths = 2 * reaches * np.sqrt(self.repeats / counts)
        enough = counts[widths < margin]
        return float(enough[0]) if len(enough) else np.inf


def holm(p_values: Sequence[float], alpha: float = ALPHA) -> tuple[Array, Array]:
    """Adjusted p-values, and the level at which the procedure tests each.

    An interval at that level leaves out zero exactly when the adjusted p-value is below `alpha`.
    """
    order = np.argsort(p_values, kind="stable")
    remaining = np.arange(len(order), 0, -1)
    adjusted = np.minimum(1.0, np.maximum.accumulate(np.asarray(p_values)[order] * remaining))
    # The procedure stops at the first test it cannot reject, so the level rises no further.
    rejected = int((adjusted < alpha).sum())
    levels = alpha / np.maximum(remaining, len(order) - rejected)
    return adjusted[np.argsort(order)], levels[np.argsort(order)]
