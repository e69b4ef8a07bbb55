"""What a user asks for beyond the suites themselves, and how it changes them."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qmlbench.data.dataset import Dataset, DatasetSpec
from qmlbench.errors import InputError, unknown_name
from qmlbench.running.offerings import backend_registry
from qmlbench.running.suites import validate_suite
from qmlbench.tasks.registry import get_task
from qmlbench.tasks.suite import Suite

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Request:
    suites: Sequence[str | Path] = ()
    repeats: int | None = None
    backends: Sequence[str] = ()
    shots: int | None = None
    data: "str | Path | pd.DataFrame | None" = None
    label: str | None = None
    label_kind: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    estimators: Sequence[str] = ()

    @property
    def data_file(self) -> str | None:
        return str(self.data) if isinstance(self.data, str | Path) else None

    @property
    def command(self) -> str:
        options = {
            "--repeats": [self.repeats],
            "--backend": self.backends,
            "--shots": [self.shots],
            "--data": [self.table_spec and self.table_spec.file],
            "--label": [self.label],
            "--label-kind": [self.label_kind],
            "--ignore": self.ignore,
            "--keep": self.keep,
            "--estimator": self.estimators,
        }
        pairs = [(flag, value) for flag, values in options.items() for value in values if value is not None]
        return shlex.join(map(str, ["qmlbench", "run", *self.suites, *(w for pair in pairs for w in pair)]))

    @property
    def table_spec(self) -> DatasetSpec | None:
        if self.data is None:
            if self.label is not None or self.ignore or self.keep or self.label_kind:
                raise InputError(
                    "--label, --label-kind, --ignore and --keep describe --data, which is missing."
                )
            return None
        file = self.data_file or "data.csv"  # a DataFrame has no file, and must be saved to be run again
        kind = self.label_kind or "auto"
        if kind not in ("auto", "classes", "numbers"):
            raise unknown_name("label kind", kind, ("auto", "classes", "numbers"))
        columns = {"label": self.label, "label_kind": kind, "ignore": self.ignore, "keep": self.keep}
        return DatasetSpec.model_validate({"name": Path(file).stem, "file": file, **columns})

    @property
    def changes_trials(self) -> bool:
        return self.repeats is not None or bool(self.backends)

    def check_backends(self, suites: Sequence[Suite]) -> None:
        """A backend asked for by name must suit one of the suites, and must work."""
        if not self.backends:
            return
        registries = [backend_registry(kind) for kind in {get_task(s.task).backend_kind for s in suites}]
        for name in self.backends:
            owners = [registry for registry in registries if name in registry.names]
            if not owners:
                raise unknown_name("backend", name, {n for registry in registries for n in registry.names})
            for registry in owners:
                registry.get(name)

    def apply_to(self, suite: Suite, table: Dataset | None) -> Suite:
        task = get_task(suite.task)
        known = backend_registry(task.backend_kind).names if self.backends else ()
        backends = tuple(name for name in dict.fromkeys(self.backends) if name in known)
        changes: dict[str, Any] = {"backends": backends} if backends else {}
        if self.repeats is not None:
            changes["repeats"] = self.repeats
        if self.shots is not None:
            changes |= {"shots": self.shots, "expected": ()}
        if table is not None:
            changes |= {"datasets": [self.table_spec], "expected": ()}
        if self.estimators:
            added = [{"name": path.rpartition(":")[2], "path": path} for path in self.estimators]
            changes["estimators"] = [*suite.estimators, *added]
        origin = f"suite {suite.name!r} with the options given"
        changed = validate_suite(dict(suite) | changes, origin)
        return validate_suite(dict(changed) | task.overrides(changed, data=table, backends=backends), origin)
