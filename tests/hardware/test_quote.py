"""Quotes against sums worked out by hand, and a device's scores beside those of simulators."""

import io
import sys
from pathlib import Path

import pandas as pd
import pytest

import qmlbench as qb
from qmlbench.reporting.pages.devices import cost_remarks
from qmlbench.reporting.pages.paper import paper_files

pytest.importorskip("qiskit_ibm_runtime")

OWN_MAP = """
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

x = ParameterVector("x", 2)
MAP = QuantumCircuit(2)
MAP.ry(x[0], 0)
MAP.ry(x[1], 1)
MAP.cx(0, 1)
"""


@pytest.fixture
def quote(command):
    def table(*options):
        status, output, notes = command("quote", "run", "--format", "csv", *options)
        assert status == 0, notes
        return pd.read_csv(io.StringIO(output)).set_index("method"), notes

    return table


def test_an_exact_run_is_quoted_without_the_users_code(tiny, quote, command):
    Path("own_map.py").write_text(OWN_MAP)
    suite = tiny(methods='[{ name = "mine", feature_map = "own_map:MAP" }, "rbf"]', repeats=2)
    run = qb.run(suite, out="run", workers=0)
    Path("own_map.py").write_text("raise SystemExit('executed')")
    sys.modules.pop("own_map", None)

    table, notes = quote("--device", "manila", "--shots", 1000)
    mine, trials = table.loc["mine"], run.trials.query("method == 'mine'")
    assert set(table.index) == {"mine", "separable"} and "2026-10" in notes
    assert (mine.two_qubit_gates, table.loc["separable"].two_qubit_gates) == (2, 0)
    assert mine.circuits == trials["circuits"].sum() and mine.shots == 1000 * mine.circuits
    assert mine.test_circuits == trials["train_rows"].iloc[0] * trials["test_rows"].iloc[0]
    assert mine.test_qpu_s == pytest.approx(2 + 0.35e-3 * mine.test_shots)
    assert mine.price == pytest.approx(96 / 60 * (2 + 0.35e-3 * mine.shots), abs=0.01)
    assert "circuits that were exact here, and would each need shots" in Path("run/report.md").read_text()

    garnet = quote("--device", "iqm-garnet", "--shots", 1000)[0].loc["mine"]
    assert garnet.price == pytest.approx(1.75 * mine.circuits) and pd.isna(garnet.depth)
    Path("ours.toml").write_text('[ibm]\nper_minute = 48\ncurrency = "EUR"\ndate = 2027-01-01\n')
    ours, notes = quote("--device", "ibm_manila", "--shots", 1000, "--prices", "ours.toml")
    assert ours.loc["mine"].price == pytest.approx(mine.price / 2, abs=0.01)
    assert "48 EUR a minute (your file of prices, 2027-01-01)" in notes
    assert "has 2 qubits" in quote("--device", "armonk", "--shots", 1000)[1]

    Path("bad.toml").write_text("[ibm]\nper_minute = -1\n")
    for options, words in [
        (["--device", "manila"], "--shots 1000"),
        (["--device", "manila", "--shots", 0], "at least 1"),
        (["--device", "manilla", "--shots", 1], "Did you mean 'manila'"),
        (["--device", "ibm", "--shots", 1], "Unknown device"),
        (["--device", "manila", "--shots", 1, "--prices", "bad.toml"], "per_minute"),
        (["--device", "manila", "--shots", 1, "--prices", "table.csv"], "not a TOML file"),
    ]:
        status, _, error = command("quote", "run", *options)
        assert status == 2 and words in error


def test_local_mode_sets_ideal_twin_and_hardware_side_by_side(tiny, quote, command):
    options = {"backends": "ibm:fake_manila", "shots": 100, "max_qpu_seconds": 30, "workers": 0}
    run = qb.run(tiny("train_rows = 6", '["projected", "rbf"]'), out="run", report=False, **options)
    assert not run.failures
    records = {record.backend: record for record in run.records if record.method == "projected"}
    ideal, twin, device = (records[name] for name in ("native", "twin:manila", "ibm:fake_manila"))
    assert device.metrics["validation_brier"] == twin.metrics["validation_brier"]  # it is the same model
    assert device.conditions.device.circuits == 3 * device.metrics["test_rows"]

    row = quote("--device", "manila")[0].loc["projected"]
    assert (row.depth, row.shots) == (twin.conditions.route.depth, twin.metrics["shots"])
    assert "Leave it out" in command("quote", "run", "--device", "manila", "--shots", 5)[2]
    latex = paper_files(run)["main-table.tex"]
    scores = " & ".join(f"{record.metrics['accuracy']:.3g}" for record in (ideal, twin, device))
    assert scores in latex and "Cost on manila" in latex and f" & {row.depth:.0f} & " in latex
    remarks = " ".join(cost_remarks(run))
    assert "a local simulation and no QPU" in remarks and "On manila, circuits reach a depth" in remarks


def test_a_sweep_over_devices_is_quoted_as_one_study(tiny, command):
    def quoted(name, extra):
        qb.run(tiny(extra), out=name, shots=10, workers=0, report=False)
        return command("quote", name, "--device", "rigetti", "--format", "csv")

    assert quoted("swept", '[sweep]\ndevice = ["native", "numpy"]') == quoted("plain", "")


def test_a_method_that_one_backend_lacks_is_still_in_the_total(tiny, command):
    qb.run(tiny("noise.depolarizing = 0.01"), out="run", backends=["mps", "native"], workers=0, report=False)
    status, _, notes = command("quote", "run", "--device", "rigetti", "--shots", 10)
    assert status == 0 and "leaves out" not in notes


def test_a_verdict_counts_a_method_on_two_backends_once(tiny):
    run = qb.run(tiny(), out="run", backends=["native", "numpy"], workers=0, report=False)
    assert set(run.verdicts["circuits"]) == set(run.trials.query("method == 'zz'")["circuits"])
