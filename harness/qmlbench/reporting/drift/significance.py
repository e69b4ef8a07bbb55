"""Two-sided tests that hold far into the tails, where a correction for many tests takes them."""

import math
from collections.abc import Sequence

import numpy as np

from qmlbench.records.base import Array
from qmlbench.reporting.statistics.paired import PairedDifference

FEWEST_PAIRS = 5
_MOST_EXACT_PAIRS = 200


def midranks(values: Array, tolerance: Array | float = 0.0) -> Array:
    """Ranks from 1. Neighbours within the tolerance tie, so that rounding cannot order equal draws."""
    order = np.argsort(values, kind="stable")
    ordered, allowed = values[order], np.broadcast_to(tolerance, values.shape)[order]
    level = np.zeros(len(values), dtype=int)
    level[1:] = np.cumsum(ordered[1:] > ordered[:-1] + allowed[1:])
    counts = np.bincount(level)
    ranks = np.empty(len(values))
    ranks[order] = (np.cumsum(counts) - (counts - 1) / 2)[level]
    return ranks


def signed_rank_p(differences: Array) -> float:
    """Wilcoxon's test, exact with ties. It needs only that each difference is as likely as its negative."""
    moved = differences[differences != 0]
    ranks = midranks(np.abs(moved))
    if len(moved) > _MOST_EXACT_PAIRS:
        return _normal_p(float(ranks @ np.sign(moved)), float(ranks @ ranks))
    doubled = (2 * ranks).astype(int)
    chances = np.zeros(doubled.sum() + 1)
    chances[0] = 1.0
    for rank in doubled:
        chances[rank:] += chances[:-rank]
        chances /= 2
    smaller = min(doubled[moved > 0].sum(), doubled[moved < 0].sum())
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def paired_t_p(differences: Array, size: float) -> float:
    """Sees a large move in too few pairs for ranks. `size` is that of the values themselves."""
    if len(differences) < FEWEST_PAIRS or not np.isfinite(differences).all():
        return 1.0
    # Equal differences mark a coarse score such as accuracy, and are no proof of a small spread.
    is_coarse = len(np.unique(midranks(differences, 1e-9 * size))) < len(differences)
    return PairedDifference.of(differences, step=is_coarse * size / 8).p_value


def stratified_p(scores: Sequence[Array]) -> float:
    """Whether the second halves of several pooled samples score higher or lower (van Elteren's test)."""
    total = variance = 0.0
    for pooled in scores:
        centred = (pooled - pooled.mean()) / (len(pooled) + 1)
        total += float(centred[len(pooled) // 2 :].sum())
        variance += float(centred @ centred) * len(pooled) / (4 * (len(pooled) - 1))
    return _normal_p(total, variance)


def smirnov_p(ranks: Array) -> float:
    """Whether the halves of one pooled sample differ at all (Kolmogorov and Smirnov), as an upper bound."""
    half = len(ranks) // 2
    below = [np.searchsorted(np.sort(part), ranks, side="right") for part in (ranks[:half], ranks[half:])]
    gap = int(np.abs(below[0] - below[1]).max())
    log_chance = 2 * math.lgamma(half + 1) - math.lgamma(half + gap + 1) - math.lgamma(half - gap + 1)
    return min(1.0, 2 * math.exp(log_chance))


def _normal_p(total: float, variance: float) -> float:
    return math.erfc(abs(total) / math.sqrt(2 * variance)) if variance > 1e-20 else 1.0
