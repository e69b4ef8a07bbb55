"""Every backend that a run uses is checked on its own circuits, and only a wrong one is blamed."""

from pathlib import Path

import pytest
from sklearn.svm import SVC

import qmlbench as qb
from qmlbench.backends import registry
from qmlbench.backends.ledger import CircuitUse
from qmlbench.backends.numpy_backend import NumpyBackend
from qmlbench.backends.program import Noise
from qmlbench.backends.spot_check import spot_check
from qmlbench.circuits.circuit import Circuit, Gate, as_one_gate
from qmlbench.reporting.pages.agreement import FAILS, agreement

SUITE = """task = "kernel"
repeats = 1
methods = ["zz"]
learners = ["krr"]
datasets = [{ name = "moons", options = { rows = 20 } }]
split = { test_rows = 10 }
budget = { candidates = 1 }
"""


class Faulty(NumpyBackend):
    """Each row's angles are too large, by one part in a million."""

    name = "faulty"

    def _compile(self, circuit, noise):
        program = super()._compile(circuit, noise)
        program.checked_rows = lambda rows, usual=program.checked_rows: usual(rows) * (1 + 1e-6)
        return program


@pytest.fixture(autouse=True)
def faulty(monkeypatch, workdir):
    monkeypatch.setattr(registry, "Faulty", Faulty, raising=False)
    monkeypatch.setitem(registry._BUILT_IN, "faulty", ("qmlbench.backends.registry:Faulty", ()))
    yield
    registry.get_backend.cache_clear()


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        ('backends = ["faulty", "numpy"]\ncheck = { backends = ["numpy", "faulty"] }', {}),
        ('backends = ["numpy", "faulty"]', {}),
        ("noise = { depolarizing = 0.01 }\nshots = 10", {"backends": "faulty"}),
        ("", {"quantum": SVC(kernel=qb.QuantumKernel("iqp", backend="faulty"))}),
    ],
    ids=["first", "second", "by option", "inside an estimator"],
)
def test_a_wrong_backend_fails_the_run_by_name(keys, options):
    Path("suite.toml").write_text(SUITE + keys)
    run = qb.run("suite.toml", workers=0, report=False, **options)
    table = agreement(run)
    assert set(table.loc[table["result"] == FAILS, "backend"]) == {"faulty"}
    assert run.failures and all("faulty" in failure for failure in run.failures)


def test_a_long_circuit_is_not_cut_within_a_gate():
    pieces = as_one_gate([Gate("h", (0,)), Gate("x", (0,)), Gate("x", (5,), controls=(0,))])
    circuit = Circuit(qubits=6, gates=(*as_one_gate([Gate("h", (0,))] * 7) * 50, *pieces))
    assert spot_check(CircuitUse(circuit, "native", Noise(depolarizing=0.01))).passed
