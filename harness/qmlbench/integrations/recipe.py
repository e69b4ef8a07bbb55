"""How to make a user's model afresh, whether it was given as a class, a function or an instance."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from inspect import Parameter, isroutine, signature
from typing import Any, NamedTuple

import cloudpickle
from sklearn.base import BaseEstimator

from qmlbench.integrations.width import Width
from qmlbench.records.base import Scalar


class Sizes(NamedTuple):
    """What a class or function is told, if it has a required argument with one of the usual names."""

    features: int = 4
    outputs: int = 2  # one for each class, or one for a numeric label
    qubits: int = 4


_SIZE_NAMES = {
    "features": ("features", "n_features", "num_features", "in_features", "input_dim", "input_size"),
    "outputs": (
        "classes",
        "n_classes",
        "num_classes",
        "outputs",
        "out_features",
        "output_dim",
        "output_size",
    ),
    "qubits": ("qubits", "n_qubits", "num_qubits"),
}


def is_maker(given: Any) -> bool:
    """Whether this is called to make a model. A model may be callable too, as a network is."""
    return isinstance(given, type | partial) or isroutine(given)


def copy_of(model: Any) -> Any:
    """`deepcopy` would leave a closure, such as a QNode that reads `self.weights`, tied to the original."""
    return pickle.loads(cloudpickle.dumps(model))


@dataclass(frozen=True)
class Recipe:
    given: Any
    settings: Mapping[str, Any] = field(default_factory=dict)  # arguments of a maker, or else attributes
    sizes: Sizes = field(default_factory=Sizes)

    @property
    def is_instance(self) -> bool:
        """An instance may have been fitted, so its adapter must drop whatever it learned."""
        return not is_maker(self.given)

    def make(self) -> Any:
        """A new model, or a copy of the instance."""
        model = copy_of(self.given) if self.is_instance else self.given(**self.arguments)
        for name, value in self.further_settings.items():
            if hasattr(model, name):
                setattr(model, name, value)
        return model

    @property
    def further_settings(self) -> dict[str, Any]:
        """Those that are no argument of the maker."""
        return {name: value for name, value in self.settings.items() if name not in self.arguments}

    @property
    def arguments(self) -> dict[str, Any]:
        if self.is_instance:
            return {}
        parameters = signature(self.given).parameters
        required = {name for name, each in parameters.items() if each.default is Parameter.empty}
        takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in parameters.values())
        sizes = {
            name: getattr(self.sizes, size)
            for size, names in _SIZE_NAMES.items()
            for name in required.intersection(names)
        }
        return sizes | {
            name: value
            for name, value in self.settings.items()
            if name in parameters or (takes_any and "__" not in name)
        }


class Adapter(BaseEstimator):
    """A scikit-learn estimator around a foreign model, with what a trial asks of it besides."""

    is_network = False  # if so, the protocol searches its learning rate and stops it early
    has_foreign_circuits_ = False  # some of its circuits ran where they cannot be counted
    stopped_ = ""  # why its training ended, in words that follow "stopped"

    def __init__(self, recipe: Recipe, random_state: int | None = None) -> None:
        self.recipe = recipe
        self.random_state = random_state

    @property
    def runs_circuits(self) -> bool:
        """If so, it is on the quantum side without being told."""
        return False

    def input_width(self, usual: int, columns: int) -> Width | None:
        """The width that it must have on a table of so many columns. With None, the suite decides."""
        return None

    def recorded_settings(self) -> dict[str, Scalar]:
        """After the fit: what the record and the report's methods should state."""
        return {}
