"""A kernel suite's methods: each kernel with each learner, and the methods that it names besides."""

from collections.abc import Iterator
from functools import lru_cache, partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from qmlbench.errors import InputError
from qmlbench.models.kernels.classical import CLASSICAL_KERNELS, rbf
from qmlbench.models.kernels.learners import KernelRidge, Learner, SupportVectors
from qmlbench.models.kernels.machine import Kernel
from qmlbench.models.kernels.quantum import Fidelity, QuantumKernel
from qmlbench.tasks.kernel.details import describe_kernel
from qmlbench.tasks.kernel.suite import KernelSuite, MethodSpec
from qmlbench.tasks.protocol import gram_search
from qmlbench.tasks.protocol.catalog import get_method, with_controls
from qmlbench.tasks.protocol.method import Control, Inputs, Method, Setup, Tuning
from qmlbench.tasks.protocol.space import Choice, LogRange, Settings, Space

# Bandwidth times the spread of the training rows, by kernel or feature map. Each range runs from a kernel
# that is almost linear to one that is almost diagonal. `zz` turns fastest, by about 2 pi a feature and pair.
_BANDWIDTHS = {
    "zz": (1 / 96, 3.0),
    "iqp": (1 / 12, 6.0),
    "ry-cnot": (1 / 12, 6.0),
    "separable": (1 / 6, 12.0),
    "rbf": (1 / 12, 6.0),
    "linear": (1 / 8, 2.0),
    "polynomial": (1 / 4, 3.0),
}
_OWN_MAP_BANDWIDTHS = (1 / 48, 6.0)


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


def kernel_methods(suite: KernelSuite) -> Iterator[tuple[MethodSpec, Method]]:
    specs = kernel_specs(suite)
    control = next((spec.name for spec in specs if spec.role == "control"), None)
    for name in dict.fromkeys(suite.learners):
        learner = KernelRidge(suite.krr_intercept) if name == "krr" else SupportVectors()
        suffix = f"-{name}" if len(set(suite.learners)) > 1 else ""
        for spec in specs:
            if name not in (spec.learners or suite.learners):
                continue
            method = gram_search.kernel_method(
                partial(build_kernel, spec, suite.fidelity),
                learner,
                name=spec.name + suffix,
                description=f"the {spec.kernel} kernel",
                role=spec.role,
                space=partial(_space, suite, spec, learner),
                inputs=Inputs(
                    scaling="suite",
                    reduced=True,
                    max_rows=gram_search.MAX_TRAINING_ROWS,
                    tuning_rows=suite.tuning_rows,
                ),
                control=Control(f"{control}{suffix}") if spec.role == "quantum" else None,
                details=partial(describe_kernel, spec),
            )
            yield spec, method


def build_kernel(spec: MethodSpec, fidelity: Fidelity, settings: Settings, setup: Setup) -> Kernel:
    if spec.role == "classical":
        return Kernel(partial(np.multiply, settings["bandwidth"]), CLASSICAL_KERNELS[spec.kernel])
    quantum = QuantumKernel(
        map_source(spec, setup.features),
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
    return Kernel(np.asarray, quantum.measure, needs_repair=bool(setup.shots or setup.noise))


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
    return {**ranges, **given_grids(suite, learner.setting)}


def map_source(spec: MethodSpec, features: int) -> Any:
    """What `feature_map` takes. This imports the user's module, so never call it for a stored run."""
    return _imported(spec.feature_map, features) if spec.is_imported else spec.feature_map


@lru_cache(maxsize=16)
def _imported(path: str, features: int) -> Any:
    try:
        found = resolve_name(path)
        return found(features) if callable(found) else found
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise InputError(f"Cannot use feature map {path!r}: {type(error).__name__}: {error}") from error
