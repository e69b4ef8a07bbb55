"""A baseline gets committed and a report gets sent, so neither tells of a user's rows or folders."""

import re
import shlex
from base64 import b64decode
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest

import qmlbench as qb
from qmlbench.backends.program import Program
from qmlbench.records import store
from qmlbench.records.fingerprint import fingerprint
from qmlbench.records.folders import command_without_folders, settings_without_folders, text_without_folders
from qmlbench.reporting.drift.baseline import accept_baseline
from qmlbench.reporting.pages.blocks import Figure
from qmlbench.reporting.pages.document import run_document
from qmlbench.reporting.pages.output import _Parts

SECRETS = ("Oncology", "Cardiology", "relapsed", "recovered", "ward seven", "Z4711")
SUITES = {
    "kernel": 'methods = ["zz", "rbf"]\nlearners = ["krr"]\nbudget.candidates = 2',
    "gradient": "budget = { candidates = 1, circuits = 3000 }\ntraining.mlp_steps = 5",
    "annealing": 'train.methods = ["annealed", "adam"]\nmax_steps = 20\n'
    "grids = { sweeps = [4], adam = [0.1] }",
    "clustering": 'methods = ["qc-pca", "k-means"]\nbudget.candidates = 1',
}
FUSSY = """
from sklearn.svm import SVC
class Fussy(SVC):
    def fit(self, X, y):
        raise ValueError(f"cannot use the cell Z4711 in {__file__}, nor the row {X[0].tolist()}")
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Every task on a private table: the folder, the full run and its baseline."""
    folder = tmp_path_factory.mktemp("study") / "ward seven"
    folder.mkdir()
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    table["unit"] = rng.choice(["Oncology", "Cardiology"], 60)
    table["y"] = np.where(table["a"] > 0, "relapsed", "recovered")
    table.to_csv(folder / "patients.csv", index=False)
    (folder / "fussy_model.py").write_text(FUSSY)
    for task, settings in SUITES.items():
        (folder / f"{task}.toml").write_text(f'task = "{task}"\nrepeats = 2\n{settings}')
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        run = run_on_table(folder, "run", *SUITES)
        yield folder, run, accept_baseline(run, folder / "baseline")


def run_on_table(folder, out, *tasks, table="patients.csv", **more):
    suites = [folder / f"{task}.toml" for task in tasks]
    return qb.run(*suites, data=folder / table, label="y", out=folder / out, workers=0, report=False, **more)


def test_a_baseline_holds_no_rows_labels_predictions_or_models(study):
    folder, run, baseline = study
    assert {record.status for record in run.records} == {"ok"}
    assert any("preparation" in name for record in run.records for name in record.arrays)
    kept = {name for record in baseline.records for name in baseline.arrays(record.id)}
    assert kept <= {"curve_s", "curve_loss", "curve_circuits", "accuracy_by_iteration", "read_energies"}
    text = "".join(path.read_text() for path in baseline.path.rglob("*.json*"))
    assert [secret for secret in (*SECRETS, folder.parent.name) if secret in text] == []
    with pytest.raises(qb.InputError, match="holds no model"):
        qb.predict(baseline.path, "zz", folder / "patients.csv")


def test_a_baseline_keeps_the_verdicts_and_can_be_reported(study, tmp_path):
    _, run, baseline = study
    assert len(run.verdicts) > 3
    pd.testing.assert_frame_equal(baseline.verdicts, run.verdicts, check_dtype=False, check_exact=True)
    page = qb.load(baseline.path).write_report(tmp_path).read_text()
    assert [secret for secret in SECRETS if secret in page] == []


def test_such_a_baseline_still_catches_a_small_fault(study, monkeypatch):
    folder, _, baseline = study
    assert qb.compare(baseline, run_on_table(folder, "same", *SUITES)).alerts == []
    checked_rows = Program.checked_rows
    monkeypatch.setattr(Program, "checked_rows", lambda *given: checked_rows(*given) * (1 + 1e-6))
    alerts = qb.compare(baseline, run_on_table(folder, "nudged", "kernel"), partial=True).alerts
    assert ("gram", "zz") in {(alert.quantity, alert.place.method) for alert in alerts}


def test_the_sums_of_a_private_array_cannot_be_checked_against_a_guess(study):
    _, _, baseline = study
    assert {item.keyed for record in baseline.records for item in record.fingerprints.values()} == {True}
    labels = np.arange(20) % 2
    assert len({fingerprint(labels, key).probes for key in (b"", b"one", b"one", b"other")}) == 3


def all_text(folder):
    """Of every file, with what a page holds as addresses of data."""
    text = "".join(path.read_text() for path in Path(folder).rglob("*") if path.is_file())
    return unquote(re.sub(r"svg\+xml;base64,([\w+/=]+)", lambda found: b64decode(found[1]).decode(), text))


