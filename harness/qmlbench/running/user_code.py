"""Record the user's code that a run depends on, so that results of older code are never taken for new."""

import pickletools
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec
from importlib.metadata import EntryPoint
from typing import Any

from qmlbench.errors import InputError
from qmlbench.records.run import Environment
from qmlbench.running.environment import describe_environment
from qmlbench.running.packages import package_versions, packages_behind, with_requirements
from qmlbench.running.plug_ins import BACKEND_KEYS, all_plug_ins, named_plug_ins
from qmlbench.running.sources import (
    NEVER_THE_USERS,
    find_module,
    imports_of,
    module_file,
    source_hash,
    users_file,
)
from qmlbench.running.trial import Study

# What earlier runs in this process saw. Python imports a module once, so a later run cannot see it arrive.
_imported_by_runs: set[str] = set()
_hash_when_loaded: dict[str, tuple[ModuleSpec | None, str]] = {}


class CodeWatch:
    """Follows the import statements from the modules that a study names, and notices any others that load.

    Plug-in backends count as the user's code, with the packages that they require or import.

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
        self._plug_ins: list[EntryPoint] = []
        self._plug_in_packages: set[str] = set()
        self._follow(_named_modules(study))
        self._follow_plug_ins(named_plug_ins(study))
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
        # An estimator may ask for a backend in its own code, where no suite names it.
        loaded = (point for point in all_plug_ins() if point.module in sys.modules)
        if further := [point for point in loaded if point not in self._plug_ins]:
            self._follow_plug_ins(further)
            self._environment = self._describe()
        for name in self._sources.keys() & sys.modules.keys():
            spec = find_module(name)
            if name not in _hash_when_loaded or _hash_when_loaded[name][0] is not spec:  # new, or reloaded
                _hash_when_loaded[name] = spec, self._sources[name]
        return self._environment

    def planned_environment(self) -> Environment:
        """For the manifest, where a new version stops a resumed run. A plug-in's should run it again."""
        here, usual = self.environment(), describe_environment(self._threads)
        left_to_trials = self._plug_in_packages - usual.packages.keys()
        packages = {name: version for name, version in here.packages.items() if name not in left_to_trials}
        return here.model_copy(update={"packages": packages})

    def refuse_outdated_modules(self) -> None:
        """Trials in this process would run the code that it loaded, and be recorded as today's."""
        for name, today in self.environment().sources.items():
            if name in sys.modules and _hash_when_loaded[name][1] != today:
                raise InputError(
                    f"The module {name!r} has been edited since this process imported it, so workers=0 would "
                    "run its old code. Reload it with importlib.reload, or leave `workers` out."
                )

    def _follow(self, names: Iterable[str]) -> None:
        for name in _reached_from(names, self._followed):
            self._followed.add(name)
            if path := users_file(name):
                self._sources[name] = source_hash(path)

    def _follow_plug_ins(self, points: list[EntryPoint]) -> None:
        for point in points:
            # Its own files are read even when installed, since it may import an SDK that it does not require.
            modules = _reached_from([point.module], also_inside=point.module.partition(".")[0])
            self._follow(modules)
            self._plug_in_packages |= _packages_of(modules)
            self._plug_in_packages |= with_requirements([point.dist.name] if point.dist else [])
            self._plug_ins.append(point)

    def _describe(self) -> Environment:
        usual = describe_environment(self._threads)
        packages = package_versions(_packages_of(self._followed) | self._plug_in_packages)
        sources = dict(sorted(self._sources.items()))
        return usual.model_copy(update={"packages": usual.packages | packages, "sources": sources})


def _reached_from(names: Iterable[str], known: Collection[str] = (), also_inside: str = "") -> set[str]:
    """These modules and what they import, through the user's files and those of the package `also_inside`."""
    waiting, reached = list(names), set[str]()
    while waiting:
        name = waiting.pop()
        if not name or name in reached or name in known:
            continue
        reached.add(name)
        waiting.append(name.rpartition(".")[0])  # importing a module runs its package too
        path = module_file(name) if name.partition(".")[0] == also_inside else users_file(name)
        if path:
            waiting += imports_of(name, path)
    return reached


def _packages_of(modules: Iterable[str]) -> set[str]:
    installed = {name for name in modules if "." not in name and find_module(name) and not users_file(name)}
    return packages_behind(installed - sys.stdlib_module_names - NEVER_THE_USERS)


def changed_code(stored: Environment, today: Environment) -> Iterator[str]:
    """The modules and packages that ran stored trials, and are not the same here and now.

    Today's lacks the packages of plug-ins and what only a running trial imports, so those are looked up.
    """
    for name, was in stored.sources.items():
        path = users_file(name)
        if path is None or source_hash(path) != was:
            yield name
    for name, version in package_versions(stored.packages.keys() - today.packages.keys()).items():
        if version != stored.packages.get(name, version):
            yield name


def named_objects(study: Study) -> Iterator[str]:
    """Each MODULE:NAME that the suites import. A pickled estimator's only says where it came from."""
    for suite in study.suites.values():
        imported = [estimator for estimator in suite.estimators if estimator.pickled is None]
        texts = _texts(suite.model_copy(update={"estimators": tuple(imported)}).model_dump(mode="json"))
        yield from (text for text in texts if re.fullmatch(r"[\w.]+:[\w.]+", text))


def _named_modules(study: Study) -> Iterator[str]:
    """The MODULE of each MODULE:NAME in the suites, and whatever pickled estimators may import."""
    yield from (path.partition(":")[0] for path in named_objects(study))
    for suite in study.suites.values():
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
        yield from _texts([item for key, item in value.items() if key not in BACKEND_KEYS])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
