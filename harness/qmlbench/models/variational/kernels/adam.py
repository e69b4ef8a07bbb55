"""One step of Adam (Kingma and Ba, 2015), and the test for convergence."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from qmlbench.backends.jit import jit
from qmlbench.backends.native.kernels.lanes import Pointer, as_scalars, routine, skip
from qmlbench.records.base import Array

# The rows of the optimiser's state, which has a column for each weight. DECAY times a weight is added to
# its gradient, and MEAN and SQUARE are the running means of the gradient and of its square.
WEIGHTS, GRADIENT, RATE, DECAY, MEAN, SQUARE, STATE_ROWS = range(7)
RUNNING, CONVERGED, DIVERGED = range(3)

# Training at a useful rate is chaotic: a last-bit difference between two backends or processors would grow
# into another model. Rounding each step's direction to this grain erases it before it can.
GRAIN = 2.0**-14


class Adam(NamedTuple):
    """The optimiser's settings, other than each weight's rate and decay."""

    momentum: float = 0.9
    memory: float = 0.999
    floor: float = 1e-8  # is added to the root of the mean square
    fade_steps: int = 0  # if not 0, the rate falls to zero over so many steps, along a half cosine
    window: int = 0  # if not 0, training stops when the mean loss over so many steps has stopped moving


@register_jitable(error_model="numpy", fastmath={"reassoc"})
def _has_converged(losses: Pointer, window: int) -> bool:
    """Whether two windows' means differ by at most half the standard error of the later one."""
    earlier = later = squares = 0.0
    for index in range(window):
        loss = losses[window + index]
        earlier, later, squares = earlier + losses[index], later + loss, squares + loss * loss
    variance = max(squares / window - (later / window) ** 2, 0.0)
    return abs(later - earlier) / window <= math.sqrt(variance / window) / 2


@routine
def take_step(adam: Adam, state: Pointer, size: int, losses: Pointer, step: int) -> int:
    """Move `size` weights, given the gradient and losses[step]. Returns whether training goes on."""
    weights, gradient = skip(state, WEIGHTS * size), skip(state, GRADIENT * size)
    rate, decay = skip(state, RATE * size), skip(state, DECAY * size)
    mean, square = skip(state, MEAN * size), skip(state, SQUARE * size)
    fade = (1 + math.cos(math.pi * step / adam.fade_steps)) / 2 if adam.fade_steps else 1.0
    stride = fade * GRAIN / (1 - adam.momentum ** (step + 1))
    unbiased = 1 / (1 - adam.memory ** (step + 1))
    is_finite = math.isfinite(losses[step])
    for index in range(size):
        slope = gradient[index] + decay[index] * weights[index]
        mean[index] += (1 - adam.momentum) * (slope - mean[index])
        square[index] += (1 - adam.memory) * (slope * slope - square[index])
    for index in range(size):
        grains = np.rint(mean[index] / (GRAIN * (math.sqrt(square[index] * unbiased) + adam.floor)))
        weights[index] -= stride * rate[index] * grains
        is_finite &= abs(weights[index]) < math.inf
    if not is_finite:
        return DIVERGED
    if 0 < 2 * adam.window < step and _has_converged(skip(losses, step + 1 - 2 * adam.window), adam.window):
        return CONVERGED
    return RUNNING


@jit()
def update(adam: Adam, state: Array, losses: Array, step: int) -> int:
    """`take_step`, for a gradient and a loss that were found outside compiled code."""
    return take_step(adam, as_scalars(state), state.shape[1], as_scalars(losses), step)
