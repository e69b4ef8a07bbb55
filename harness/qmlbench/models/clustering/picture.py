"""A clustering as small arrays from which it can be drawn."""

import numpy as np

from qmlbench.models.clustering.potential import potential_at, some_rows
from qmlbench.models.clustering.qcpca import QCPCA
from qmlbench.models.clustering.spectrum import ExactSpectrum
from qmlbench.records.base import Array

_SHOWN_ROWS = 600
_SAMPLED_ROWS = 2000  # that set the plane and the potential
_SURFACE_STEPS = 40


def picture(rows: Array, labels: Array, classes: Array | None, model: QCPCA | None) -> dict[str, Array]:
    """Some rows in the plane of the first two principal components, and `model`'s potential over it."""
    centred = rows - rows.mean(axis=0)
    sample, shown = centred[some_rows(len(rows), _SAMPLED_ROWS)], some_rows(len(rows), _SHOWN_ROWS)
    axes = ExactSpectrum(sample).axes[:2]
    plane = np.pad(axes, ((0, 2 - len(axes)), (0, 0)))
    points = centred[shown] @ plane.T
    arrays = {"points": points.astype(np.float32), "labels": labels[shown].astype(np.int16)}
    if classes is not None:
        arrays["classes"] = classes[shown].astype(np.int16)
    if model is not None:
        margin = 0.08 * np.ptp(points, axis=0).max()
        ticks = np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, _SURFACE_STEPS).T
        grid = np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, 2) @ plane
        kept = model.components_.T
        heights = potential_at(grid @ kept, sample @ kept, model.delta_)
        arrays["surface"] = heights.reshape(_SURFACE_STEPS, _SURFACE_STEPS).astype(np.float32)
        arrays |= {"surface_ticks": ticks, "starts": centred[model.start_rows_] @ plane.T}
    return arrays
