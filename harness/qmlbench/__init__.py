"""A fair, fast benchmark harness for quantum machine learning."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from qmlbench.backends.program import Noise as Noise
    from qmlbench.backends.registry import get_backend as get_backend
    from qmlbench.circuits.circuit import Circuit as Circuit
    from qmlbench.errors import InputError as InputError

# Names load on first use, so that `qmlbench --help` does not wait for NumPy.
_HOMES = {
    "AnnealedKANClassifier": "models.kan.estimators",
    "AnnealedKANRegressor": "models.kan.estimators",
    "AnnealingSampler": "backends.samplers.native",
    "Circuit": "circuits.circuit",
    "HybridClassifier": "models.hybrid.classifier",
    "InputError": "errors",
    "Inputs": "tasks.protocol.method",
    "Method": "tasks.protocol.method",
    "Choice": "tasks.protocol.space",
    "LogRange": "tasks.protocol.space",
    "Noise": "backends.program",
    "QCPCA": "models.clustering.qcpca",
    "QuantumKernel": "models.kernels.quantum",
    "Run": "reporting.run",
    "TorchLayer": "integrations.torch_layer",
    "VariationalClassifier": "models.variational.classifier",
    "VariationalRegressor": "models.variational.regressor",
    "compare": "reporting.drift.compare",
    "fit_together": "models.variational.estimator",
    "get_backend": "backends.registry",
    "load": "reporting.run",
    "predict": "running.predict",
    "run": "running.study",
}
# Without PyTorch, `import *` and `help` must still work.
__all__ = sorted(name for name in _HOMES if name != "TorchLayer" or find_spec("torch"))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qmlbench' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"qmlbench.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
