import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws constants from whichever of our modules are loaded, which depends on test order.
providers._get_local_constants = providers.Constants


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working folder, with the import path restored afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


@pytest.fixture(scope="session")
def loss_and_gradient():
    """A network's mean loss over some examples and its gradient, exactly as a training step finds them."""
    from qmlbench.models.variational.kernels.adam import GRADIENT
    from qmlbench.models.variational.training import Fit, train

    def take_step(engine, weights, table, examples):
        fit = Fit(
            engine, table, weights, lambda _: examples[None], batch_size=len(examples), max_steps=1, rate=0
        )
        train([fit])
        return float(fit.losses[0]), fit.state[GRADIENT]

    return take_step


@pytest.fixture
def small_suite(workdir):
    """Write a quick kernel suite, with any further TOML, and return its path."""

    def write(extra="", *, name="small", repeats=3):
        Path(f"{name}.toml").write_text(
            f'task = "kernel"\nrepeats = {repeats}\nmethods = ["zz", "separable", "rbf"]\n'
            f'learners = ["krr"]\ndatasets = [{{ name = "moons", options = {{ rows = 60 }} }}]\n{extra}'
        )
        return f"{name}.toml"

    return write


@pytest.fixture
def command(workdir, monkeypatch, capsys):
    """Call the command line in this process: (exit status, stdout, stderr)."""
    from qmlbench.cli import main

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["qmlbench", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return (ended.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def spawn(workdir):
    """Start `python -m ...` in a process group of its own, which ends with the test."""
    started = []

    def start(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        line = [sys.executable, "-m", *map(str, arguments)]
        started.append(subprocess.Popen(line, start_new_session=True, **options))
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
