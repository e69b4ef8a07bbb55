"""A fitted kernel classifier, which is stored as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qmlbench.models.kernels.learners import Expansion, predicted
from qmlbench.records.base import Array
from qmlbench.tasks.kernel.methods import Device, Method

_BLOCK_ENTRIES = 1 << 24  # of the kernel between new rows and training rows, held at once


@dataclass(frozen=True, kw_only=True)
class Model:
    method: Method
    device: Device
    bandwidth: float
    anchors: Array  # the training rows, as the kernel embeds them
    expansion: Expansion  # for one setting
    sharpness: Array

    def on(self, device: Device) -> Self:
        return replace(self, device=device)

    def cross(self, rows: Array) -> Array:
        kernel = self.method.kernel(self.bandwidth, rows.shape[1], self.device)
        return kernel.between(kernel.embed(rows), self.anchors)

    def decide(self, cross: Array) -> tuple[Array, Array]:
        """Each row's class, and probabilities (rows, classes)."""
        learner = self.method.learner
        scores = learner.scores(self.expansion.outputs(cross))
        return predicted(scores)[0], learner.probabilities(scores, self.sharpness)[:, 0].T

    def classify(self, rows: Array) -> tuple[Array, Array]:
        """As `decide`, from prepared rows, in bounded memory."""
        blocks = np.array_split(rows, 1 + len(rows) * len(self.anchors) // _BLOCK_ENTRIES)
        classes, probabilities = zip(*(self.decide(self.cross(block)) for block in blocks), strict=True)
        return np.concatenate(classes), np.concatenate(probabilities)

    def to_arrays(self) -> dict[str, Array]:
        own = {"bandwidth": np.array(self.bandwidth), "anchors": self.anchors, "sharpness": self.sharpness}
        return own | vars(self.expansion)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], method: Method, device: Device) -> Self:
        return cls(
            method=method,
            device=device,
            bandwidth=float(arrays["bandwidth"]),
            anchors=arrays["anchors"],
            expansion=Expansion(arrays["weights"], arrays["intercepts"]),
            sharpness=arrays["sharpness"],
        )
