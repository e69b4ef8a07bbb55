"""The difference between two sides, with the standard error that the dataset's design calls for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from qmlbench.records.base import Array
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.criteria import Criterion, number
from qmlbench.reporting.sides import Side
from qmlbench.reporting.statistics import PairedDifference
from qmlbench.tasks.metrics import METRICS, Metric, Predictions

ArrayReader = Callable[[str], Mapping[str, Array]]  # a trial's stored arrays, by its id

DESIGNS_OVER_ROWS = ("folds", "fixed", "ordered")  # their intervals need the stored test predictions
_PERIODS = 20  # into which test rows in time order are cut, as neighbours in time are not independent


@dataclass(frozen=True, kw_only=True)
class ScoredRows:
    """One trial's test rows, and what each contributed to its score."""

    rows: Array
    units: Array  # a row's group, or the row itself
    contributions: Array
    heaviest_row: float  # how much more than an average row the weightiest one counts for


class Differences:
    """Estimates differences between sides. It reads each trial's predictions once."""

    def __init__(self, criterion: Criterion, arrays: ArrayReader) -> None:
        self._criterion, self._arrays = criterion, arrays
        self._scored: dict[str, ScoredRows | None] = {}

    def between(self, ours: Side, theirs: Side) -> PairedDifference:
        criterion = self._criterion
        seeds = [seed for seed in ours.values if seed in theirs.values]
        by_repeat = np.array([ours.values[seed] - theirs.values[seed] for seed in seeds])
        if not seeds or criterion.censored:
            return PairedDifference.of(by_repeat)
        pairs = [(ours.picks[seed], theirs.picks[seed]) for seed in seeds]
        test_rows, train_rows = (
            fmean(number(record, name) or np.nan for record, _ in pairs)
            for name in ("test_rows", "train_rows")
        )
        if criterion.design in DESIGNS_OVER_ROWS and (by_row := self._by_row(pairs)):
            if criterion.design == "folds":
                metric = METRICS[criterion.metric]
                return _over_folds(by_repeat, by_row, criterion.unit, metric, test_rows / train_rows)
            return _over_one_split(by_repeat, by_row, criterion.unit, in_order=criterion.design == "ordered")
        if criterion.design in ("fixed", "ordered"):  # repeats of one split say nothing of other rows
            return PairedDifference.of(by_repeat.mean(keepdims=True))
        counts_rows = criterion.metric in METRICS and METRICS[criterion.metric].counts_rows
        step = 1 / test_rows if counts_rows and test_rows > 0 else 0.0
        if criterion.design == "blocks":
            block = np.unique(np.array(seeds) % criterion.blocks, return_inverse=True)[1]
            by_block = np.bincount(block, weights=by_repeat) / np.bincount(block)
            return replace(PairedDifference.of(by_block, step=step), repeats=len(seeds))
        overlap = 0.0 if criterion.design == "independent" else test_rows / train_rows
        return PairedDifference.of(by_repeat, overlap=overlap, step=step)

    def _by_row(self, pairs: Sequence[tuple[TrialRecord, TrialRecord]]) -> list[ScoredRows]:
        """For each repeat, ours less theirs on each test row. Empty unless all the predictions are stored."""
        differences = []
        for pair in pairs:
            ours, theirs = map(self._scored_rows, pair)
            if ours is None or theirs is None or not np.array_equal(ours.rows, theirs.rows):
                return []
            differences.append(replace(ours, contributions=ours.contributions - theirs.contributions))
        return differences

    def _scored_rows(self, record: TrialRecord) -> ScoredRows | None:
        if record.id not in self._scored:
            metric = METRICS.get(self._criterion.metric)
            arrays = self._arrays(record.id) if metric and "test_predicted" in record.arrays else {}
            self._scored[record.id] = (
                _score_rows(metric, arrays) if metric and "test_rows" in arrays else None
            )
        return self._scored[record.id]


