import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qmlbench as qb

SUITE = 'task = "kernel"\nmethods = ["ry-cnot", "rbf"]\nlearners = ["krr"]\nbudget = { candidates = 4 }\n'
QUICK = {"workers": 0, "threads": 1, "report": False, "out": "run"}


def table(rows, seed, numeric=False):
    features = np.random.default_rng(seed).normal(size=(rows, 2))
    label = features.sum(axis=1) if numeric else np.where(features[:, 0] > 0, "well", "ill")
    return pd.DataFrame(features, columns=["a", "b"]).assign(y=label)


@pytest.mark.parametrize(("numeric", "fixed"), [(False, False), (True, False), (False, True)])
def test_exported_predictions_are_the_users_rows_and_give_the_trials_scores(command, numeric, fixed):
    Path("s.toml").write_text(SUITE)
    data, test = table(60, 0, numeric), table(25, 1) if fixed else None
    run = qb.run("s.toml", data=data, test=test, label="y", repeats=5, **QUICK)
    status, output, _ = command("export", "run", "--predictions")
    rows, tested = pd.read_csv(io.StringIO(output)), test if fixed else data
    assert status == 0 and len(rows) == len(run.predictions) == run.trials["test_rows"].sum()
    assert set(rows["row"]) == set(range(len(tested)))
    assert rows["label"].tolist() == pytest.approx(tested["y"][rows["row"]].tolist())
    if numeric:
        found = ((rows["label"] - rows["prediction"]) ** 2).groupby(
            [rows["method"], rows["seed"]]
        ).mean() ** 0.5
    else:
        found = (rows["label"] == rows["prediction"]).groupby([rows["method"], rows["seed"]]).mean()
        assert (rows["probability_ill"] + rows["probability_well"]).tolist() == pytest.approx([1] * len(rows))
    recorded = run.trials.set_index(["method", "seed"])["rmse" if numeric else "accuracy"]
    assert found.to_dict() == pytest.approx(recorded.to_dict())


def test_datasets_share_one_header_and_a_baseline_keeps_verdicts_but_no_predictions(command):
    Path("s.toml").write_text(SUITE + 'datasets = [{ name = "iris" }, { name = "wine" }]')
    run = qb.run("s.toml", repeats=2, metric="f1", **QUICK)
    rows = pd.read_csv(io.StringIO(command("export", "run", "--predictions")[1]))
    assert len(rows) == run.trials["test_rows"].sum()
    assert rows["probability_setosa"].notna().tolist() == (rows["dataset"] == "iris").tolist()
    assert set(run.verdicts["metric"]) == {"f1"} and "--metric f1" in run.manifest.command
    command("accept", "run", "base")
    assert command("export", "base", "--verdicts") == command("export", "run", "--verdicts")
    status, _, message = command("export", "base", "--predictions")
    assert status == 2 and "Export the whole run" in message
