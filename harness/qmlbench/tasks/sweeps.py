"""`[sweep]`: one suite at several values of a key."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, TypeVar

from qmlbench.backends.program import Noise
from qmlbench.data.catalog import source_options
from qmlbench.data.dataset import DatasetSpec
from qmlbench.records.base import Scalar
from qmlbench.tasks.suite import Suite

SuiteT = TypeVar("SuiteT", bound=Suite)

DEVICE_KEYS = ("device", "shots", *Noise.model_fields)
SUITE_KEYS = (*DEVICE_KEYS, "qubits", "depth", "train_rows")  # any other key is a generator's option


def sweep_column(key: str) -> str:
    """The key's name among a trial's coordinates. The column `shots` is taken by the total spent."""
    return "shots_per_circuit" if key == "shots" else key


def sweep_points(suite: Suite) -> Iterator[dict[str, Scalar]]:
    """Every combination of the sweep's values, by column. A suite without a sweep has one empty point."""
    for values in product(*(dict.fromkeys(values) for values in suite.sweep.values())):
        yield {sweep_column(key): value for key, value in zip(suite.sweep, values, strict=True)}


def takes_option(spec: DatasetSpec, key: str) -> bool:
    return key not in SUITE_KEYS and spec.file is None and key in source_options(spec.source or spec.name)


def suite_at(suite: SuiteT, params: Mapping[str, Scalar]) -> SuiteT:
    """The suite as a trial with these coordinates sees it. Planning has validated every point."""
    point: dict[str, Any] = {
        key: params[sweep_column(key)] for key in suite.sweep if sweep_column(key) in params
    }
    if not point:
        return suite
    changes: dict[str, Any] = {key: point[key] for key in ("shots", "depth", "train_rows") if key in point}
    if noise := {key: value for key, value in point.items() if key in Noise.model_fields}:
        changes["noise"] = Noise(**suite.noise.model_dump() | noise)
    if "device" in point:
        changes["backends"] = (point["device"],)
    if "qubits" in point:
        changes |= suite.with_qubits(point["qubits"])
    changes["datasets"] = tuple(_with_options(spec, point) for spec in suite.datasets)
    return suite.model_copy(update=changes)


def _with_options(spec: DatasetSpec, point: Mapping[str, Any]) -> DatasetSpec:
    options = {key: value for key, value in point.items() if takes_option(spec, key)}
    return spec.model_copy(update={"options": spec.options | options}) if options else spec
