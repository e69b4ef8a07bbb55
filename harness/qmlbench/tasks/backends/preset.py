"""The backends preset: every workload at every size, on each simulator in turn."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qmlbench.backends.registry import has_own_noise, is_hardware, local_simulators
from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError, unknown_name
from qmlbench.tasks.backends.measure import measure
from qmlbench.tasks.backends.suite import BackendsSuite
from qmlbench.tasks.backends.workloads import WORKLOADS
from qmlbench.tasks.base_method import Probe
from qmlbench.tasks.method_tables import MethodEntry, name_of
from qmlbench.tasks.preset import Experiment, Preset


class _WorkloadProbe(Probe):
    has_own_reference = True

    def takes(self, key: str) -> bool:
        return key in self.suite_keys


class BackendsPreset(Preset[BackendsSuite]):
    suite_type = BackendsSuite
    label_kinds = ()
    runs_alone = True

    def experiments(self, suite: BackendsSuite, dataset: Dataset) -> Iterator[Experiment]:
        yield from ()

    def measurements(self, suite: BackendsSuite) -> Iterator[Experiment]:
        for name, widths in suite.widths.items():
            workload = WORKLOADS[name]
            probe = _WorkloadProbe(
                name=name, description=workload.description, measure=measure, suite_keys=workload.suite_keys
            )
            yield Experiment(
                stage="check",
                subject="circuits",
                methods=[probe],
                points=[{"qubits": qubits, "rows": rows} for qubits in widths for rows in suite.rows],
            )

    def check(self, suite: BackendsSuite, datasets: Mapping[str, Dataset]) -> None:
        for name in suite.backends:
            if has_own_noise(name) or is_hardware(name):
                raise InputError(
                    f"Backend {name!r} has a device's noise, so it has no exact values to check. "
                    "Run it on a suite that compares methods, such as kernel."
                )

    def adapted(
        self, suite: BackendsSuite, table: Dataset | None, backends: tuple[str, ...]
    ) -> dict[str, Any]:
        return {} if "backends" in suite.model_fields_set else {"backends": local_simulators()}

    def with_only(self, suite: BackendsSuite, entries: Sequence[MethodEntry]) -> dict[str, Any]:
        for name in set(map(name_of, entries)) - suite.widths.keys():
            raise unknown_name("workload", name, suite.widths)
        return {"widths": {name: suite.widths[name] for name in map(name_of, entries)}}


PRESET = BackendsPreset()
