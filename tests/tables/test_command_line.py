"""The options for tables, from the command line and a suite through to `predict`."""

import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import qmlbench as qb
from qmlbench.cli import app
from qmlbench.running.plan import make_plan
from qmlbench.running.request import Request

SUITE = (
    'task = "kernel"\nmethods = ["linear"]\nlearners = ["svm"]\nrepeats = 1\nbudget = { candidates = 2 }\n'
)
ROWS = np.arange(60)
TABLE = pd.DataFrame(
    {
        "x": ROWS % 2 + np.random.default_rng(0).uniform(0, 0.1, 60),
        "ward": ROWS // 2,
        "day": pd.date_range("2024-01-01", periods=60).strftime("%d.%m.%Y"),
        "kind": np.resize(["kočka", "kůň"], 60),
    }
)


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(folder, **options):
        (tmp_path / folder).mkdir(exist_ok=True)
        TABLE[:50].to_csv(f"{folder}/train.csv", index=False, **options)
        TABLE[50:].to_csv(f"{folder}/test.csv", index=False, **options)

    return save


def invoke(command):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_headerless_files_in_a_code_page_train_test_and_predict(save, tmp_path):
    save(".", header=False, sep=" ", encoding="cp1250")
    (tmp_path / "tiny.toml").write_text(SUITE + 'datasets = [{ name = "iris" }]')
    options = "--data train.csv --label last --group 2 --time 3 --test test.csv --encoding cp1250 --no-header"
    invoke(f"run tiny.toml {options} --out run --workers 0 --no-report")
    run = qb.load("run")
    assert run.manifest.command == f"qmlbench run tiny.toml {options}"
    assert run.manifest.datasets[0].feature_names == ("1",)
    assert set(run.trials["test_rows"].dropna()) == {10}
    predicted = invoke("predict run --method linear --data test.csv --no-header --encoding cp1250")
    assert [line.split(",")[0] for line in predicted.splitlines()[1:]] == TABLE["kind"][50:].tolist()


def test_a_test_file_is_found_beside_its_suite_and_its_folder_changes_no_trial(save, tmp_path):
    table = '[[datasets]]\nname = "train"\nfile = "train.csv"\ntest_file = "test.csv"\nlabel = "kind"\n'
    plans = []
    for folder in ("here", "there"):
        save(folder)
        (tmp_path / folder / "tiny.toml").write_text(SUITE + table)
        plans.append(make_plan(Request(suites=[f"{folder}/tiny.toml"])))
    assert [job.id for job in plans[0].jobs] == [job.id for job in plans[1].jobs]
    frames = make_plan(Request(suites=["here/tiny.toml"], data=TABLE[:50], test=TABLE[50:], label="kind"))
    assert frames.datasets[0].rows == 60
    assert frames.datasets[0].sha256 == plans[0].datasets[0].sha256
