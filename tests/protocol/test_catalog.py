"""Any method runs in any suite whose label it can learn, and a run can grow."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qmlbench as qb

QUIET = {"label": "y", "workers": 0, "report": False, "repeats": 1}
SMALL = 'budget = { candidates = 1 }\ndatasets = [{ name = "moons", options = { rows = 40 } }]\n'


def table():
    X = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    return pd.DataFrame(X, columns=["a", "b"]).assign(y=(X[:, 0] > 0) * 1)


@pytest.mark.parametrize("task", ["kernel", "variational", "gradient", "annealing"])
def test_every_family_runs_and_predicts_in_every_supervised_suite(run_toml, task):
    names = ["zz", "hybrid", "dressed", "annealed-kan", "adam"]
    run = run_toml(f'task = "{task}"\nmax_steps = 40\n{SMALL}', methods=names, data=table(), **QUIET)
    assert run.failures == [] and set(run.trials["status"]) == {"ok"}
    ran = run.trials.set_index("method")
    assert ran.loc[["zz-svm", "hybrid", "dressed", "annealed-kan"], "role"].str.startswith("quantum").all()
    assert set(ran["control"].dropna()) <= set(ran.index)
    for method in ran.index.drop("constant"):
        arrays = run.arrays(ran.loc[method, "id"])
        again = qb.predict(run, method, table().iloc[arrays["test_rows"]])
        assert again["prediction"].tolist() == arrays["test_predicted"].tolist(), method
    assert run.write_report().exists()


def test_a_method_that_does_not_fit_gives_its_reason(run_toml):
    numeric = table().assign(y=lambda rows: rows["a"] + rows["b"])
    suite = f'task = "kernel"\n{SMALL}'
    run = run_toml(suite, methods=["zz", "hybrid"], data=numeric, **QUIET)
    assert run.manifest.datasets[0].left_out["hybrid"] == "it cannot learn a label of numbers"
    with pytest.raises(
        qb.InputError, match="'hybrid' cannot run on 'data': it cannot learn a label of numbers"
    ):
        run_toml(suite, methods="hybrid", data=numeric, **QUIET)
    with pytest.raises(qb.InputError, match="clusters rows, so it belongs in a clustering suite"):
        run_toml(suite, methods="k-means")


@pytest.mark.parametrize("task", ["kernel", "annealing", "clustering"])
def test_a_run_grows_by_its_new_trials_alone_into_the_run_that_asked_for_all(run_toml, task):
    first, second = ("k-means", "qc") if task == "clustering" else ("zz-svm", "linear-all")
    suite = f'task = "{task}"\n{SMALL}'
    wider = suite.replace("[{ name", '[{ name = "circles", options = { rows = 40 } }, { name')
    steps = [
        (suite, [first], 1),
        (suite, [second, first], 1),
        (suite, [second, first], 2),
        (wider, [second, first], 2),
    ]
    times = {}
    for text, methods, repeats in steps:
        run = run_toml(text, methods=methods, repeats=repeats, out="grown")
        now = {record.id: record.metrics["wall_s"] for record in run.records}
        assert times.items() < now.items()  # a trial that ran again would have another time
        times = now
    at_once = run_toml(wider, methods=[second, first], repeats=2)
    assert run.trials[["id", "accuracy"]].equals(at_once.trials[["id", "accuracy"]])


def test_a_key_for_a_new_method_leaves_the_other_trials_alone(run_toml):
    suite = f'task = "kernel"\nrepeats = 1\n{SMALL}'
    before = run_toml(suite + 'methods = ["rbf"]', out="out").trials["id"]
    after = run_toml(suite + 'methods = ["rbf", "dressed"]\nmax_steps = 2\nshots = 5', out="out").trials["id"]
    assert set(before) < set(after)


@pytest.mark.parametrize("change", ['methods = ["linear"]', 'methods = ["rbf"]\nscaling = [0, 1]'])
def test_a_run_never_loses_or_mixes_trials(run_toml, change):
    suite = f'task = "kernel"\nrepeats = 1\n{SMALL}'
    run_toml(suite + 'methods = ["rbf"]', out="out")
    stored = Path("out/trials.jsonl").read_bytes()
    with pytest.raises(qb.InputError, match=r"Cannot resume out: suite.study.(methods|scaling)"):
        run_toml(suite + change, out="out")
    assert Path("out/trials.jsonl").read_bytes() == stored


@pytest.mark.parametrize("rivals", [[], ["linear-all"]])
def test_a_users_estimator_may_be_named_as_a_method(workdir, rivals):
    mine = {"mine": "sklearn.naive_bayes:GaussianNB"}
    run = qb.run(data=table(), quantum=mine, methods=["mine", *rivals], out="out", **QUIET)
    assert set(run.trials["method"]) == {"mine", "constant", *rivals}
    assert set(run.trials["suite"]) == {"kernel"}


def test_a_run_that_would_lose_a_dataset_names_the_datasets(run_toml):
    suite = 'task = "kernel"\nrepeats = 1\nmethods = ["linear"]\nbudget.candidates = 2\ndatasets = '
    run_toml(suite + '[{ name = "moons" }, { name = "circles" }]', out="out")
    with pytest.raises(qb.InputError, match=r"datasets was \['moons', 'circles'\], now \['moons'\]"):
        run_toml(suite + '[{ name = "moons" }]', out="out")


def test_the_name_of_a_table_changes_no_score(workdir):
    scores = []
    for name in ("first.csv", "second copy.csv"):
        table().to_csv(name, index=False)
        run = qb.run(data=name, methods=["forest", "zz-svm"], shots=10, **QUIET)
        scores.append(run.trials["brier"].tolist())
    assert scores[0] == scores[1]
