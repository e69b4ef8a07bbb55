"""The rows that one trial clusters, and how labels on them are scored."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import entr

from qmlbench.data.dataset import Dataset
from qmlbench.data.preparation import Preparation
from qmlbench.data.sources.clusters import true_clusters
from qmlbench.models.clustering.descent import contingency
from qmlbench.models.clustering.potential import some_rows
from qmlbench.records.base import Array
from qmlbench.tasks.clustering.suite import SUBSAMPLED, UNLABELLED, ClusteringSuite
from qmlbench.tasks.task import Context

_MOST_GUESSED_CLUSTERS = 8


class Silhouettes(NamedTuple):
    """The mean over rows rewards one big cluster and a few strays, so choices use that over clusters."""

    silhouette: float
    balanced_silhouette: float


@dataclass(frozen=True, kw_only=True)
class Problem:
    """All that a method sees. It holds no labels."""

    rows: Array
    clusters: int
    max_rows: int

    @cached_property
    def sample(self) -> Array:
        return some_rows(len(self.rows), self.max_rows)

    @cached_property
    def _distances(self) -> Array:
        return cdist(self.rows[self.sample], self.rows[self.sample])

    def silhouettes(self, labels: Array) -> Silhouettes:
        """As scikit-learn's, on distances that all candidates share. A single cluster scores 0."""
        _, own, sizes = np.unique(labels[self.sample], return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            return Silhouettes(0.0, 0.0)
        members = own[:, None] == np.arange(len(sizes))
        totals = self._distances @ members.astype(float)
        within = totals[members] / np.maximum(sizes[own] - 1, 1)
        between = np.where(members, np.inf, totals / sizes).min(axis=1)
        scale = np.maximum(within, between)
        widths = np.divide(
            between - within, scale, out=np.zeros(len(own)), where=(sizes[own] > 1) & (scale > 0)
        )
        return Silhouettes(float(widths.mean()), float((widths / sizes[own]).sum() / len(sizes)))


@dataclass(frozen=True)
class Truth:
    """The classes of a trial's rows, with -1 for a planted outlier, which is clustered but never scored."""

    classes: Array

    def table(self, labels: Array) -> Array:
        scored = self.classes >= 0
        return contingency(self.classes[scored], labels[scored])

    def accuracy(self, labels: Array) -> float:
        """Under the best one-to-one matching of clusters to classes."""
        table = self.table(labels)
        return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())

    def scores(self, labels: Array) -> dict[str, float]:
        table = self.table(labels)
        return {
            "accuracy": self.accuracy(labels),
            "ari": adjusted_rand_index(table),
            "nmi": _normalised_mutual_information(table),
            "constant_accuracy": float(table.sum(axis=1).max() / table.sum()),
        }


def pose(context: Context[ClusteringSuite]) -> tuple[Problem, Truth | None, Preparation]:
    """A repeat on a fixed table takes half its rows, the same for every method, and scales them afresh."""
    suite, dataset = context.suite, context.dataset
    chosen = np.arange(len(dataset.features))
    if context.trial.stage in (SUBSAMPLED, UNLABELLED):
        size = min(len(chosen) // 2, suite.max_rows)
        chosen = np.sort(context.rng("rows", paired=True).choice(chosen, size, replace=False))
    preparation = Preparation.fit(dataset.features[chosen], scaling=suite.scaling)
    known = true_clusters(dataset)
    clusters = (
        suite.clusters or known or _guessed_clusters(dataset, suite.scaling == "standard", suite.max_rows)
    )
    problem = Problem(
        rows=preparation.apply(dataset.features[chosen]), clusters=clusters, max_rows=suite.max_rows
    )
    if dataset.target is None:
        return problem, None, preparation
    classes = dataset.target[chosen].astype(int)
    return problem, Truth(np.where(classes < known, classes, -1)), preparation


def adjusted_rand_index(table: Array) -> float:
    def pairs(counts: Array) -> float:
        return float((counts * (counts - 1.0)).sum() / 2)

    classes, clusters = pairs(table.sum(axis=1)), pairs(table.sum(axis=0))
    chance, best = classes * clusters / (pairs(np.array(table.sum())) or 1.0), (classes + clusters) / 2
    return (pairs(table) - chance) / (best - chance) if best > chance else 1.0


def _normalised_mutual_information(table: Array) -> float:
    joint = table / table.sum()
    apart = entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum()
    return max(0.0, float(2 - 2 * entr(joint).sum() / apart)) if table.size > 1 else 1.0


@lru_cache(maxsize=4)
def _guessed_clusters(dataset: Dataset, standardise: bool, max_rows: int) -> int:
    """The cut of Ward's tree with the best silhouette. Ward's method is no entrant, so it favours none."""
    features = dataset.features[some_rows(len(dataset.features), max_rows)]
    rows = Preparation.fit(features, scaling="standard" if standardise else "none").apply(features)
    problem, tree = Problem(rows=rows, clusters=2, max_rows=max_rows), linkage(rows, "ward")
    counts = range(2, max(2, min(_MOST_GUESSED_CLUSTERS, len(rows) // 4)) + 1)
    merits = [problem.silhouettes(fcluster(tree, count, "maxclust")).balanced_silhouette for count in counts]
    return counts[np.argmax(np.round(merits, 9))]
