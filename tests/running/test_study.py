from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_regression
from sklearn.kernel_ridge import KernelRidge

import qmlbench as qb
from qmlbench.running.plan import make_plan
from qmlbench.running.request import Request

QUICK = {"workers": 0, "report": False}
EXPECTED = """
[[expected]]
where = {{ method = "{method}" }}
metric = "{metric}"
value = {value}
tolerance = 0.01
source = "a coin"
claim = {claim}
"""


def expecting(*, method="constant", metric="accuracy", value=0.5, claim="false"):
    return EXPECTED.format(method=method, metric=metric, value=value, claim=claim)


def test_a_trial_does_not_depend_on_which_others_run(small_suite, numbers):
    suite = small_suite("shots = 32")
    few, many = (numbers(qb.run(suite, repeats=repeats, **QUICK)) for repeats in (2, 3))
    assert all(trial in many for trial in few)


def test_identity_follows_the_settings_and_not_their_order(small_suite):
    def ids(extra):
        return {record.id for record in qb.run(small_suite(extra, repeats=1), **QUICK).records}

    assert ids("qubits = 4\ntuning_rows = 99") == ids('tuning_rows = 99\ndescription = "x"\nqubits = 4')
    assert len(ids("qubits = 4") & ids("qubits = 5")) == 1  # the constant predictor has no width


def test_a_finished_run_is_not_run_again_and_a_changed_one_is_refused(small_suite):
    suite = small_suite()
    stored = (qb.run(suite, out="run", **QUICK).path / "trials.jsonl").read_bytes()
    qb.run(suite, out="run", **QUICK)
    with pytest.raises(qb.InputError, match=r"suite\.small\.shots was None, now 8"):
        qb.run(suite, out="run", shots=8, **QUICK)
    assert Path("run/trials.jsonl").read_bytes() == stored


@pytest.mark.parametrize(("limit", "extra"), [("circuits", ""), ("shots", "shots = 16\n")])
def test_budgets_stop_the_methods_that_spend_them(small_suite, limit, extra):
    run = qb.run(small_suite(f"{extra}[budget]\n{limit} = 100"), **QUICK)
    stopped = run.trials[run.trials["status"] == "over_budget"]
    assert set(stopped["method"]) == {"zz", "separable"}
    assert stopped["reason"].str.contains(f"{limit} or more, and the budget is 100").all()
    assert not run.failures


def test_a_users_grid_is_held_to_the_budget_of_candidates(small_suite):
    entry = 'name = "knn"\npath = "sklearn.neighbors:KNeighborsClassifier"\n'
    grid = f"grid = {{ n_neighbors = {list(range(1, 20))} }}"
    run = qb.run(small_suite(f"[budget]\ncandidates = 6\n[[estimators]]\n{entry}{grid}", repeats=1), **QUICK)
    assert run.trials.set_index("method")["candidates"][["knn", "zz", "rbf"]].tolist() == [6, 6, 6]


@pytest.mark.parametrize(
    ("entry", "outcome", "fails"),
    [
        (expecting(), "reproduced", False),
        (expecting(value=0.6), "not reproduced", True),
        (expecting(metric="acuracy"), "not reproduced", True),
        (expecting(value=0.6, claim="true"), "not reproduced", False),
    ],
)
def test_expected_values_are_checked(small_suite, entry, outcome, fails):
    run = qb.run(small_suite(entry), **QUICK)
    assert ([item.outcome for item in run.reproductions], bool(run.failures)) == ([outcome], fails)


def test_an_expected_value_that_could_never_fail_is_refused(small_suite):
    with pytest.raises(qb.InputError, match="no trial matches"):
        qb.run(small_suite(expecting(method="constnat")), **QUICK)


def test_repeats_of_one_unshuffled_split_leave_its_interval_wide(small_suite):
    many = qb.run(small_suite("split.shuffle = false", repeats=10), **QUICK).verdicts.iloc[0]
    assert many["verdict"] != "better" and many["high"] - many["low"] > 0.1


