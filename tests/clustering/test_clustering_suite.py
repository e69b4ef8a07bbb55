from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import qmlbench as qb
from qmlbench.circuits.walk import WalkCircuits
from qmlbench.data.sources.clusters import blobs
from qmlbench.reporting import style
from qmlbench.reporting.blocks import Figure
from qmlbench.reporting.sections import clustering as section
from qmlbench.running.suites import load_suites

HEAD = 'task = "clustering"\nrepeats = 3\nbudget = { candidates = 4 }\n'
STUDY = """
datasets = [
    { name = "clean", source = "blobs", redraw = true, options = { rows = 30, features = 2 } },
    { name = "dirty", source = "blobs", redraw = true, options = {rows = 30, features = 2, outliers = 0.2} },
    { name = "iris" },
]
circuit = { scored = ["clean"], compared = ["clean"], clock_qubits = 5 }
search = { items = [4, 8], lists = 10 }
check = { backends = ["native", "numpy"] }
estimators = [
    { name = "linked", path = "sklearn.cluster:AgglomerativeClustering", grid.linkage = ["ward", "average"] },
    { name = "mixture", path = "sklearn.mixture:GaussianMixture" },
    { name = "ridge", path = "sklearn.linear_model:Ridge" },
]
"""


def run_suite(folder, text, **options):
    folder.mkdir(exist_ok=True)
    (folder / "study.toml").write_text(HEAD + text)
    return qb.run(folder / "study.toml", out=folder / "run", workers=0, report=False, **options)


def figures_of(view):
    return {block.name: block for block in section.blocks(view) if isinstance(block, Figure)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return run_suite(tmp_path_factory.mktemp("clustering"), STUDY)


@pytest.fixture
def table():
    rows, classes = make_blobs(40, centers=[[0, 0], [20, 0], [0, 20], [20, 20]], random_state=0)
    return pd.DataFrame(rows, columns=["a", "b"]).assign(kind=np.array(list("wxyz"))[classes])


def test_only_an_estimator_that_cannot_cluster_is_left_out(study):
    unfinished = study.trials[study.trials["status"] != "ok"]
    assert (study.failures, set(unfinished["method"]), set(unfinished["status"])) == (
        [],
        {"ridge"},
        {"skipped"},
    )
    assert set(study.trials.query("method in ('linked', 'mixture')")["clusters"]) == {3}


def test_every_method_spends_the_same_budget(study):
    ours = study.trials.query("stage == 'drawn' and method not in ('linked', 'mixture', 'ridge')")
    assert (ours["method"].nunique(), set(ours["candidates"])) == (9, {4})


def test_qc_pca_names_its_mode_and_only_circuit_mode_costs_circuits(study):
    trials = study.trials[study.trials["method"].str.startswith("qc-pca")]
    on_circuits = trials["method"] == "qc-pca-circuit"
    assert trials["mode"].tolist() == ["circuit" if flag else "ideal" for flag in on_circuits]
    assert ((trials["circuits"] > 0) == on_circuits).all()
    assert (trials[on_circuits]["oracle_calls"] > trials[on_circuits]["circuits"] / 2).all()


def test_drift_can_tell_exact_from_measured(study):
    first = {record.method: record for record in study.records if record.stage == "drawn"}
    assert "singular_values" in first["qc-pca"].fingerprints
    assert not first["qc-pca"].sampled
    assert {"accuracy", "oracle_calls", "circuits", "tau"} <= set(first["qc-pca-circuit"].sampled)


def test_the_last_iteration_has_the_recorded_accuracy(study):
    for trial in study.trials.query(
        "dataset == 'dirty' and method in ('qc-pca', 'qc', 'k-means')"
    ).itertuples():
        curve = study.arrays(trial.id)["accuracy_by_iteration"]
        assert (len(curve), curve[-1]) == (trial.iterations, trial.accuracy)


def test_verdicts_allow_for_the_rows_that_repeats_share(study):
    designs = study.verdicts.groupby("dataset")["design"].agg(set).to_dict()
    assert designs == {"clean": {"independent"}, "dirty": {"independent"}, "iris": {"resampled"}}
    halves = study.trials.query("stage == 'subsampled' and status == 'ok'")
    assert set(halves["test_rows"]) == set(halves["train_rows"]) == {75}
    assert (halves.groupby("seed")["constant_accuracy"].nunique() == 1).all()


def test_labels_play_no_part_in_clustering_or_in_picking_the_baseline(tmp_path, table):
    shuffled = table.assign(kind=np.random.default_rng(0).permutation(table["kind"]))
    true, noise = (
        run_suite(tmp_path / name, "", data=frame, label="kind", repeats=2)
        for name, frame in {"true": table, "noise": shuffled}.items()
    )
    assert true.trials["silhouette"].tolist() == noise.trials["silhouette"].tolist()
    assert true.verdicts["baseline"].tolist() == noise.verdicts["baseline"].tolist()
    assert true.trials["accuracy"].mean() > 0.9 > 0.6 > noise.trials["accuracy"].mean()


def test_a_table_without_labels_is_scored_by_silhouette_and_predicts(tmp_path, table):
    frame = table[["a", "b"]]
    run = run_suite(tmp_path, STUDY.split("estimators")[0], data=frame, repeats=2)
    assert (run.failures, set(run.verdicts["metric"])) == ([], {"silhouette"})
    assert not run.trials.reindex(columns=["accuracy", "ari", "nmi"]).notna().any(axis=None)
    for trial in run.trials.query("stage == 'whole'").itertuples():
        predicted = qb.predict(run, trial.method, frame[::-1])["prediction"].to_numpy()[::-1]
        assert (predicted == run.arrays(trial.id)["labels"]).all()
    assert (
        pd.crosstab(qb.predict(run, "qc-pca", frame)["prediction"], table["kind"]).max().tolist() == [10] * 4
    )
    assert all(style.render(figure) for figure in figures_of(run.view("study")).values())


def test_naming_a_backend_enters_a_table_in_circuit_mode(tmp_path, table):
    text = 'methods = ["k-means"]\ncircuit = { clock_qubits = 4 }'
    table.loc[0, "a"] = np.nan
    run = run_suite(tmp_path, text, data=table, label="kind", backends=["numpy"], shots=300, repeats=1)
    circuit = run.trials.query("method == 'qc-pca-circuit'")
    assert (run.failures, set(circuit["backend"]), set(circuit["status"])) == ([], {"numpy"}, {"ok"})
    assert (circuit["shots"] < circuit["circuits"] + 300 * 10).all()


def test_the_check_catches_a_wrong_circuit(tmp_path, monkeypatch):
    right = WalkCircuits._dense_walk
    monkeypatch.setattr(WalkCircuits, "_dense_walk", lambda circuits: -right(circuits))
    failures = run_suite(tmp_path, 'check = { backends = ["native"] }').failures
    assert ["singular values" in failure for failure in failures] == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('methods = ["k-mean"]', "Did you mean 'k-means'"),
        ('datasets = [{ name = "iris" }]\ncircuit = { scored = ["irs"] }', "Did you mean 'iris'"),
        ("noise = { readout = 0.1 }", "no noise model"),
        ('datasets = [{ name = "blobs", options = { rows = 6 } }]', "too few rows for 3 clusters"),
        ('datasets = [{ name = "blobs", options = { spread = 0 } }]\nclusters = 9', "distinct rows"),
        ('datasets = [{ name = "blobs", options = { clusters = 1 } }]', "one class"),
        ('datasets = [{ name = "blobs", options = { outliers = 2 } }]', "not 2"),
    ],
)
def test_a_bad_suite_stops_before_any_work(tmp_path, text, message):
    with pytest.raises(qb.InputError, match=message):
        run_suite(tmp_path, text)


