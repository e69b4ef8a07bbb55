"""What `qmlbench init --ci` writes, and what its benchmarks measure."""

import json
import math
import runpy
import shlex
from pathlib import Path

import pytest

import qmlbench as qb
from qmlbench.backends.numpy_backend import ArrayProgram
from qmlbench.backends.spot_check import spot_check
from qmlbench.ci import origins
from qmlbench.errors import UnavailableError

FROM_GIT = {"url": "https://example.org/q.git", "vcs_info": {"vcs": "git", "commit_id": "abc123"}}
WHEEL = "qmlbench-1.0-py3-none-any.whl"


@pytest.fixture
def origin(git, monkeypatch):
    """What the installer noted of qmlbench, which a test may change."""
    noted = dict(FROM_GIT)
    monkeypatch.setattr(origins, "install_origin", lambda: noted)
    return noted


def requirement():
    return Path("qmlbench-ci/requirements.txt").read_text().splitlines()[-1]


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def asv_suite():
    return runpy.run_path("qmlbench-ci/benchmarks/suite.py")["Suite"]()


def test_asv_and_pytest_get_the_suite_s_own_trials(origin, command):
    name = Path("suite.toml").rename('it\'s a "suite" 100%.toml').name
    assert command("init", "--ci", name)[0] == 0
    suite = asv_suite()
    results = suite.setup_cache()
    trials = qb.run(name, workers=0, report=False).trials.query("backend == 'numpy'")
    assert suite.track_brier(results, "numpy") == pytest.approx(trials["brier"].mean())
    assert suite.track_error_rate(results, "numpy") == pytest.approx(1 - trials["accuracy"].mean())
    assert suite.track_circuits(results, "numpy") == trials["circuits"].sum()
    assert suite.track_backend_error(results, "numpy") == 1e-12  # its floor
    assert math.isnan(suite.track_circuits(results, "classical"))
    assert (
        list(runpy.run_path("qmlbench-ci/test_speed.py")["CASES"]) == suite.params == ["classical", "numpy"]
    )

    workflow = Path(".github/workflows/qmlbench.yml").read_text()
    (line,) = (line for line in workflow.splitlines() if "qmlbench run" in line)
    assert shlex.split(json.loads(line.partition("run: ")[2]))[2] == f"./{name}"


def test_a_wrong_backend_is_tracked_and_not_timed(origin, command, monkeypatch):
    command("init", "--ci", "suite.toml")
    suite, evolve = asv_suite(), ArrayProgram._evolve
    monkeypatch.setattr(ArrayProgram, "_evolve", lambda self, rows: evolve(self, rows + 1e-7))
    monkeypatch.setattr("qmlbench.tasks.trials.spot_check", spot_check.__wrapped__)  # past its cache
    results = suite.setup_cache()
    assert 1e-9 < suite.track_backend_error(results, "numpy") < 1e-6
    with pytest.raises(AssertionError, match="backend numpy is off by"):
        suite.time_suite(results, "numpy")
    results["numpy"][0].metrics["brier"] = math.nan
    with pytest.raises(ValueError, match="nan"):
        suite.track_brier(results, "numpy")


@pytest.mark.parametrize(
    ("error", "outcome"), [(UnavailableError, NotImplementedError), (KeyError, RuntimeError)]
)
def test_a_missing_backend_is_skipped_and_a_broken_one_fails(error, outcome, origin, command, monkeypatch):
    def refuse(*_):
        raise error("no simulator")

    command("init", "--ci", "suite.toml")
    suite = asv_suite()
    monkeypatch.setattr(ArrayProgram, "_evolve", refuse)
    results = suite.setup_cache()
    assert suite.track_brier(results, "classical") > 0
    with pytest.raises(outcome, match="no simulator"):
        suite.setup(results, "numpy")
        suite.track_brier(results, "numpy")


@pytest.mark.parametrize("taken", [".github/workflows/qmlbench.yml", "qmlbench-ci/asv.conf.json"])
def test_nothing_is_overwritten(taken, origin, command):
    Path(taken).parent.mkdir(parents=True)
    Path(taken).write_text("mine")
    before = files()
    status, _, errors = command("init", "--ci", "suite.toml")
    assert (status, files()) == (2, before)
    assert taken in errors


def test_qmlbench_comes_from_its_commit_and_a_bundled_suite_is_copied(origin, command):
    assert command("init", "--ci", "annealing")[0] == 0
    assert requirement() == "qmlbench @ git+https://example.org/q.git@abc123"
    assert Path("qmlbench-ci/annealing.toml").exists()
    assert json.loads(Path("qmlbench-ci/asv.conf.json").read_text())["build_command"] == []


def test_a_download_is_pinned_to_its_hash(origin):
    origin.clear()
    origin |= {"url": f"https://example.org/{WHEEL}", "archive_info": {"hashes": {"sha256": "12ab"}}}
    assert origins.qmlbench_source() == f"qmlbench @ https://example.org/{WHEEL}#sha256=12ab"


def test_a_local_wheel_is_committed_although_the_project_ignores_wheels(origin, git, command):
    wheel = Path("my downloads", WHEEL).absolute()
    origin.clear()
    assert "did not note where" in command("init", "--ci", "suite.toml")[2]
    origin |= {"url": wheel.as_uri(), "archive_info": {}}
    assert "which is gone" in command("init", "--ci", "suite.toml")[2]
    wheel.parent.mkdir()
    wheel.write_bytes(b"wheel")
    Path(".gitignore").write_text("*.whl\n")
    assert command("init", "--ci", "suite.toml")[0] == 0
    assert Path(requirement()).read_bytes() == b"wheel"
    git("add", "--all")
    assert git("ls-files", "*.whl") == f"qmlbench-ci/{WHEEL}"


def test_bad_input_writes_nothing(origin, command, monkeypatch, tmp_path_factory):
    outside = tmp_path_factory.mktemp("elsewhere") / "suite.toml"
    outside.write_text(Path("suite.toml").read_text())
    Path("typo.toml").write_text(outside.read_text().replace("numpy", "nunpy"))
    Path("folder").mkdir()
    before = files()
    for suite, words in {"absent.toml": "no suite file", outside: "outside", "typo.toml": "nunpy"}.items():
        assert words in command("init", "--ci", suite)[2]
    assert "not both" in command("init", "--ci", "suite.toml", "typo.toml")[2]
    assert files() == before
    monkeypatch.chdir("folder")
    assert "top of a repository" in command("init", "--ci", "kernel")[2]


def test_a_suite_on_a_device_is_refused(origin, command):
    pytest.importorskip("qiskit_ibm_runtime")
    Path("suite.toml").write_text(
        Path("suite.toml").read_text().replace("numpy", "ibm:fake_manila") + "shots = 10"
    )
    assert "is a device" in command("init", "--ci", "suite.toml")[2]


@pytest.mark.parametrize(
    ("remote", "link"),
    [
        ("git@example.org:acme/sim.git", "https://example.org/acme/sim/commit/"),
        ("ssh://git@example.org:22/acme/sim", "https://example.org/acme/sim/commit/"),
        ("https://ada:secret@example.org:8443/acme/sim.git", "https://example.org:8443/acme/sim/commit/"),
        ("/srv/sim.git", "#"),
    ],
)
def test_links_to_commits(remote, link, git):
    git("remote", "add", "origin", remote)
    assert origins.web_links(Path.cwd())["show_commit_url"] == link
