"""One door for a user's circuit, whichever SDK it was written in."""

import pickle
import sys
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import cloudpickle

from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.formulas.columns import FeatureColumns
from qmlbench.circuits.lifting import Lifted, natural_order
from qmlbench.errors import InputError


def is_name(source: Any) -> bool:
    """Whether this is the name of something built in. OpenQASM text always holds a semicolon."""
    return isinstance(source, str) and ";" not in source


def convert(source: Any, features: int, weight_shape: Any = None, row_name: str | None = None) -> Lifted:
    """Convert OpenQASM text, a Cirq or Qiskit circuit, a `Circuit`, or a PennyLane function or QNode.

    The other arguments describe those of a PennyLane function. Such a function may read variables that
    change between calls, so it alone is converted afresh every time.
    """
    if isinstance(source, Lifted):
        return source
    if isinstance(source, Circuit):
        names = source.column_names or tuple(map(str, range(source.columns)))
        return Lifted(source, FeatureColumns(names))
    if isinstance(source, str):
        return _from_text(source)
    if hasattr(source, "all_operations"):
        return _from_cirq(source.freeze())
    if hasattr(source, "assign_parameters") and hasattr(source, "data"):
        return _from_qiskit(_Contents(source))
    if not callable(source):
        raise InputError(
            f"Expected a name, OpenQASM text, a circuit or a PennyLane function, not {source!r}."
        )
    if find_spec("pennylane") is None:
        raise InputError('A function is read as a PennyLane circuit, which needs: pip install ".[pennylane]"')
    from qmlbench.circuits.from_pennylane import lift_pennylane

    return lift_pennylane(source, features, weight_shape, row_name)


def built_for(found: Any, features: int, weight_shape: Any = None) -> Lifted:
    """Convert what a suite names: a circuit, or a function from the number of features to a circuit.

    A PennyLane function looks like the latter, so a function is tried as each in turn.
    """
    if not callable(found) or hasattr(found, "device"):  # only a QNode has a device
        return convert(found, features, weight_shape)
    try:
        built = found(features)
    except Exception as error:  # the user's code may raise anything
        failure = f"Called with the number of features, it raised {type(error).__name__}: {error}"
        if "pennylane" not in sys.modules:
            raise InputError(failure) from error
        try:
            return convert(found, features, weight_shape)
        except InputError as refusal:
            raise InputError(f"{refusal} {failure}") from error
    last = built[-1] if isinstance(built, list | tuple) and built else built
    is_own_circuit = built is None or (type(last).__module__.startswith("pennylane") and not callable(last))
    return convert(found if is_own_circuit and "pennylane" in sys.modules else built, features, weight_shape)


class PicklesFunctions:
    """Lets an estimator that holds a QNode, a lambda or a closure be pickled. List it first among bases."""

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = dict(super().__getstate__())  # type: ignore[call-overload]
        functions = {name: state.pop(name) for name in list(state) if callable(state[name])}
        return state | {"_functions": cloudpickle.dumps(functions)} if functions else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        functions = pickle.loads(state.pop("_functions")) if "_functions" in state else {}
        super().__setstate__(state | functions)  # type: ignore[misc]


class _Contents:
    """A Qiskit circuit as a key. It has no hash and can be edited, so its present contents stand for it."""

    def __init__(self, circuit: Any) -> None:
        self.circuit = circuit
        layout = circuit.layout and tuple(circuit.layout.final_index_layout())
        # Any gate but a standard one may hold circuits of its own, which only its pickle shows in full.
        gates = [
            (item.qubits, item.name, *item.params)
            if item.is_standard_gate()
            else (item.qubits, cloudpickle.dumps(item.operation))
            for item in circuit.data
        ]
        self.contents = (layout, circuit.global_phase, *circuit.qubits, *gates)

    def __hash__(self) -> int:
        return hash(self.contents)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Contents) and other.contents == self.contents


@lru_cache(maxsize=64)
def _from_text(text: str) -> Lifted:
    from qmlbench.circuits.from_qasm import lift_qasm

    return lift_qasm(text)


@lru_cache(maxsize=64)
def _from_cirq(circuit: Any) -> Lifted:
    from qmlbench.circuits.from_cirq import lift_cirq

    return lift_cirq(circuit)


@lru_cache(maxsize=64)
def _from_qiskit(key: _Contents) -> Lifted:
    from qmlbench.circuits.from_qiskit import lift_qiskit

    lifted = lift_qiskit(key.circuit)
    # Qiskit sorts loose names as text, which would give a table's third column to x10.
    families = natural_order({name.partition("[")[0] for name in lifted.symbols})
    places = {family: place for place, family in enumerate(families)}
    return lifted.reordered(sorted(lifted.symbols, key=lambda name: places[name.partition("[")[0]]))
