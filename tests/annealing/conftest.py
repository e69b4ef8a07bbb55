from math import comb

import numpy as np
import pytest


@pytest.fixture(scope="session")
def bezier_network():
    """The network's definition, written out with no code of the package."""

    def forward(shape, degrees, points, inputs):
        degrees, points, layer = iter(degrees), iter(points), list(inputs.T)
        for width in shape[1:]:
            nodes = [np.zeros(len(inputs)) for _ in range(width)]
            for node in nodes:
                for t in layer:
                    n = next(degrees)
                    node += sum(comb(n, i) * (1 - t) ** (n - i) * t**i * next(points) for i in range(n + 1))
            layer = nodes
        return np.column_stack(layer)

    return forward


@pytest.fixture(scope="session")
def objective_of():
    from qmlbench.models.kan.expansion import Expansion
    from qmlbench.models.kan.moments import Moments
    from qmlbench.models.kan.objective import Objective

    def build(network, inputs, targets):
        expansion = Expansion.of(network)
        moments = Moments(expansion.inputs, network.shape[0], network.shape[-1])
        moments.add(inputs, targets)
        return Objective(expansion, moments.means())

    return build


@pytest.fixture
def no_dwave_account(monkeypatch, tmp_path):
    """An empty configuration, and a failure if anything goes on to build a cloud client."""
    from dwave.cloud import Client

    (tmp_path / "dwave.conf").write_text("[defaults]\n")
    monkeypatch.setenv("DWAVE_CONFIG_FILE", str(tmp_path / "dwave.conf"))
    for name in ("DWAVE_API_TOKEN", "DWAVE_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(Client, "from_config", lambda *_, **__: pytest.fail("a cloud client was built"))
