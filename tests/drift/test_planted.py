"""Faults planted in the real code are caught, and harmless changes are not."""

import itertools
import os
import platform
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import qmlbench as qb
from qmlbench.backends import gradients
from qmlbench.backends.ledger import charge, unrecorded
from qmlbench.backends.native.backend import NativeBackend, NativeProgram
from qmlbench.backends.program import Program
from qmlbench.backends.registry import compiled_program
from qmlbench.backends.samplers.native import AnnealingSampler
from qmlbench.circuits import feature_maps
from qmlbench.models.kan.qubo import Reduction
from qmlbench.models.kernels.classical import CLASSICAL_KERNELS, polynomial
from qmlbench.reporting.drift.baseline import accept_baseline
from qmlbench.running import trial as trial_runner
from qmlbench.tasks import context as trial_context
from qmlbench.tasks.planner import SuitePlan

SUITES = {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.toml"))}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    return (root / str(number) for number in itertools.count())


@pytest.fixture(scope="module")
def baseline(folders):
    @cache
    def baseline(*names, **options):
        run = qb.run(*map(SUITES.get, names), out=next(folders), workers=0, report=False, **options)
        assert run.failures == []
        return accept_baseline(run, next(folders))

    return baseline


@pytest.fixture
def drift(baseline, folders):
    """Run a suite with a fault planted, and compare it with a compact baseline, as CI would."""

    def drift(name, plant, **options):
        base = baseline(name, **options)
        with pytest.MonkeyPatch.context() as patch:
            forget_circuits()
            plant(patch)
            try:
                run = qb.run(SUITES[name], out=next(folders), workers=0, report=False, **options)
            finally:
                forget_circuits()
        assert "error" not in {record.status for record in run.records}, run.failures
        return qb.compare(base, run)

    return drift


def forget_circuits():
    """Cached circuits would hide a fault, or carry it into later tests."""
    compiled_program.cache_clear()
    layers = ("qmlbench.circuits", "qmlbench.models", "qmlbench.tasks.kernel", "qmlbench.tasks.gradient")
    for module in [module for name, module in sys.modules.items() if name.startswith(layers)]:
        for value in vars(module).values():
            if hasattr(value, "cache_clear") and value.__module__ == module.__name__:
                value.cache_clear()


def wrap(patch, owner, name, change):
    """Route calls through `change(usual, *arguments)`."""
    usual = getattr(owner, name)
    patch.setattr(owner, name, lambda *arguments, **keywords: change(usual, *arguments, **keywords))


def angle_is_off(patch):
    def nudged(usual, program, params):
        return usual(program, params) + 1e-6 * (np.arange(program.circuit.columns) == 0)

    wrap(patch, Program, "checked_rows", nudged)


def single_passes_as_double(patch):
    for name in ("_overlaps", "_expectations", "_probabilities"):
        wrap(patch, NativeProgram, name, lambda usual, *given: usual(*given).astype("f4").astype("f8"))


def qubit_order_is_reversed(patch):
    def compile_mirrored(usual, backend, circuit, noise):
        def mirror(qubits):
            return tuple(circuit.qubits - 1 - qubit for qubit in qubits)

        gates = [replace(g, targets=mirror(g.targets), controls=mirror(g.controls)) for g in circuit.gates]
        return usual(backend, replace(circuit, gates=tuple(gates)), noise)

    wrap(patch, NativeBackend, "_compile", compile_mirrored)


def only_the_first_repeat_entangles(patch):
    def repeated(usual, feature_map, reps):
        once = feature_map.circuit
        local = tuple(gate for gate in once.gates if gate.name != "rzz")
        return replace(feature_map, circuit=replace(once, gates=once.gates + local * (reps - 1)))

    wrap(patch, feature_maps.FeatureMap, "repeated", repeated)


def shift_constant_is_wrong(patch):
    patch.setattr(gradients, "_TWO_TERMS", ((1.57, 0.5), (-1.57, -0.5)))


def penalty_is_weaker(patch):
    wrap(patch, Reduction, "add_penalties", lambda usual, me, upper, weight: usual(me, upper, 0.99 * weight))


def one_extra_circuit(patch):
    def run(usual, context, method):
        with context.timed():
            charge(circuits=context.trial.label.endswith("zz-svm on native, seed 1"))
        return usual(context, method)

    wrap(patch, trial_runner, "run_method", run)


def training_rows_leak(patch):
    def split_rows(usual, *given):
        split = usual(*given)
        return replace(split, test=split.train[: len(split.test)])

    wrap(patch, trial_context, "split_rows", split_rows)


def a_trial_is_dropped(patch):
    wrap(patch, SuitePlan, "trials", lambda usual, *given: list(usual(*given))[1:])


def annealer_stops_short(patch):
    def sample(usual, sampler, bqm, **options):
        return usual(sampler, bqm, **options | {"num_sweeps": 1})

    wrap(patch, AnnealingSampler, "sample", sample)


def shots_are_noisier(patch):
    def expectations(usual, program, params, observables, shots=None, seed=None, **options):
        values = usual(program, params, observables, shots, seed, **options)
        with unrecorded():
            exact = usual(program, params, observables, **options)
        return exact + 1.5 * (values - exact)

    wrap(patch, Program, "expectations", expectations)


def new_stream(patch):
    def rng(usual, context, *purpose, **options):
        is_sampling = purpose[0] in ("shots", "draws", "pilot", "measured")
        is_sampling |= purpose[0] == "model" and bool(context.suite.shots)  # a kernel's seed draws its shots
        return usual(context, *purpose, *["anew"] * is_sampling, **options)

    wrap(patch, trial_context.Context, "rng", rng)


@pytest.mark.parametrize(
    ("plant", "suite", "kind", "quantity"),
    [
        (angle_is_off, "kernel", "exact", "gram"),
        (angle_is_off, "gradient", "exact", "jacobian"),
        (single_passes_as_double, "kernel", "exact", "gram"),
        (single_passes_as_double, "gradient", "exact", "jacobian"),
        (single_passes_as_double, "clustering", "exact", "readings"),
        (qubit_order_is_reversed, "clustering", "exact", "readings"),
        (only_the_first_repeat_entangles, "kernel", "exact", "gram"),
        (shift_constant_is_wrong, "gradient", "exact", "jacobian"),
        (shift_constant_is_wrong, "gradient", "check", "jacobian"),
        (penalty_is_weaker, "annealing", "exact", "qubo"),
        (annealer_stops_short, "annealing", "sampled", "read_energies"),
        (shots_are_noisier, "gradient", "sampled", "squared_errors"),
    ],
)
def test_a_planted_fault_is_caught(plant, suite, kind, quantity, drift):
    assert (kind, quantity) in {(alert.kind, alert.quantity) for alert in drift(suite, plant).alerts}


def test_scores_alone_would_miss_a_small_fault(drift):
    alerts = drift("kernel", angle_is_off).alerts
    assert {alert.place.method for alert in alerts} == {"zz-krr", "zz-svm"}
    assert "accuracy" not in {alert.quantity for alert in alerts}


def test_one_extra_circuit(drift):
    (alert,) = drift("kernel", one_extra_circuit).alerts
    assert (alert.quantity, alert.new - alert.base) == ("circuits", 1)


def test_a_dropped_trial(drift):
    (alert,) = drift("kernel", a_trial_is_dropped).alerts
    assert (alert.kind, alert.new) == ("vanished", "absent")


def test_an_accuracy_that_went_up(drift):
    alerts = drift("kernel", training_rows_leak).alerts
    assert any(alert.quantity == "accuracy" and alert.new > alert.base for alert in alerts)


@pytest.mark.parametrize(
    ("suite", "options"),
    [("kernel", {"shots": 200, "repeats": 5}), ("gradient", {}), ("annealing", {}), ("clustering", {})],
)
def test_a_new_random_stream_is_no_alert(suite, options, drift):
    comparison = drift(suite, new_stream, **options)
    assert comparison.alerts == []
    assert any(note.startswith("Sampled") for note in comparison.notes)  # so the stream did change


def test_a_tiny_lambda_excuses_rounding_in_scores_and_nothing_in_gram_entries(tmp_path, monkeypatch):
    suite = tmp_path / "stiff.toml"
    suite.write_text(
        'task = "kernel"\nrepeats = 2\nmethods = ["polynomial"]\nlearners = ["krr"]\n'
        'bandwidths = [3.0]\nlambdas = [1e-5]\ndatasets = [{ name = "moons" }]\n'
    )

    def run_with(name, change):
        monkeypatch.setitem(CLASSICAL_KERNELS, "polynomial", lambda *rows: change(polynomial(*rows)))
        return qb.run(suite, out=tmp_path / name, workers=0, report=False)

    base, rng = run_with("base", lambda gram: gram), np.random.default_rng(0)
    rounded = run_with("rounded", lambda gram: gram * (1 + rng.uniform(-4e-15, 4e-15, gram.shape)))
    moved = (base.trials["log_loss"] - rounded.trials["log_loss"]).abs().max()
    assert moved > 1e-9  # four times what a score of this size may move after a stable fit
    assert qb.compare(base, rounded).alerts == []
    scaled = run_with("scaled", lambda gram: gram * (1 + 1e-8))
    assert "gram" in {alert.quantity for alert in qb.compare(base, scaled).alerts}


def test_threads_hash_seed_and_blas_kernels_are_no_alert(baseline, folders):
    other = {"QMLBENCH_THREADS": "3", "PYTHONHASHSEED": "12345"}
    other |= {"OPENBLAS_CORETYPE": "Nehalem"} if platform.machine() == "x86_64" else {}
    base, folder = baseline(*SUITES), next(folders)
    script = "import sys, qmlbench; qmlbench.run(*sys.argv[2:], out=sys.argv[1], workers=0, report=False)"
    subprocess.run(
        [sys.executable, "-c", script, folder, *SUITES.values()], env=os.environ | other, check=True
    )
    assert qb.load(folder).manifest.environment.threads == 3
    assert qb.compare(base, folder).alerts == []


def test_a_baseline_s_report_can_be_rebuilt(baseline, tmp_path):
    page = qb.load(baseline(*SUITES).path).write_report(tmp_path).read_text(encoding="utf-8")
    assert all(name in page for name in SUITES)
