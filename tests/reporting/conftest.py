import pytest

from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import TrialRecord
from qmlbench.reporting.pages.answer import verdict_in_full
from qmlbench.reporting.statistics import judging
from qmlbench.reporting.statistics.verdicts import as_table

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
    """Records of one method, one for each score. None stands for a trial that ended with `failure`."""

    def make(method, role, scores, *, validation=0.5, metric="accuracy", failure="error", more=(), **fields):
        place = {"suite": "s", "stage": "score", "dataset": "d", "backend": "native"} | fields
        sizes = {"train_rows": 3000, "test_rows": 1000, "circuits": 7, "shots": 70} | dict(more)
        validations = validation if isinstance(validation, list) else [validation] * len(scores)
        return [
            TrialRecord(
                **place,
                method=method,
                role=role,
                seed=seed,
                id=f"{method}_{seed}".replace("-", "_"),
                status=failure if score is None else "ok",
                metrics={} if score is None else {metric: float(score), "validation": picked_on, **sizes},
            )
            for seed, (score, picked_on) in enumerate(zip(scores, validations, strict=True))
        ]

    return make


@pytest.fixture
def judge():
    """Verdicts, each with its `sentence`. `info` describes every dataset; without it they are format 1's."""

    def verdicts(records, also=(), suite=(), info=None, arrays=None, **rule):
        settings = {"budget": {"seconds": 100}, "split": {"shuffle": True}, "datasets": []} | dict(suite)
        rules = [ACCURACY_RULE | rule, *(ACCURACY_RULE | other for other in also)]
        names = {record.dataset for record in records} if info else ()
        datasets = [DatasetInfo.model_construct(suite="s", name=name, **info) for name in names]
        rows = judging.judge({"s": settings | {"verdicts": rules}}, records, datasets, (arrays or {}).get)
        return as_table(rows).assign(sentence=list(map(verdict_in_full, rows)))

    return verdicts
