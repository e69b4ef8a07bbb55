"""The rows that every method gets, scaled once, and how a model of them is scored."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from qmlbench.data.catalog import load_dataset
from qmlbench.data.dataset import Dataset, DatasetSpec
from qmlbench.data.preparation import Preparation
from qmlbench.data.splits import SplitSpec, split_rows
from qmlbench.models.kan.moments import Moments, Scaling
from qmlbench.models.kan.network import Network
from qmlbench.models.kan.outputs import indicators, probabilities
from qmlbench.records.base import Array
from qmlbench.tasks.annealing.spec import NetworkSpec
from qmlbench.tasks.scores import brier

MAX_VALIDATION_ROWS = 1000  # more would only slow the baselines' early stopping


@dataclass(frozen=True, eq=False)
class Rows:
    inputs: Array  # in [0, 1]
    targets: Array  # (rows, outputs), scaled
    truth: Array  # as the dataset has it

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: slice) -> "Rows":
        return Rows(self.inputs[rows], self.targets[rows], self.truth[rows])

    def warped(self, power: float | Array) -> Self:
        """As a drifting sensor would read them."""
        return replace(self, inputs=np.sign(self.inputs) * np.abs(self.inputs) ** power)

    def error(self, outputs: Array) -> float:
        residuals = (outputs - self.targets).ravel()
        return float(residuals @ residuals) / len(residuals)


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    train: Rows  # in random order
    validation: Rows
    test: Rows
    classes: int  # 0 for regression
    preparation: Preparation
    scaling: Scaling  # of the targets

    def scores(self, rows: Rows, outputs: Array) -> dict[str, float]:
        """In the data's own units."""
        predicted, wanted = self.scaling.restore(outputs), as_columns(rows.truth, self.classes)
        mse = float(((predicted - wanted) ** 2).mean())
        if not self.classes:
            spread = float(wanted.var())
            return {"mse": mse, "r2": 1 - mse / spread if spread else float(mse == 0)}
        chances = probabilities(predicted)
        # Rounded, so that an exact tie is broken the same way on every machine.
        chosen = chances.round(9).argmax(axis=1)
        table = np.bincount(rows.truth * self.classes + chosen, minlength=self.classes**2).reshape(
            self.classes, -1
        )
        hits, judged = np.diagonal(table), slice(1 if self.classes == 2 else 0, None)
        return {
            "mse": mse,
            "accuracy": float(hits.sum() / len(rows)),
            "precision": float((hits / np.maximum(table.sum(axis=0), 1))[judged].mean()),
            "recall": float((hits / np.maximum(table.sum(axis=1), 1))[judged].mean()),
            "brier": brier(chances, rows.truth),
        }


def grid_of(spec: DatasetSpec, side: int | None) -> Dataset | None:
    return load_dataset(spec.model_copy(update={"options": {"grid": side}})) if side else None


def as_columns(truth: Array, classes: int) -> Array:
    return (indicators(truth, classes) if classes else truth[:, None]).astype(float)


def network_of(spec: NetworkSpec, features: int, classes: int, degree: int | None = None) -> Network:
    shape = (min(features, spec.max_features), *spec.hidden, classes if classes > 2 else 1)
    return Network.of(shape, degree or spec.degree)


@lru_cache(
    maxsize=1
)  # the trials of one split follow each other, and splitting millions of rows takes seconds
def prepare(
    dataset: Dataset, grid: Dataset | None, spec: NetworkSpec, split: SplitSpec, seed: int
) -> Problem:
    parts, rng = split_rows(dataset, split, seed), np.random.default_rng([seed, 1])
    train, classes = rng.permutation(parts.train), len(dataset.classes)
    first = train[: spec.rows]
    preparation = Preparation.fit(
        dataset.features[first],
        scaling=(0.0, 1.0) if spec.scale_inputs else "none",
        max_features=spec.max_features,
        clip=True,
    )
    columns = as_columns(np.asarray(dataset.target)[first], classes)
    moments = Moments([()], 0, columns.shape[1])
    moments.add(columns[:, :0], columns)
    scaling = moments.scaling(inputs=False, targets=spec.scale_targets)

    def rows(source: Dataset, chosen: Array | slice) -> Rows:
        truth = np.asarray(source.target)[chosen]
        inputs = np.ascontiguousarray(preparation.apply(source.features[chosen]))
        return Rows(inputs, scaling.scaled_targets(as_columns(truth, classes)), truth)

    return Problem(
        train=rows(dataset, train),
        validation=rows(dataset, rng.permutation(parts.validation)[:MAX_VALIDATION_ROWS]),
        test=rows(dataset, parts.test) if grid is None else rows(grid, slice(None)),
        classes=classes,
        preparation=preparation,
        scaling=scaling,
    )
