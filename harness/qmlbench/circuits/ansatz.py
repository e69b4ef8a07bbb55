"""A user's trainable circuit, with its symbols divided into features and weights."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.formulas.columns import depending_on
from qmlbench.circuits.lifting import USUAL_FEATURE_NAMES, Lifted, natural_order
from qmlbench.circuits.pauli import Observable
from qmlbench.circuits.sources import convert
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Array


@dataclass(frozen=True)
class Ansatz:
    """A circuit whose angles are formulas of a row's features and of trainable weights."""

    lifted: Lifted  # its symbols are the features, followed by the weights
    features: int

    @property
    def circuit(self) -> Circuit:
        return self.lifted.circuit

    @property
    def weights(self) -> int:
        return len(self.lifted.symbols) - self.features

    @property
    def observables(self) -> tuple[Observable, ...]:
        """What the source measures. Only a PennyLane function says so; for the rest this is empty.

        `qml.probs` gives one for each outcome. They are the outputs, unless `lifted.postprocessing` is set.
        """
        return self.lifted.observables

    @cached_property
    def trainable_columns(self) -> Array:
        """Whether each of the circuit's columns changes with a weight, (columns,)."""
        weights = range(self.features, self.features + self.weights)
        changing = depending_on(weights, self.lifted.parameters.steps_by_column)
        return np.isin(np.arange(self.circuit.columns), list(changing))

    def parameters(self, x: Array, weights: Array) -> Array:
        """The circuit's parameters, (rows, columns).

        `x` has shape (rows, features), and `weights` either (weights,) or (rows, weights).
        """
        if x.shape[1:] != (self.features,):
            raise InputError(f"The circuit takes rows of {self.features} features, not shape {x.shape}.")
        if weights.shape[-1:] != (self.weights,):
            raise InputError(f"The circuit takes {self.weights} weights, not shape {weights.shape}.")
        values = np.empty((len(x), self.features + self.weights))
        values[:, : self.features] = x
        values[:, self.features :] = weights
        return self.lifted.parameters(values) if self.lifted.parameters.steps else values


def ansatz(source: Any, features: int, *, feature_parameters: Any = None, weight_shape: Any = None) -> Ansatz:
    """Convert a user's circuit for training.

    Parameters
    ----------
    source : circuit
        A Qiskit or Cirq circuit, a `Circuit`, OpenQASM text, or a PennyLane function of (x, weights).
    features : int
        How many features a row of the data has.
    feature_parameters : str or sequence, optional
        Which parameters are features: the name that they share, such as "x" for x0, x_1 or x[2], or a
        list of names, symbols or column numbers in the order of the data's columns. The rest are weights.
        The default is those named x, input, feature or data, or the first columns of an unnamed `Circuit`.
        For a PennyLane function it is the name of an argument; failing the usual names, the first one
        that is not named like weights.
    weight_shape : int, tuple or dict, optional
        The shape of a PennyLane function's weights, or a dictionary of shapes: by argument, or by the keys
        of a dictionary that the function takes. The weights follow that order, each array row by row.

    Examples
    --------
    >>> model = ansatz("OPENQASM 2.0; qreg q[1]; ry(w0 * x0) q[0]; rx(w1) q[0];", features=1)
    >>> model.weights, model.parameters(np.array([[0.5]]), np.array([3.0, 1.0])).tolist()
    (2, [[0.5, 3.0, 1.0, 1.5]])
    """
    if isinstance(source, Ansatz):
        lifted, chosen = source.lifted, list(source.lifted.symbols[: source.features])
    elif callable(source) and isinstance(feature_parameters, str | None):
        lifted = convert(source, features, weight_shape, feature_parameters)
        chosen = list(lifted.symbols[:features])
    else:
        lifted = convert(source, features, weight_shape)
        if feature_parameters is None:
            chosen = _usual_features(lifted.symbols, features)
        else:
            chosen = _named_features(lifted.symbols, feature_parameters)
    if len(chosen) != features:
        raise InputError(
            f"The circuit takes {len(chosen)} features ({_listed(chosen)}), but the data has {features}."
        )
    taken = set(chosen)
    weights = [name for name in lifted.symbols if name not in taken]
    if not weights:
        raise InputError(
            f"The circuit has no weights to train: all its parameters ({_listed(chosen)}) are features. "
            "Add a trainable layer, or use it as a kernel's feature map."
        )
    return Ansatz(lifted.reordered(chosen + weights), features)


def _usual_features(symbols: tuple[str, ...], features: int) -> list[str]:
    if all(name.isdigit() for name in symbols):
        return list(symbols[:features])
    for usual in USUAL_FEATURE_NAMES:
        if chosen := [name for name in symbols if _stem(name).lower() == usual]:
            return natural_order(chosen)
    raise InputError(
        f"Cannot tell which of the circuit's parameters ({_listed(symbols)}) are features. "
        "Name them x0, x1 and so on, or give `feature_parameters`."
    )


def _named_features(symbols: tuple[str, ...], wanted: Any) -> list[str]:
    chosen = []
    for entry in wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]:
        if isinstance(entry, int | np.integer) and 0 <= entry < len(symbols):
            chosen.append(symbols[entry])
        elif str(entry) in symbols:
            chosen.append(str(entry))
        elif family := [name for name in symbols if _stem(name) == str(entry)]:
            chosen += natural_order(family)
        else:
            raise unknown_name("parameter", str(entry), symbols)
    if len(set(chosen)) < len(chosen):
        raise InputError(f"`feature_parameters` names a parameter twice: {_listed(chosen)}.")
    return chosen


def _stem(name: str) -> str:
    """The name without its index: "x" for x0, x_0, x[0], and the _x_0_ of Qiskit's OpenQASM."""
    return re.sub(r"[\d_\[\], ]+$", "", name).lstrip("_")


def _listed(names: Iterable[str]) -> str:
    shown = list(names)
    return ", ".join(shown if len(shown) <= 8 else [*shown[:6], "...", shown[-1]])
