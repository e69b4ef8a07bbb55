"""Learners on a Gram matrix. Each fits a whole series of its regularisation setting in one call."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qmlbench.models.kernels.ridge import ridge_path
from qmlbench.records.base import Array


@dataclass(frozen=True)
class Expansion:
    """output(x) = intercept + sum of weight_i k(x, x_i).

    A numeric label and two classes need one output. More classes need one each.
    """

    weights: Array  # (outputs, settings, training rows)
    intercepts: Array  # (outputs, settings)

    def outputs(self, cross: Array) -> Array:
        """(outputs, settings, rows), from the kernel between those rows and the training rows."""
        flat = self.weights.reshape(-1, cross.shape[1]) @ cross.T
        return flat.reshape(*self.intercepts.shape, -1) + self.intercepts[..., None]

    def only(self, setting: int) -> "Expansion":
        return Expansion(self.weights[:, [setting]], self.intercepts[:, [setting]])


class Learner(ABC):
    setting: str  # the usual name of its regularisation

    @abstractmethod
    def fit(self, gram: Array, targets: Array, classes: int, values: Sequence[float]) -> Expansion:
        """For each of `values`. Targets are class numbers or, with no classes, the label's values."""

    @abstractmethod
    def class_scores(self, outputs: Array) -> Array:
        """(classes, ...) from (outputs, ...)."""

    def probabilities(self, scores: Array) -> Array | None:
        """From class scores, or None where those are margins, which need calibration."""
        return None


@dataclass(frozen=True)
class KernelRidge(Learner):
    """Ridge regression, on 0/1 indicators for classes. The intercept is the mean target."""

    intercept: bool = True
    setting = "lambda"

    def fit(self, gram: Array, targets: Array, classes: int, values: Sequence[float]) -> Expansion:
        wanted = _indicators(targets, classes) if classes else targets[None]
        centre = wanted.mean(axis=1, keepdims=True) if self.intercept else np.zeros((len(wanted), 1))
        return Expansion(ridge_path(gram, (wanted - centre).T, values), centre.repeat(len(values), axis=1))

    def class_scores(self, outputs: Array) -> Array:
        return outputs if len(outputs) > 1 else np.concatenate([1 - outputs, outputs])

    def probabilities(self, scores: Array) -> Array:
        clipped = scores.clip(0, 1)
        clipped += clipped.max(axis=0) == 0  # without an intercept, no class may have a positive score
        return clipped / clipped.sum(axis=0)


@dataclass(frozen=True)
class SupportVectors(Learner):
    """The soft-margin SVM, each class against the rest.

    For a numeric label it is support vector regression with epsilon = 0, on the standardised label. With
    `least_squares` it is the least-squares SVM instead, which is kernel ridge regression at lambda = 1 / C.
    """

    least_squares: bool = False
    setting = "C"

    def fit(self, gram: Array, targets: Array, classes: int, values: Sequence[float]) -> Expansion:
        # Numba is slow to import, and planning needs none.
        from qmlbench.models.kernels.svm import svm_path, svr_path

        if classes:
            paths = [svm_path(gram, signs, values) for signs in 2 * _indicators(targets, classes) - 1]
            return Expansion(*map(np.array, zip(*paths, strict=True)))
        if self.least_squares:
            return KernelRidge().fit(gram, targets, classes, [1 / cost for cost in values])
        centre, spread = targets.mean(), targets.std() or 1.0
        weights, intercepts = svr_path(gram, (targets - centre) / spread, values)
        return Expansion(spread * weights[None], centre + spread * intercepts[None])

    def class_scores(self, outputs: Array) -> Array:
        return outputs if len(outputs) > 1 else np.concatenate([-outputs, outputs]) / 2


def _indicators(labels: Array, classes: int) -> Array:
    """(outputs, rows) of 0 and 1."""
    first = 1 if classes == 2 else 0
    return (labels == np.arange(first, classes)[:, None]).astype(np.float64)
