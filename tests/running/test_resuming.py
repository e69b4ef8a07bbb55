"""A resumed run reuses only trials that would come out the same, and says how many."""

import importlib
import json
import shutil
import sys
from pathlib import Path

import pytest

import qmlbench as qb
from qmlbench.records import store
from qmlbench.running import packages

QUICK = {"workers": 0, "threads": 1, "report": False}
MODEL = """
import importlib
from sklearn.linear_model import LogisticRegression
from . import eager

class Model(LogisticRegression):
    def fit(self, X, y):
        from study_code.lazy import SCALE
        self.C = eager.SCALE * SCALE * importlib.import_module("study_" + "extra").SCALE
        return super().fit(X, y)
"""
HELPERS = {"study_code.eager": "study_code/eager.py", "study_code.lazy": "study_code/lazy.py"}
HELPERS["study_extra"] = "study_extra.py"


def forget_modules():
    """As a new process would have."""
    for name in [name for name in sys.modules if name.startswith("study_")]:
        del sys.modules[name]


@pytest.fixture
def own(small_suite):
    """A suite with an estimator that imports helpers at the top, inside `fit`, and by a computed name."""
    Path("study_code").mkdir()
    Path("study_code/__init__.py").touch()
    Path("study_code/model.py").write_text(MODEL)
    for path in HELPERS.values():
        Path(path).write_text("SCALE = 1.0\n")
    yield small_suite('estimators = [{ name = "mine", path = "study_code.model:Model" }]', repeats=1)
    forget_modules()


@pytest.fixture
def check(own, command):
    """Run into one folder, against the baseline that was accepted from it."""
    arguments = ("run", own, "--out", "run", "--workers", 0, "--no-report")
    assert command(*arguments)[0] == command("accept", "run", "base")[0] == 0
    return lambda: command(*arguments, "--baseline", "base")


@pytest.mark.parametrize("helper", HELPERS)
def test_broken_code_is_drift_and_not_a_reused_result(helper, check):
    before = Path("run/trials.jsonl").read_text()
    Path(HELPERS[helper]).write_text("SCALE = 0.00001\n")
    forget_modules()
    status, output, messages = check()
    assert status == 1
    assert "Drift: " in output
    assert f"module {helper}: " in output
    assert "reused 0 of" in messages
    assert f"from before a change to {helper}" in messages
    assert Path("run/superseded.jsonl").read_text() == before
    assert len(qb.load("run").records) == qb.load("run").manifest.planned_trials


def test_a_run_is_never_compared_with_itself(own, check, command):
    for status, output, message in (
        check(),
        command("run", own, "--out", "run", "--baseline", "./run"),
        command("compare", "run", Path("run").resolve()),
    ):
        assert (status, output) == (2, "")
        assert "never compared with itself" in message
    assert "copies of one run" in command("compare", "base", "run")[1]
    assert "is a baseline" in command("run", own, "--out", "base")[2]


def test_a_worker_records_the_same_code_and_packages_as_this_process(own):
    here, there = (qb.run(own, **QUICK | {"workers": workers}) for workers in (0, 1))
    for run in (here, there):
        environment = run.workers[next(r.worker for r in run.records if r.method == "mine")]
        assert set(environment.sources) == {"study_code", "study_code.model", *HELPERS}
        assert environment.packages["joblib"] == importlib.import_module("joblib").__version__
    assert qb.compare(here, there).changes == []


def test_code_that_this_process_loaded_before_an_edit_is_not_passed_off_as_new(own):
    qb.run(own, **QUICK)
    Path("study_code/eager.py").write_text("SCALE = 0.00001\n")
    with pytest.raises(qb.InputError, match=r"'study_code\.eager' has been edited since"):
        qb.run(own, **QUICK)
    importlib.reload(sys.modules["study_code.eager"])
    assert not qb.run(own, **QUICK).failures


def install(version, code="", origin=None):
    """A package as pip leaves it, in a site-packages of the working folder."""
    shutil.rmtree("site-packages", ignore_errors=True)
    info = Path(f"site-packages/study_sdk-{version}.dist-info")
    info.mkdir(parents=True)
    Path("site-packages/study_sdk.py").write_text(code)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: Study_SDK\nVersion: {version}\n")
    (info / "RECORD").write_text(f"study_sdk.py,sha256={len(code)},0\n")
    if origin:
        (info / "direct_url.json").write_text(json.dumps(origin))
    sys.path.append(str(info.parent.resolve()))
    importlib.invalidate_caches()


def test_an_upgrade_of_a_package_that_the_code_imports_is_named(own):
    Path("study_code/lazy.py").write_text("import study_sdk\nSCALE = 1.0\n")
    install("1.0")
    old = qb.run(own, out="old", **QUICK)
    install("2.0")
    assert qb.compare(old, qb.run(own, **QUICK)).changes == ["study-sdk: 1.0 -> 2.0"]
    with pytest.raises(qb.InputError, match=r"study-sdk was '1\.0', now '2\.0'"):
        qb.run(own, out="old", **QUICK)


def test_a_notebook_s_class_records_the_modules_and_packages_that_it_uses(own, small_suite):
    install("1.0")
    sys.path.append(str(Path.cwd()))
    cell = (
        "import study_sdk, study_extra\n"
        "from sklearn.linear_model import LogisticRegression\n"
        "class Mine(LogisticRegression):\n"
        "    def fit(self, X, y):\n"
        "        from study_code.lazy import SCALE\n"
        "        self.C = SCALE * study_extra.SCALE * bool(study_sdk)\n"
        "        return super().fit(X, y)\n"
    )
    exec(cell, notebook := {"__name__": "__main__"})
    run = qb.run(small_suite(repeats=1), estimators=[notebook["Mine"]], **QUICK)
    assert not run.failures
    assert set(run.manifest.environment.sources) == {"study_extra", "study_code", "study_code.lazy"}
    assert run.manifest.environment.packages["study-sdk"] == "1.0"


def test_a_package_rebuilt_from_a_folder_gets_another_version(workdir):
    versions = set()
    for code in ("", "FIXED = True"):
        install("1.0", code, origin={"url": "file:///sdk", "dir_info": {}})
        versions.add(packages.package_versions(["study_sdk"])["study-sdk"])
    assert len(versions) == 2


def test_resuming_retries_errors_skips_and_damaged_arrays(small_suite, numbers, capsys):
    suite = small_suite()
    whole = qb.run(suite, out="run", **QUICK)
    with_arrays = [record for record in whole.records if record.arrays]
    lost, cut, flipped = (store.array_path(whole.path, record.id) for record in with_arrays[:3])
    lost.unlink()
    cut.write_bytes(cut.read_bytes()[:-30])
    flipped.write_bytes(flipped.read_bytes().replace(b"descr", b"DESCR", 1))
    lines = [json.loads(line) for line in Path("run/trials.jsonl").read_text().splitlines()]
    lines[-1]["status"], lines[-2]["status"] = "error", "skipped"
    Path("run/trials.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    capsys.readouterr()
    resumed = qb.run(suite, out="run", **QUICK)
    assert (
        f"Resuming: reused {len(lines) - 5} of {len(lines)} trials. "
        "Running again: 3 with damaged arrays, 1 that had been skipped, 1 that failed."
    ) in capsys.readouterr().err
    assert numbers(resumed) == numbers(whole)
    assert all(sorted(resumed.arrays(record.id)) == list(record.arrays) for record in resumed.records)
    assert resumed.is_copy_of(whole)
