"""`qmlbench run backends`: its referee, its ranking, and what it says of faulty backends."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ttest_1samp

import qmlbench as qb
from qmlbench.backends import registry
from qmlbench.backends.conformance import ALL_NOISE, textbook_state
from qmlbench.backends.native.backend import NativeBackend
from qmlbench.backends.numpy_backend import NumpyBackend
from qmlbench.backends.program import Noise
from qmlbench.reporting.pages.sections import backends as section
from qmlbench.reporting.statistics.speeds import ratios
from qmlbench.running.plan import make_plan
from qmlbench.running.request import Request
from qmlbench.running.study import _share_cores
from qmlbench.tasks.backends import measure
from qmlbench.tasks.backends.textbook import Textbook
from qmlbench.tasks.backends.workloads import WORKLOADS
from qmlbench.tasks.planner import plan_suite
from qmlbench.tasks.presets import validate_suite

PLUG_INS = """
import numpy as np
from qmlbench.backends.numpy_backend import ArrayProgram, NumpyBackend

class LastRowOff(ArrayProgram):
    def _states(self, rows):
        return super()._states(rows + 1e-7 * (np.arange(len(rows)) == 3)[:, None])

class Rounding(ArrayProgram):
    def _sample(self, rows, qubits, shots, rng):
        edges = np.rint(shots * self._probabilities(rows, qubits).cumsum(axis=1)).astype(int)
        return np.diff(edges, prepend=0)

class Raising(ArrayProgram):
    def _overlaps(self, left, right):
        raise RuntimeError("no overlaps today")

def backend(name, program, **facts):
    return type(name, (NumpyBackend,), {"name": name, "_compile": lambda *given: program(*given), **facts})

Off = backend("off", LastRowOff, is_local_simulator=True)
Even = backend("even", Rounding)
Raises = backend("raises", Raising)
Device = backend("device", LastRowOff, has_own_noise=True)
"""


@pytest.fixture
def plug_ins(workdir, monkeypatch):
    record = workdir / "rivals-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: rivals\nVersion: 1.0\n")
    points = (f"{name.lower()} = rival_backends:{name}" for name in ("Off", "Even", "Raises", "Device"))
    (record / "entry_points.txt").write_text("\n".join(["[qmlbench.backends]", *points]))
    (workdir / "rival_backends.py").write_text(PLUG_INS)
    monkeypatch.syspath_prepend(workdir)
    registry.backend_plug_ins.cache_clear()
    yield
    sys.modules.pop("rival_backends", None)
    registry.backend_plug_ins.cache_clear()
    registry.get_backend.cache_clear()


@pytest.fixture(autouse=True)
def one_call_is_enough(monkeypatch):
    monkeypatch.setattr(measure, "_SHORTEST_TIMING_S", 0)
    measure._warm_program.cache_clear()


def suite(*backends, workloads=WORKLOADS, keys="batch_seconds = 1000"):
    widths = ", ".join(f"{name} = [3]" for name in workloads)
    sizes = f"repeats = 2\nrows = [4]\nwidths = {{{widths}}}"
    Path("s.toml").write_text(f'task = "backends"\nbackends = {list(backends)}\n{sizes}\n{keys}')
    return "s.toml"


def flowing(text):
    return " ".join(text.split())


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_referee_agrees_with_matrix_exponentials_and_with_numpy(name):
    workload = WORKLOADS[name]
    circuit, noise = workload.circuit(3, 2), ALL_NOISE if name == "noise" else Noise()
    rows = np.random.default_rng(0).uniform(-3, 3, (3, circuit.columns))
    assert_allclose(Textbook(circuit, noise).states(rows)[0], textbook_state(circuit, rows[0]), atol=1e-13)
    expected = workload.run(NumpyBackend().compile(circuit, noise), rows)
    assert_allclose(workload.run(Textbook(circuit, noise), rows), expected, atol=1e-13)


def test_a_training_step_descends_the_squared_error():
    workload, rng = WORKLOADS["training"], np.random.default_rng(0)
    referee = Textbook(workload.circuit(2, 2), Noise())
    rows = rng.uniform(-3, 3, (5, 6))

    def loss(weights):
        outputs = referee.expectations(np.hstack([rows[:, :2], np.tile(weights, (5, 1))]), ["Z1"])
        return np.mean((outputs - np.sign(rows[:, :1])) ** 2)

    slopes = [(loss(rows[0, 2:] + step) - loss(rows[0, 2:] - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    assert_allclose(workload.run(referee, rows), rows[0, 2:] - 0.1 * np.array(slopes), atol=1e-8)


@pytest.mark.parametrize("shots", [1, 30, 1000, 10**6])
def test_fair_shots_score_as_a_normal_variable_does(shots):
    rng = np.random.default_rng(0)
    tables = rng.dirichlet(np.full(16, 0.3), size=(300, 2))
    scores = [measure.standard_errors_off(rng.multinomial(shots, each), each, shots) for each in tables]
    assert max(scores) < 4.5
    assert shots < 1000 or 0.8 < np.mean(np.square(scores)) < 1.25


def test_biased_reordered_and_missing_shots_are_caught():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(16), size=32)
    counts = rng.multinomial(1000, chances)
    for wrong in rng.multinomial(1000, 0.8 * chances + 0.2 / 16), counts[:, ::-1], counts // 2, counts[:1]:
        assert measure.standard_errors_off(wrong, chances, 1000) > 7


def times(**by_backend):
    """Each backend's seconds, as [repeat][width]."""
    rows = [
        {"backend": name, "seed": seed, "qubits": qubits, "rows": 2, "rows_timed": 2, "wall_s": seconds}
        for name, repeats in by_backend.items()
        for seed, widths in enumerate(repeats)
        for qubits, seconds in enumerate(widths)
    ]
    return pd.DataFrame(rows)


