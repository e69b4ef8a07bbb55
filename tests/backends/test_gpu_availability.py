"""An install that sees a GPU but cannot use it is unavailable, so that its trials are skipped."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from qmlbench.backends import cudaq_runtime
from qmlbench.backends.cudaq_backend import CudaqBackend
from qmlbench.backends.gpu import gpu_model
from qmlbench.backends.numpy_backend import CupyBackend
from qmlbench.errors import UnavailableError


@pytest.fixture
def cudaq():
    try:
        module = cudaq_runtime.load_cudaq()
    except UnavailableError as error:
        pytest.skip(str(error))
    if module.num_available_gpus():
        pytest.skip("This machine has a GPU.")
    return module


def test_a_gpu_that_cudaq_counts_but_cannot_use(cudaq, monkeypatch):
    monkeypatch.setattr(cudaq, "num_available_gpus", lambda: 1)
    with pytest.raises(UnavailableError, match=r"found a GPU but cannot run on it \(RuntimeError: "):
        CudaqBackend("nvidia-fp64")


def test_the_probe_passes_on_a_target_that_works(cudaq):
    assert cudaq_runtime._probe_failure("qpp-cpu") is None


def test_double_precision_is_selected_by_its_option(cudaq, monkeypatch):
    selected = []
    monkeypatch.setattr(cudaq, "set_target", lambda name, **options: selected.append((name, options)))
    for target in ("nvidia-fp64", "nvidia-fp64", "nvidia"):
        with cudaq_runtime.running_on(target):
            pass
    assert selected == [("nvidia", {"option": "fp64"}), ("nvidia", {})]


def test_cupy_without_its_toolkit(monkeypatch):
    def compile_a_kernel(array):
        raise OSError("libnvrtc.so.13: cannot open shared object file")

    cupy = SimpleNamespace(zeros=np.zeros, asarray=np.asarray, asnumpy=np.asarray, abs=np.abs)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    assert CupyBackend().namespace is cupy
    cupy.abs = compile_a_kernel
    with pytest.raises(UnavailableError, match=r"libnvrtc.*cupy-cuda13x\[ctk\]"):
        CupyBackend()


def test_the_gpus_model_is_named_once(monkeypatch):
    listed = SimpleNamespace(stdout="NVIDIA H100 PCIe\nNVIDIA H100 PCIe\n")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: listed)
    assert gpu_model() == "NVIDIA H100 PCIe"


def test_no_driver_means_no_gpu(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gpu_model() is None
