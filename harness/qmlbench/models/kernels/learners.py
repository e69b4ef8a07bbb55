"""Classifiers on a Gram matrix. Each fits a whole series of its regularisation setting in one call."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qmlbench.models.kernels.calibration import fit_sharpness, softmax
from qmlbench.models.kernels.ridge import ridge_path
from qmlbench.records.base import Array

TIE = 1e-9  # scores this close count as equal, so that rounding decides nothing


@dataclass(frozen=True)
class Expansion:
    """score(x) = intercept + sum of weight_i k(x, x_i). Two classes need one output, more need one each."""

    weights: Array  # (outputs, settings, training rows)
    intercepts: Array  # (outputs, settings)

    def outputs(self, cross: Array) -> Array:
        """(outputs, settings, rows), from the kernel between those rows and the training rows."""
        flat = self.weights.reshape(-1, cross.shape[1]) @ cross.T
        return flat.reshape(*self.intercepts.shape, -1) + self.intercepts[..., None]

    def only(self, setting: int) -> "Expansion":
        return Expansion(self.weights[:, [setting]], self.intercepts[:, [setting]])


class Learner(ABC):
    setting: str
    span: tuple[float, float]  # of the setting's default grid

    @abstractmethod
    def fit(self, gram: Array, labels: Array, classes: int, values: Sequence[float]) -> Expansion: ...

    @abstractmethod
    def scores(self, outputs: Array) -> Array:
        """One for each class."""

    @abstractmethod
    def calibrate(self, scores: Array, labels: Array) -> Array: ...

    @abstractmethod
    def probabilities(self, scores: Array, sharpness: Array) -> Array: ...


@dataclass(frozen=True)
class KernelRidge(Learner):
    """Ridge regression on 0/1 indicators, clipped to [0, 1]. The intercept is each class's frequency."""

    intercept: bool = True
    setting = "lambda"
    span = (1e-4, 1.0)

    def fit(self, gram: Array, labels: Array, classes: int, values: Sequence[float]) -> Expansion:
        targets = _indicators(labels, classes)
        centre = targets.mean(axis=1, keepdims=True) * self.intercept
        return Expansion(ridge_path(gram, (targets - centre).T, values), centre.repeat(len(values), axis=1))

    def scores(self, outputs: Array) -> Array:
        return outputs if len(outputs) > 1 else np.concatenate([1 - outputs, outputs])

    def calibrate(self, scores: Array, labels: Array) -> Array:
        return np.ones(scores.shape[1:-1])

    def probabilities(self, scores: Array, sharpness: Array) -> Array:
        clipped = scores.clip(0, 1)
        clipped += clipped.max(axis=0) == 0  # without an intercept, no class may have a positive score
        return clipped / clipped.sum(axis=0)


class SupportVectors(Learner):
    """The soft-margin SVM, each class against the rest."""

    setting = "C"
    span = (0.1, 1e3)

    def fit(self, gram: Array, labels: Array, classes: int, values: Sequence[float]) -> Expansion:
        from qmlbench.models.kernels.svm import svm_path  # Numba is slow to import, and planning needs none

        paths = [svm_path(gram, signs, values) for signs in 2 * _indicators(labels, classes) - 1]
        return Expansion(*map(np.array, zip(*paths, strict=True)))

    def scores(self, outputs: Array) -> Array:
        return outputs if len(outputs) > 1 else np.concatenate([-outputs, outputs]) / 2

    def calibrate(self, scores: Array, labels: Array) -> Array:
        return fit_sharpness(scores, labels)

    def probabilities(self, scores: Array, sharpness: Array) -> Array:
        return softmax(scores, sharpness)


def predicted(scores: Array) -> Array:
    """The class of highest score, and of tied ones the last."""
    return len(scores) - 1 - (scores >= scores.max(axis=0) - TIE)[::-1].argmax(axis=0)


def _indicators(labels: Array, classes: int) -> Array:
    return (labels == np.arange(classes == 2, classes)[:, None]).astype(np.float64)
