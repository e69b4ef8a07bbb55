import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BPoly
from sklearn import metrics
from sklearn.datasets import load_iris

import qmlbench as qb
from qmlbench.data.bundle import bundle_root
from qmlbench.data.catalog import load_dataset
from qmlbench.data.dataset import DatasetSpec
from qmlbench.data.splits import SplitSpec
from qmlbench.reporting.pages import style
from qmlbench.reporting.pages.blocks import Figure, Table
from qmlbench.reporting.pages.sections import annealing as section
from qmlbench.tasks.annealing.readings import time_to_solution
from qmlbench.tasks.methods.kans import RACED
from qmlbench.tasks.suite import STRONG_RIVALS

SUITE = """
task = "annealing"
repeats = 2
reads = 16
max_steps = 400
budget.candidates = 5
split.test_rows = 100
datasets = [{ name = "moons" }, { name = "r2", options = { rows = 400 } }]
networks.r2 = { hidden = [1], degree = 1, bits = [1, 2, 3], bound = 2, signed = false, scale_targets = false }
rows = { datasets = ["moons"], values = [50, 5000], repeats = 1 }
degrees = { datasets = ["moons"], values = [1, 3], repeats = 1, methods = ["least-squares"] }
retrain = { datasets = ["r2"], repeats = 1 }
solvers = { datasets = ["r2"], backends = ["native", "exact", "dwave-emulated"], repeats = 1, reads = 20 }
claims = [{ statement = "Sooner", factor = 10, stage = "train", datasets = ["moons"], source = "Someone" }]
"""
BRIEF = 'task = "annealing"\nrepeats = 1\ndatasets = [{ name = "moons" }]\n'


def run(folder, text, **options):
    (folder / "suite.toml").write_text(text)
    return qb.run(folder / "suite.toml", out=folder / "run", workers=0, threads=1, report=False, **options)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return run(tmp_path_factory.mktemp("annealing"), SUITE)


def test_all_methods_share_a_target_and_a_miss_stays(study):
    trials = study.trials
    assert not study.failures
    assert trials.query("status != 'ok'")[["backend", "status"]].values.tolist() == [["exact", "skipped"]]
    train = trials[(trials["stage"] == "train") & trials["method"].isin(list(RACED))]
    assert (train.groupby(["dataset", "seed"])["loss_target"].nunique() == 1).all()
    assert (np.isfinite(train["time_to_loss_s"]) == train["reached"]).all()
    assert train.query("method in ('annealed-polished', 'least-squares', 'adam-moments')")["reached"].all()
    assert (train["time_to_loss_s"] >= train["setup_s"].fillna(0)).all()
    assert set(train.query("tuning_s > 0")["candidates"]) == {5}
    assert "least-squares" not in set(train.query("dataset == 'r2'")["method"])
    assert set(trials.query("stage == 'rows'")["train_rows"]) == {50, 120}


def test_annealing_is_labelled_classical_and_gets_verdicts(study):
    annealed = study.trials.query("method == 'annealed' and status == 'ok' and dataset == 'r2'")
    assert set(annealed["role"]) == {"quantum-inspired"}
    assert set(annealed["hardware"]) == {"classical", "classical emulation"}
    assert set(zip(annealed["logical_variables"], annealed["auxiliary_variables"], strict=True)) == {(12, 36)}
    assert annealed["physical_qubits"].max() > 48
    primary = study.verdicts.query("primary and dataset != 'all'")
    assert sorted(zip(primary["dataset"], primary["metric"], strict=True)) == [
        ("moons", "accuracy"),
        ("moons", "time_to_loss_s"),
        ("r2", "r2"),
        ("r2", "time_to_loss_s"),
    ]
    assert set(primary["role"]) == {"quantum-inspired"} and not primary["absent_rivals"].any()


@pytest.mark.parametrize("method", ["annealed-polished", "adam", "annealed-kan", "boosting"])
def test_scores_and_stored_predictions_are_those_of_the_stored_model(study, method):
    data = load_dataset(DatasetSpec(name="moons"), 0, SplitSpec(test_rows=100))
    rows = "stage == 'train' and dataset == 'moons' and seed == 0 and method == @method"
    trial = study.trials.query(rows).iloc[0]
    stored = study.arrays(trial["id"])
    table = pd.DataFrame(data.features[stored["test_rows"]], columns=data.feature_names)
    output, truth = qb.predict(study, method, table, dataset="moons"), data.target[stored["test_rows"]]
    chosen = output["prediction"] == data.classes[1]
    assert np.array_equal(chosen, stored["test_predicted"])
    assert 0.85 < trial["accuracy"] == pytest.approx(metrics.accuracy_score(truth, chosen))
    assert trial["brier"] == pytest.approx(metrics.brier_score_loss(truth, output.iloc[:, -1]))