def test_a_misspelt_verdict_rule_is_named(small_suite):
    def rule(stage, metric):
        return (
            f'[[verdicts]]\nstage = "{stage}"\nmetric = "{metric}"\nmargin = 1\n'
            'validation = "validation_brier"\n'
            'higher_is_better = false\nvalidation_higher_is_better = false\ndesign = "resampled"'
        )

    with pytest.raises(qb.InputError, match="Did you mean 'score'"):
        qb.run(small_suite(rule("scores", "brier")), **QUICK)
    assert "Did you mean 'brier'" in qb.run(small_suite(rule("score", "breir")), **QUICK).failures[0]
    assert not qb.run(small_suite(rule("score", "brier")), **QUICK).failures


@pytest.mark.parametrize("labels", [(1, 11), (False, True), ("01", "02"), (0.5, 1.5), ("b", "A")])
def test_predictions_line_up_with_the_users_labels(small_suite, labels):
    features, classes = make_blobs(60, centers=2, cluster_std=0.1, random_state=0)
    frame = pd.DataFrame(features).assign(y=[labels[index] for index in classes])
    run = qb.run([small_suite(repeats=1)], data=frame, label="y", **QUICK)
    some = frame.iloc[[40, 3, 17, 8]]
    assert (qb.predict(run, "rbf", some)["prediction"] == some["y"]).all()
    Path("new.csv").write_text("0,1\n1,2\n,\n3,0\n")
    assert qb.predict(run, "rbf", "new.csv").attrs["notes"][0] == "Skipped 1 blank row."


@pytest.mark.parametrize(("label", "suites"), [("y", ["kernel", "annealing"]), (None, ["clustering"])])
def test_a_default_run_takes_the_suites_that_fit_the_table(workdir, label, suites):
    features, target = make_regression(60, 2, random_state=0)
    request = Request(data=pd.DataFrame(features).assign(y=target), label=label)
    assert list(make_plan(request).study.suites) == suites


def test_an_estimator_object_is_refused_with_the_way_to_name_it(small_suite):
    with pytest.raises(qb.InputError, match="MODULE:CLASS"):
        qb.run(small_suite(), estimators=[object()], **QUICK)


def test_few_shots_do_not_fail_the_check_of_singular_values(workdir):
    Path("few.toml").write_text(
        'task = "clustering"\nrepeats = 5\nshots = 20\nmethods = ["k-means"]\nbudget.candidates = 1\n'
        'datasets = [{ name = "blobs", redraw = true, options = { rows = 16, features = 4 } }]\n'
        'circuit = { scored = ["blobs"], retries = 1 }'
    )
    run = qb.run("few.toml", **QUICK)
    assert run.trials["singular_value_error"].count() == 5
    assert run.failures == []


def test_the_quantum_kernel_serves_kernel_ridge_a_pair_at_a_time():
    features, target = make_regression(8, 2, random_state=0)
    kernel = qb.QuantumKernel()
    by_pairs = KernelRidge(kernel=kernel).fit(features, target).dual_coef_
    assert by_pairs == pytest.approx(
        KernelRidge(kernel="precomputed").fit(kernel(features), target).dual_coef_
    )


@pytest.mark.parametrize("task", ["kernel", "gradient", "annealing"])
def test_every_task_agrees_on_what_a_classifier_is(workdir, task):
    Path(f"old_{task}.py").write_text(
        "from sklearn.base import BaseEstimator, ClassifierMixin\n"
        "class Old(BaseEstimator, ClassifierMixin):\n"
        "    def fit(self, X, y): return self\n"
        "    def predict(self, X): return (X[:, 0] > 9).astype(int)\n"
    )
    Path("one.toml").write_text(f'task = "{task}"\nrepeats = 1\ndatasets = [{{ name = "moons" }}]')
    run = qb.run("one.toml", estimators=[f"old_{task}:Old", "sklearn.linear_model:Ridge"], **QUICK)
    assert run.trials.set_index("method")["status"][["Old", "Ridge"]].tolist() == ["ok", "skipped"]


@pytest.mark.parametrize("name", ["zz", "constant"])
def test_an_estimator_cannot_stand_in_for_a_built_in_method(small_suite, name):
    entry = f'estimators = [{{ name = "{name}", path = "sklearn.svm:SVC" }}]'
    with pytest.raises(qb.InputError, match="name of a built-in method"):
        qb.run(small_suite(entry, repeats=1), **QUICK)
