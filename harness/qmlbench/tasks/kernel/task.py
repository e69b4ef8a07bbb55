"""The kernel task."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from qmlbench.backends.registry import installed
from qmlbench.circuits.storage import CIRCUIT_KEY, circuit_from_arrays
from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError
from qmlbench.records.base import Array
from qmlbench.records.trial import Trial
from qmlbench.tasks.kernel.agreement import check_backend
from qmlbench.tasks.kernel.methods import kernel_methods, suite_methods
from qmlbench.tasks.kernel.planning import check_suite
from qmlbench.tasks.kernel.suite import KERNELS, CheckSpec, KernelSuite, MethodSpec
from qmlbench.tasks.own_circuits import circuit_sha256
from qmlbench.tasks.protocol.catalog import is_method_name
from qmlbench.tasks.protocol.method import Method
from qmlbench.tasks.protocol.task import SupervisedTask
from qmlbench.tasks.task import Context, Outcome


class KernelTask(SupervisedTask[KernelSuite]):
    suite_type = KernelSuite
    stage = "score"
    label_kinds = ("classes", "numbers")
    methods = {
        "ry-cnot": "fidelity kernel: two layers of RY around a chain of CNOTs",
        "zz": "fidelity kernel: the ZZ feature map",
        "iqp": "fidelity kernel: the IQP embedding",
        "separable": "fidelity kernel without entanglement, the control",
        "projected": "RBF on the one-qubit Pauli expectations of the ZZ map",
        "rbf": "classical Gaussian kernel",
        "linear": "classical linear kernel",
        "polynomial": "classical cubic kernel",
    }

    def build_methods(self, suite: KernelSuite) -> Mapping[str, Method]:
        return suite_methods(suite)

    def plan(self, suite: KernelSuite, datasets: Mapping[str, Dataset]) -> Iterator[Trial]:
        check_suite(suite, datasets)
        yield from super().plan(suite, datasets)
        circuits = [spec.name for spec in suite.kernels if spec.role != "classical"]
        backends = [*suite.check.backends, *installed(suite.check.if_installed)]
        for backend, dataset in product(backends, list(datasets.values())[: suite.check.datasets]):
            for seed, name in product(suite.seeds_of(dataset)[: suite.check.repeats], circuits):
                yield Trial(
                    suite=suite.name,
                    stage="check",
                    dataset=dataset.name,
                    method=name,
                    backend=backend,
                    seed=seed,
                )

    def run(self, context: Context[KernelSuite]) -> Outcome:
        return check_backend(context) if context.trial.stage == "check" else super().run(context)

    def overrides(
        self, suite: KernelSuite, *, data: Dataset | None, backends: tuple[str, ...]
    ) -> dict[str, Any]:
        changes: dict[str, Any] = {"methods": [_pinned(entry, suite.qubits) for entry in suite.methods]}
        if data is not None:
            changes["unscaled"] = ()
        if backends:  # whole trials run there instead
            changes["check"] = CheckSpec()
        return changes

    def only_methods(self, suite: KernelSuite, names: Sequence[str]) -> tuple[dict[str, Any], set[str]]:
        """A kernel's name stands for it with every learner, and `zz-svm` for it with one."""
        specs = {name: MethodSpec(name=name) for name in KERNELS} | {
            spec.name: spec for spec in suite.kernels
        }
        entries: list[MethodSpec | str] = []
        known = set()
        for name, spec in specs.items():
            learners = tuple(each for each in suite.learners if name in names or f"{name}-{each}" in names)
            if learners:
                entries.append(spec.model_copy(update={"learners": learners}))
                known |= {name, *(f"{name}-{learner}" for learner in learners)}
        others = [name for name in names if name not in known and is_method_name(name)]
        return {"methods": [*entries, *others], "check": CheckSpec()}, known.union(others)

    def stored_method(self, suite: KernelSuite, name: str, arrays: Mapping[str, Array]) -> Method:
        for spec, method in kernel_methods(suite):
            if method.name == name and spec.is_imported:
                if CIRCUIT_KEY not in arrays:  # as in format 1
                    raise InputError(
                        f"Method {name!r} was stored without its circuit, {spec.feature_map!r}, and a stored "
                        "run never imports code. Run the suite again to store it."
                    )
                rebuilt = kernel_methods(suite, circuit_from_arrays(arrays))
                return next(each for _, each in rebuilt if each.name == name)
        return super().stored_method(suite, name, arrays)


def _pinned(entry: MethodSpec | str, features: int) -> MethodSpec | str:
    if isinstance(entry, str) or not (entry.feature_map and entry.is_imported):
        return entry
    return entry.model_copy(update={"circuit_sha256": circuit_sha256(entry.feature_map, features)})


TASK = KernelTask()
