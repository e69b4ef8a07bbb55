"""The rules of the drift check, on made-up trials."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qmlbench as qb
from qmlbench.errors import InputError
from qmlbench.records.trial import Check
from qmlbench.reporting.drift.compare import compare

GRAM = np.random.default_rng(0).uniform(size=(60, 60))


def found(base, new, **options):
    return [(alert.kind, alert.quantity) for alert in compare(base, new, **options).alerts]


@pytest.mark.parametrize(
    ("was", "now", "more", "kind"),
    [
        (0.5, 0.5 + 1e-12, {}, None),
        (0.0, 1e-16, {}, None),
        (1e6, 1e6 + 1e-5, {}, None),
        (0.5, 0.5 + 1e-8, {}, "exact"),
        (0.5, 0.5 - 1e-8, {}, "exact"),
        (0.5, 0.5 + 1e-6, {"precision": "single"}, None),
        (0.5, 0.501, {"precision": "single"}, "exact"),
        (10**12, 10**12 + 1, {}, "exact"),
        ("C", "gamma", {}, "exact"),
        (True, False, {}, "exact"),
        (0.5, math.inf, {}, "exact"),
        (math.inf, 0.5, {}, "exact"),
        (math.inf, math.inf, {}, None),
        (math.nan, math.nan, {}, None),
        (math.nan, 0.5, {}, "exact"),
        (0.5, math.nan, {}, "nan"),
        (0.5, None, {}, "nan"),
        (0.5, math.nan, {"sampled": ["x"]}, "nan"),
        (0.5, 0.6, {"sampled": ["x"]}, None),
        (0.5, 0.9, {"uncompared": ["x"]}, None),
    ],
)
def test_metrics(was, now, more, kind, stored):
    base, new = (stored({"metrics": {"x": value}, **more}) for value in (was, now))
    assert found(base, new) == ([(kind, "x")] if kind else [])


def test_an_alert_names_the_trial_both_values_the_tolerance_and_the_versions(stored):
    base = stored({"metrics": {"accuracy": 0.9}})
    new = stored({"metrics": {"accuracy": 0.95}}, packages={"numpy": "2.1", "cupy": "14"}, commit="def")
    comparison = compare(str(base.path), new.path)
    (alert,) = comparison.alerts
    assert (alert.trial, alert.base, alert.new) == ("s/fit/d/m on native, seed 0", 0.9, 0.95)
    assert alert.tolerance == pytest.approx(1e-9)
    assert comparison.changes == ["commit: abc -> def", "numpy: 2.0 -> 2.1", "cupy: absent -> 14"]


def test_what_is_no_longer_measured_is_an_alert(stored):
    check = Check(name="c", error=0, tolerance=1)
    full = stored({"metrics": {"x": 1}, "checks": [check], "watched": {"w": GRAM}, "arrays": {"a": GRAM}})
    assert found(full, stored({})) == [("vanished", name) for name in "cxwa"]
    assert found(stored({}), full) == []


def test_a_fall_in_declared_precision_cannot_widen_the_tolerance_unseen(stored):
    assert found(stored({}), stored({"precision": "single"})) == [("precision", "precision")]


def test_a_check_that_starts_failing(stored):
    good, bad = (stored({"checks": [Check(name="c", error=error, tolerance=1)]}) for error in (0.5, math.nan))
    assert found(good, bad) == [("check", "c")]
    assert found(bad, bad) == found(bad, good) == []


@pytest.mark.parametrize(
    ("was", "now", "alerts"),
    [
        ("ok", "error", 1),
        ("ok", "skipped", 1),
        ("ok", "over_budget", 1),
        ("skipped", "error", 1),
        ("error", "error", 0),
        ("skipped", "ok", 0),
    ],
)
def test_statuses(was, now, alerts, stored):
    base, new = (stored({}, {"method": "other", "status": status}) for status in (was, now))
    assert found(base, new) == [("status", "status")] * alerts


@pytest.mark.parametrize(
    "changed",
    [
        GRAM.T,
        GRAM[::-1],
        -GRAM,
        GRAM + 1e-7,
        GRAM.astype("f4"),
        GRAM[:-1],
        np.where(GRAM > 0.99, np.nan, GRAM),
    ],
)
def test_fingerprints_stand_in_for_arrays(changed, stored):
    base = stored({"watched": {"gram": GRAM}})
    assert [quantity for _, quantity in found(base, stored({"watched": {"gram": changed}}))] == ["gram"]
    assert found(base, stored({"watched": {"gram": GRAM * (1 + 1e-14)}})) == []


@given(st.integers(0, 59), st.integers(0, 59), st.sampled_from([-1e-8, 1e-8, 1e-8j]))
def test_stored_arrays_name_the_entry_that_moved(row, column, change):
    from qmlbench.records.trial import TrialRecord
    from qmlbench.reporting.drift.exact import array_alerts
    from qmlbench.reporting.drift.findings import Pair

    place = dict.fromkeys(("id", "suite", "stage", "dataset", "method", "backend"), "x")
    record = TrialRecord(**place, seed=0, status="ok", arrays=("gram",))
    changed = GRAM + 0 * change
    changed[row, column] += change
    (alert,) = array_alerts(Pair(record, record), {"gram": GRAM}, {"gram": changed})
    assert alert.detail == f"entry [{row}, {column}]; 1 of 3,600 moved"
    assert alert.base == GRAM[row, column]


def test_kinds_of_stored_array(stored):
    short = GRAM.astype("f4")
    arrays = {"short": short, "labels": [0, 1], "names": ["a"], "curve_s": [1.0], "chaos": [1.0], "one": 1.0}
    base = stored({"arrays": arrays, "uncompared": ["chaos"]})
    harmless = {"short": np.nextafter(short, 2), "curve_s": [2.0], "chaos": [2.0]}
    assert found(base, stored({"arrays": arrays | harmless})) == []
    moved = {"short": short + 1e-5, "labels": [1, 1], "names": ["b"], "one": 2.0}
    assert found(base, stored({"arrays": arrays | moved})) == [("exact", name) for name in moved]


def test_nothing_in_common_is_an_error(stored):
    with pytest.raises(InputError, match="Nothing to compare"):
        compare(stored({}), stored({"suite": "other"}), partial=True)
    with pytest.raises(InputError, match="Nothing to compare"):
        compare(stored({"status": "skipped"}), stored({"status": "skipped"}))


def test_a_changed_dataset_or_suite_is_named_as_that(stored):
    base = stored({"metrics": {"x": 1}}, spec={"shots": 100})
    moved = {"id": "other", "metrics": {"x": 2}}
    assert found(base, stored(moved, spec={"shots": 100}, sha256="1" * 64)) == [("dataset", "dataset")]
    cause, effect = compare(base, stored(moved, spec={"shots": 200})).alerts
    assert (cause.kind, cause.detail) == ("suite", "the suite changed: shots was 100, now 200")
    assert effect.quantity == "x"


def test_partial_excuses_only_what_was_never_planned(stored):
    extra = [{"seed": 1}, {"suite": "other"}, {"backend": "cirq"}]
    base = stored({}, {"method": "n"}, *extra, spec={"repeats": 2, "backends": ["native", "cirq"]})
    part = stored({}, {"method": "n"})
    assert found(base, part) == [("vanished", "status")] * 3
    assert found(base, part, partial=True) == []
    (alert,) = compare(base, stored({}), partial=True).alerts
    assert alert.trial == "s/fit/d/n on native, seed 0"
    assert found(base, stored({}, {"method": "n"}, planned=3), partial=True) == [("run", "trials")]
    assert found(stored({}, planned=2), part) == [("run", "trials")]


def timed(factor, seed):
    noise = np.random.default_rng(seed).lognormal(0, 0.1, 10)
    return [
        {"seed": i, "metrics": {"wall_s": 0.1 * factor * noise[i], "compile_s": seed + 1.0}}
        for i in range(10)
    ]


@pytest.mark.parametrize("factor", [2, 0.5])
def test_times_fail_the_check_only_when_asked(factor, stored):
    base, new = stored(*timed(1, 0)), stored(*timed(factor, 1))
    comparison = compare(base, new)
    assert comparison.alerts == []
    assert [item.low < factor < item.high and item.moved for item in comparison.timings] == [True, True]
    assert set(found(base, new, timing=True)) == {("timing", "wall_s")}
    assert found(base, stored(*timed(1.1, 2)), timing=True) == []


@pytest.mark.parametrize("unlike", [{"threads": 2}, {"machine": {"cpu": "y"}}])
def test_times_are_not_compared_between_unlike_machines(unlike, stored):
    base, new = stored(*timed(1, 0)), stored(*timed(2, 1), **unlike)
    assert compare(base, new).timings == found(base, new) == []
    assert found(base, new, timing=True) == [("run", "machine")]


@pytest.mark.parametrize("task", ["kernel", "annealing", "clustering"])
def test_reordering_a_suite_is_no_drift(task, workdir):
    text = (
        (Path(__file__).with_name("suites") / f"{task}.toml")
        .read_text()
        .replace("repeats = 5", "repeats = 1")
    )
    names = r'\[("[\w-]+"(?:, "[\w-]+")+)\]'
    reordered = re.sub(names, lambda found: f"[{', '.join(found[1].split(', ')[::-1])}]", text)
    assert reordered != text
    runs = []
    for settings in (text, reordered):
        Path("suite.toml").write_text(settings)
        runs.append(qb.run("suite.toml", workers=0, report=False))
    assert compare(*runs).alerts == []


def test_a_change_of_one_method_is_named_wherever_it_stands(stored):
    base = stored({}, spec={"methods": [{"name": "m", "reps": 1}, {"name": "n", "reps": 1}]})
    new = stored({"id": "other"}, spec={"methods": [{"name": "new"}, {"name": "m", "reps": 2}]})
    (alert,) = compare(base, new).alerts
    assert alert.detail == "the suite changed: methods.m.reps was 1, now 2"


def test_partial_excuses_the_methods_that_were_not_asked_for(stored):
    trials = [{"method": name} for name in ("zz-svm", "zz-wide-svm", "rbf-svm")]
    base = stored(*trials, spec={"methods": ["zz", "zz-wide", "rbf"]})
    assert found(base, stored(trials[1], spec={"methods": ["zz-wide"]}), partial=True) == []
    (alert,) = compare(base, stored(trials[2], spec={"methods": ["zz-wide", "rbf"]}), partial=True).alerts
    assert alert.place.method == "zz-wide-svm"


def test_one_method_can_be_checked_against_a_whole_baseline(command):
    run = ("run", Path(__file__).with_name("suites") / "kernel.toml", "--workers", 0, "--no-report")
    command(*run, "--out", "whole", "--repeats", 1)
    status, output, _ = command(*run, "--repeats", 1, "--method", "zz-krr", "--baseline", "whole")
    assert status == 0
    assert "No drift" in output
    assert "Trials left out on purpose" in output
