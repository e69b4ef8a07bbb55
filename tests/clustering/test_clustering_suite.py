from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import qmlbench as qb
from qmlbench.circuits.walk import WalkCircuits
from qmlbench.data.sources.clusters import blobs
from qmlbench.models.clustering.search import DieSearch, MinimumSearch
from qmlbench.reporting.pages import style
from qmlbench.reporting.pages.blocks import Figure
from qmlbench.reporting.pages.sections import clustering as section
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
    ours = study.trials.query("stage == 'drawn' and method not in ('linked', 'mixture', 'ridge', 'constant')")
    assert (ours["method"].nunique(), set(ours["candidates"])) == (13, {4})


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
        "dataset == 'dirty' and method in ('qc-pca', 'qc', 'pca-k-means')"
    ).itertuples():
        curve = study.arrays(trial.id)["accuracy_by_iteration"]
        assert (len(curve), curve[-1]) == (trial.iterations, trial.accuracy)


def test_verdicts_allow_for_the_rows_that_repeats_share(study):
    designs = study.verdicts.query("dataset != 'all'").groupby("dataset")["design"].agg(set).to_dict()
    assert designs == {"clean": {"independent"}, "dirty": {"independent"}, "iris": {"resampled"}}
    halves = study.trials.query("stage == 'subsampled' and status == 'ok'")
    assert set(halves["test_rows"]) == set(halves["train_rows"]) == {75}
    assert (halves.groupby("seed")["constant_accuracy"].nunique() == 1).all()


def test_labels_play_no_part_in_clustering(tmp_path, table):
    shuffled = table.assign(kind=np.random.default_rng(0).permutation(table["kind"]))
    true, noise = (
        run_suite(tmp_path / name, "", data=frame, label="kind", repeats=2)
        for name, frame in {"true": table, "noise": shuffled}.items()
    )
    assert true.trials["silhouette"].tolist() == noise.trials["silhouette"].tolist()
    assert true.trials["accuracy"].median() > 0.9 > 0.6 > noise.trials["accuracy"].mean()


def test_rings_and_moons_are_lost_to_the_rivals_that_find_them(tmp_path):
    text = """
    methods = ["qc", "k-means", "single-linkage", "spectral"]
    datasets = [
        { name = "circles", redraw = true, options = { rows = 120, noise = 0.05, factor = 0.3 } },
        { name = "moons", redraw = true, options = { rows = 120, noise = 0.05 } },
    ]
    """
    run = run_suite(tmp_path, text, repeats=6)
    means = run.trials.pivot_table(index="dataset", columns="method", values="accuracy")
    assert means[["single-linkage", "spectral"]].min(axis=None) > 0.97
    assert means.loc["circles", "qc"] > means.loc["circles", "k-means"]
    assert set(run.verdicts.query("dataset == 'circles'")["verdict"]) == {"worse"}


