"""What `run.json` says about a run."""

from typing import Any

from qmlbench.records.base import Strict, digest

FORMAT_VERSION = 1


class Environment(Strict):
    """The code and the machine that produced some numbers."""

    packages: dict[str, str]
    commit: str | None  # of qmlbench's checkout, with "+changes" when files differ from it
    machine: dict[str, str | int]
    threads: int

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


class RunManifest(Strict):
    format_version: int = FORMAT_VERSION
    started: str  # ISO 8601, UTC
    command: str  # reproduces the run
    suites: dict[str, dict[str, Any]]  # by name, resolved: defaults and overrides filled in
    datasets: tuple[DatasetInfo, ...]
    planned_trials: int
    environment: Environment
