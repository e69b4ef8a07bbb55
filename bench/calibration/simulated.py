"""Studies of two toy learners that tie exactly. They use the product's splits, metrics and verdict code.

The label follows the first column. Each side turns the true boundary towards a column of noise of its own,
so the two tie by symmetry. What decides the angle is what makes a learner stable or not. A fit costs next to
nothing, which makes thousands of studies affordable, also on long tables.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from bench.calibration.studies import Study
from scipy.signal import lfilter
from scipy.special import expit

from qmlbench.data.dataset import Dataset
from qmlbench.data.designs import Design, SplitSpec, block_count, usual_repeats
from qmlbench.data.splits import Split, split_rows
from qmlbench.records.base import Array
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import TrialRecord
from qmlbench.tasks.metrics import METRICS, Predictions

_TURN = 0.25  # radians; it costs about 0.06 of accuracy
_FAILED_TURN = 0.57
_SIDES = ("quantum", "classical")
_CORRELATION_IN_TIME = 0.8  # of each row with the row before
_RARE_CLASS_FROM = 1.25  # about one row in nine lies beyond it


def _by_training_rows(noise: Array, rng: np.random.Generator) -> float:
    """Any change to the set of training rows gives an unrelated fit, and the same set gives the same fit."""
    return np.random.default_rng(zlib.crc32(np.sort(noise).tobytes())).normal(0, _TURN)


# From a side's own column on the training rows, and from the stream of its seed.
ANGLES: dict[str, Callable[[Array, np.random.Generator], float]] = {
    "stable": lambda noise, rng: _TURN,
    "seed": lambda noise, rng: rng.normal(0, _TURN),
    "rows": _by_training_rows,
    # Fits that share rows are alike, so their spread understates how another table would turn out.
    "table": lambda noise, rng: _TURN * noise.sum() / np.sqrt(len(noise)),
}


@dataclass(frozen=True, kw_only=True)
class Tie:
    design: Design
    learner: str  # a key of `ANGLES`
    rows: int
    metric: str = "accuracy"
    repeats: int | None = None  # by default as many as the design gives
    failures: float = 0.0  # the share of the quantum side's fits that lose a further 0.1, which ends the tie

    def study(self, rng: np.random.Generator) -> Study:
        spec = SplitSpec(design=self.design) if self.design in ("blocks", "resampled") else SplitSpec()
        table, records, arrays = self._table(rng), [], {}
        for seed in range(self.repeats or usual_repeats(self.design, spec, self.rows)):
            if self.design == "draws" and seed:
                table = self._table(rng)
            split = split_rows(table, spec, seed)
            for column, role in enumerate(_SIDES, start=1):
                angle = ANGLES[self.learner](self._own_column(table, split, column), rng)
                if role == "quantum" and rng.random() < self.failures:
                    angle = _FAILED_TURN
                predictions = self._predictions(table, split, column, angle)
                records.append(self._record(role, seed, split, predictions))
                arrays[records[-1].id] = {
                    "test_rows": split.test,
                    "test_truth": predictions.truth,
                    "test_predicted": predictions.predicted,
                    "test_probabilities": predictions.probabilities,
                }
        suite = {
            "name": "ties",
            "datasets": [],
            "split": spec.model_dump(),
            "budget": {"seconds": 1},
            "verdicts": [{"stage": "score"}],
        }
        info = DatasetInfo.model_construct(
            suite="ties",
            name="table",
            design=self.design,
            blocks=block_count(table, spec),
            metric=self.metric,
            label_spread=1.0,
        )
        return Study(suite, [info], records, arrays)

    @property
    def _threshold(self) -> float:
        """Metrics that are made for a rare class get one, unless a block or a period might lack it."""
        has_room = self.rows >= 1000 or self.design not in ("blocks", "ordered")
        return _RARE_CLASS_FROM if has_room and METRICS[self.metric].weighs_classes_equally else 0.0

    def _table(self, rng: np.random.Generator) -> Dataset:
        columns = rng.normal(size=(self.rows, 4))
        if self.design == "ordered":
            columns = lfilter([np.sqrt(1 - _CORRELATION_IN_TIME**2)], [1, -_CORRELATION_IN_TIME], columns, 0)
        label = columns[:, 0] + 0.1 * columns[:, 3]
        has_classes = METRICS[self.metric].targets == "classes"
        return Dataset(
            name="table",
            features=columns[:, :3],
            feature_names=(),
            target=(label > self._threshold).astype(int) if has_classes else label,
            classes=("no", "yes") if has_classes else (),
            generated=self.design != "fixed",  # which spares the search for copied rows
            times=np.arange(self.rows) if self.design == "ordered" else None,
            fixed_test_rows=self.rows // 5 if self.design in ("fixed", "draws") else 0,
        )

    def _own_column(self, table: Dataset, split: Split, column: int) -> Array:
        """Scaled so that its sum varies as much in a series as it does over independent rows."""
        correlation = _CORRELATION_IN_TIME if self.design == "ordered" else 0.0
        return table.features[split.train, column] * np.sqrt((1 - correlation) / (1 + correlation))

    def _predictions(self, table: Dataset, split: Split, column: int, angle: float) -> Predictions:
        rows, truth = table.features[split.test], np.asarray(table.target)[split.test]
        estimate = rows[:, 0] * np.cos(angle) + rows[:, column] * np.sin(angle)
        if not table.classes:
            return Predictions(truth, estimate)
        chance = expit(6 * (estimate - self._threshold))
        return Predictions(truth, (chance > 0.5).astype(int), np.column_stack([1 - chance, chance]))

    def _record(self, role: str, seed: int, split: Split, predictions: Predictions) -> TrialRecord:
        sizes = {"train_rows": len(split.train), "test_rows": len(split.test)}
        return TrialRecord(
            suite="ties",
            stage="score",
            dataset="table",
            method=role,
            backend="none",
            role=role,
            seed=seed,
            id=f"{role}_{seed}",
            status="ok",
            metrics={self.metric: METRICS[self.metric].score(predictions), **sizes},
            arrays=("test_predicted",),
        )
