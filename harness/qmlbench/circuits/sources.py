"""One door for a user's circuit, whichever SDK it was written in."""

from typing import Any

from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.columns import FeatureColumns
from qmlbench.circuits.lifting import Lifted
from qmlbench.errors import InputError


def is_name(source: Any) -> bool:
    """Whether this is the name of something built in. OpenQASM text always holds a semicolon."""
    return isinstance(source, str) and ";" not in source


def convert(source: Any, features: int, weight_shape: Any = None) -> Lifted:
    """Convert OpenQASM text, a `Circuit` or a Cirq circuit."""
    if isinstance(source, Lifted):
        return source
    if isinstance(source, Circuit):
        names = source.column_names or tuple(map(str, range(source.columns)))
        return Lifted(source, FeatureColumns(names))
    if isinstance(source, str):
        from qmlbench.circuits.from_qasm import lift_qasm

        return lift_qasm(source)
    if hasattr(source, "all_operations"):
        from qmlbench.circuits.from_cirq import lift_cirq

        return lift_cirq(source)
    raise InputError(f"Expected a name, OpenQASM text or a circuit, not {source!r}.")
