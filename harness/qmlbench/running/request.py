"""What a user asks for beyond the suites themselves, and how it changes them."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qmlbench.data.dataset import TABLE_KEYS, Dataset, DatasetSpec
from qmlbench.errors import InputError, unknown_name
from qmlbench.running.offerings import backend_registry
from qmlbench.running.suites import validate_suite
from qmlbench.tasks.estimators import is_clusterer
from qmlbench.tasks.protocol.catalog import method_names
from qmlbench.tasks.registry import get_task
from qmlbench.tasks.suite import EstimatorSpec, Suite

if TYPE_CHECKING:
    import pandas as pd


def _file_name(table: "str | Path | pd.DataFrame | None", placeholder: str) -> str | None:
    """A DataFrame has no file, and must be saved under the placeholder's name to be run again."""
    if table is None:
        return None
    return str(table) if isinstance(table, str | Path) else placeholder


@dataclass(frozen=True, kw_only=True)
class Request:
    suites: Sequence[str | Path] = ()
    repeats: int | None = None
    backends: Sequence[str] = ()
    shots: int | None = None
    metric: str | None = None
    data: "str | Path | pd.DataFrame | None" = None
    label: str | None = None
    label_kind: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    test: "str | Path | pd.DataFrame | None" = None
    header: bool = True
    encoding: str | None = None
    methods: Sequence[str] = ()
    estimators: Sequence[Mapping[str, Any]] = ()  # entries, as a suite lists them

    @property
    def command(self) -> str:
        options = {
            "--repeats": [self.repeats],
            "--backend": self.backends,
            "--shots": [self.shots],
            "--metric": [self.metric],
            "--data": [_file_name(self.data, "data.csv")],
            "--label": [self.label],
            "--label-kind": [self.label_kind],
            "--ignore": self.ignore,
            "--keep": self.keep,
            "--group": [self.group],
            "--time": [self.time],
            "--test": [_file_name(self.test, "test.csv")],
            "--encoding": [self.encoding],
            "--method": self.methods,
            "--estimator": [entry["path"] for entry in self.estimators if entry["role"] == "classical"],
            "--quantum": [entry["path"] for entry in self.estimators if entry["role"] == "quantum"],
        }
        pairs = [(flag, value) for flag, values in options.items() for value in values if value is not None]
        words = [word for pair in pairs for word in pair]
        switches = [] if self.header else ["--no-header"]
        return shlex.join(map(str, ["qmlbench", "run", *self.suites, *words, *switches]))

    @property
    def table_spec(self) -> DatasetSpec | None:
        file, test_file = _file_name(self.data, "data.csv"), _file_name(self.test, "test.csv")
        if file is None:
            named = (self.label, self.label_kind, self.group, self.time, test_file, self.encoding)
            if any(value is not None for value in named) or self.ignore or self.keep or not self.header:
                raise InputError(
                    "--label, --label-kind, --ignore, --keep, --group, --time, --test, --no-header and "
                    "--encoding describe --data, which is missing."
                )
            return None
        kind = self.label_kind or "auto"
        if kind not in ("auto", "classes", "numbers"):
            raise unknown_name("label kind", kind, ("auto", "classes", "numbers"))
        columns = {key: getattr(self, key) for key in TABLE_KEYS} | {
            "label_kind": kind,
            "test_file": test_file,
        }
        return DatasetSpec.model_validate({"name": Path(file).stem, "file": file, **columns})

    @property
    def changes_trials(self) -> bool:
        return self.repeats is not None or bool(self.backends or self.methods)

    def suites_to_run(self, suites: Sequence[Suite], table: Dataset | None) -> list[Suite]:
        """Those that have a method asked for. Default suites must also suit the label and the model."""
        chosen = list(suites)
        if not self.suites and table is not None:
            kind = "classes" if table.classes else "none" if table.target is None else "numbers"
            chosen = [suite for suite in chosen if kind in get_task(suite.task).label_kinds]
        if self.methods:
            known = {
                suite.name: get_task(suite.task).only_methods(suite, self.methods)[1] for suite in chosen
            }
            for name in self.methods:
                if not any(name in names for names in known.values()):
                    offered = {each for suite in chosen for each in get_task(suite.task).methods}
                    raise unknown_name("method", name, offered.union(method_names()))
            if not self.suites:  # one suite is enough for methods that several have, as the strong rivals
                complete = [suite for suite in chosen if known[suite.name] >= set(self.methods)]
                chosen = complete[:1] or chosen
            return [suite for suite in chosen if known[suite.name]]
        quantum = [EstimatorSpec(**entry) for entry in self.estimators if entry["role"] == "quantum"]
        if quantum and not self.suites:  # every supervised suite would train the same model again
            tasks = {"clustering" if is_clusterer(spec) else "kernel" for spec in quantum}
            return [suite for suite in chosen if suite.task in tasks] or chosen
        return chosen

    def check_backends(self, suites: Sequence[Suite]) -> None:
        """A backend asked for by name must suit one of the suites, and must work."""
        if not self.backends:
            return
        registries = [backend_registry(kind) for kind in {get_task(s.task).backend_kind for s in suites}]
        for name in self.backends:
            owners = [registry for registry in registries if registry.knows(name)]
            if not owners:
                raise unknown_name("backend", name, {n for registry in registries for n in registry.names})
            for registry in owners:
                registry.get(name)

    def apply_to(self, suite: Suite, table: Dataset | None) -> Suite:
        task = get_task(suite.task)
        asked = dict.fromkeys(self.backends)
        backends = tuple(name for name in asked if backend_registry(task.backend_kind).knows(name))
        changes: dict[str, Any] = {"backends": backends} if backends else {}
        if self.repeats is not None:
            changes["repeats"] = self.repeats
            changes["datasets"] = [spec.model_copy(update={"repeats": None}) for spec in suite.datasets]
        if self.metric is not None and suite.splits_rows:
            changes |= {"metric": self.metric, "expected": ()}  # it also changes which settings are chosen
        if self.shots is not None:
            changes |= {"shots": self.shots, "expected": ()}
        if table is not None:
            changes |= {"datasets": [self.table_spec], "expected": ()}
            # A bundled suite cuts long tables down to keep its own run short. A user's table is used whole.
            changes["split"] = suite.split.model_copy(update={"block_rows": None})
        if self.estimators:
            changes["estimators"] = [*suite.estimators, *self.estimators]
        if self.methods:
            changes |= task.only_methods(suite, self.methods)[0] | {"primary": ()}
        origin = f"suite {suite.name!r} with the options given"
        changed = validate_suite(dict(suite) | changes, origin)
        return validate_suite(dict(changed) | task.overrides(changed, data=table, backends=backends), origin)