def test_no_page_or_file_for_a_paper_quotes_the_table(study, command):
    folder, _, _ = study
    rng = np.random.default_rng(1)
    rows = [f"{a},{b},{'Zyx-ill' if a > 0 else 'Zyx-well'}" for a, b in rng.normal(size=(60, 2))]
    # With two features a boundary is drawn, and the title line is skipped.
    (folder / "marked.csv").write_text("\n".join(["Zyx-title", "", "Zyx-age,Zyx-dose,y", *rows]))
    sound = run_on_table(folder, "sound", "kernel", table="marked.csv")
    run = run_on_table(folder, "marked", "kernel", table="marked.csv", estimators="fussy_model:Fussy")
    quoted = re.search(r"row \[(-?[\d.]{8})", run.failures[0])[1]
    assert "Zyx-title" in (run.path / store.MANIFEST).read_text()
    assert any("boundary_points" in record.arrays for record in run.records)
    assert command("report", run.path, "--out", "out", "--paper", "svg")[0] == 0
    assert command("report", sound.path, run.path, "--out", "out")[0] == 0
    shown = all_text("out") + run._repr_html_()
    shown += command("compare", sound.path, run.path, "--format", "markdown")[1]
    assert [marker for marker in ("zyx", "z4711", quoted) if marker in shown.lower()] == []
    assert not [path for path in Path("out").rglob("*.svg") if re.search("gram|boundary", path.name)]
    page = Path("out/report.html").read_text()
    assert "ValueError" in page
    assert "trials.jsonl has the message of each error" in page

    status, _, message = command("accept", run.path, "base")
    assert (status, Path("base").exists()) == (2, False)
    assert "2 checks failed" in message


def test_no_task_s_figures_are_drawn_from_a_table_s_rows(study, monkeypatch):
    """Whatever they are called, the same figures are there when the arrays of rows are gone."""
    _, run, _ = study
    read_arrays, per_step = store.read_arrays, r"curve_|round_|accuracy_by_iteration|read_energies|test_"

    def figures():
        named = _Parts(run_document(qb.load(run.path))).named
        return [name for name, block in named if isinstance(block, Figure)]

    def without_rows(*given, **options):
        return {
            name: kept for name, kept in read_arrays(*given, **options).items() if re.match(per_step, name)
        }

    drawn = figures()
    monkeypatch.setattr(store, "read_arrays", without_rows)
    assert drawn == figures()
    assert any("loss-curves" in name for name in drawn)


def test_no_report_names_a_folder(study, command):
    folder, run, baseline = study
    suite = qb.load(run_on_table(folder, "one", "kernel", estimators="fussy_model:Fussy").path)
    assert str(folder / "patients.csv") in shlex.split(suite.manifest.command)
    command("report", suite.path, "--out", "out")
    command("report", run.path, suite.path, "--out", "out")
    texts = [
        Path("out", name).read_text() for name in ("report.html", "report.md", "trends.html", "trends.md")
    ]
    texts += [command("export", suite.path)[1]]
    texts += [
        command("compare", baseline.path, run.path, "--format", kind)[1] for kind in ("markdown", "junit")
    ]
    assert "qmlbench run kernel.toml --data patients.csv" in texts[0]
    assert not any("ward seven" in text or folder.parent.name in text for text in texts)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("No such file: '/home/ada/my study/w.npy'", "No such file: 'w.npy'"),
        (r"No such file: 'C:\\Users\\ada\\w.npy'", "No such file: 'w.npy'"),
        ("cannot open 'secret/w.npy'", "cannot open 'w.npy'"),
        ("cannot import X (/home/ada/my study/m.py)", "cannot import X (m.py)"),
        (r"cannot read C:\Users\ada\w.npy, sorry", "cannot read w.npy, sorry"),
        ("not writable: /home/ada", "not writable: <folder>"),
        ("see https://example.org/a/b.html", None),
        ("unknown suite 'published/iris' in kernel/score, pi / 2 and/or 1/2", None),
    ],
)
def test_paths_in_messages_lose_their_folders(text, shown):
    assert text_without_folders(text) == (shown or text)


def test_commands_and_settings_lose_their_folders():
    command = "qmlbench run published /a/s.toml b/suites --data 'c d/t.csv' --test ../u.csv --label x/y"
    shown = command_without_folders(command, ["published/iris", "s"])
    assert shown == "qmlbench run published s.toml . --data t.csv --test u.csv --label x/y"
    qasm = "// a comment\nOPENQASM 3;"
    settings = {"datasets": [{"file": "a/t.csv", "test_file": "/b/u.csv"}], "cache": "/c/d", "map": qasm}
    assert settings_without_folders(settings) == {
        "datasets": [{"file": "t.csv", "test_file": "u.csv"}],
        "cache": "<folder>",
        "map": qasm,
    }


def test_no_baseline_keeps_per_row_arrays_and_a_long_one_is_compressed(stored, tmp_path, monkeypatch):
    monkeypatch.setattr("qmlbench.reporting.drift.baseline._LARGEST_PLAIN_TRIALS", 10)
    run = stored({"arrays": {"test_predicted": [0, 1], "gram": [1.0]}, "sampled": ["test_predicted"]})
    for _ in range(2):
        baseline = accept_baseline(run, tmp_path / "baseline")
    assert (baseline.path / store.PACKED_TRIALS).exists()
    assert (baseline.records, list(baseline.arrays("t0"))) == (run.records, ["gram"])
    assert qb.compare(baseline, run).notes == []
