"""The one catalogue of methods, and how a suite's list of names and tables becomes methods."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pkgutil import iter_modules, resolve_name
from typing import Any

from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError, unknown_name
from qmlbench.tasks import methods
from qmlbench.tasks.base_method import BaseMethod, Listing
from qmlbench.tasks.estimators import check_entries
from qmlbench.tasks.method_tables import KERNELS, KernelSpec, MethodEntry, ModelSpec, name_of
from qmlbench.tasks.methods.clustering import own_clusterer
from qmlbench.tasks.methods.kernels import kernel_methods
from qmlbench.tasks.methods.variational import model_method
from qmlbench.tasks.protocol.method import Method
from qmlbench.tasks.protocol.own import own_estimator
from qmlbench.tasks.suite import CONSTANT, STRONG_RIVALS, Suite


@cache
def catalog() -> dict[str, Listing]:
    """From the files of `tasks/methods/`. Each has one `METHOD`, or `LISTINGS` for a family of methods."""
    listings: dict[str, Listing] = {}
    for found in iter_modules(methods.__path__):
        module = import_module(f"{methods.__name__}.{found.name}")
        listings |= getattr(module, "LISTINGS", {})
        if method := getattr(module, "METHOD", None):
            listings[method.name] = _fixed(method)
            if method.control and method.control.given:
                listings[method.control.method] = _fixed(method.control.given)
    return listings


def listing_for(suite: Suite, name: str) -> Listing | None:
    """The catalogue's entry, if this suite can run it."""
    listing = catalog().get(suite.catalog_name(name))
    return listing if listing and listing.clusters != suite.splits_rows else None


def entry_named(suite: Any, name: str) -> MethodEntry | None:
    """What a name stands for in this suite: one of its tables, a listed method or MODULE:NAME, if anything.

    A kernel's name stands for it with every learner, and a name such as `zz-svm` for it with one.
    """
    tables = {entry.name: entry for entry in suite.methods if not isinstance(entry, str)}
    if name in tables:
        return tables[name]
    if listing_for(suite, name) or (":" in name and suite.splits_rows):
        return name
    kernel, _, learner = name.rpartition("-")
    spec = tables.get(kernel) or (KernelSpec(name=kernel) if kernel in KERNELS else None)
    if isinstance(spec, KernelSpec) and learner in getattr(suite, "learners", ()):
        return spec.model_copy(update={"learners": (learner,)})
    return None


def unknown_method(name: str, suites: Iterable[Suite]) -> InputError:
    if name in catalog():
        does = "clusters rows" if catalog()[name].clusters else "predicts a label"
        where = "a clustering suite" if catalog()[name].clusters else "any suite but clustering"
        return InputError(f"Method {name!r} {does}, so it belongs in {where}.")
    offered = {each for suite in suites for each in catalog() if listing_for(suite, each)}
    return unknown_name("method", name, offered)


def methods_of(suite: Suite, entries: Iterable[MethodEntry]) -> list[BaseMethod]:
    """Just these, in their order."""
    made = [method for entry in entries for method in _made(suite, entry)]
    names = [method.name for method in made]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Method {name!r} is listed twice. Give each method its own name.")
    return made


def compared_methods(
    suite: Suite, entries: Sequence[MethodEntry], dataset: Dataset, *, adds_constant: bool = True
) -> list[BaseMethod]:
    """These methods with their controls, the constant predictor, and the suite's estimators."""
    # An estimator with the name of a strong rival takes that rival's place.
    replaced = {spec.name for spec in suite.estimators} & set(STRONG_RIVALS)
    listed = methods_of(suite, [entry for entry in entries if name_of(entry) not in replaced])
    entered = _with_controls(suite, listed)
    if CONSTANT in entered and CONSTANT not in entries:  # another method has taken its name
        raise InputError(f"Method {CONSTANT!r} is listed twice. Give each method its own name.")
    if adds_constant:
        entered.setdefault(CONSTANT, _made(suite, CONSTANT)[0])
    check_entries(suite.estimators, entered)
    own = partial(own_estimator, suite) if suite.splits_rows else own_clusterer
    users = [own(spec, dataset) for spec in suite.estimators]
    return [*entered.values(), *(each for method in users for each in (method, *method.further_controls))]


def stored_method(suite: Any, name: str, *, is_own: bool) -> BaseMethod:
    """The method of a stored model. Nothing that the suite names is imported."""
    tables = [entry for entry in suite.methods if not isinstance(entry, str)]
    # A control is known by its name alone, or else comes with the method that it is named after.
    names = [] if is_own else [name, name.removesuffix("-separable")]
    for entry in (*tables, *filter(None, (entry_named(suite, each) for each in names if ":" not in each))):
        if method := _with_controls(suite, _made(suite, entry)).get(name):
            return method
    raise InputError(f"Method {name!r} comes from your own module, and a stored run never imports code.")


def _with_controls(suite: Suite, listed: Sequence[BaseMethod]) -> dict[str, BaseMethod]:
    """By name. A control that is not listed comes right after its method."""
    names = {method.name for method in listed}
    entered: dict[str, BaseMethod] = {}
    for method in listed:
        entered[method.name] = method
        controls = list(method.further_controls)
        if method.control and method.control.method not in names:
            controls.insert(0, method.control.given or _made(suite, method.control.method)[0])
        for control in controls:
            if control.name not in names:
                entered.setdefault(control.name, control)
    return entered


def _made(suite: Any, entry: MethodEntry) -> Sequence[BaseMethod]:
    if isinstance(entry, KernelSpec):
        return kernel_methods(suite, entry)
    if isinstance(entry, ModelSpec):
        return [model_method(suite, entry)]
    if listing := listing_for(suite, entry):
        return listing.make(suite)
    meant = entry_named(suite, entry)
    if meant is None:
        raise unknown_method(entry, [suite])
    return [_imported(meant)] if isinstance(meant, str) else _made(suite, meant)


def _fixed(method: BaseMethod) -> Listing:
    return Listing(method.description, lambda suite: [method])


def _imported(path: str) -> BaseMethod:
    try:
        found = resolve_name(path)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise InputError(f"Cannot use method {path!r}: {type(error).__name__}: {error}") from error
    if not isinstance(found, Method):
        raise InputError(
            f"{path!r} is not a qmlbench.Method. Enter an estimator with --estimator or --quantum."
        )
    return _as_the_users(found, path)


def _as_the_users(method: BaseMethod, path: str) -> BaseMethod:
    control = method.control
    if control and control.given:
        control = control._replace(given=_as_the_users(control.given, path))
    return replace(method, is_own=True, is_opaque=True, definition=path, control=control)
