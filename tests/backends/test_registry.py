import subprocess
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
    registry.backend_plug_ins.cache_clear()
    yield
    sys.modules.pop("little_backend", None)
    registry.backend_plug_ins.cache_clear()
    get_backend.cache_clear()


def test_another_package_adds_a_backend(distribution):
    assert "little" in backend_names()
    assert "little_backend" not in sys.modules  # listing imports nothing
    assert get_backend("little").name == "little"
    BackendConformance().test_amplitudes_of_every_gate_under_controls(get_backend("little"))


def test_it_cannot_replace_one_of_ours(distribution):
    assert get_backend("numpy").name == "numpy"


def test_one_that_cannot_be_imported_is_an_error_and_no_skip(distribution):
    with pytest.raises(InputError, match="No module named 'an_sdk_that_is_not_installed'") as raised:
        get_backend("needs-sdk")
    assert not isinstance(raised.value, UnavailableError)
    assert registry.why_backend_is_unavailable("needs-sdk") == str(raised.value)
    assert registry.installed(["little", "needs-sdk", "numpy"]) == ["little", "numpy"]


@pytest.mark.parametrize("name", backend_names())
def test_a_backend_is_listed_as_available_just_when_it_can_be_made(name):
    if registry.why_backend_is_unavailable(name):
        with pytest.raises(UnavailableError):
            get_backend(name)
    else:
        assert get_backend(name).name.partition(":")[0] == name.partition(":")[0]


def test_availability_is_known_without_loading_a_simulator_or_a_sampler():
    script = """
import sys
from qmlbench.backends import registry
from qmlbench.backends.samplers import registry as samplers
registry.gpu_model = lambda: None
reasons = [registry.why_backend_is_unavailable(name) for name in registry.backend_names()]
reasons += [samplers.why_sampler_is_unavailable(name) for name in samplers.sampler_names()]
print(sys.modules.keys() & {"cirq", "cudaq", "cupy", "dimod", "dwave.system", "numba"}
      | sys.modules.keys() & {"qiskit", "qiskit_aer", "pennylane", "pennylane_lightning", "qulacs"})
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_an_unknown_name_suggests_the_near_one():
    with pytest.raises(InputError, match=r"Unknown backend 'circ'\. Did you mean 'cirq'"):
        get_backend("circ")
