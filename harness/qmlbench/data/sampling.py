"""Samples of rows that keep each class's share."""

import numpy as np

from qmlbench.records.base import Array


def even_sample(targets: Array, limit: int | None, classes: int) -> Array:
    """`limit` places, in order and evenly spread, or a few more so that each class keeps two rows."""
    if limit is None or len(targets) <= limit:
        return np.arange(len(targets))
    strata = [np.flatnonzero(targets == label) for label in range(classes)] or [np.arange(len(targets))]
    # Shares are rounded along their running total, so that they add up to the limit.
    totals = np.cumsum([0, *map(len, strata)]) * limit // len(targets)
    kept = []
    for members, share in zip(strata, np.diff(totals), strict=True):
        count = min(len(members), max(2, int(share)))
        kept.append(members[np.arange(count) * len(members) // max(count, 1)])
    return np.sort(np.concatenate(kept))
