"""Paired differences, their intervals, and Holm's correction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from qmlbench.records.base import Array

ALPHA = 0.05
_MOST_REPEATS = 10_000
_FEWEST_TO_GIVE_UP = 5  # fewer repeats say too little of the spread


@dataclass(frozen=True, kw_only=True)
class PairedDifference:
    """The mean of paired differences, whose variance is (1 / repeats + overlap) * spread^2.

    `overlap` is test rows / training rows for resampled splits (Nadeau and Bengio), else 0.
    """

    mean: float
    spread: float
    repeats: int
    overlap: float = 0.0

    @classmethod
    def of(cls, differences: Array, *, overlap: float = 0.0, step: float = 0.0) -> Self:
        """`step` is the grain of a score such as accuracy, which can hide a spread finer than itself."""
        spread = float(np.std(differences, ddof=1)) if len(differences) > 1 else 0.0
        rounding = step / np.sqrt(6)  # of a difference of two scores, each uniform within a step
        mean = float(np.mean(differences)) if len(differences) else np.nan
        return cls(mean=mean, spread=max(spread, rounding), repeats=len(differences), overlap=overlap)

    @property
    def _is_constant(self) -> bool:
        return self.spread <= 1e-12 * abs(self.mean)

    @property
    def p_value(self) -> float:
        """Two-sided, for a true difference of zero."""
        if self.repeats < 2 or self.mean == 0:
            return 1.0
        if self._is_constant:  # t is undefined, and all that is left to test is the signs
            return 2.0 ** (1 - self.repeats)
        error = self.spread * np.sqrt(1 / self.repeats + self.overlap)
        return float(2 * stdtr(self.repeats - 1, -abs(self.mean) / error))

    def interval(self, alpha: float) -> tuple[float, float]:
        half = float(self._half_width(alpha, np.array(self.repeats))) if self.repeats > 1 else np.inf
        return self.mean - half, self.mean + half

    def repeats_to_settle(self, alpha: float, margin: float) -> float:
        """How many would clear zero or fit the margin if mean and spread held. Infinite if none would."""
        if self.repeats < 2:
            return np.nan
        counts = np.unique(np.geomspace(self.repeats + 1, max(self.repeats + 1, _MOST_REPEATS), 80).round())
        enough = self._half_width(alpha, counts) < max(abs(self.mean), margin - abs(self.mean))
        if enough.any():
            return float(counts[enough.argmax()])
        return np.inf if self.repeats >= _FEWEST_TO_GIVE_UP else np.nan

    def _half_width(self, alpha: float, repeats: Array) -> Array:
        if self._is_constant:
            return np.where(2.0 ** (1 - repeats) < alpha, 0.0, np.inf)
        return stdtrit(repeats - 1, 1 - alpha / 2) * self.spread * np.sqrt(1 / repeats + self.overlap)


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