def test_a_model_of_format_1_predicts_as_it_did():
    """The reference is that release's formula on its stored arrays."""
    old = qb.load(Path(__file__).parents[1] / "records/samples/v1")
    trial = old.trials.query("method == 'annealed-polished' and has_model == True").iloc[0]
    arrays, info = old.arrays(trial["id"]), old.view(trial["suite"]).datasets[trial["dataset"]]
    features = np.random.default_rng(0).uniform(-2, 3, (50, 2))
    inputs = np.clip(features * arrays["preparation_scale"] + arrays["preparation_shift"], 0, 1)
    curves = [BPoly(points[:, None], [0, 1]) for points in arrays["points"].reshape(2, -1)]
    expected = (curves[0](inputs[:, 0]) + curves[1](inputs[:, 1])) * arrays["target_unit"] + arrays[
        "target_centre"
    ]
    table = pd.DataFrame(features, columns=info.feature_names)
    found = qb.predict(old, "annealed-polished", table, suite=trial["suite"])
    np.testing.assert_allclose(found.iloc[:, -1], np.clip(expected, 0, 1), atol=1e-12)


def test_method_and_metric_can_be_chosen(tmp_path):
    study = run(
        tmp_path,
        SUITE,
        methods=["annealed-kan", "linear-all"],
        metric="auc",
        data=load_iris(as_frame=True).frame,
        label="target",
    )
    assert set(study.trials["method"]) == {"annealed-kan", "linear-all", "constant"}
    assert study.verdicts[["method", "metric"]].values.tolist() == [["annealed-kan", "auc"]]


def test_the_tuned_network_keeps_columns_that_the_race_reduces(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((150, 10))).add_prefix("x")
    text = BRIEF + 'train.methods = ["annealed-kan", "least-squares"]\nbudget.candidates = 1'
    trials = run(tmp_path, text, data=table.assign(y=table["x3"]), label="y").trials.set_index("method")
    assert trials.loc["annealed-kan", "r2"] > 0.95 and not trials.loc["annealed-kan", "reduction"]
    assert trials.loc["least-squares", "reduction"] == "8 principal components of 10 columns"


def test_a_sweep_runs_each_method_only_where_it_changes(tmp_path):
    text = BRIEF + 'train.methods = ["annealed", "adam"]\nsweep = { train_rows = [40, 80], shots = [8, 16] }'
    trials = run(tmp_path, text).trials
    assert sorted(trials.query("method == 'adam'")["train_rows"]) == [40, 80]
    annealed = trials.query("method == 'annealed'")
    assert len(annealed) == 4 and annealed.groupby("train_rows")["loss_target"].nunique().tolist() == [1, 1]
    assert annealed["loss_target"].nunique() == 2


def test_forgetting_follows_the_drift(study, tmp_path):
    rounds = study.trials.query("stage == 'retrain'").set_index(["scenario", "method"])
    assert all(len(study.arrays(trial)["round_s"]) == 4 for trial in rounds["id"])
    assert (rounds.loc["steady", "r2"] > 0.97).all()
    assert rounds["loss_target"].groupby("scenario").nunique().tolist() == [1, 1]
    text = SUITE[: SUITE.index("rows = { datasets")] + "train.methods = []\n"
    text += 'retrain = { datasets = ["r2"], repeats = 1, forgetting = 1, scenarios = ["drifting"] }'
    kept = run(tmp_path, text).trials.query("stage == 'retrain'").set_index("method")
    for method in ("adam", "adam-warm", "adam-moments"):
        assert rounds.loc[("drifting", method), "r2"] > kept.loc[method, "r2"]


