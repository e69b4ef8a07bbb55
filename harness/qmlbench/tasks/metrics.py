"""The scores of a supervised method, and which of them a dataset is judged on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Array

Targets: TypeAlias = Literal["classes", "numbers"]

IMBALANCE = 5  # classes are imbalanced when the largest has more than this many times the smallest's rows
_LEAST_PROBABILITY = 1e-15  # so that one certain mistake leaves the log loss finite


@dataclass(frozen=True)
class Predictions:
    """What a method said about some rows, beside the truth.

    For classes, `truth` and `predicted` are class numbers of shape (rows,), and `probabilities` has shape
    (rows, classes). For a numeric label they are its values, and `probabilities` is None.
    """

    truth: Array
    predicted: Array
    probabilities: Array | None = None

    @property
    def targets(self) -> Targets:
        return "numbers" if self.probabilities is None else "classes"


@dataclass(frozen=True, kw_only=True)
class Metric:
    """One way to score predictions."""

    name: str
    title: str  # as it reads inside a sentence
    score: Callable[[Predictions], float]  # NaN where the rows leave it undefined, as AUC is on one class
    # A value for each row, whose mean is the score and whose spread gives the score's sampling error. For
    # a score that is not a mean over rows, this is its linearisation: the score plus the row's influence.
    contributions: Callable[[Predictions], Array]
    higher_is_better: bool
    targets: Targets
    margin: float  # differences within it count as equivalent
    selected_by: str  # the metric that picks candidates and methods on validation rows
    in_label_units: bool = False  # then `margin` is a share of the label's standard deviation
    counts_rows: bool = False  # it moves in steps, as each row is either right or wrong
    weighs_classes_equally: bool = False  # so that a row of a rare class counts for more
    width: float = np.inf  # from the worst possible score to the best

    def loss(self, value: float) -> float:
        """A score of this metric, turned so that lower is better. An undefined score is the worst."""
        if np.isnan(value):
            return np.inf
        return -value if self.higher_is_better else value


def scores(predictions: Predictions) -> dict[str, float]:
    """Every metric that applies to this kind of label, by name.

    >>> scores(Predictions(np.array([0.0, 2.0]), np.array([0.5, 1.5])))
    {'r2': 0.75, 'rmse': 0.5}
    """
    fitting = (metric for metric in METRICS.values() if metric.targets == predictions.targets)
    return {metric.name: metric.score(predictions) for metric in fitting}


def selection_loss(judged: Metric, validation: Predictions) -> tuple[float, float]:
    """How good a candidate is for the judged metric, on validation rows. The lowest pair is the best.

    Scores such as AUC and F1 often tie on few rows, so the second number is a smooth score.
    """
    selecting, smooth = METRICS[judged.selected_by], tie_breaker(judged)
    loss = selecting.loss(selecting.score(validation))
    return loss, loss if smooth is selecting else smooth.loss(smooth.score(validation))


def tie_breaker(judged: Metric) -> Metric:
    return METRICS["brier" if judged.targets == "classes" else "rmse"]


def judged_metric(name: str | None, dataset: Dataset) -> Metric:
    """The named metric, if it fits the dataset. By default accuracy, AUC for imbalanced classes, or R²."""
    if name is not None and name not in METRICS:
        raise unknown_name("metric", name, METRICS)
    if dataset.target is None:
        raise InputError(f"Dataset {dataset.name!r} has no label to score predictions against. Give --label.")
    targets = "classes" if dataset.classes else "numbers"
    if name is None:
        return METRICS[_default_name(dataset)]
    if METRICS[name].targets != targets:
        fitting = ", ".join(metric.name for metric in METRICS.values() if metric.targets == targets)
        raise InputError(
            f"Metric {name!r} scores {METRICS[name].targets}, but the label of {dataset.name!r} holds "
            f"{targets}. Use one of: {fitting}."
        )
    return METRICS[name]


def _default_name(dataset: Dataset) -> str:
    if not dataset.classes:
        return "r2"
    sizes = np.unique(np.asarray(dataset.target), return_counts=True)[1]
    return "auc" if sizes.max() > IMBALANCE * sizes.min() else "accuracy"


def _probabilities(predictions: Predictions) -> Array:
    if predictions.probabilities is None:
        raise ValueError("This metric needs class probabilities.")
    return np.asarray(predictions.probabilities, dtype=np.float64)


def _mean_of(per_row: Callable[[Predictions], Array]) -> Callable[[Predictions], float]:
    return lambda predictions: float(per_row(predictions).mean())


def _is_right(predictions: Predictions) -> Array:
    return (predictions.truth == predictions.predicted).astype(np.float64)


def _brier_rows(predictions: Predictions) -> Array:
    """Half the squared distance from the probabilities to the truth, which is (p - y)² for two classes."""
    errors = _probabilities(predictions).copy()
    errors[np.arange(len(errors)), predictions.truth] -= 1
    return np.einsum("ij,ij->i", errors, errors) / 2


def _probabilities_of_truth(predictions: Predictions) -> Array:
    return _probabilities(predictions)[np.arange(len(predictions.truth)), predictions.truth]


def _log_loss_rows(predictions: Predictions) -> Array:
    return -np.log(_probabilities_of_truth(predictions).clip(_LEAST_PROBABILITY, 1))


def steepest_slope(predictions: Predictions) -> float:
    """How much a score may magnify an error in the predictions, as the log loss does near 0."""
    if predictions.probabilities is None:
        return 1.0
    chances = _probabilities_of_truth(predictions)
    return max(1.0, float((1 / chances[chances > _LEAST_PROBABILITY]).sum() / len(chances)))


def _class_counts(predictions: Predictions) -> tuple[Array, Array, Array]:
    """For each class: its rows, the rows predicted to be in it, and the rows that are both."""
    truth, predicted = predictions.truth, predictions.predicted
    classes = int(max(truth.max(), predicted.max())) + 1
    return (
        np.bincount(truth, minlength=classes),
        np.bincount(predicted, minlength=classes),
        np.bincount(truth[truth == predicted], minlength=classes),
    )


def _balanced_accuracy(predictions: Predictions) -> float:
    """The mean recall of the classes that these rows have."""
    actual, _, right = _class_counts(predictions)
    return float(np.mean(right[actual > 0] / actual[actual > 0]))


def _balanced_accuracy_rows(predictions: Predictions) -> Array:
    actual, _, right = _class_counts(predictions)
    own_class = actual[predictions.truth]
    weight = len(own_class) / (np.count_nonzero(actual) * own_class)
    recall = right[predictions.truth] / own_class
    return _balanced_accuracy(predictions) + weight * (_is_right(predictions) - recall)


def _f1(predictions: Predictions) -> float:
    """The mean over classes (macro F1), which does not depend on which class is called positive."""
    actual, claimed, right = _class_counts(predictions)
    seen = actual + claimed > 0
    return float(np.mean(2 * right[seen] / (actual + claimed)[seen]))


def _f1_rows(predictions: Predictions) -> Array:
    actual, claimed, right = _class_counts(predictions)
    truth, predicted = predictions.truth, predictions.predicted
    total = np.maximum(actual + claimed, 1)
    f1_per_row = 2 * right / total**2  # what a class's F1 loses when its denominator gains a row
    influence = 2 * _is_right(predictions) / total[truth] - f1_per_row[truth] - f1_per_row[predicted]
    return _f1(predictions) + influence * len(truth) / np.count_nonzero(actual + claimed)


def _share_below(values: Array, others: Array) -> Array:
    """For each value, the share of `others` that lie below it. A tie counts as half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(others))


