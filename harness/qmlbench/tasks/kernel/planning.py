"""The trials of a kernel suite, and all that can be found wrong before one runs."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product

import numpy as np

from qmlbench.backends.memory import require_memory
from qmlbench.backends.registry import backend_names
from qmlbench.circuits.feature_maps import feature_map
from qmlbench.data.dataset import Dataset
from qmlbench.data.splits import split_rows
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.trial import Role, Trial
from qmlbench.tasks.estimators import check_entries
from qmlbench.tasks.kernel.methods import Method, kernel_specs, map_source, methods
from qmlbench.tasks.kernel.suite import KernelSuite, MethodSpec
from qmlbench.tasks.task import CLASSICAL_BACKEND

CONSTANT = "constant"
MAX_TRAINING_ROWS = 9_000


def plan_trials(suite: KernelSuite, datasets: Mapping[str, Dataset]) -> Iterator[Trial]:
    entered = list(methods(suite))
    _check_suite(suite, entered, datasets)
    for dataset in datasets.values():
        _check_rows(suite, dataset, entered)
        for spec in kernel_specs(suite):
            _check_circuit(suite, dataset, spec)
    entries: list[tuple[str, str, Role, str | None]] = [
        (method.name, backend, method.spec.role, method.control)
        for method in entered
        for backend in ([CLASSICAL_BACKEND] if method.spec.role == "classical" else suite.backends)
    ]
    others = [CONSTANT, *(spec.name for spec in suite.estimators)]
    entries += [(name, CLASSICAL_BACKEND, "classical", None) for name in others]
    score, check = (partial(Trial, suite=suite.name, stage=stage) for stage in ("score", "check"))
    for name, seed, (method, backend, role, control) in product(datasets, suite.seeds, entries):
        yield score(dataset=name, method=method, backend=backend, seed=seed, role=role, control=control)
    circuits = [spec.name for spec in suite.methods if spec.role != "classical"]
    places = list(datasets)[: suite.check.datasets], suite.seeds[: suite.check.repeats]
    for backend, name, seed, method in product(suite.check.backends, *places, circuits):
        yield check(dataset=name, method=method, backend=backend, seed=seed)


def _check_suite(suite: KernelSuite, entered: list[Method], datasets: Mapping[str, Dataset]) -> None:
    for name in (name for name in suite.unscaled if name not in datasets):
        raise unknown_name("dataset in `unscaled`,", name, datasets)
    for name in (name for name in suite.check.backends if name not in backend_names()):
        raise unknown_name("backend", name, backend_names())
    for method in (method for method in entered if method.candidates > suite.budget.candidates):
        raise InputError(
            f"The grid of {method.name!r} has {method.candidates} candidates, "
            f"and budget.candidates is {suite.budget.candidates}."
        )
    if suite.noise and "native" in suite.backends:
        raise InputError(
            f"Suite {suite.name!r} sets noise, which native cannot apply. Use numpy, cirq or cudaq."
        )
    check_entries(suite.estimators, {CONSTANT, *(method.name for method in entered)})


def _check_rows(suite: KernelSuite, dataset: Dataset, entered: list[Method]) -> None:
    if dataset.target is None:
        raise InputError(f"Dataset {dataset.name!r} has no labels. Name their column with --label.")
    if not dataset.classes:
        raise InputError(f"The label of {dataset.name!r} is a quantity, and kernel suites need classes.")
    if len(dataset.classes) < 2:
        raise InputError(f"Dataset {dataset.name!r} has only one class, {dataset.classes[0]!r}.")
    split = split_rows(dataset, suite.split, suite.first_seed)
    counts = np.bincount(dataset.target[split.train], minlength=len(dataset.classes))
    if not len(split.validation) and counts.min() < 2:
        name = dataset.classes[counts.argmin()]
        raise InputError(
            f"Class {name!r} of {dataset.name!r} has too few rows: two must be there to train on."
        )
    rows = len(split.train)
    if rows > MAX_TRAINING_ROWS:
        raise InputError(
            f"Dataset {dataset.name!r} has {rows:,} training rows, and a kernel suite takes up to "
            f"{MAX_TRAINING_ROWS:,}. Sample the table, or lower split.train."
        )
    widths = max((method.candidates // len(method.values) for method in entered), default=0)
    # A Gram matrix for each bandwidth while tuning; then one, with its factor or its repair.
    entries = widths * min(rows, suite.tuning_rows) ** 2 + (5 if suite.shots or suite.noise else 3) * rows**2
    require_memory(8 * entries, f"The Gram matrices of {rows:,} training rows of {dataset.name!r}")


def _check_circuit(suite: KernelSuite, dataset: Dataset, spec: MethodSpec) -> None:
    if spec.role == "classical":
        return
    features = min(suite.qubits, dataset.features.shape[1])
    encoding = feature_map(map_source(spec, features), features, spec.reps)
    if encoding.features != features:
        advice = f" Set qubits = {encoding.features}." * (encoding.features <= dataset.features.shape[1])
        raise InputError(
            f"The feature map of {spec.name!r} has {encoding.features} parameters, "
            f"and dataset {dataset.name!r} gives it {features} features.{advice}"
        )
    qubits = encoding.circuit.qubits
    require_memory(
        64 << qubits * (1 + bool(suite.noise.depolarizing)), f"Method {spec.name!r} on {qubits} qubits"
    )
