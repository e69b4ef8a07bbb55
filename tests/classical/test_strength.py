"""Tuned by the protocol, the rivals are as strong as scikit-learn's, and find what a reduction would hide."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import qmlbench as qb
from qmlbench.data.splits import split_rows
from qmlbench.running.suites import load_suites

RIVALS = 'task = "kernel"\nrepeats = 2\nmethods = ["boosting", "forest", "linear-all"]\n'
TABLES = """
split = { block_rows = 700 }
datasets = [{ name = "magic" }, { name = "airfoil" }, { name = "digits", options.classes = ["3", "5", "8"] }]
"""


def run(folder, text="", **options):
    (folder / "study.toml").write_text(RIVALS + text)
    return qb.run(folder / "study.toml", out=folder / "run", workers=0, report=False, **options)


def references(method, classes):
    if method == "boosting":
        kind = ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
        return [kind(max_depth=depth, min_samples_leaf=5, random_state=0) for depth in (3, None)]
    if method == "forest":
        kind = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
        return [kind(random_state=0)]
    kind = (lambda alpha: linear_model.LogisticRegression(C=1 / alpha)) if classes else linear_model.Ridge
    return [make_pipeline(StandardScaler(), kind(alpha)) for alpha in (0.1, 1, 10)]


def test_tuned_rivals_match_scikit_learns_on_real_tables(tmp_path):
    trials = run(tmp_path, TABLES).trials.query("method != 'constant'")
    (suite,) = load_suites([tmp_path / "study.toml"])
    tables = {spec.name: suite.load(spec, 0) for spec in suite.datasets}
    gaps = []
    for trial in trials.itertuples():
        table = tables[trial.dataset]
        split = split_rows(table, suite.split, trial.seed)
        train, validation, test = (
            (table.features[rows], table.target[rows]) for rows in (split.train, split.validation, split.test)
        )
        with threadpool_limits(1):  # on a busy machine, scikit-learn's boosting crawls on more threads
            fits = [reference.fit(*train) for reference in references(trial.method, table.classes)]
            theirs = max(fits, key=lambda fit: fit.score(*validation)).score(*test)
        gaps.append((trial.accuracy if table.classes else trial.r2) - theirs)
    gaps = trials.assign(gap=gaps).pivot_table(index="dataset", columns="method", values="gap")
    assert gaps.shape == (3, 3)
    assert gaps.min(axis=None) > -0.02, gaps  # the margin of a verdict
    assert gaps.mean().min() > -0.01, gaps


def seasons(rng):
    X = rng.uniform(size=(1000, 6))
    return X, (3 * X[:, 0] + 0.25) % 1 < 0.5


def faint_among_many(rng):
    X = rng.normal(size=(800, 6)) @ rng.normal(size=(6, 30)) + 0.3 * rng.normal(size=(800, 30))
    X[:, :2] = rng.normal(size=(800, 2))
    return X, X[:, 0] + X[:, 1] > 1.2


def noisy_parity(rng):
    X = rng.integers(2, size=(2000, 4))
    return X, (X[:, :3].sum(axis=1) + (rng.random(2000) < 0.18)) % 2


@pytest.mark.parametrize(
    ("make", "methods", "least"),
    [
        (seasons, ["boosting", "forest"], 0.97),
        (faint_among_many, ["linear-all"], 0.96),
        (noisy_parity, ["boosting", "forest"], 0.79),  # 0.82 is the best possible, on average
    ],
)
def test_rivals_solve_the_tables_that_kernels_on_few_columns_miss(tmp_path, make, methods, least):
    X, y = make(np.random.default_rng(0))
    frame = pd.DataFrame(X).add_prefix("x")
    study = run(tmp_path, data=frame.assign(y=np.where(y, "yes", "no")), label="y")
    assert study.trials.groupby("method")["accuracy"].mean()[methods].min() > least
    for method in methods:
        assert ((qb.predict(study, method, frame)["prediction"] == "yes") == y).mean() > least