def _each_against_the_rest(predictions: Predictions) -> list[tuple[Array, Array]]:
    """For each class that the rows have: which rows are in it, and its probability for every row."""
    probabilities, present = _probabilities(predictions), np.flatnonzero(np.bincount(predictions.truth))
    if len(present) < 2:
        return []
    if probabilities.shape[1] == 2:
        present = present[1:]  # the other class gives the same area
    return [(predictions.truth == label, probabilities[:, label]) for label in present]


def _auc(predictions: Predictions) -> float:
    """The area under the ROC curve. With several classes, the mean of each against the rest."""
    areas = [
        _share_below(probability[inside], probability[~inside]).mean()
        for inside, probability in _each_against_the_rest(predictions)
    ]
    return float(np.mean(areas)) if areas else np.nan


def _auc_rows(predictions: Predictions) -> Array:
    """From the placement values of DeLong, DeLong and Clarke-Pearson (1988)."""
    problems = _each_against_the_rest(predictions)
    contributions = np.full(len(predictions.truth), _auc(predictions))
    for inside, probability in problems:
        for side, sign in ((inside, 1), (~inside, -1)):
            placements = _share_below(probability[side], probability[~side])
            contributions[side] += sign * (placements - placements.mean()) / (side.mean() * len(problems))
    return contributions


