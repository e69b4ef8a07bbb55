"""The constant predictor, which a method must beat to have learned anything."""

from typing import Self

import numpy as np

from qmlbench.records.base import Array
from qmlbench.tasks.protocol.method import Inputs, Method, Outputs


class ConstantPredictor:
    """scikit-learn's dummy estimators would do, but their input checks cost more than a whole trial."""

    def __init__(self, classes: int) -> None:
        self.classes = classes

    def fit(self, rows: Array, targets: Array) -> Self:
        if self.classes:
            self.value_ = np.bincount(targets, minlength=self.classes) / len(targets)
        else:
            self.value_ = np.array(targets.mean())
        return self

    def outputs(self, rows: Array, classes: int) -> Outputs:
        if classes:
            return Outputs(probabilities=np.tile(self.value_, (len(rows), 1)))
        return Outputs(predicted=np.full(len(rows), self.value_))


METHOD = Method(
    name="constant",
    description="the training rows' share of each class, or their mean label",
    role="classical",
    build=lambda settings, setup: ConstantPredictor(setup.classes),
    inputs=Inputs(scaling="none"),
    outputs=ConstantPredictor.outputs,
)
