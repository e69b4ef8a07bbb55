import pytest
from sklearn.datasets import make_blobs
from sklearn.preprocessing import scale

from qmlbench import get_backend
from qmlbench.errors import UnavailableError


@pytest.fixture(scope="session")
def source_blobs():
    """The 120 x 6 rows of Liu, Wang and Chen, at a chosen spread, and their classes."""

    def make(spread):
        rows, classes = make_blobs(120, 6, centers=3, cluster_std=spread, random_state=100)
        return scale(rows), classes

    return make


@pytest.fixture(params=["native", "numpy", "cirq", "cudaq"])
def backend(request):
    try:
        get_backend(request.param)
    except UnavailableError as error:
        pytest.skip(str(error))
    return request.param
