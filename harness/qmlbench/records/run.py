"""What `run.json` says about a run."""

from collections.abc import Iterable
from typing import Any

from qmlbench.records.base import Strict, changed_values, digest, without_paths

FORMAT_VERSION = 3


class Environment(Strict):
    """The code and the machine that produced some numbers."""

    packages: dict[str, str]
    commit: str | None  # of qmlbench's checkout, with "+" and a hash of any uncommitted changes
    machine: dict[str, str | int]
    threads: int
    sources: dict[str, str] = {}  # a hash of each of the user's own modules, by its name

    @property
    def facts(self) -> dict[str, str | int]:
        """All of it as one flat table."""
        modules = {f"module {name}": source for name, source in self.sources.items()}
        commit = self.commit or "unknown"
        return {
            "qmlbench commit": commit,
            **self.packages,
            **modules,
            **self.machine,
            "threads": self.threads,
        }

    @property
    def key(self) -> str:
        return digest(self.model_dump())[:8]


class DatasetInfo(Strict):
    """A dataset without its rows."""

    suite: str
    name: str
    sha256: str
    rows: int
    feature_names: tuple[str, ...]
    classes: tuple[str, ...]
    source: str
    notes: tuple[str, ...]
    encoding: dict[str, Any]  # how a user's columns became features, for reading new rows
    design: str = ""  # how its repeats share rows, one of `data.designs.Design`; empty in format 1
    blocks: int = 0  # how many the table was cut into, in that design; a seed has number `seed % blocks`
    metric: str = ""  # the one that is judged; empty for clustering
    label_spread: float | None = None  # a numeric label's standard deviation, to which RMSE's margin scales
    left_out: dict[str, str] = {}  # the methods that do not fit it, each with its reason

    @property
    def is_predicted(self) -> bool:
        """Whether methods learned its label from training rows, where otherwise they clustered it."""
        return bool(self.metric)


def table_notes(datasets: Iterable[DatasetInfo]) -> list[str]:
    """Which columns of users' tables were used, left out or imputed."""
    tables = (info for info in datasets if info.encoding)
    return list(dict.fromkeys(f"{info.name}: {note}" for info in tables for note in info.notes))


class RunManifest(Strict):
    format_version: int = FORMAT_VERSION  # always today's once read, since reading migrates
    stored_version: int = FORMAT_VERSION  # the format that the trials ran under, which their arrays follow
    run_id: str = ""  # shared by the copies of a run, such as its baseline; format 1 had none
    started: str  # ISO 8601, UTC
    command: str  # that started the run
    only_methods: tuple[str, ...] = ()  # those given to --method, which also switches other stages off
    suites: dict[str, dict[str, Any]]  # by name, resolved: defaults and overrides filled in
    datasets: tuple[DatasetInfo, ...]
    planned_trials: int
    environment: Environment
    # Of the working folder's repository, marked as qmlbench's is. It is no part of the environment, since the
    # hashes of the user's code, and not their commits, decide which trials a resumed run keeps.
    project_commit: str | None = None

    def tables(self, key: str) -> list[str]:
        """The paths of the user's tables under this key of a dataset, `file` or `test_file`."""
        specs = (spec for suite in self.suites.values() for spec in suite["datasets"])
        return list(dict.fromkeys(spec[key] for spec in specs if spec.get(key)))

    def environment_changes(self, other: "RunManifest") -> list[str]:
        """What would make any trials of the two runs unfit to mix."""
        if self.stored_version != other.stored_version:
            return [f"it was stored by an earlier release, in format {self.stored_version}"]
        # A package that only one of them has made no trial of the other.
        shared = sorted(self.environment.packages.keys() & other.environment.packages.keys())

        def facts(environment: Environment) -> dict[str, Any]:
            packages = {name: environment.packages[name] for name in shared}
            return {"packages": packages, **environment.model_dump(include={"commit", "machine", "threads"})}

        return changed_values(facts(self.environment), facts(other.environment))

    def study_changes(self, other: "RunManifest") -> list[str]:
        """How the other run's suites and data differ from these."""
        if self.suites.keys() - other.suites.keys():
            return [f"the suites were {', '.join(self.suites)}, now {', '.join(other.suites)}"]
        suites = {name: other.suites[name] for name in self.suites}
        hashes = {(info.suite, info.name): info.sha256 for info in other.datasets}
        return [
            *changed_values(without_paths(self.suites), without_paths(suites), "suite"),
            *(
                f"the rows of dataset {info.suite}/{info.name} changed"
                for info in self.datasets
                if hashes.get((info.suite, info.name), info.sha256) != info.sha256
            ),
        ]
