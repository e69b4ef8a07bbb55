"""The rules of the drift check, on made-up trials."""

import math
import re
import sys
from pathlib import Path
from types import SimpleNamespace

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
    assert comparison.changes == ["qmlbench commit: abc -> def", "numpy: 2.0 -> 2.1", "cupy: absent -> 14"]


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


def timed(factor, seed, *, load=1.0, cpu_share=1.0, **place):
    """Ten trials. Load stretches their wall time alone, and the first pays for its worker's imports."""
    seconds = 0.1 * factor * np.random.default_rng(seed).lognormal(0, 0.1, 10)
    seconds[seed % 10] += 5
    return [
        {"seed": i, "metrics": {"wall_s": load * time, "cpu_s": cpu_share * time, "compile_s": seed + 1.0}}
        | place
        for i, time in enumerate(seconds.tolist())
    ]


def slower(base, new):
    return [(alert.place.label, alert.quantity) for alert in compare(base, new, timing=True).alerts]


@pytest.mark.parametrize("factor", [2, 0.5])
def test_times_fail_the_check_only_when_asked_and_only_when_slower(factor, stored):
    base, new = stored(*timed(1, 0)), stored(*timed(factor, 1))
    comparison = compare(base, new)
    assert comparison.alerts == []
    assert [item.low < factor < item.high and item.moved for item in comparison.timings] == [True, True]
    assert found(base, new, timing=True) == [("timing", "cpu_s")] * 2 * (factor > 1)
    assert found(base, stored(*timed(1.1, 2)), timing=True) == []


def test_load_neither_hides_a_slowdown_nor_makes_one(stored):
    assert ("s on native", "cpu_s") in slower(stored(*timed(1, 0, load=3)), stored(*timed(2, 1)))
    assert slower(stored(*timed(1, 0)), stored(*timed(1, 1, load=20))) == []


def test_one_slow_backend_is_named_among_many_that_are_not(stored):
    def run(factor, seed):
        others = [trial for n in range(5) for trial in timed(1, seed + n, backend=f"other{n}")]
        own = {"backend": "own", "conditions": {"backends": ["acme"]}}
        return stored(
            *others, *timed(factor, seed, backend="acme"), *timed(factor, seed, method="mine", **own)
        )

    places = ["s on acme", "s/fit/m on acme", "s/fit/mine on acme"]
    assert slower(run(1, 0), run(1.9, 11)) == [(place, "cpu_s") for place in places]


@pytest.mark.parametrize(
    ("backend", "cpu_share"), [("cudaq:nvidia", 0.5), ("dwave", 0.5), ("a-service", 0.01), ("native", 0.0)]
)
def test_work_that_cpu_time_misses_is_judged_on_wall_time(backend, cpu_share, stored):
    base, new = (stored(*timed(1, load, load=load, cpu_share=cpu_share, backend=backend)) for load in (1, 2))
    assert (f"s on {backend}", "wall_s") in slower(base, new)


def test_a_circuit_that_is_only_written_otherwise_is_no_alert(workdir, monkeypatch):
    """The order of a product's factors is an SDK's to choose, and moves no number."""
    module = SimpleNamespace()
    monkeypatch.setitem(sys.modules, "own_circuits", module)
    Path("suite.toml").write_text(
        'task = "kernel"\nrepeats = 1\nlearners = ["krr"]\nbudget = { candidates = 2 }\n'
        'datasets = [{ name = "moons", options = { rows = 40 } }]\n'
        'methods = [{ name = "mine", feature_map = "own_circuits:CIRCUIT" }]\n'
    )
    runs = []
    for formula in ("a * b", "b * a", "a * b * 1.001"):
        module.CIRCUIT = f"OPENQASM 3.0; input float a; input float b; qubit q; ry(a) q; rz({formula}) q;"
        runs.append(qb.run("suite.toml", workers=0, report=False))
    reordered = compare(runs[0], runs[1])
    assert reordered.alerts == []
    assert [change.partition(":")[0] for change in reordered.changes] == ["definition of suite/mine"]
    assert ("exact", "gram") in found(runs[0], runs[2])


def test_a_stored_circuit_and_a_pickle_s_hash_are_no_alert(stored):
    def run(text):
        spec = {"estimators": [{"name": "m", "sha256": text}]}
        return stored({"id": text, "arrays": {"model_circuit_json": list(text.encode())}}, spec=spec)

    assert found(run("earlier"), run("later")) == []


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
