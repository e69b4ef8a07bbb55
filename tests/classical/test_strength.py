"""Tuned by the protocol, the rivals match scikit-learn's defaults, and solve tables that could mislead."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, neural_network
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import qmlbench as qb
from qmlbench.data.splits import split_rows
from qmlbench.running.suites import load_suites
from qmlbench.tasks.methods import boosting, forest, linear_all, mlp_all
from qmlbench.tasks.protocol.method import Setup, Tuning
from qmlbench.tasks.protocol.space import Grid

RIVALS = 'task = "kernel"\nrepeats = 2\nmethods = ["boosting", "forest", "linear-all", "mlp-all"]\n'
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
    trials = run(tmp_path, TABLES, methods=["boosting", "forest", "linear-all"]).trials.query(
        "method != 'constant'"
    )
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


def p_values(rng):
    p = 10 ** rng.uniform(-60, 0, 300)
    return np.column_stack([p, rng.normal(size=300)]), p < 1e-30


def fill_values(rng):
    """netCDF writes this number into cells that hold no measurement."""
    X = rng.normal(size=(400, 3))
    return np.where(rng.random(X.shape) < 0.01, 9.96921e36, X), X[:, 0] > 0


def telling_gaps(rng):
    X, y = rng.integers(2, size=(300, 3)).astype(float), rng.random(300) < 0.5
    X[y, 0] = np.nan
    return X, y


@pytest.mark.parametrize(
    ("make", "methods", "least"),
    [
        (seasons, ["boosting", "forest"], 0.97),
        (faint_among_many, ["linear-all"], 0.96),
        (noisy_parity, ["boosting", "forest"], 0.79),  # 0.82 is the best possible, on average
        (p_values, ["boosting", "forest"], 0.97),
        (fill_values, ["boosting", "forest"], 0.97),
        (telling_gaps, ["boosting", "forest"], 0.99),
    ],
)
def test_rivals_solve_tables_that_reduction_scaling_or_imputation_would_spoil(tmp_path, make, methods, least):
    X, y = make(np.random.default_rng(0))
    frame = pd.DataFrame(X).add_prefix("x")
    study = run(tmp_path, data=frame.assign(y=np.where(y, "yes", "no")), label="y", methods=methods)
    assert study.trials.groupby("method")["accuracy"].mean()[methods].min() > least
    for method in methods:
        assert ((qb.predict(study, method, frame)["prediction"] == "yes") == y).mean() > least


def test_boosting_splits_a_tables_column_by_sets_of_categories(tmp_path):
    rng = np.random.default_rng(0)
    town = rng.integers(12, size=600)
    frame = pd.DataFrame({"size": rng.normal(size=600), "town": [f"t{at}" for at in town], "y": town % 2})
    study = run(tmp_path, data=frame, label="y", methods=["boosting"], repeats=1)
    (trial,) = study.trials.query("method == 'boosting'").itertuples()
    assert study.arrays(trial.id)["model_left_categories"][0].sum() == 6
    assert (qb.predict(study, "boosting", frame)["prediction"].astype(int) == frame["y"]).all()


@pytest.mark.parametrize("split", ["", "split = { validation = 0 }"])
def test_boosting_stops_on_rows_of_other_groups(tmp_path, split):
    """Labels are random by patient, so only a patient's own rows could make further stages look good."""
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(100), 5)
    frame = pd.DataFrame(rng.normal(size=(100, 4))[patient]).add_prefix("x")
    frame = frame.assign(patient=patient, y=rng.integers(2, size=100)[patient])
    text = split + "\nbudget = { candidates = 1 }"
    study = run(tmp_path, text, data=frame, label="y", group="patient", methods=["boosting"], repeats=1)
    (trial,) = study.trials.query("method == 'boosting'").itertuples()
    assert trial.stages == len(study.arrays(trial.id)["model_roots"])
    leaky = ensemble.HistGradientBoostingClassifier(max_iter=200, early_stopping=True, random_state=0)
    with threadpool_limits(1):
        assert 3 * trial.stages < leaky.fit(frame.filter(like="x"), frame["y"]).n_iter_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_plain_network_does_not_beat_mlp_all_on_a_smooth_table(tmp_path):
    """The label is the reach of an arm with four joints."""
    rng = np.random.default_rng(0)
    angles = rng.uniform(-np.pi / 2, np.pi / 2, (800, 4))
    reach = np.abs(np.exp(1j * angles.cumsum(axis=1)).sum(axis=1) - 1j) + 0.1 * rng.normal(size=800)
    frame = pd.DataFrame(angles).add_prefix("joint").assign(y=reach)
    plain = {"plain": neural_network.MLPRegressor()}
    study = run(tmp_path, data=frame, label="y", methods=["mlp-all"], quantum=plain, repeats=1)
    r2 = study.trials.set_index("method")["r2"]
    assert r2["mlp-all"] > max(r2["plain"], 0.95)
    assert np.corrcoef(qb.predict(study, "mlp-all", frame)["prediction"], reach)[0, 1] ** 2 > 0.95


