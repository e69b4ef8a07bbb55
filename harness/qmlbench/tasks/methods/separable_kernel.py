"""An SVM on the separable kernel of Bowles, Ahmed and Schuld, which has no entanglement."""

from qmlbench.models.kernels.learners import SupportVectors
from qmlbench.models.kernels.machine import Kernel
from qmlbench.models.kernels.quantum import QuantumKernel
from qmlbench.models.kernels.separable import SeparableMap
from qmlbench.tasks.protocol import gram_search
from qmlbench.tasks.protocol.circuit_kernels import CIRCUIT_INPUTS, bandwidths, fidelity_kernel, on_device
from qmlbench.tasks.protocol.method import Setup, Tuning
from qmlbench.tasks.protocol.space import Settings, Space

_LAYERS = 3  # layers and bandwidth both set how fast the kernel falls, so only the bandwidth is searched


def _kernel(settings: Settings, setup: Setup) -> Kernel:
    encoding = SeparableMap(settings.get("layers", _LAYERS))
    return fidelity_kernel(QuantumKernel(encoding, bandwidth=settings["bandwidth"], **on_device(setup)))


def _space(tuning: Tuning) -> Space:
    return {"bandwidth": bandwidths(tuning, 1 / 16, 5.0), "C": gram_search.STRENGTHS["C"]}


METHOD = gram_search.kernel_method(
    _kernel,
    SupportVectors(),
    name="separable-kernel",
    description="an SVM on the fidelity of single qubits that each encode a feature several times",
    role="control",
    space=_space,
    inputs=CIRCUIT_INPUTS,
)
