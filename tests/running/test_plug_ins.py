"""A plug-in that is broken stops a run, and one that has changed is never passed off as the same."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest

import qmlbench as qb
from qmlbench.backends import registry
from qmlbench.backends.samplers.registry import sampler_plug_ins

QUICK = {"workers": 0, "threads": 1, "report": False}
ENTRY_POINTS = """[qmlbench.backends]
acme = acme_plug:Backend
broken = acme_broken:Backend
lazy = acme_plug:Lazy
[qmlbench.samplers]
cracked = acme_broken:Sampler
"""
BACKEND = """from qmlbench.backends.numpy_backend import NumpyBackend

class Backend(NumpyBackend):
    name = "acme"

    def _compile(self, circuit, noise):
        from . import bridge
        return super()._compile(circuit, noise)

class Lazy(Backend):
    def __init__(self):
        from numpy import no_such_name
"""
BRIDGE = 'import importlib\nimport acme_sdk\nimportlib.import_module("acme_late")\n'
ANNEALING = 'task = "annealing"\ndatasets = [{ name = "moons" }]\n'
CLUSTERING = 'task = "clustering"\ndatasets = [{ name = "moons" }]\n'
KERNEL = 'task = "kernel"\ndatasets = [{ name = "moons" }]\n'


def forget():
    """As a new process would have."""
    for name in [name for name in sys.modules if name.startswith("acme_")]:
        del sys.modules[name]
    for cached in (registry.backend_plug_ins, sampler_plug_ins, registry.get_backend):
        cached.cache_clear()
    importlib.invalidate_caches()


def install(name, version, files=None, folder="site-packages", requires=""):
    """A package as pip leaves it. In any other folder than site-packages, its files are the user's."""
    for old in Path(folder).glob(f"{name}-*.dist-info"):
        shutil.rmtree(old)
    files = files or {f"{name}.py": ""}
    info = Path(folder, f"{name}-{version}.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}")
    (info / "RECORD").write_text("".join(f"{path},,\n" for path in files))
    for path, text in files.items():
        Path(folder, path).parent.mkdir(exist_ok=True)
        Path(folder, path).write_text(text)
    sys.path.append(str(Path(folder).resolve()))
    forget()
    return info


def install_plug_in(folder, version="1.0"):
    files = {"acme_plug/__init__.py": BACKEND, "acme_plug/bridge.py": BRIDGE}
    files["acme_broken.py"] = "from numpy import no_such_name\n"
    info = install("acme_plug", version, files, folder, "Requires-Dist: acme-driver>=1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)


@pytest.fixture
def sdks(workdir):
    for name in ("acme_sdk", "acme_late", "acme_driver"):
        install(name, "1.0")
    yield
    forget()


@pytest.mark.parametrize(
    ("suite", "options"),
    [
        (f'{KERNEL}backends = ["numpy", "broken"]', ()),
        (f'{KERNEL}check.backends = ["broken"]', ()),
        (f'{KERNEL}check.backends = ["lazy"]', ()),
        (KERNEL, ("--backend", "broken")),
        (f'{CLUSTERING}check.backends = ["broken"]', ()),
        ('task = "gradient"\ncost.backends = ["broken"]', ()),
        (f'{ANNEALING}backends = ["cracked"]', ()),
        (f'{ANNEALING}solvers.backends = ["cracked"]', ()),
        (ANNEALING, ("--backend", "cracked")),
    ],
)
def test_a_named_plug_in_that_cannot_be_imported_stops_the_run_before_it_starts(
    sdks, command, suite, options
):
    install_plug_in("site-packages")
    Path("suite.toml").write_text(suite)
    status, _, message = command("run", "suite.toml", "--out", "run", "--workers", 0, *options)
    assert status == 2
    assert "ImportError: cannot import name 'no_such_name' from 'numpy'" in message
    assert not Path("run").exists()


def test_one_that_is_unused_or_only_wanted_if_installed_changes_nothing(sdks, small_suite):
    install_plug_in("site-packages")
    run = qb.run(small_suite('check.if_installed = ["broken"]', repeats=1), **QUICK)
    assert {record.status for record in run.records} == {"ok"}
    assert not any("acme" in name for worker in run.workers.values() for name in worker.facts)


@pytest.mark.parametrize("folder", ["site-packages", "loose"])
def test_after_an_upgrade_behind_a_plug_in_every_trial_runs_again(sdks, small_suite, capsys, folder):
    install_plug_in(folder)
    suite = small_suite('backends = ["acme"]', repeats=1)
    old = qb.run(suite, out="old", **QUICK)
    shutil.copytree("old", "run")
    qb.run(suite, out="run", **QUICK)
    assert f"reused {len(old.records)} of" in capsys.readouterr().err
    upgraded = ("acme-driver", "acme-late", "acme-plug", "acme-sdk")
    for name in ("acme_driver", "acme_late", "acme_sdk"):
        install(name, "2.0")
    install_plug_in(folder, "2.0")
    new = qb.run(suite, out="run", **QUICK)
    messages = capsys.readouterr().err
    assert "reused 0 of" in messages
    assert f"from before a change to {', '.join(upgraded)}" in messages
    assert qb.compare(old, new).changes == [f"{name}: 1.0 -> 2.0" for name in upgraded]


def test_after_an_edit_to_a_loose_plug_in_every_trial_runs_again(sdks, small_suite, capsys):
    install_plug_in("loose")
    suite = small_suite('backends = ["acme"]', repeats=1)
    qb.run(suite, out="run", **QUICK)
    Path("loose/acme_plug/bridge.py").write_text(f"{BRIDGE}MENDED = True\n")
    forget()
    qb.run(suite, out="run", **QUICK)
    assert "from before a change to acme_plug.bridge" in capsys.readouterr().err


def test_a_plug_in_that_only_an_estimator_asks_for_is_recorded(sdks, small_suite):
    from sklearn.naive_bayes import GaussianNB

    class Mine(GaussianNB):
        def fit(self, features, labels):
            qb.get_backend("acme")
            return super().fit(features, labels)

    install_plug_in("site-packages")
    run = qb.run(small_suite(repeats=1), estimators=Mine, **QUICK)
    (record,) = (record for record in run.records if record.method == "Mine")
    assert run.workers[record.worker].packages["acme-sdk"] == "1.0"