def _score_rows(metric: Metric, arrays: Mapping[str, Array]) -> ScoredRows:
    truth = arrays["test_truth"]
    heaviest_row = 1.0
    if metric.weighs_classes_equally:
        sizes = np.unique(truth, return_counts=True)[1]
        heaviest_row = len(truth) / (len(sizes) * sizes.min())
    predictions = Predictions(truth, arrays["test_predicted"], arrays.get("test_probabilities"))
    return ScoredRows(
        rows=arrays["test_rows"],
        units=arrays.get("test_groups", arrays["test_rows"]),
        contributions=metric.contributions(predictions),
        heaviest_row=heaviest_row,
    )


def _variance_of_mean(differences: Array, centre: float, units: Array) -> tuple[float, int]:
    """The variance of a mean over rows when only whole units are independent, and the number of units."""
    totals = np.bincount(np.unique(units, return_inverse=True)[1], weights=differences - centre)
    return float(totals @ totals) / len(differences) ** 2, len(totals)


def _over_folds(
    by_repeat: Array, by_row: Sequence[ScoredRows], unit: float, metric: Metric, overlap: float
) -> PairedDifference:
    """SE² = (var(d) + 1/n) / n, for the differences d on the n rows or groups that were tested.

    This is a cautious form of the interval of Bayle, Bayle, Janson and Mackey (2020). A second pass over the
    same rows does not add to n. The term 1/n stands for one more row on which the two sides might disagree.
    """
    mean = float(by_repeat.mean())
    tested = len(np.unique(np.concatenate([fold.units for fold in by_row])))
    if len(by_repeat) < 2 or tested < 2:
        return replace(PairedDifference.of(np.array([mean])), repeats=len(by_repeat))
    centre = fmean(fold.contributions.mean() for fold in by_row)
    folds = [_variance_of_mean(fold.contributions, centre, fold.units) for fold in by_row]
    variance = fmean(of_fold * units for of_fold, units in folds) / (tested - 1)
    if metric.weighs_classes_equally:
        # With a handful of a class's rows in a fold, the linearisation misses spread that the folds show.
        share_in_a_fold = fmean(units for _, units in folds) / tested
        variance = max(variance, float(by_repeat.var(ddof=1)) * share_in_a_fold)
    elif not metric.counts_rows:
        # A smooth score also moves with the training rows, which the spread over test rows leaves out.
        # Nadeau and Bengio's variance allows for that.
        variance = max(variance, float(by_repeat.var(ddof=1)) * (1 / len(by_repeat) + overlap))
    effective_rows = tested / fmean(fold.heaviest_row for fold in by_row)
    error = float(np.sqrt(variance + (unit / effective_rows) ** 2))
    return PairedDifference(mean=mean, error=error, freedom=effective_rows - 1, repeats=len(by_repeat))


def _over_one_split(
    by_repeat: Array, by_row: Sequence[ScoredRows], unit: float, *, in_order: bool
) -> PairedDifference:
    """The error from the test rows, which all repeats share, plus the error from the training seeds."""
    mean, repeats, first = float(by_repeat.mean()), len(by_repeat), by_row[0]
    differences = np.mean([repeat.contributions for repeat in by_row], axis=0)
    variance, units = _variance_of_mean(differences, differences.mean(), first.units)
    one_more_row = unit * first.heaviest_row / units
    if in_order and units > _PERIODS:
        periods = np.arange(len(differences)) * _PERIODS // len(differences)
        variance, units = max((variance, units), _variance_of_mean(differences, differences.mean(), periods))
    if units < 2:
        return replace(PairedDifference.of(np.array([mean])), repeats=repeats)
    of_rows = variance * units / (units - 1) + one_more_row**2
    of_seeds = float(by_repeat.var(ddof=1)) / repeats if repeats > 1 else 0.0
    # Welch and Satterthwaite's degrees of freedom for a sum of two estimated variances.
    freedom = (of_rows + of_seeds) ** 2 / (of_rows**2 / (units - 1) + of_seeds**2 / max(1, repeats - 1))
    return PairedDifference(mean=mean, error=(of_rows + of_seeds) ** 0.5, freedom=freedom, repeats=repeats)
