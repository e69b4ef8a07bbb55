"""Annealing temperatures, fitted to what a flip of each variable costs at local minima: its gap."""

from math import ceil

import numpy as np

from qmlbench.records.base import Array

# A variable decides its value while its gap is from 3 to 10 times the temperature.
_DECIDING = np.geomspace(3.0, 10.0, 8)
_TRIMMED_SHARE = 0.02
_FEWEST_TO_TRIM = 8


def usual_gaps(gaps: Array) -> Array:
    """The gaps in ascending order, without the few finest and widest."""
    trimmed = ceil(_TRIMMED_SHARE * len(gaps)) if len(gaps) >= _FEWEST_TO_TRIM else 0
    return np.sort(gaps)[trimmed : len(gaps) - trimmed]


def beta_range(gaps: Array) -> tuple[float, float]:
    """The inverse temperatures at which the stiffest variable starts to decide, and the loosest has done."""
    return float(_DECIDING[0] / gaps.max()), float(_DECIDING[-1] / gaps.min())


def fitted_betas(gaps: Array, sweeps: int) -> Array:
    """An inverse temperature for each sweep, ascending.

    Each variable gets an equal share of the sweeps, at the temperatures where it decides. So a few very
    loose or very stiff variables take few sweeps, where they would stretch a geometric schedule.
    """
    pooled = np.sort(np.log(_DECIDING) - np.log(gaps)[:, None], axis=None)
    places = (np.arange(sweeps) + 0.5) / max(1, sweeps) * (len(pooled) - 1)
    return np.exp(np.interp(places, np.arange(len(pooled)), pooled))
