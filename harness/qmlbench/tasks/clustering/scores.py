"""How well a clustering matches known classes."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats.contingency import crosstab
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from qmlbench.data.dataset import Dataset
from qmlbench.data.sources.clusters import true_clusters
from qmlbench.records.base import Array
from qmlbench.tasks.metrics import METRICS, Predictions


@dataclass(frozen=True)
class Truth:
    """The classes of a trial's rows, with -1 for a planted outlier, which is clustered but never scored."""

    classes: Array

    @classmethod
    def of(cls, dataset: Dataset, rows: Array) -> Self:
        classes = np.asarray(dataset.target)[rows].astype(int)
        return cls(np.where(classes < true_clusters(dataset), classes, -1))

    def accuracy(self, labels: Array) -> float:
        """Under the best one-to-one matching of clusters to classes."""
        scored = self.classes >= 0
        (classes, clusters), table = crosstab(self.classes[scored], labels[scored])
        matched_classes, matched_clusters = linear_sum_assignment(table, maximize=True)
        class_of_cluster = np.full(int(labels.max()) + 1, -1)
        class_of_cluster[clusters[matched_clusters]] = classes[matched_classes]
        return METRICS["accuracy"].score(Predictions(self.classes[scored], class_of_cluster[labels[scored]]))

    def scores(self, labels: Array) -> dict[str, float]:
        scored = self.classes >= 0
        table = crosstab(self.classes[scored], labels[scored]).count
        return {
            "accuracy": self.accuracy(labels),
            **_agreement(tuple(sorted(map(tuple, table.T.tolist())))),
            "constant_accuracy": float(table.sum(axis=1).max() / table.sum()),
        }


@lru_cache(maxsize=256)  # methods often find the same clusters, and these two cost more than many a fit
def _agreement(counts: tuple[tuple[int, ...], ...]) -> dict[str, float]:
    """From how many rows of each class each cluster has."""
    clusters, classes = (np.repeat(index.ravel(), np.ravel(counts)) for index in np.indices(np.shape(counts)))
    return {
        "ari": adjusted_rand_score(classes, clusters),
        "nmi": normalized_mutual_info_score(classes, clusters),
    }
