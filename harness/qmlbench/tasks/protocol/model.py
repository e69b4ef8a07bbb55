"""A chosen model: its preparation, estimator and calibration. It is stored as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qmlbench.data.preparation import Preparation
from qmlbench.models.calibration import likeliest, softmax
from qmlbench.records.base import Array
from qmlbench.tasks.protocol.method import Method, Outputs, Setup
from qmlbench.tasks.protocol.space import Settings

_PREFIX = "model_"  # before the names of the estimator's own arrays


def decide(outputs: Outputs, inverse_temperature: float) -> tuple[Array, Array | None]:
    """Each row's prediction, and for classes their probabilities, of shape (rows, classes)."""
    scores = probabilities = outputs.probabilities
    if outputs.margins is not None:
        scores = outputs.margins
        probabilities = softmax(np.ascontiguousarray(scores.T), np.asarray(inverse_temperature)).T
    if outputs.predicted is not None:
        return outputs.predicted, probabilities
    if scores is None:
        raise ValueError("A method's outputs need predictions, probabilities or margins.")
    return likeliest(np.ascontiguousarray(scores.T)), probabilities


@dataclass(frozen=True, kw_only=True)
class Model:
    method: Method
    setup: Setup
    preparation: Preparation
    estimator: Any
    inverse_temperature: float = 1.0  # turns an estimator's margins into probabilities

    def predict_prepared(self, rows: Array) -> tuple[Array, Array | None]:
        return decide(self.method.outputs(self.estimator, rows, self.setup.classes), self.inverse_temperature)

    def predict(self, features: Array) -> tuple[Array, Array | None]:
        return self.predict_prepared(self.preparation.apply(features))

    @property
    def can_be_stored(self) -> bool:
        return hasattr(self.estimator, "to_arrays")

    def to_arrays(self) -> dict[str, Array]:
        own = {_PREFIX + name: array for name, array in self.estimator.to_arrays().items()}
        return (
            own | self.preparation.to_arrays() | {"inverse_temperature": np.array(self.inverse_temperature)}
        )

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, Array], method: Method, settings: Settings, setup: Setup
    ) -> Self:
        own = {
            name.removeprefix(_PREFIX): array for name, array in arrays.items() if name.startswith(_PREFIX)
        }
        return cls(
            method=method,
            setup=setup,
            preparation=Preparation.from_arrays(arrays),
            estimator=method.build(settings, setup).load_arrays(own),
            inverse_temperature=float(arrays["inverse_temperature"]),
        )


def prediction_columns(
    predicted: Array, probabilities: Array | None, classes: tuple[str, ...]
) -> dict[str, Array]:
    """What `predict` shows: `prediction`, and for classes a probability for each."""
    if probabilities is None:
        return {"prediction": predicted}
    columns = {f"probability_{name}": column for name, column in zip(classes, probabilities.T, strict=True)}
    return {"prediction": np.array(classes)[predicted], **columns}