def test_ratios_are_paired_geometric_means_with_t_intervals():
    quick = np.array([[1, 100], [3, 300], [2, 200]])  # the load differs from repeat to repeat
    factors = np.array([[2, 8], [2.2, 8], [1.9, 7.5]])
    first, second = ratios(times(slow=quick * factors, quick=quick))
    assert (first.backend, second.backend, second.is_slower) == ("quick", "slow", True)
    interval = ttest_1samp(np.log(factors).mean(axis=1), 0).confidence_interval()
    assert_allclose(second[1:4], np.exp([np.log(factors).mean(), *interval]))


def test_no_backend_comes_first_by_leaving_out_the_hard_sizes():
    first, second = ratios(times(narrow=[[1], [1]], whole=[[2, 100], [2, 100]]))
    assert (first.backend, second.ratio) == ("whole", pytest.approx(0.5))


def test_sound_backends_are_ranked_and_the_run_serves_as_a_baseline(command):
    status, said, _ = command("run", suite("native", "numpy", "mps"), "--out", "first", "--workers", 0)
    page = Path("first/report.md").read_text()
    assert status == 0
    assert page.startswith("# Which simulator is right, and which is fastest")
    for text in flowing(said), page:
        assert "All 3 backends are right, to within" in text
        assert "mps lacks noise" in text
        assert "quantum method" not in text
    trials = qb.load("first").trials
    assert list(trials["backend"][:6]) == ["native", "numpy", "mps"] * 2
    assert (trials.query("status == 'ok'")[["wall_s", "cpu_s"]] >= 0).all(axis=None)
    assert command("accept", "first", "base")[0] == 0
    again = ("run", "s.toml", "--workers", 0, "--no-report", "--baseline", "base")
    assert command(*again)[0] == 0


def test_slow_cases_are_cut_short_and_that_is_no_drift(workdir, monkeypatch):
    options = {"workers": 0, "report": False}
    whole = qb.run(suite("numpy", workloads=["gram", "training", "sampling"]), **options)
    timed = measure._timed
    monkeypatch.setattr(measure, "_timed", lambda *given: timed(*given)._replace(seconds=900.0))
    cut = qb.run("s.toml", **options)
    assert (set(whole.trials["rows_timed"]), set(cut.trials["rows_timed"])) == ({4}, {2})
    assert set(cut.trials["wall_s"]) == {1800}
    assert "3 slow cases of numpy stopped at the budget" in str(list(section.summary(cut.views[0])))
    assert qb.compare(whole, cut).alerts == []


def test_the_timing_check_sees_the_time_of_a_batch(workdir, monkeypatch):
    timed, runs = measure._timed, []
    for seconds in 1.0, 2.0:
        times = {"seconds": seconds, "cpu_seconds": seconds}
        monkeypatch.setattr(measure, "_timed", lambda *given, times=times: timed(*given)._replace(**times))
        runs.append(qb.run(suite("numpy", workloads=["states", "gram", "noise"]), workers=0, report=False))
    assert {alert.kind for alert in qb.compare(*runs, timing=True).alerts} == {"timing"}


