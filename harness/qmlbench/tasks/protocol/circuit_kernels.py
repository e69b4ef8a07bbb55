"""What the methods built on a circuit's kernel share."""

from typing import Any

import numpy as np

from qmlbench.backends.device import Device
from qmlbench.models.kernels.machine import Kernel
from qmlbench.models.kernels.quantum import QuantumKernel
from qmlbench.tasks.protocol import gram_search
from qmlbench.tasks.protocol.method import Inputs, Setup, Tuning
from qmlbench.tasks.protocol.space import LogRange

CIRCUIT_INPUTS = Inputs(
    scaling="suite",
    reduced=True,
    max_rows=gram_search.MAX_TRAINING_ROWS,
    tuning_rows=gram_search.TUNING_ROWS,
)


def on_device(setup: Setup) -> dict[str, Any]:
    """The settings that put a kernel on the trial's backend, with its shots and noise."""
    rng = np.random.default_rng(setup.seed)
    return {"backend": setup.backend, "shots": setup.shots, "noise": setup.noise, "random_state": rng}


def fidelity_kernel(quantum: QuantumKernel) -> Kernel:
    device = Device(quantum.backend, quantum.shots, quantum.noise)
    return Kernel(np.asarray, quantum.measure, needs_repair=not device.is_ideal)


def bandwidths(tuning: Tuning, low: float, high: float) -> LogRange:
    """Those that give the training rows a spread from `low` to `high`."""
    unit = 1 / gram_search.spread(tuning.train)
    return LogRange(low * unit, high * unit, gram_search.BANDWIDTH_WEIGHT)
