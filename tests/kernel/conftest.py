from itertools import count

import pytest
from threadpoolctl import threadpool_limits

import qmlbench as qb

_DEFAULTS = {
    "datasets": '[{ name = "moons", options = { rows = 60 } }]',
    "methods": '["zz", "rbf"]',
    "learners": '["krr"]',
    "repeats": 1,
    "split": '{ design = "resampled" }',
    "budget": "{ candidates = 4 }",
}


@pytest.fixture(autouse=True)
def one_blas_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def study(tmp_path):
    """Runs a small kernel suite. Keywords are its keys, as TOML values, and `options` go to `qb.run`."""
    numbers = count()

    def run(options=None, **keys):
        lines = ['task = "kernel"', *(f"{key} = {value}" for key, value in (_DEFAULTS | keys).items())]
        (tmp_path / "study.toml").write_text("\n".join(lines))
        settings = {"out": tmp_path / f"run{next(numbers)}", "workers": 0, "report": False}
        return qb.run(tmp_path / "study.toml", **settings | (options or {}))

    return run
