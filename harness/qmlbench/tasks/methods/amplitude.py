"""An SVM on the fidelity of amplitude-encoded rows. A constant entry keeps each row's sign and length."""

from qmlbench.models.kernels.amplitude import AmplitudeMap
from qmlbench.models.kernels.learners import SupportVectors
from qmlbench.models.kernels.machine import Kernel
from qmlbench.models.kernels.quantum import QuantumKernel
from qmlbench.tasks.protocol import gram_search
from qmlbench.tasks.protocol.circuit_kernels import CIRCUIT_INPUTS, bandwidths, fidelity_kernel, on_device
from qmlbench.tasks.protocol.method import Control, Setup, Tuning
from qmlbench.tasks.protocol.space import Choice, Settings, Space

_MOST_COPIES = 3
_MOST_QUBITS = 10  # of all copies together, unless one alone has more


def _kernel(settings: Settings, setup: Setup) -> Kernel:
    encoding = AmplitudeMap(settings["copies"], constant=1.0)
    return fidelity_kernel(QuantumKernel(encoding, bandwidth=settings["bandwidth"], **on_device(setup)))


def _space(tuning: Tuning) -> Space:
    register = AmplitudeMap(constant=1.0).register_qubits(tuning.setup.features)
    copies = min(_MOST_COPIES, _MOST_QUBITS // register)
    return {
        "copies": Choice(sorted({1, max(1, copies)})),
        "bandwidth": bandwidths(tuning, 1 / 6, 6.0),
        "C": gram_search.STRENGTHS["C"],
    }


METHOD = gram_search.kernel_method(
    _kernel,
    SupportVectors(),
    name="amplitude",
    description="an SVM on the fidelity of amplitude-encoded rows",
    role="quantum",
    space=_space,
    inputs=CIRCUIT_INPUTS,
    control=Control("separable-kernel"),
)
