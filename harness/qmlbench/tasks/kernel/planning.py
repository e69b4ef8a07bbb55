"""What can be found wrong with a kernel suite before any trial runs."""

from collections.abc import Mapping
from contextlib import suppress
from math import prod

from qmlbench.backends.memory import require_memory
from qmlbench.backends.registry import check_backend_name, get_backend
from qmlbench.circuits.feature_maps import feature_map
from qmlbench.data.dataset import Dataset
from qmlbench.data.splits import split_rows
from qmlbench.errors import InputError, UnavailableError, unknown_name
from qmlbench.tasks.kernel.methods import given_grids, kernel_specs
from qmlbench.tasks.kernel.suite import KernelSuite, MethodSpec
from qmlbench.tasks.protocol.gram_search import MAX_TRAINING_ROWS
from qmlbench.tasks.protocol.task import check_labels


def check_suite(suite: KernelSuite, datasets: Mapping[str, Dataset]) -> None:
    for name in suite.unscaled:
        if name not in datasets:
            raise unknown_name("dataset in `unscaled`,", name, datasets)
    for name in (*suite.check.backends, *suite.check.if_installed):
        check_backend_name(name)
    for learner in suite.learners:
        grids = given_grids(suite, "lambda" if learner == "krr" else "C")
        size = prod(len(choice.values) for choice in grids.values())
        if size > suite.budget.candidates:
            raise InputError(
                f"The grid of {learner!r} has {size} candidates, "
                f"and budget.candidates is {suite.budget.candidates}."
            )
    for dataset in datasets.values():
        check_labels(suite, dataset)
        if suite.kernels:
            _check_memory(suite, dataset)
        for spec in kernel_specs(suite):
            if spec.role != "classical":
                _check_circuit(suite, dataset, spec)


def _check_memory(suite: KernelSuite, dataset: Dataset) -> None:
    rows = min(len(split_rows(dataset, suite.split, suite.first_seed).train), MAX_TRAINING_ROWS)
    # At most a Gram matrix for each candidate while tuning; then one, with its factor or its repair.
    tuning = suite.budget.candidates * min(rows, suite.tuning_rows) ** 2
    final = (5 if suite.shots or suite.noise else 3) * rows**2
    require_memory(8 * (tuning + final), f"The Gram matrices of {rows:,} training rows of {dataset.name!r}")


def _check_circuit(suite: KernelSuite, dataset: Dataset, spec: MethodSpec) -> None:
    columns = dataset.features.shape[1]
    features = min(suite.qubits, columns)
    encoding = feature_map(spec.source(features), features, spec.reps, spec.entanglement)
    if encoding.features != features:
        advice = f" Set qubits = {encoding.features}." if encoding.features <= columns else ""
        raise InputError(
            f"The feature map of {spec.name!r} has {encoding.features} parameters, "
            f"and dataset {dataset.name!r} gives it {features} features.{advice}"
        )
    for name in suite.backends:
        with suppress(UnavailableError):  # its trials will be skipped, with that reason
            get_backend(name).require_room(encoding.circuit, suite.noise)
