"""A kernel machine: a kernel and a learner, for classes or for a numeric label."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from qmlbench.models.calibration import likeliest
from qmlbench.models.kernels.learners import Expansion, KernelRidge, Learner
from qmlbench.models.kernels.quantum import nearest_psd
from qmlbench.records.base import Array

_BLOCK_ENTRIES = 1 << 24  # of the kernel between new rows and training rows, held at once


@dataclass(frozen=True)
class Kernel:
    embed: Callable[[Array], Array]  # all that can be computed once for each row
    between: Callable[[Array, Array | None], Array]  # of embedded rows; None for the same ones again
    needs_repair: bool = False  # shots or noise may give its Gram matrix negative eigenvalues


@dataclass(frozen=True)
class Gram:
    """A kernel on the training rows."""

    anchors: Array  # those rows, embedded
    measured: Array
    repaired: Array  # the nearest positive semidefinite matrix, which is what a learner fits

    @classmethod
    def of(cls, kernel: Kernel, rows: Array) -> Self:
        anchors = kernel.embed(rows)
        return cls.from_measured(kernel, anchors, kernel.between(anchors, None))

    @classmethod
    def from_measured(cls, kernel: Kernel, anchors: Array, measured: Array) -> Self:
        return cls(anchors, measured, nearest_psd(measured) if kernel.needs_repair else measured)


class KernelMachine(BaseEstimator):
    """`strength` is the learner's lambda or C. Targets are class numbers, or values if `classes` is 0."""

    def __init__(self, kernel: Kernel, learner: Learner, strength: float, classes: int) -> None:
        self.kernel = kernel
        self.learner = learner
        self.strength = strength
        self.classes = classes

    def fit(self, X: Array, y: Array) -> Self:
        gram = Gram.of(self.kernel, X)
        return self.adopt(gram, self.learner.fit(gram.repaired, y, self.classes, [self.strength]))

    def adopt(self, gram: Gram, expansion: Expansion) -> Self:
        """Take a fit that was made elsewhere, as when one Gram matrix serves several strengths."""
        self.gram_, self.anchors_, self.expansion_ = gram, gram.anchors, expansion
        return self

    def condition(self) -> float:
        """An upper limit on the condition number of K + lambda I. An SVM's 1 / C acts as its lambda."""
        ridge = self.strength if isinstance(self.learner, KernelRidge) else 1 / self.strength
        return float(1 + np.trace(self.gram_.repaired) / ridge)

    def cross(self, X: Array) -> Array:
        """The kernel between these rows and the training rows."""
        return self.kernel.between(self.kernel.embed(X), self.anchors_)

    def raw_outputs(self, X: Array) -> Array:
        """The expansion's outputs, (outputs, rows), in bounded memory."""
        blocks = np.array_split(X, 1 + len(X) * len(self.anchors_) // _BLOCK_ENTRIES)
        return np.hstack([self.expansion_.outputs(self.cross(block))[:, 0] for block in blocks])

    def predict(self, X: Array) -> Array:
        outputs = self.raw_outputs(X)
        return likeliest(self.learner.class_scores(outputs)) if self.classes else outputs[0]

    def to_arrays(self) -> dict[str, Array]:
        return {"anchors": self.anchors_, **vars(self.expansion_)}

    def load_arrays(self, arrays: Mapping[str, Array]) -> Self:
        self.anchors_, self.expansion_ = arrays["anchors"], Expansion(arrays["weights"], arrays["intercepts"])
        return self
