"""The kernel preset: the comparison, and other backends' check of its Gram matrices."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from qmlbench.backends.registry import check_backend_name, installed
from qmlbench.data.dataset import Dataset
from qmlbench.tasks.base_method import Probe
from qmlbench.tasks.catalog import compared_methods, entry_named
from qmlbench.tasks.kernel.agreement import check_backend
from qmlbench.tasks.kernel.suite import KernelSuite
from qmlbench.tasks.method_tables import KERNELS, KernelSpec, name_of
from qmlbench.tasks.preset import Experiment, Preset
from qmlbench.tasks.supervised_suite import KERNEL_KEYS


class KernelPreset(Preset[KernelSuite]):
    suite_type = KernelSuite
    further_tables = ("check",)

    def experiments(self, suite: KernelSuite, dataset: Dataset) -> Iterator[Experiment]:
        yield Experiment(stage="score", methods=compared_methods(suite, suite.methods, dataset))
        check = suite.check
        if dataset.name in [spec.name for spec in suite.datasets[: check.datasets]]:
            yield Experiment(
                stage="check",
                methods=[_gram_check(spec) for spec in _kernels(suite) if spec.role != "classical"],
                backends=[*check.backends, *installed(check.if_installed)],
                repeats=check.repeats,
                is_swept=False,
                definition=check.entries,
            )

    def check(self, suite: KernelSuite, datasets: Mapping[str, Dataset]) -> None:
        for name in (*suite.check.backends, *suite.check.if_installed):
            check_backend_name(name)

    def adapted(self, suite: KernelSuite, table: Dataset | None, backends: tuple[str, ...]) -> dict[str, Any]:
        return {"check": {}} if backends else {}  # whole trials run there instead, and are checked


def _kernels(suite: KernelSuite) -> list[KernelSpec]:
    entries = (entry_named(suite, name_of(entry)) for entry in suite.methods)
    specs = (
        KernelSpec(name=entry) if isinstance(entry, str) and entry in KERNELS else entry for entry in entries
    )
    return list({spec.name: spec for spec in specs if isinstance(spec, KernelSpec)}.values())


def _gram_check(spec: KernelSpec) -> Probe:
    return Probe(
        name=spec.name,
        measure=partial(check_backend, spec),
        suite_keys=KERNEL_KEYS | {"qubits", "scaling"},
        definition=spec.model_dump(mode="json"),
    )


PRESET = KernelPreset()
