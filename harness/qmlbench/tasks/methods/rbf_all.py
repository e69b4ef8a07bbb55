"""An SVM with the Gaussian kernel exp(-|bandwidth (x - z)|^2), on all columns, standardised."""

from functools import partial

import numpy as np

from qmlbench.models.kernels.classical import rbf
from qmlbench.models.kernels.learners import SupportVectors
from qmlbench.models.kernels.machine import Kernel
from qmlbench.tasks.protocol import gram_search
from qmlbench.tasks.protocol.method import Inputs, Tuning
from qmlbench.tasks.protocol.space import LogRange, Space


def _space(tuning: Tuning) -> Space:
    unit = 1 / gram_search.spread(tuning.train)
    bandwidths = LogRange(0.15 * unit, 5 * unit, gram_search.BANDWIDTH_WEIGHT)
    return {"bandwidth": bandwidths, "C": gram_search.STRENGTHS["C"]}


METHOD = gram_search.kernel_method(
    lambda settings, setup: Kernel(partial(np.multiply, settings["bandwidth"]), rbf),
    SupportVectors(least_squares=True),  # a numeric label is judged by its squared error
    name="rbf-all",
    description="an SVM with the Gaussian kernel, by our own solver, on all columns",
    role="classical",
    space=_space,
    inputs=Inputs(max_rows=gram_search.MAX_TRAINING_ROWS, tuning_rows=gram_search.TUNING_ROWS),
)
