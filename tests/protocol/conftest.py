from itertools import count

import pytest

import qmlbench as qb


@pytest.fixture
def run_toml(workdir):
    """Run a suite given as TOML text, in this process unless told otherwise."""
    numbers = count()

    def run(text, **options):
        (workdir / "study.toml").write_text(text)
        return qb.run("study.toml", **{"out": f"run{next(numbers)}", "workers": 0, "report": False} | options)

    return run
