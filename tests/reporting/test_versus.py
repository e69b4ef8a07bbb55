"""Any two methods head to head, and the user's models in a paper's main table."""

import io
import shutil

import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_iris

import qmlbench as qb
from qmlbench.reporting.drift.baseline import accept_baseline
from qmlbench.reporting.pages.paper import paper_files

SWEPT = """
task = "kernel"
repeats = 5
methods = ["zz", "rbf"]
learners = ["krr"]
budget.candidates = 2
train_rows = 30
split.test_rows = 200
sweep.depolarizing = [0, 0.2]
datasets = [{ name = "moons" }, { name = "circles" }]
estimators = [{ name = "bayes", path = "sklearn.naive_bayes:GaussianNB", role = "control" }]
"""
ON_TWO_BACKENDS = """
task = "kernel"
repeats = 3
methods = ["ry-cnot", "rbf", { name = "mine", feature_map = '''
OPENQASM 3; include "stdgates.inc"; input float a; input float b; qubit[2] q; rx(a) q[0]; rx(b) q[1];
''' }]
learners = ["krr"]
budget.candidates = 2
qubits = 2
backends = ["native", "numpy"]
primary = ["ry-cnot"]
datasets = [{ name = "iris" }]
"""
RESULT = ["difference", "low", "high", "p_holm", "verdict"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versus")
    (folder / "swept.toml").write_text(SWEPT)
    (folder / "two.toml").write_text(ON_TWO_BACKENDS)
    return qb.run(folder / "swept.toml", folder / "two.toml", out=folder / "run", workers=0, report=False)


def test_it_agrees_with_the_verdict_table_at_each_point_and_across_datasets(run):
    judged = run.verdicts.query("suite == 'swept'")
    assert set(judged["baseline_picks"]) == {"rbf 5", "rbf 2"}
    columns = ["dataset", "depolarizing", *RESULT]
    assert len(judged) == 6
    pd.testing.assert_frame_equal(run.versus("zz", "rbf")[columns], judged[columns])


def test_on_fresh_draws_it_is_the_paired_t_interval_of_the_first_less_the_second(run):
    table = run.versus("zz", "bayes")
    (row,) = table.query("dataset == 'moons' and depolarizing == 0").itertuples()
    scores = run.trials.query("dataset == 'moons' and depolarizing == 0")
    scores = scores.pivot(index="seed", columns="method")["accuracy"]
    test = stats.ttest_rel(scores["zz"], scores["bayes"])
    assert row.difference == pytest.approx((scores["zz"] - scores["bayes"]).mean())
    # Holm's procedure tests each of the four rows at one of these levels.
    intervals = [test.confidence_interval(1 - 0.05 / left) for left in (1, 2, 3, 4)]
    assert (row.low, row.high) in map(pytest.approx, intervals)
    assert run.versus("bayes", "zz")["low"].tolist() == pytest.approx((-table["high"]).tolist())


def test_each_suite_that_has_both_gets_rows_and_a_backend_can_be_named(run):
    # The sweep moves neither of these, so its points share a row.
    assert run.versus("rbf", "constant")["dataset"].tolist() == ["moons", "circles", "all", "iris"]
    (row,) = run.versus("ry-cnot on native", "ry-cnot on numpy").itertuples()
    assert (row.method, row.baseline, row.difference) == ("ry-cnot on native", "ry-cnot on numpy", 0)


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("baies", "rbf", "Did you mean 'bayes'"),
        ("ry-cnot", "rbf", "Name one of 'ry-cnot on native' and 'ry-cnot on numpy'"),
        ("zz", "zz on native", "the same method"),
        ("zz", "mine on native", "swept/moons and swept/circles, and the second was scored on two/iris"),
    ],
)
def test_a_pair_that_cannot_be_compared_is_refused_with_its_cause(run, first, second, words):
    with pytest.raises(qb.InputError, match=words):
        run.versus(first, second)


def test_the_command_gives_sentences_or_a_table(run, command):
    status, text, _ = command("versus", run.path, "bayes", "rbf")
    assert status == 0 and "On moons with depolarising error 0, bayes is worse than rbf." in text
    assert "quantum" not in text and "classical" not in text
    table = pd.read_csv(io.StringIO(command("versus", run.path, "bayes", "rbf", "--format", "csv")[1]))
    assert table["low"].tolist() == pytest.approx(run.versus("bayes", "rbf")["low"].tolist())


def test_a_baseline_refuses_new_comparisons_and_reports_those_it_was_accepted_with(run, tmp_path):
    baseline = qb.load(accept_baseline(run, tmp_path / "base").path)
    with pytest.raises(qb.InputError, match="lacks the predictions"):
        baseline.versus("bayes", "rbf")
    assert paper_files(baseline)["main-table.csv"] == paper_files(run)["main-table.csv"]


def test_a_baseline_keeps_the_intervals_that_only_predictions_give(tmp_path):
    iris = load_iris(as_frame=True).frame
    (tmp_path / "two.toml").write_text(ON_TWO_BACKENDS)
    options = {"label": "target", "workers": 0, "report": False, "out": tmp_path / "run"}
    run = qb.run(tmp_path / "two.toml", data=iris[::2], test=iris[1::2], **options)
    baseline = accept_baseline(run, tmp_path / "base")
    intervals = [(row.low, row.high) for row in run.verdict_rows]
    assert [(row.low, row.high) for row in baseline.verdict_rows] == intervals
    shutil.rmtree(run.path / "arrays")
    assert [(row.low, row.high) for row in qb.load(run.path).verdict_rows] != intervals


def test_the_main_table_has_a_row_for_each_of_the_users_models(run):
    files = paper_files(run)
    table = pd.read_csv(io.StringIO(files["main-table.csv"])).set_index(["method", "dataset"]).sort_index()
    means = run.trials.groupby(["method", "dataset"])["accuracy"].mean()
    for place in (("bayes", "moons"), ("bayes", "circles"), ("mine", "iris")):
        assert table.loc[[place], "score"].to_numpy() == pytest.approx(means[place])
    assert "swept: bayes (control)" in files["main-table.tex"]
    assert "two: mine on numpy (quantum, exploratory)" in files["main-table.tex"]
