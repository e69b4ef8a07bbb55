import shutil
import time
from pathlib import Path

import pytest


@pytest.fixture
def unruly(workdir):
    shutil.copy(Path(__file__).with_name("unruly.py"), workdir)


@pytest.fixture
def numbers():
    """All that a run found, less its times and where it ran."""

    def of(run):
        return [
            (
                record.id,
                record.status,
                {name: value for name, value in record.metrics.items() if not name.endswith("_s")},
                record.fingerprints,
            )
            for record in run.records
        ]

    return of


@pytest.fixture
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (found := condition()):
            assert time.monotonic() < deadline, "it never came"
            time.sleep(0.05)
        return found

    return wait


@pytest.fixture
def gated_process(unruly, wait_for):
    """Close the gate. The result waits until a trial stands at it, and gives that trial's process."""
    import psutil

    Path("gate").touch()
    waiting = Path("waiting")
    return lambda: psutil.Process(int(wait_for(lambda: waiting.exists() and waiting.read_text())))