def test_the_section_draws_what_the_run_holds(study):
    view = study.view("study")
    figures = figures_of(view)
    assert list(figures) == ["mean-scores", "assignments", "potential", "outliers-and-iterations", "search"]
    assert all(style.render(figure).startswith(b"\x89PNG") for figure in figures.values())
    assert list(figures_of(replace(view, arrays=lambda _: {}))) == [
        "mean-scores",
        "outliers-and-iterations",
        "search",
    ]
    failed = replace(view, trials=view.trials.loc[:, :"role"].assign(id="", status="error"))
    assert list(section.blocks(failed)) == []
    assert {claim.outcome for claim in section.claims(failed)} == {"not measured"}


@pytest.mark.parametrize(
    ("step", "outcome"), [(0.05, "reproduced"), (1e-4, "not reproduced"), (-0.05, "not reproduced")]
)
def test_claims_need_every_difference_beyond_chance(study, step, outcome):
    view, order = study.view("study"), ["qc-pca-literal", "nsqc", "edqc", "qc"]
    claimed = [
        {
            "claim": True,
            "metric": "accuracy",
            "value": -place,
            "where": {"dataset": "dirty", "method": method},
        }
        for place, method in enumerate(order)
    ]
    places = view.trials["method"].map(
        {"qc-pca": 0, "k-means": 4} | {name: order.index(name) for name in order}
    )
    accuracy = 0.7 - step * places + np.random.default_rng(0).normal(0, 0.003, len(places))
    view = replace(
        view, spec={**view.spec, "expected": claimed}, trials=view.trials.assign(accuracy=accuracy)
    )
    assert [claim.outcome for claim in section.claims(view)] == [outcome] * 6


def test_the_replica_lists_the_published_accuracies():
    (suite,) = load_suites(["published/qc-pca"])
    claimed = {entry.where["method"]: entry.value for entry in suite.expected if entry.claim}
    assert claimed == {"qc-pca-literal": 0.78, "nsqc": 0.75, "edqc": 0.74, "qc": 0.72}
    assert {*claimed, "k-means"} <= set(suite.methods)
    assert blobs(suite.first_seed, **suite.datasets[0].options).features.shape == (120, 6)
