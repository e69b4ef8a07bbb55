"""How much QPU time IBM's devices take, by IBM's own rule of thumb: 2 s a job and 0.35 ms a shot."""

from functools import lru_cache
from math import ceil
from typing import Any

MOST_SHOTS = 10_000_000  # in one job
SECONDS_PER_JOB = 2.0
_USUAL_DELAY = 250e-6
_LEAST_CIRCUIT_SECONDS = 100e-6  # what the rule allows for resetting, gates and reading


def shot_delay(device: Any) -> float:
    """The pause between two shots of a Qiskit backend. On some devices it is 16 times the usual one."""
    return getattr(device.configuration(), "default_rep_delay", None) or _USUAL_DELAY


def shot_seconds(delay: float, circuit_seconds: float = 0.0) -> float:
    return delay + max(circuit_seconds, _LEAST_CIRCUIT_SECONDS)


def qpu_seconds(shots: float, seconds_per_shot: float) -> float:
    """If the shots go in as few jobs as possible."""
    return SECONDS_PER_JOB * ceil(shots / MOST_SHOTS) + shots * seconds_per_shot


@lru_cache
def usual_delay(device: str) -> float:
    """That of the snapshot with this name. A calibration file does not give one."""
    from qmlbench.backends.twin.calibration import snapshots  # it loads Qiskit

    return shot_delay(snapshots()[device]()) if device in snapshots() else _USUAL_DELAY
