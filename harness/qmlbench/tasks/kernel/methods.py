"""A suite's methods: each kernel with each learner, and the grid that each is tuned on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from math import isqrt
from pkgutil import resolve_name
from typing import Any

import numpy as np

from qmlbench.backends.program import Noise, Seed
from qmlbench.errors import InputError
from qmlbench.models.kernels.classical import CLASSICAL_KERNELS, rbf
from qmlbench.models.kernels.learners import KernelRidge, Learner, SupportVectors
from qmlbench.models.kernels.quantum import Fidelity, QuantumKernel
from qmlbench.records.base import Array
from qmlbench.tasks.kernel.suite import KernelSuite, MethodSpec

# Bandwidth times the spread of the training rows, by kernel or feature map. Each span runs from a kernel
# that is almost linear to one that is almost diagonal. `zz` turns fastest, by about 2 pi a feature and pair.
_BANDWIDTH_SPANS = {
    "zz": (1 / 64, 2.0),
    "iqp": (1 / 8, 4.0),
    "ry-cnot": (1 / 8, 4.0),
    "separable": (1 / 4, 8.0),
    "rbf": (1 / 8, 4.0),
    "linear": (1 / 8, 2.0),
    "polynomial": (1 / 4, 2.0),
}
_OWN_MAP_SPAN = (1 / 32, 4.0)


@dataclass(frozen=True, kw_only=True)
class Device:
    """Where and how circuits run."""

    backend: str = "native"
    fidelity: Fidelity = "overlap"
    shots: int | None = None
    noise: Noise | None = None
    random_state: Seed = None


@dataclass(frozen=True)
class Kernel:
    embed: Callable[[Array], Array]  # all that can be computed once for each row
    between: Callable[[Array, Array | None], Array]  # embedded rows; None for the same ones again


@dataclass(frozen=True, kw_only=True)
class Method:
    name: str
    spec: MethodSpec
    learner: Learner
    values: tuple[float, ...]  # of the learner's setting
    bandwidths: tuple[float, ...] | int  # as given, or how many to lay over the data's spread
    control: str | None = None

    @property
    def candidates(self) -> int:
        count = self.bandwidths if isinstance(self.bandwidths, int) else len(self.bandwidths)
        return count * len(self.values)

    def bandwidth_grid(self, spread: float) -> tuple[float, ...]:
        if not isinstance(self.bandwidths, int):
            return self.bandwidths
        span = _BANDWIDTH_SPANS.get(self.spec.feature_map or self.spec.kernel, _OWN_MAP_SPAN)
        grid = [rung / spread for rung in _ladder(span, self.bandwidths)]
        if self.spec.feature_map:  # a circuit is always tried as it was written, in place of the nearest rung
            grid[int(np.abs(np.log(grid)).argmin())] = 1.0
        return tuple(grid)

    def kernel(self, bandwidth: float, features: int, device: Device) -> Kernel:
        if self.spec.role == "classical":
            return Kernel(partial(np.multiply, bandwidth), CLASSICAL_KERNELS[self.spec.kernel])
        quantum = QuantumKernel(map_source(self.spec, features), self.spec.reps, bandwidth, **vars(device))
        if self.spec.kernel == "projected":
            return Kernel(quantum.projections, rbf)
        return Kernel(np.asarray, quantum.measure)


def kernel_specs(suite: KernelSuite) -> tuple[MethodSpec, ...]:
    """The suite's kernels, and the entanglement-free control if it lists a quantum kernel without one."""
    roles = {spec.role for spec in suite.methods}
    missing = "quantum" in roles and "control" not in roles
    return (*suite.methods, MethodSpec(name="separable")) if missing else suite.methods


def methods(suite: KernelSuite) -> Iterator[Method]:
    specs, budget = kernel_specs(suite), suite.budget.candidates
    control = next((spec.name for spec in specs if spec.role == "control"), None)
    bandwidths = suite.bandwidths and tuple(sorted(set(suite.bandwidths)))
    for name in dict.fromkeys(suite.learners):
        learner = KernelRidge(suite.krr_intercept) if name == "krr" else SupportVectors()
        given = suite.lambdas if name == "krr" else suite.costs
        count = max(1, budget // len(bandwidths)) if bandwidths else isqrt(budget)
        values = tuple(sorted(set(given))) if given else _ladder(learner.span, count)
        suffix = f"-{name}" if len(set(suite.learners)) > 1 else ""
        for spec in specs:
            yield Method(
                name=spec.name + suffix,
                spec=spec,
                learner=learner,
                values=values,
                bandwidths=bandwidths or max(1, budget // len(values)),
                control=f"{control}{suffix}" if spec.role == "quantum" else None,
            )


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


@lru_cache(maxsize=64)
def _ladder(span: tuple[float, float], count: int) -> tuple[float, ...]:
    """Evenly spaced on a log scale, to three digits. A single rung lies midway."""
    rungs = np.geomspace(*span, count) if count > 1 else [np.sqrt(span[0] * span[1])]
    return tuple(float(f"{rung:.3g}") for rung in rungs)
