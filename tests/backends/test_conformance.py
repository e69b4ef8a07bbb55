import array_api_strict
import numpy as np
import pytest

from qmlbench.backends.conformance import BackendConformance
from qmlbench.backends.numpy_backend import NumpyBackend
from qmlbench.backends.registry import backend_names, get_backend
from qmlbench.errors import UnavailableError


class TestEveryBackend(BackendConformance):
    @pytest.fixture(params=[name for name in backend_names() if name != "cudaq:qpp-cpu"])  # same as cudaq
    def backend(self, request):
        try:
            return get_backend(request.param)
        except UnavailableError as error:
            pytest.skip(str(error))


class StrictDeviceBackend(NumpyBackend):
    """Stands in for CuPy: it allows only the array API standard, and refuses to mix with NumPy arrays."""

    namespace = array_api_strict
    block_amplitudes = 64

    def to_host(self, array):
        return np.from_dlpack(array)


class TestStrictArrayNamespace(BackendConformance):
    @pytest.fixture
    def backend(self):
        return StrictDeviceBackend()
