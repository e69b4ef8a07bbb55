from pathlib import Path

import pytest

import qmlbench as qb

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
    assert ids("qubits = 4").isdisjoint(ids("qubits = 5"))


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
