"""Noise and the `mps` backend, as a suite reaches them."""

import numpy as np
import pytest

import qmlbench as qb

WIDE = """
task = "kernel"
qubits = 40
repeats = 1
learners = ["krr"]
methods = [{ name = "zz", entanglement = "linear", bandwidth = 0.2 }]
datasets = [{ name = "breast-cancer" }]
train_rows = 30
"""


def run(tmp_path, text, **options):
    (tmp_path / "suite.toml").write_text(text)
    return qb.run(tmp_path / "suite.toml", out=tmp_path / "run", workers=0, report=False, **options)


def test_a_table_gets_a_qubit_for_each_column_and_only_truncation_is_recorded(tmp_path):
    trials = run(tmp_path, WIDE, backends=["mps", "mps:truncate=1"]).trials
    zz = trials[trials.method == "zz"].set_index("backend")
    assert set(trials.status) == {"ok"}
    assert set(zz.bandwidth) == {0.2}
    assert np.isnan(zz.discarded_weight["mps"])
    assert zz.discarded_weight["mps:truncate=1"] > 0.01


def test_a_circuit_past_the_bond_limit_stops_the_run_before_it_starts(tmp_path):
    with pytest.raises(qb.InputError, match="bond dimension"):
        run(tmp_path, WIDE.replace('"linear"', '"full"'), backends=["mps"])
    assert not (tmp_path / "run").exists()
