import sys

import pytest

from qmlbench.backends import registry
from qmlbench.backends.conformance import BackendConformance
from qmlbench.backends.registry import backend_names, get_backend
from qmlbench.errors import InputError, UnavailableError

ENTRY_POINTS = """[qmlbench.backends]
little = little_backend:LittleBackend
needs-sdk = an_sdk_that_is_not_installed:Backend
numpy = little_backend:LittleBackend
"""
MODULE = """from qmlbench.backends.numpy_backend import NumpyBackend

class LittleBackend(NumpyBackend):
    name = "little"
"""


@pytest.fixture
def distribution(tmp_path, monkeypatch):
    record = tmp_path / "little_backend-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: little-backend\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(ENTRY_POINTS)
    (tmp_path / "little_backend.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    registry._table.cache_clear()
    yield
    sys.modules.pop("little_backend", None)
    registry._table.cache_clear()
    get_backend.cache_clear()


def test_another_package_adds_a_backend(distribution):
    assert "little" in backend_names()
    assert "little_backend" not in sys.modules  # listing imports nothing
    assert get_backend("little").name == "little"
    BackendConformance().test_amplitudes_of_every_gate_under_controls(get_backend("little"))


def test_it_cannot_replace_one_of_ours(distribution):
    assert get_backend("numpy").name == "numpy"


def test_one_that_cannot_be_imported_is_unavailable(distribution):
    with pytest.raises(UnavailableError, match="an_sdk_that_is_not_installed"):
        get_backend("needs-sdk")


def test_an_unknown_name_suggests_the_near_one():
    with pytest.raises(InputError, match=r"Unknown backend 'circ'\. Did you mean 'cirq'"):
        get_backend("circ")
