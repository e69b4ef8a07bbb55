"""How many features a user's model takes, where its circuit leaves no choice."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from qmlbench.circuits.ansatz import ansatz
from qmlbench.circuits.feature_maps import MapFamily, feature_map
from qmlbench.circuits.sources import is_name
from qmlbench.errors import InputError

WIDTHS = (*range(1, 65), 128, 256, 512, 1024)  # the larger ones are for amplitudes
_CIRCUIT_NAMES = ("feature_map", "model", "circuit")  # under which our estimators keep a user's circuit
_ANY_WIDTH = 33  # a function that takes so many angles is taken to grow with its rows


class Width(NamedTuple):
    features: int
    qubits: int | None = None  # None for a model without a circuit


def kernel_width(source: Callable[[int], Any], usual: int, columns: int = WIDTHS[-1]) -> Width | None:
    """Of the feature map that `source` gives for a number of features."""

    def qubits(features: int) -> int | None:
        encoding = feature_map(source(features), features)
        return encoding.circuit.qubits if encoding.features == features else None

    return _fixed_width(qubits, usual, columns)


def ansatz_width(
    source: Callable[[int], Any], usual: int, columns: int = WIDTHS[-1], **options: Any
) -> Width | None:
    """Of the trainable circuit that `source` gives for a number of features. `options` are for `ansatz`."""
    return _fixed_width(lambda n: ansatz(source(n), n, **options).circuit.qubits, usual, columns)


def own_circuit_width(estimator: Any, usual: int, columns: int) -> Width | None:
    """Of the user's circuit, if this is one of our kernels or variational estimators and holds one."""
    if not any(kind.__module__.startswith("qmlbench.models") for kind in type(estimator).__mro__):
        return None
    is_trainable = hasattr(estimator, "weight_shape")
    source = next((vars(estimator)[name] for name in _CIRCUIT_NAMES if name in vars(estimator)), None)
    if source is None or is_name(source) or isinstance(source, MapFamily):
        return None
    if not is_trainable:
        return kernel_width(lambda features: source, usual, columns)
    options = {name: getattr(estimator, name, None) for name in ("feature_parameters", "weight_shape")}
    return ansatz_width(lambda features: source, usual, columns, **options)


def _fixed_width(convert: Callable[[int], int | None], usual: int, columns: int) -> Width | None:
    """A function does not declare its width, so it is tried on rows of several lengths.

    None means that the usual width will do, or that none will, and then its own error says why.
    """

    @cache
    def qubits_at(features: int) -> int | None:
        try:
            return convert(features)
        except InputError:
            return None

    if qubits := qubits_at(usual):
        if usual >= columns or not qubits_at(usual + 1):
            return None
        # An embedding takes a short row too, and would leave some of its amplitudes or qubits empty.
        amplitudes = 2**qubits
        if qubits_at(usual + 1) == qubits and amplitudes in WIDTHS and qubits_at(amplitudes) == qubits:
            return None if qubits_at(amplitudes + 1) else Width(min(amplitudes, columns), qubits)
        if usual + 1 >= _ANY_WIDTH or qubits_at(_ANY_WIDTH):
            return None
        most = next(features for features in range(usual + 1, _ANY_WIDTH) if not qubits_at(features + 1))
        return Width(min(most, columns), qubits_at(most))
    for features in (*range(usual - 1, 0, -1), *(each for each in WIDTHS if each > usual)):
        if qubits := qubits_at(features):
            return None if qubits_at(features + 1) else Width(features, qubits)
    return None
