import pytest

from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.verdicts import verdict_table

ACCURACY_RULE = {
    "stage": "score",
    "metric": "accuracy",
    "higher_is_better": True,
    "validation": "validation",
    "validation_higher_is_better": True,
    "design": "resampled",
    "margin": 0.02,
}


@pytest.fixture
def repeats():
    """Records of one method, one for each score. None stands for a trial that raised."""

    def make(method, role, scores, *, validation=0.5, metric="accuracy", dataset="d", control=None):
        place = {"suite": "s", "stage": "score", "dataset": dataset, "backend": "native", "control": control}
        sizes = {"train_rows": 3000, "test_rows": 1000, "circuits": 7, "shots": 70, "validation": validation}
        return [
            TrialRecord(
                **place,
                method=method,
                role=role,
                seed=seed,
                id=f"t{seed}",
                status="error" if score is None else "ok",
                metrics={} if score is None else {metric: float(score), **sizes},
            )
            for seed, score in enumerate(scores)
        ]

    return make


@pytest.fixture
def judge():
    def verdicts(records, also=(), **rule):
        suite = {"budget": {"seconds": 100}, "split": {"shuffle": True}, "datasets": []}
        rules = [ACCURACY_RULE | rule, *(ACCURACY_RULE | other for other in also)]
        return verdict_table({"s": suite | {"verdicts": rules}}, records)

    return verdicts
