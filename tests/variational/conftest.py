import numpy as np
import pytest

from qmlbench.models.variational.graph import Graph
from qmlbench.models.variational.zoo import MODELS


@pytest.fixture(scope="session")
def network_of():
    def build(name, features, entangle=True, regression=False, **settings):
        model = MODELS[name]
        outputs = 1 if regression or model.scheme == "sign" else 2
        return model.network(Graph(features, outputs, entangle), settings, regression=regression)

    return build


@pytest.fixture(scope="session")
def two_blobs():
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2
    return rng.normal(0, 0.3, (80, 3)) + np.where(y[:, None], [1.5, 0.2, 1], [0.2, 1.5, 1]), y
