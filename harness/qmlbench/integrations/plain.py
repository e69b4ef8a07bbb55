"""Any object with `fit` and `predict`, as a scikit-learn estimator."""

from dataclasses import replace
from inspect import Parameter, isroutine, signature
from numbers import Number
from typing import Any, Self

from sklearn.base import clone

from qmlbench.backends.ledger import unrecorded
from qmlbench.errors import InputError
from qmlbench.integrations.recipe import Adapter
from qmlbench.records.base import Array, Scalar

_PASSED_ON = ("predict_proba", "decision_function", "classes_")


class PlainEstimator(Adapter):
    def fit(self, X: Array, y: Array) -> Self:
        recipe = self.recipe
        if recipe.is_instance and _can_predict(recipe.make(), X[:2]):
            recipe = replace(recipe, given=_constructed_again(recipe.given))
        self.model_ = recipe.make()
        if getattr(self.model_, "random_state", 0) is None:
            self.model_.random_state = self.random_state
        self.model_.fit(X, y)
        return self

    def predict(self, X: Array) -> Any:
        return self.model_.predict(X)

    def recorded_settings(self) -> dict[str, Scalar]:
        return {
            name: value for name, value in self.recipe.settings.items() if type(value) in (bool, int, float)
        }

    def __getattr__(self, name: str) -> Any:
        if name in _PASSED_ON:
            return getattr(self.model_, name)
        raise AttributeError(name)


def _can_predict(model: Any, rows: Array) -> bool:
    """One that cannot has learned nothing from rows like these, and may be used as it stands."""
    try:
        with unrecorded():
            model.predict(rows.copy())
    except Exception:  # the user's code may raise anything
        return False
    return True


def _constructed_again(model: Any) -> Any:
    """From the attributes that hold its constructor's arguments, as scikit-learn's `clone` does it."""
    kind, arguments = type(model), {}
    for name, parameter in signature(kind).parameters.items():
        value = getattr(model, name, getattr(model, f"_{name}", parameter))
        if hasattr(value, "get_params"):
            arguments[name] = clone(value)
        elif _is_setting(value) and parameter.kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL):
            arguments[name] = value
        else:
            raise _cannot_reset(kind, name)
    fresh = kind(**arguments)
    for name, value in getattr(fresh, "__dict__", {}).items():
        if isinstance(value, Number | str) and repr(getattr(model, name, value)) != repr(value):
            raise _cannot_reset(kind, name)
    return fresh


def _is_setting(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(isinstance(each, int | str) for each in value)  # a list of floats may be its weights
    return value is None or isinstance(value, Number | str | type) or isroutine(value)


def _cannot_reset(kind: type, name: str) -> InputError:
    return InputError(
        f"This {kind.__name__} can predict already, so it may have seen the test rows, and it cannot be "
        f"reset without knowing what `{name}` was at first. Give its class, or a function that makes one."
    )
