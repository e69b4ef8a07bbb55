import subprocess
import sys
from pathlib import Path

import pytest

SUITE = """task = "kernel"
repeats = 1
methods = ["zz"]
learners = ["krr"]
backends = ["numpy"]
datasets = [{ name = "moons", options = { rows = 40 } }]
budget = { candidates = 2 }
"""


@pytest.fixture
def git(workdir, monkeypatch):
    """Runs Git in a new repository, which holds a small suite.toml and has no commit yet."""
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Ada")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "ada@example.org")

    def git(*arguments):
        return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout.strip()

    git("init", "--initial-branch", "main")
    Path("suite.toml").write_text(SUITE)
    yield git
    sys.modules.pop("own_model", None)
