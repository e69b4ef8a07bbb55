"""Tables to calibrate on. Each call draws a new table from one population."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.datasets import make_friedman1

from qmlbench.records.base import Array

ROWS = 200


def _frame(features: Array, label: Array, **columns: Array) -> pd.DataFrame:
    return pd.DataFrame(features).add_prefix("x").assign(y=label, **columns)


def _signal(features: Array) -> Array:
    return np.sin(2 * features[:, 0]) + features[:, 1] * features[:, 2]


def _labelled(features: Array, disturbance: Array, threshold: float = 0.0) -> Array:
    return np.where(_signal(features) + 0.4 * disturbance > threshold, "yes", "no")


def classes(rng: np.random.Generator, rows: int = ROWS) -> pd.DataFrame:
    features = rng.normal(size=(rows, 3))
    return _frame(features, _labelled(features, rng.normal(size=rows)))


def rare_class(rng: np.random.Generator) -> pd.DataFrame:
    """About one row in nine is positive."""
    features = rng.normal(size=(ROWS, 3))
    return _frame(features, _labelled(features, rng.normal(size=ROWS), threshold=1.45))


def noise(rng: np.random.Generator) -> pd.DataFrame:
    return _frame(rng.normal(size=(ROWS, 3)), rng.choice(["yes", "no"], ROWS))


def numbers(rng: np.random.Generator) -> pd.DataFrame:
    features = rng.uniform(-1.5, 1.5, size=(ROWS, 3))
    return _frame(features, _signal(features) + 0.4 * rng.normal(size=ROWS))


def groups(rng: np.random.Generator) -> pd.DataFrame:
    """Fifty subjects with four rows each, which share a label and nearly share their features."""
    subject = np.arange(ROWS) // 4
    features = rng.normal(size=(ROWS // 4, 3))
    label = _labelled(features, rng.normal(size=ROWS // 4))
    return _frame(features[subject] + 0.1 * rng.normal(size=(ROWS, 3)), label[subject], subject=subject)


def series(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """Features and disturbance each have a correlation of 0.9 with the row before."""
    drifting = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=(rows, 4)), axis=0)
    return _frame(drifting[:, :3], _labelled(drifting[:, :3], drifting[:, 3]), day=np.arange(rows))


def clusters(rng: np.random.Generator) -> pd.DataFrame:
    """Three clusters that overlap."""
    member = rng.integers(3, size=120)
    return _frame(2.5 * np.eye(3, 4)[member] + rng.normal(size=(120, 4)), np.array(["a", "b", "c"])[member])


def robot_arm(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """How far the tip of a flat arm with eight joints is from a target. It is as smooth as kin8nm."""
    joints = rng.uniform(-np.pi / 3, np.pi / 3, size=(rows, 8))
    tip = np.exp(1j * joints.cumsum(axis=1)).mean(axis=1)
    return _frame(joints, np.abs(tip - (0.4 + 0.3j)) + 0.04 * rng.normal(size=rows))


def friedman(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """Friedman's first function, in which five of ten columns matter."""
    return _frame(*make_friedman1(rows, noise=1.0, random_state=rng.integers(2**32)))