def candidates(method, budget, classes=2):
    rows, targets = np.zeros((300, 9)), np.zeros(300)
    setup = Setup(features=9, classes=classes)
    tuning = Tuning(setup=setup, train=rows, targets=targets, validation=rows, validation_targets=targets)
    space = method.space(tuning) if callable(method.space) else method.space
    return Grid(space, budget).first_round(np.random.default_rng(0))


@pytest.mark.parametrize("budget", [1, 4, 20, 100])
def test_every_search_starts_at_scikit_learns_default(budget):
    first = candidates(boosting.METHOD, budget)[0]
    assert first.items() <= ensemble.HistGradientBoostingClassifier().get_params().items()
    for classes, kind in (2, ensemble.RandomForestClassifier), (0, ensemble.RandomForestRegressor):
        first, default = dict(candidates(forest.METHOD, budget, classes)[0]), kind(1).fit(np.eye(9), range(9))
        assert (first.pop("ensemble"), first.pop("max_features")) == (
            "random-forest",
            default[0].max_features_,
        )
        assert first.items() <= default.get_params().items()
    assert candidates(linear_all.METHOD, budget)[0] == {"alpha": linear_model.Ridge().alpha}
    first = dict(candidates(mlp_all.METHOD, budget)[0])
    default = neural_network.MLPClassifier().get_params()
    assert (int(first.pop("hidden_layer_sizes")),) == default["hidden_layer_sizes"]
    assert first.pop("schedule") == default["learning_rate"]
    assert first.items() <= default.items()


@pytest.mark.parametrize("module", [boosting, forest, linear_all, mlp_all])
def test_a_larger_budget_extends_the_shortlist(module):
    few, usual, many = (candidates(module.METHOD, budget) for budget in (2, 20, 100))
    assert few == usual[:2] and usual == many[: len(usual)]
    assert len(usual) + 30 < len(many) <= 100


@pytest.mark.parametrize(
    ("method", "released"),
    [
        ("boosting", [0.037566004494677896, 0.10135209624388818, 0.5596681746267159]),
        ("forest", [0.024912587412587412, 0.1966118478035627, 0.59]),
        ("linear-all", [0.07871398003173846, 0.6503238344524799, 0.9557556298539552]),
    ],
)
def test_rivals_of_format_2_predict_what_they_did(method, released):
    stored = qb.load(Path(__file__).parents[1] / "records" / "samples" / "v2")
    (names,) = (info.feature_names for info in stored.manifest.datasets if info.suite == "gradient")
    rows = pd.DataFrame(np.sin(np.arange(6.0)).reshape(3, 2), columns=names)
    found = qb.predict(stored, method, rows, suite="gradient")
    assert found.iloc[:, -1].tolist() == pytest.approx(released, abs=1e-12)