def test_sides_are_picked_on_rows_that_were_not_clustered(tmp_path):
    """With random labels, the method that happens to match the clustered rows best is no better elsewhere."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 3))).add_prefix("x").assign(y=rng.choice(["a", "b"], 2000))
    text = 'methods = ["random-starts"]\nmax_rows = 30'
    repeats = run_suite(tmp_path, text, data=frame, label="y", repeats=40).trials.query(
        "stage == 'subsampled'"
    )
    assert abs(repeats["accuracy"].corr(repeats["validation_accuracy"])) < 0.4


def test_nothing_is_learned_where_one_cluster_for_all_does_as_well(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 3))).add_prefix("x").assign(y=rng.random(400) < 0.2)
    run = run_suite(tmp_path, 'methods = ["qc-pca", "k-means", "constant"]', data=frame, label="y")
    assert set(run.verdicts["verdict"]) == {"nothing_learned"}


def test_a_users_clusterer_can_be_the_quantum_side(tmp_path, table):
    text = """
    methods = ["k-means"]
    [[estimators]]
    name = "mine"
    path = "sklearn.cluster:Birch"
    role = "quantum"
    control = "k-means"
    grid.threshold = [0.1, 0.3]
    [[estimators]]
    name = "undeclared"
    path = "qmlbench:QCPCA"
    params = { mode = "circuit", clock_qubits = 4, shots = 1000, retries = 1 }
    """
    run = run_suite(tmp_path, text, data=table, label="kind", repeats=2)
    trials = run.trials.drop_duplicates("method").set_index("method")
    assert trials["role"].to_dict() == {"k-means": "classical", "mine": "quantum", "undeclared": "quantum"}
    assert np.isnan(trials.loc["mine", "circuits"]) and trials.loc["undeclared", "circuits"] > 0
    primary = run.verdicts.query("primary and dataset != 'all'").set_index("method")
    assert primary["baseline"].to_dict() == {"mine": "k-means", "undeclared": "k-means"}
    assert primary.loc["mine", "control"] == "k-means"


def test_naming_methods_runs_only_them_and_their_controls(tmp_path):
    run = run_suite(tmp_path, STUDY.split("estimators")[0], methods=["qc-pca", "spectral"], repeats=1)
    assert set(run.trials["method"]) == {"qc-pca", "spectral", "pca-k-means"}
    assert set(run.verdicts.query("method == 'qc-pca' and dataset != 'all'")["control_kind"]) == {
        "with k-means on the same components"
    }


def test_a_sweep_moves_a_generators_option(tmp_path):
    text = """
    methods = ["qc-pca", "k-means"]
    datasets = [{ name = "blobs", redraw = true, options = { rows = 30 } }]
    sweep.spread = [1.0, 30.0]
    """
    run = run_suite(tmp_path, text)
    means = run.trials.groupby("spread")[["accuracy", "validation_accuracy"]].mean()
    assert means.loc[1.0].min() == 1 and means.loc[30.0].max() < 0.65
    assert set(run.verdicts["spread"]) == {1.0, 30.0}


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


def test_a_fair_die_fails_the_check_of_minimum_search(tmp_path, monkeypatch):
    text = "search = { items = [32], lists = 40 }"
    circuit = run_suite(tmp_path / "circuit", text)
    assert circuit.failures == []
    assert circuit.trials["search_success"].item() > 0.85 > 0.5 > circuit.trials["die_success"].item()
    monkeypatch.setattr(MinimumSearch, "_measure", DieSearch._measure)
    (failure,) = run_suite(tmp_path / "die", text).failures
    assert "minima missed" in failure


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
    assert list(figures) == ["assignments", "potential", "outliers-and-iterations", "search"]
    assert all(style.render(figure).startswith(b"\x89PNG") for figure in figures.values())
    assert list(figures_of(replace(view, arrays=lambda _: {}))) == [
        "outliers-and-iterations",
        "search",
    ]
    failed = replace(view, trials=view.trials.loc[:, :"role"].assign(id="", status="error"))
    assert list(section.blocks(failed)) == []
    assert {claim.outcome for claim in section.claims(failed)} == {"undecided"}


@pytest.mark.parametrize(
    ("step", "outcome"), [(0.05, "reproduced"), (1e-4, "undecided"), (-0.05, "not reproduced")]
)
def test_the_ranking_is_not_testable_and_a_gain_on_outliers_must_be_beyond_chance(study, step, outcome):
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
    noise = 0.002 * places * (view.trials["seed"] - 1)  # it cancels over the three repeats
    accuracy = 0.7 - step * places + noise
    view = replace(
        view, spec={**view.spec, "expected": claimed}, trials=view.trials.assign(accuracy=accuracy)
    )
    claims = list(section.claims(view))
    assert [claim.outcome for claim in claims] == ["not testable as published", outcome, outcome]
    # However well our own variant does, the paper gets no credit for it.
    ours = view.trials["method"] == "qc-pca"
    assert list(section.claims(replace(view, trials=view.trials.assign(accuracy=accuracy + ours)))) == claims


def test_the_gain_on_outliers_is_split_between_the_cost_and_the_potential(study):
    (table,) = (
        block
        for block in section.blocks(study.view("study"))
        if getattr(block, "name", "") == "outlier-control"
    )
    means = study.trials.query("stage == 'drawn' and dataset == 'dirty'").groupby("method")["accuracy"].mean()
    by_cost, _, by_potential = table.frame["gain"]
    assert by_cost + by_potential == pytest.approx(means["qc-pca"] - means["k-means"])


def test_the_replica_keeps_the_scores_of_the_papers_draw(tmp_path):
    (suite,) = load_suites(["published/qc-pca"])
    text = f"path_distances = {str(suite.path_distances).lower()}\nfirst_seed = 100\n"
    text += 'datasets = [{ name = "blobs", redraw = true, options.spread = 9.0 }]\n'
    (tmp_path / "draw.toml").write_text('task = "clustering"\nbudget.candidates = 9\n' + text)
    right = {"qc-pca-literal": 95, "qc-pca": 95, "nsqc": 64, "edqc": 96, "qc": 50}
    run = qb.run(
        tmp_path / "draw.toml", out=tmp_path / "run", methods=[*right], repeats=1, workers=0, report=False
    )
    assert (run.trials.set_index("method")["accuracy"] * 120).round()[[*right]].to_dict() == right


def test_the_replica_lists_the_published_accuracies():
    (suite,) = load_suites(["published/qc-pca"])
    claimed = {entry.where["method"]: entry.value for entry in suite.expected if entry.claim}
    assert claimed == {"qc-pca-literal": 0.78, "nsqc": 0.75, "edqc": 0.74, "qc": 0.72}
    assert {*claimed, "k-means"} <= set(suite.methods)
    assert blobs(suite.first_seed, **suite.datasets[0].options).features.shape == (120, 6)
