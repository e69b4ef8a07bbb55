"""The rows that a method may see: prepared on the training rows, and without the test labels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qmlbench.data.preparation import Preparation
from qmlbench.records.base import Array
from qmlbench.tasks.kernel.suite import KernelSuite
from qmlbench.tasks.task import Context


@dataclass(frozen=True, kw_only=True)
class Rows:
    preparation: Preparation
    classes: int
    train: Array
    train_labels: Array
    validation: Array
    validation_labels: Array
    test: Array

    @classmethod
    def of(cls, context: Context[KernelSuite]) -> Self:
        suite, dataset, split = context.suite, context.dataset, context.split
        scaling = "none" if dataset.name in suite.unscaled else suite.scaling
        preparation = Preparation.fit(
            dataset.features[split.train], scaling=scaling, max_features=suite.qubits, clip=True
        )
        prepared, labels = preparation.apply(dataset.features), np.asarray(dataset.target, dtype=np.int64)
        return cls(
            preparation=preparation,
            classes=len(dataset.classes),
            train=prepared[split.train],
            train_labels=labels[split.train],
            validation=prepared[split.validation],
            validation_labels=labels[split.validation],
            test=prepared[split.test],
        )

    @property
    def features(self) -> int:
        return self.train.shape[1]

    @property
    def spread(self) -> float:
        """The root mean square distance of a training row from their mean, to three digits."""
        return float(f"{np.sqrt(self.train.var(axis=0).sum()):.3g}") or 1.0

    def thinned(self, limit: int) -> Self:
        """These very rows, unless there are more than `limit` to train on."""
        if len(self.train) <= limit:
            return self
        train, validation = (
            spread_over_classes(y, limit) for y in (self.train_labels, self.validation_labels)
        )
        return replace(
            self,
            train=self.train[train],
            train_labels=self.train_labels[train],
            validation=self.validation[validation],
            validation_labels=self.validation_labels[validation],
        )


def spread_over_classes(labels: Array, limit: int) -> Array:
    """About `limit` row numbers, in order, with each class in proportion and two of each where there are."""
    if len(labels) <= limit:
        return np.arange(len(labels))
    kept = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        count = min(len(members), max(2, len(members) * limit // len(labels)))
        kept.append(members[np.arange(count) * len(members) // count])
    return np.sort(np.concatenate(kept))
