"""An SVM on the projected kernel of a spin chain, as in Bowles, Ahmed and Schuld."""

from functools import partial

from qmlbench.models.kernels.learners import SupportVectors
from qmlbench.models.kernels.machine import Kernel
from qmlbench.models.kernels.projected import HeisenbergMap, projected_gram
from qmlbench.models.kernels.quantum import QuantumKernel
from qmlbench.tasks.protocol import gram_search
from qmlbench.tasks.protocol.circuit_kernels import CIRCUIT_INPUTS, on_device
from qmlbench.tasks.protocol.method import Control, Setup, Tuning
from qmlbench.tasks.protocol.space import LogRange, Settings, Space


def _kernel(settings: Settings, setup: Setup) -> Kernel:
    chosen = {name: settings[name] for name in ("time", "steps", "seed") if name in settings}
    quantum = QuantumKernel(HeisenbergMap(**chosen), **on_device(setup))
    return Kernel(quantum.projections, partial(projected_gram, gamma_factor=settings["gamma_factor"]))


def _space(tuning: Tuning) -> Space:
    # At this time, the angle that a typical coupling gathers over all steps has a deviation of 1.
    unit = 1 / (gram_search.spread(tuning.train) * tuning.setup.features**0.5)
    return {
        "time": LogRange(unit / 20, unit * 4),
        "gamma_factor": LogRange(0.03, 30.0),
        "C": gram_search.STRENGTHS["C"],
    }


METHOD = gram_search.kernel_method(
    _kernel,
    SupportVectors(),
    name="projected-heisenberg",
    description="an SVM on the one-qubit Pauli expectations of a spin chain that the features couple",
    role="quantum",
    space=_space,
    inputs=CIRCUIT_INPUTS,
    control=Control("separable-kernel"),
)