def _squared_errors(predictions: Predictions) -> Array:
    return (np.asarray(predictions.predicted, dtype=np.float64) - predictions.truth) ** 2


def _r2(predictions: Predictions) -> float:
    variance = predictions.truth.var()
    return float(1 - _squared_errors(predictions).mean() / variance) if variance else np.nan


def _r2_rows(predictions: Predictions) -> Array:
    r2, deviations = _r2(predictions), (predictions.truth - predictions.truth.mean()) ** 2
    return r2 + ((1 - r2) * deviations - _squared_errors(predictions)) / (deviations.mean() or np.nan)


def _rmse(predictions: Predictions) -> float:
    return float(np.sqrt(_squared_errors(predictions).mean()))


def _rmse_rows(predictions: Predictions) -> Array:
    rmse = _rmse(predictions)
    return (rmse + _squared_errors(predictions) / (rmse or 1.0)) / 2


_ALL = (
    Metric(
        name="accuracy",
        title="accuracy",
        score=_mean_of(_is_right),
        contributions=_is_right,
        higher_is_better=True,
        targets="classes",
        margin=0.02,
        selected_by="brier",  # on few rows, accuracy itself is too coarse to choose by
        counts_rows=True,
        width=1.0,
    ),
    Metric(
        name="balanced_accuracy",
        title="balanced accuracy",
        score=_balanced_accuracy,
        contributions=_balanced_accuracy_rows,
        higher_is_better=True,
        targets="classes",
        margin=0.02,
        selected_by="balanced_accuracy",
        weighs_classes_equally=True,
        counts_rows=True,
        width=1.0,
    ),
    Metric(
        name="auc",
        title="AUC",
        score=_auc,
        contributions=_auc_rows,
        higher_is_better=True,
        targets="classes",
        margin=0.02,
        selected_by="auc",
        weighs_classes_equally=True,
        width=1.0,
    ),
    Metric(
        name="f1",
        title="macro F1",
        score=_f1,
        contributions=_f1_rows,
        higher_is_better=True,
        targets="classes",
        margin=0.02,
        selected_by="f1",
        weighs_classes_equally=True,
        counts_rows=True,
        width=1.0,
    ),
    Metric(
        name="brier",
        title="Brier score",
        score=_mean_of(_brier_rows),
        contributions=_brier_rows,
        higher_is_better=False,
        targets="classes",
        margin=0.01,
        selected_by="brier",
        width=1.0,
    ),
    Metric(
        name="log_loss",
        title="log loss",
        score=_mean_of(_log_loss_rows),
        contributions=_log_loss_rows,
        higher_is_better=False,
        targets="classes",
        margin=0.03,
        selected_by="log_loss",
    ),
    Metric(
        name="r2",
        title="R²",
        score=_r2,
        contributions=_r2_rows,
        higher_is_better=True,
        targets="numbers",
        margin=0.02,
        selected_by="rmse",  # the same order as R², and defined even where the validation labels are equal
    ),
    Metric(
        name="rmse",
        title="RMSE",
        score=_rmse,
        contributions=_rmse_rows,
        higher_is_better=False,
        targets="numbers",
        margin=0.02,
        selected_by="rmse",
        in_label_units=True,
    ),
)
METRICS = {metric.name: metric for metric in _ALL}
