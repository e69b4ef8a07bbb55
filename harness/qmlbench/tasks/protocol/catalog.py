"""Methods by name."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules, resolve_name

from qmlbench.errors import InputError, unknown_name
from qmlbench.tasks import methods
from qmlbench.tasks.protocol.method import Control, Method

CONSTANT = "constant"
STRONG_RIVALS = ("boosting", "forest", "linear-all", "rbf-all", "mlp-all")


@cache
def method_names() -> tuple[str, ...]:
    return tuple(module.name.replace("_", "-") for module in iter_modules(methods.__path__))


def is_method_name(name: str) -> bool:
    return ":" in name or name in method_names()


def get_method(name: str) -> Method:
    """A method of `tasks/methods/`, or a user's own as MODULE:NAME."""
    if ":" in name:
        return _imported(name)
    if name not in method_names():
        raise unknown_name("method", name, method_names())
    return import_module(f"{methods.__name__}.{name.replace('-', '_')}").METHOD


def with_controls(chosen: Iterable[Method]) -> dict[str, Method]:
    """By name: these methods, any control that they name and lack, and the constant predictor."""
    entered: dict[str, Method] = {}
    for method in chosen:
        if method.name in entered or (method.name == CONSTANT and method is not get_method(CONSTANT)):
            raise InputError(f"Method {method.name!r} is listed twice. Give each method its own name.")
        entered[method.name] = method
    controls = [method.control for method in entered.values() if method.control]
    for control in (*controls, Control(CONSTANT)):
        if control.method not in entered:
            entered[control.method] = control.given or get_method(control.method)
    return entered


def _imported(path: str) -> Method:
    try:
        found = resolve_name(path)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise InputError(f"Cannot use method {path!r}: {type(error).__name__}: {error}") from error
    if not isinstance(found, Method):
        raise InputError(
            f"{path!r} is not a qmlbench.Method. Enter an estimator with --estimator or --quantum."
        )
    return found
