import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qmlbench as qb

HERE = Path(__file__).parent
# The last column of `predict`, as release 0.1.0 gave it, by suite, dataset, method and seed.
RELEASED = json.loads((HERE / "format_1_predictions.json").read_text())


def test_every_model_of_format_1_predicts_what_it_did():
    run = qb.load(HERE.parent / "records" / "samples" / "v1")
    columns = {(info.suite, info.name): info.feature_names for info in run.manifest.datasets}
    for place, expected in RELEASED.items():
        suite, dataset, method, seed = place.split()
        names = columns[suite, dataset]
        rows = pd.DataFrame(np.sin(np.arange(3.0 * len(names))).reshape(3, -1), columns=names)
        found = qb.predict(run, method, rows, suite=suite, dataset=dataset, seed=int(seed))
        assert found.iloc[:, -1].tolist() == pytest.approx(expected, abs=1e-9), place


def test_each_method_predicts_what_its_trial_stored_and_counts_clipped_rows(run_toml):
    rows = pd.DataFrame(np.random.default_rng(0).uniform(size=(80, 2)), columns=["a", "b"])
    suite = 'task = "kernel"\nrepeats = 1\nbudget = { candidates = 2 }'
    run = run_toml(suite, data=rows.assign(y=np.sin(3 * rows["a"]) + rows["b"]), label="y")
    for trial in run.trials.query("method != 'constant'").itertuples():
        arrays = run.arrays(trial.id)
        found = qb.predict(run, trial.method, rows.iloc[arrays["test_rows"]])
        np.testing.assert_allclose(found["prediction"], arrays["test_predicted"], atol=1e-9)
    new = pd.DataFrame({"a": [0.5, 7.0, 0.4], "b": [0.5, 0.5, -3.0]})
    assert "2 of 3 rows" in qb.predict(run, "zz-svm", new).attrs["notes"][0]
    assert qb.predict(run, "linear-all", new).attrs["clipped_rows"] == 0


NOISY_KERNEL = """
task = "kernel"
learners = ["krr"]
repeats = 1
noise = { depolarizing = 0.1 }
budget = { candidates = 1 }
[[methods]]
name = "mine"
feature_map = "OPENQASM 2.0; qreg q[1]; u3(x0, x1, 0.3) q[0]; u3(x1, 0.2, x0) q[0];"
"""
TWENTY_ROWS = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (20, 2)), columns=["a", "b"])


def test_a_noisy_openqasm_kernel_of_format_2_predicts_what_it_did():
    """Release 0.2.0 stored this run of `NOISY_KERNEL`, and put noise after each piece of a u3."""
    found = qb.predict(HERE / "format_2_noisy_kernel", "mine", TWENTY_ROWS[:3])["prediction"]
    assert found.tolist() == pytest.approx([-0.2880608981866757, -0.8623248581043377, 0.9858900882545136])


def test_a_noisy_openqasm_kernel_of_today_predicts_what_it_was_tested_on(run_toml):
    run = run_toml(NOISY_KERNEL, data=TWENTY_ROWS.assign(y=TWENTY_ROWS.sum(axis=1)), label="y")
    arrays = run.arrays(run.trials.query("method == 'mine'")["id"].item())
    found = qb.predict(run, "mine", TWENTY_ROWS.iloc[arrays["test_rows"]])
    np.testing.assert_allclose(found["prediction"], arrays["test_predicted"], atol=1e-9)