def test_faulty_backends_fail_the_run_by_name_and_are_not_ranked(command, plug_ins):
    file = suite("off", "even", "raises", "device", "numpy", "mps", workloads=["states", "gram", "sampling"])
    status, said, _ = command("run", file, "--out", "run", "--workers", 0, "--no-report")
    assert status == 1
    for sentence in (
        "off FAILS at states, and is not ranked.",
        "even FAILS at sampling, and is not ranked.",
        "raises FAILS at Gram matrices, and is not ranked.",
        "numpy and mps are right",
        "device lacks states (Backend 'device' has a device's noise, so it has no exact answer).",
    ):
        assert sentence in flowing(said)
    standings = next(block for block in section.answer(qb.load("run").views[0]) if hasattr(block, "frame"))
    assert set(standings.saved["backend"]) == {"numpy", "mps"}
    assert list(standings.frame.iloc[0]) == ["off", "FAILS", "not ranked", "not ranked"]
    assert command("accept", "run", "base")[0] == 2


@pytest.mark.parametrize(("faulty", "sound"), [(NativeBackend, "numpy"), (NumpyBackend, "native")])
def test_a_fault_in_one_of_our_simulators_is_blamed_on_it_alone(faulty, sound, workdir, monkeypatch):
    compile_circuit = faulty._compile
    monkeypatch.setattr(
        faulty, "_compile", lambda self, circuit, noise: compile_circuit(self, circuit.inverse(), noise)
    )
    run = qb.run(suite(faulty.name, sound, workloads=["states"]), workers=0, report=False)
    assert [f" on {faulty.name}," in failure for failure in run.failures] == [True, True]


def test_only_local_simulators_run_without_being_named(plug_ins):
    def planned(*named):
        return {job.trial.backend for job in make_plan(Request(suites=["backends"], backends=named)).jobs}

    assert planned() >= {"native", "numpy", "mps", "cirq", "off"}
    assert planned().isdisjoint({"even", "device", "cudaq:qpp-cpu"})
    assert planned("device", "native") == {"device", "native"}


@pytest.mark.parametrize("name", ["twin:nairobi", "ibm:fake_manila"])
def test_a_device_is_refused_while_the_run_is_planned(name):
    with pytest.raises(qb.InputError, match="has a device's noise"):
        plan_suite(validate_suite({"name": "s", "task": "backends", "backends": [name]}, "a suite"), {})


def test_the_option_method_chooses_workloads():
    plan = make_plan(Request(suites=["backends"], backends=["numpy"], methods=["noise", "gram"]))
    assert {job.trial.method for job in plan.jobs} == {"noise", "gram"}


def test_a_width_that_nothing_could_check_is_refused():
    with pytest.raises(qb.InputError, match="`gram` on up to 22 qubits, not 40"):
        validate_suite({"name": "wide", "task": "backends", "widths": {"gram": [4, 40]}}, "a suite")


def test_a_case_past_the_budget_is_stopped_and_is_no_fault(workdir):
    file = suite("numpy", workloads=["gram"], keys="budget = { seconds = 1e-9 }")
    run = qb.run(file, workers=0)
    assert run.failures == []
    assert "numpy was stopped at the budget" in (run.path / "report.md").read_text()


def test_one_worker_runs_every_trial(workdir):
    plan = make_plan(Request(suites=[suite("numpy")]))
    assert _share_cores(plan, workdir, None, None, None) == (1, 1)
    assert _share_cores(plan, workdir, None, 4, None) == (1, 4)


@pytest.mark.parametrize(
    ("workloads", "keys", "options", "message"),
    [
        (["grams"], "", {}, "Did you mean 'gram'"),
        (["gram"], "", {"shots": 10}, "--shots reaches none"),
        (["gram"], "noise = { readout = 0.1 }", {}, "`noise` reaches none"),
        (["noise"], "noise = {}", {}, "needs some noise"),
        (["sampling"], "sweep = { shots = [10] }", {}, "leave out `sweep`"),
        (["gram"], "", {"estimators": "sklearn.svm:SVC"}, "leave out `estimators`"),
        (["gram"], "", {"methods": "k-means"}, "Unknown workload 'k-means'"),
        (["gram"], "", {"workers": 2}, "would slow one another"),
    ],
)
def test_what_cannot_apply_is_refused(workloads, keys, options, message, workdir):
    with pytest.raises(qb.InputError, match=message):
        qb.run(suite("numpy", workloads=workloads, keys=keys), **options)