@pytest.mark.parametrize("kept", ["everything", "no arrays", "constant only", "all failed"])
def test_the_section_copes_with_what_a_run_kept(study, kept):
    view = study.view("suite")
    failed = view.trials[["id", "stage", "dataset", "method", "backend", "seed", "role"]].assign(
        status="over_budget"
    )
    view, figures = {
        "everything": (view, 4),
        "no arrays": (replace(view, arrays=lambda _: {}), 2),
        "constant only": (
            replace(view, trials=view.trials.query("method == 'constant'").dropna(axis=1, how="all")),
            0,
        ),
        "all failed": (replace(view, trials=failed), 0),
    }[kept]
    blocks = list(section.blocks(view))
    drawn = [block for block in blocks if isinstance(block, Figure)]
    assert len(drawn) == figures
    assert kept == "no arrays" or all(style.render(figure).startswith(b"\x89PNG") for figure in drawn)
    assert all(len(block.frame) for block in blocks if isinstance(block, Table))
    assert [claim.measured == "not measured" for claim in section.claims(view)] == [figures < 2]


def test_time_to_solution():
    assert time_to_solution(2.0, 0.9) == pytest.approx(4.0)
    assert (time_to_solution(2.0, 0.999), time_to_solution(2.0, 1.0), time_to_solution(2.0, 0.0)) == (
        2,
        2,
        np.inf,
    )


@pytest.mark.parametrize(
    ("label", "score", "skipped"),
    [("species", "accuracy", "Ridge"), ("petal width (cm)", "r2", "GaussianNB")],
)
def test_a_users_table_and_estimators(tmp_path, label, score, skipped):
    iris = load_iris(as_frame=True)
    table = iris.data.assign(species=iris.target_names[iris.target])
    table.iloc[3, 0] = np.nan
    entered = ["sklearn.linear_model:Ridge", "sklearn.naive_bayes:GaussianNB"]
    text = SUITE.replace('"exact", "dwave-emulated"', "") + "network.degree = 2\n"
    quantum = ["sklearn.neighbors:KNeighbors" + ("Classifier" if score == "accuracy" else "Regressor")]
    study = run(tmp_path, text, data=table, label=label, estimators=entered, quantum=quantum, repeats=1)
    judged = study.verdicts.query("primary and metric == @score")
    assert judged["method"].tolist() == [quantum[0].partition(":")[2]]
    assert study.trials.query("status != 'ok'")[["method", "status"]].values.tolist() == [
        [skipped, "skipped"]
    ]
    train = study.trials.query(
        "stage == 'train' and status == 'ok' and method not in ('constant', 'annealed')"
    )
    assert {*STRONG_RIVALS, "annealed-kan", "adam"} < set(train["method"]) and (train[score] > 0.75).all()
    predicted = qb.predict(study, "annealed-polished", table)["prediction"]
    assert getattr(metrics, f"{score}_score")(table[label], predicted) > 0.9


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('train.methods = ["adan"]', "Did you mean 'adam'"),
        ('retrain.methods = ["boosting"]', "method for retraining"),
        ("networks.mons = {}", "Did you mean 'moons'"),
        ("network.hidden = [4]", "too large to expand"),
        ("network.test_grid = 30", "'grid'"),
        ('solvers.backends = ["taboo"]', "Did you mean 'tabu'"),
        ("split = { validation = 0 }", "needs validation rows"),
    ],
)
def test_a_bad_suite_is_refused_before_any_work(tmp_path, keys, message):
    with pytest.raises(qb.InputError, match=message):
        run(tmp_path, BRIEF + keys)
    assert not (tmp_path / "run").exists()


def test_the_published_networks_reach_their_optima_on_fewer_rows(tmp_path):
    text = (bundle_root() / "suites/published/kan.toml").read_text()
    for rows in (3000000, 1750000, 125000):
        text = text.replace(f"rows = {rows}", "rows = 25000")
    before, _, rest = text.partition("[train]")
    text = (
        before.replace("max_steps = 20000", "")
        + '[train]\nmethods = ["annealed-polished"]\n'
        + rest[rest.index("[[expected]]") :]
    )
    study = run(tmp_path, text, repeats=1)
    assert not study.failures and study.trials["reached"].all()
    assert len(tomllib.loads(text)["expected"]) == len(study.trials) == 6
    # R1's optimum by enumeration is B1 = 1, 0; B2 = 0.25, 0.5; B3 = 1.75, 0.5.
    points = study.arrays(study.trials.query("dataset == 'r1'")["id"].item())["model_points_"]
    assert points.tolist() == [[1, 0, 0.25, 0.5, 1.75, 0.5]]
