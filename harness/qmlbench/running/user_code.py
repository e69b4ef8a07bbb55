"""Record the user's code that a run depends on, so that results of older code are never taken for new."""

import pickletools
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec
from typing import Any

from qmlbench.errors import InputError
from qmlbench.records.run import Environment
from qmlbench.running.environment import describe_environment
from qmlbench.running.packages import package_versions, packages_behind
from qmlbench.running.sources import NEVER_THE_USERS, find_module, imports_of, source_hash, users_file
from qmlbench.running.trial import Study

# What earlier runs in this process saw. Python imports a module once, so a later run cannot see it arrive.
_imported_by_runs: set[str] = set()
_hash_when_loaded: dict[str, tuple[ModuleSpec | None, str]] = {}


class CodeWatch:
    """Follows the import statements from the modules that a study names, and notices any others that load.

    Parameters
    ----------
    study : Study
    threads : int
        For each trial, to be recorded in the environment.
    unrelated : collection of str
        Modules that this process had loaded before the run began, as a notebook has many.
    """

    def __init__(self, study: Study, threads: int, unrelated: Collection[str] = ()) -> None:
        invalidate_caches()
        self._threads = threads
        self._looked_at = set(unrelated) - _imported_by_runs
        self._followed: set[str] = set()
        self._sources: dict[str, str] = {}
        self._follow(_named_modules(study))
        self._environment = self._describe()

    def environment(self) -> Environment:
        """Of this process, with the user's code that it has met so far. Quick when nothing was imported."""
        if arrived := sys.modules.keys() - self._looked_at:
            self._looked_at |= arrived
            users = [name for name in arrived if users_file(name)]
            _imported_by_runs.update(name for name in users if name not in self._sources)
            if not self._followed.issuperset(users):
                self._follow(users)
                self._environment = self._describe()
        for name in self._sources.keys() & sys.modules.keys():
            spec = find_module(name)
            if name not in _hash_when_loaded or _hash_when_loaded[name][0] is not spec:  # new, or reloaded
                _hash_when_loaded[name] = spec, self._sources[name]
        return self._environment

    def refuse_outdated_modules(self) -> None:
        """Trials in this process would run the code that it loaded, and be recorded as today's."""
        for name, today in self.environment().sources.items():
            if name in sys.modules and _hash_when_loaded[name][1] != today:
                raise InputError(
                    f"The module {name!r} has been edited since this process imported it, so workers=0 would "
                    "run its old code. Reload it with importlib.reload, or leave `workers` out."
                )

    def _follow(self, names: Iterable[str]) -> None:
        waiting = list(names)
        while waiting:
            name = waiting.pop()
            if not name or name in self._followed:
                continue
            self._followed.add(name)
            waiting.append(name.rpartition(".")[0])  # importing a module runs its package too
            if path := users_file(name):
                self._sources[name] = source_hash(path)
                waiting += imports_of(name, path)

    def _describe(self) -> Environment:
        usual = describe_environment(self._threads)
        imported = {name for name in self._followed if "." not in name and name not in self._sources}
        imported = set(filter(find_module, imported))
        packages = package_versions(packages_behind(imported - sys.stdlib_module_names - NEVER_THE_USERS))
        sources = dict(sorted(self._sources.items()))
        return usual.model_copy(update={"packages": usual.packages | packages, "sources": sources})


def changed_code(stored: Environment, today: Environment) -> Iterator[str]:
    """The modules and packages that ran stored trials, and are not the same here and now.

    Today's environment lacks what only a running trial imports, so that is looked up.
    """
    for name, was in stored.sources.items():
        path = users_file(name)
        if path is None or source_hash(path) != was:
            yield name
    for name, version in package_versions(stored.packages.keys() - today.packages.keys()).items():
        if version != stored.packages.get(name, version):
            yield name


def _named_modules(study: Study) -> Iterator[str]:
    """The MODULE of each MODULE:NAME in the suites, and whatever pickled estimators may import."""
    for suite in study.suites.values():
        for text in _texts(suite.model_dump(mode="json")):
            if re.fullmatch(r"[\w.]+:[\w.]+", text):
                yield text.partition(":")[0]
        for estimator in suite.estimators:
            if estimator.pickled is not None:
                yield from _names_in_pickle(estimator.pickled)


def _names_in_pickle(pickled: bytes) -> set[str]:
    """A notebook's class has no file to read, but each module that it uses is a string in its pickle."""
    texts = (argument for _, argument, _ in pickletools.genops(pickled) if isinstance(argument, str))
    return {text for text in texts if all(part.isidentifier() for part in text.split("."))}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):  # a backend's name, such as cudaq:nvidia, only looks like MODULE:NAME
        yield from _texts([item for key, item in value.items() if key not in ("backend", "backends")])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
