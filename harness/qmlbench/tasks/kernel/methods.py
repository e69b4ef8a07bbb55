"""A kernel suite's methods: each kernel with each learner, and the methods that it names besides."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from qmlbench.circuits.lifting import Lifted
from qmlbench.models.kernels.classical import CLASSICAL_KERNELS, rbf
from qmlbench.models.kernels.learners import KernelRidge, Learner, SupportVectors
from qmlbench.models.kernels.machine import Kernel
from qmlbench.models.kernels.quantum import Fidelity, QuantumKernel
from qmlbench.tasks.kernel.details import describe_kernel
from qmlbench.tasks.kernel.suite import KernelSuite, MethodSpec
from qmlbench.tasks.protocol import gram_search
from qmlbench.tasks.protocol.catalog import get_method, with_controls
from qmlbench.tasks.protocol.circuit_kernels import CIRCUIT_INPUTS, fidelity_kernel
from qmlbench.tasks.protocol.method import Control, Method, Setup, Tuning
from qmlbench.tasks.protocol.space import Choice, LogRange, Settings, Space

# Bandwidth times the spread of the training rows, by kernel or feature map. Each range runs from a kernel
# that is almost linear to one that is almost diagonal, or whose angles wrap round so that far rows look
# alike. `zz` turns fastest, by about 2 pi for each feature and pair.
_BANDWIDTHS = {
    "zz": (0.007, 0.6),
    "iqp": (0.08, 2.6),
    "ry-cnot": (0.06, 1.8),
    "separable": (0.3, 4.0),
    "rbf": (0.15, 5.0),
    "linear": (0.125, 2.0),
    "polynomial": (0.25, 3.0),
}
_REGRESSION_COSTS = LogRange(0.1, 1e3)  # every row is a support vector, so a large C is slow to solve
_OWN_MAP_BANDWIDTHS = (0.02, 4.0)


def suite_methods(suite: KernelSuite) -> dict[str, Method]:
    named = [get_method(entry) for entry in suite.methods if isinstance(entry, str)]
    return with_controls([*(method for _, method in kernel_methods(suite)), *named])


def kernel_specs(suite: KernelSuite) -> list[MethodSpec]:
    """The suite's kernels, and the entanglement-free control if it lists a quantum kernel without one."""
    specs = suite.kernels
    quantum = [spec for spec in specs if spec.role == "quantum"]
    if quantum and not any(spec.role == "control" for spec in specs):
        learners = sorted({name for spec in quantum for name in spec.learners or suite.learners})
        specs.append(MethodSpec.model_validate({"name": "separable", "learners": learners}))
    return specs


def kernel_methods(suite: KernelSuite, stored: Lifted | None = None) -> Iterator[tuple[MethodSpec, Method]]:
    """`stored` is a stored model's circuit, which then stands in for its feature map."""
    specs = kernel_specs(suite)
    control = next((spec.name for spec in specs if spec.role == "control"), None)
    for name in dict.fromkeys(suite.learners):
        learner = KernelRidge(suite.krr_intercept) if name == "krr" else SupportVectors()
        suffix = f"-{name}" if len(set(suite.learners)) > 1 else ""
        for spec in specs:
            if name not in (spec.learners or suite.learners):
                continue
            method = gram_search.kernel_method(
                partial(build_kernel, spec, suite.fidelity, stored=stored),
                learner,
                name=spec.name + suffix,
                description=f"the {spec.kernel} kernel",
                role=spec.role,
                space=partial(_space, suite, spec, learner),
                inputs=replace(CIRCUIT_INPUTS, tuning_rows=suite.tuning_rows),
                control=Control(f"{control}{suffix}") if spec.role == "quantum" else None,
                details=partial(describe_kernel, spec),
            )
            yield spec, method


def build_kernel(
    spec: MethodSpec, fidelity: Fidelity, settings: Settings, setup: Setup, stored: Lifted | None = None
) -> Kernel:
    if spec.role == "classical":
        return Kernel(partial(np.multiply, settings["bandwidth"]), CLASSICAL_KERNELS[spec.kernel])
    quantum = QuantumKernel(
        stored or spec.source(setup.features),
        spec.reps,
        settings["bandwidth"],
        setup.backend,
        entanglement=spec.entanglement,
        fidelity="overlap" if setup.predicting else fidelity,
        shots=setup.shots,
        noise=setup.noise,
        random_state=np.random.default_rng(setup.seed) if setup.shots else None,
    )
    if spec.kernel == "projected":
        return Kernel(quantum.projections, rbf)
    return fidelity_kernel(quantum)


def given_grids(suite: KernelSuite, setting: str) -> dict[str, Choice]:
    """The grids that the suite spells out, for the bandwidth and for a learner's setting."""
    grids = {"bandwidth": suite.bandwidths, setting: suite.lambdas if setting == "lambda" else suite.costs}
    return {name: Choice(sorted(set(values))) for name, values in grids.items() if values}


def _space(suite: KernelSuite, spec: MethodSpec, learner: Learner, tuning: Tuning) -> Space:
    low, high = _BANDWIDTHS.get(spec.feature_map or spec.kernel, _OWN_MAP_BANDWIDTHS)
    unit = 1 / gram_search.spread(tuning.train)
    as_written = 1.0 if spec.feature_map else None  # a circuit is always tried with its own angles
    ranges = {
        "bandwidth": LogRange(low * unit, high * unit, gram_search.BANDWIDTH_WEIGHT, include=as_written),
        learner.setting: gram_search.STRENGTHS[learner.setting],
    }
    if learner.setting == "C" and not tuning.setup.classes:
        ranges["C"] = _REGRESSION_COSTS
    fixed = {"bandwidth": Choice([spec.bandwidth])} if spec.bandwidth else {}
    return {**ranges, **given_grids(suite, learner.setting), **fixed}
