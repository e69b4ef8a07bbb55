"""The kernel task."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from qmlbench.data.dataset import Dataset
from qmlbench.data.preparation import Preparation
from qmlbench.errors import InputError
from qmlbench.records.base import Array, digest
from qmlbench.records.run import DatasetInfo
from qmlbench.records.trial import Trial, TrialRecord
from qmlbench.tasks.kernel.agreement import check_backend
from qmlbench.tasks.kernel.baselines import score_constant, score_estimator
from qmlbench.tasks.kernel.methods import Device, map_source, methods
from qmlbench.tasks.kernel.model import Model
from qmlbench.tasks.kernel.planning import CONSTANT, plan_trials
from qmlbench.tasks.kernel.scoring import score_kernel
from qmlbench.tasks.kernel.suite import CheckSpec, KernelSuite, MethodSpec
from qmlbench.tasks.task import Context, Outcome, Task

_thread_pools = cache(ThreadpoolController)


class KernelTask(Task[KernelSuite]):
    suite_type = KernelSuite
    methods = {
        "ry-cnot": "fidelity kernel: two layers of RY around a chain of CNOTs",
        "zz": "fidelity kernel: the ZZ feature map",
        "iqp": "fidelity kernel: the IQP embedding",
        "separable": "fidelity kernel without entanglement, the control",
        "projected": "RBF on the one-qubit Pauli expectations of the ZZ map",
        "rbf": "classical Gaussian kernel",
        "linear": "classical linear kernel",
        "polynomial": "classical cubic kernel",
        CONSTANT: "the class frequencies of the training rows",
    }

    def plan(self, suite: KernelSuite, datasets: Mapping[str, Dataset]) -> Iterable[Trial]:
        return plan_trials(suite, datasets)

    def run(self, context: Context[KernelSuite]) -> Outcome:
        # NumPy and SciPy each bring a BLAS whose idle threads spin. On a busy machine, thousands of small
        # factorisations that wait on them ran a hundred times slower than on one thread.
        with _thread_pools().limit(limits=1, user_api="blas"):
            return self._run(context)

    def _run(self, context: Context[KernelSuite]) -> Outcome:
        suite, name = context.suite, context.trial.method
        if context.trial.stage == "check":
            return check_backend(context, next(m for m in methods(suite) if m.spec.name == name))
        if name == CONSTANT:
            return score_constant(context)
        for spec in (spec for spec in suite.estimators if spec.name == name):
            return score_estimator(context, spec)
        return score_kernel(context, next(m for m in methods(suite) if m.name == name))

    def overrides(
        self, suite: KernelSuite, *, data: Dataset | None, backends: tuple[str, ...]
    ) -> dict[str, Any]:
        changes: dict[str, Any] = {"methods": [_pinned(spec, suite.qubits) for spec in suite.methods]}
        if data is not None:
            changes["unscaled"] = ()
        if backends:  # whole trials run there instead
            changes["check"] = CheckSpec()
        return changes

    def predict(
        self,
        suite: KernelSuite,
        record: TrialRecord,
        arrays: Mapping[str, Array],
        dataset: DatasetInfo,
        features: Array,
        *,
        layers: bool = False,
    ) -> dict[str, Array]:
        method = next(method for method in methods(suite) if method.name == record.method)
        if method.spec.is_imported:
            raise InputError(
                f"Method {method.name!r} needs the module of {method.spec.feature_map!r}, and a stored run "
                "never imports code. To predict with your own map, give it to the suite as OpenQASM."
            )
        if layers:
            raise InputError("A kernel model has no layers to show.")
        device = Device(
            backend=record.backend if suite.noise else "native",
            shots=suite.shots,
            noise=suite.noise,
            random_state=np.random.default_rng(record.seed),
        )
        model = Model.from_arrays(arrays, method, device)
        classes, probabilities = model.classify(Preparation.from_arrays(arrays).apply(features))
        chances = {f"probability_{name}": probabilities[:, at] for at, name in enumerate(dataset.classes)}
        return {"prediction": np.array(dataset.classes)[classes], **chances}


def _pinned(spec: MethodSpec, features: int) -> MethodSpec:
    """With its circuit's hash, so that a run does not resume once the user's module has changed it."""
    if not spec.is_imported:
        return spec
    return spec.model_copy(update={"circuit_sha256": digest(repr(map_source(spec, features)))})


TASK = KernelTask()
