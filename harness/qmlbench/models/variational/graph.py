"""How a model is written down: arithmetic on inputs and weights, gates, and measurements."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import prod
from typing import TypeAlias

import numpy as np

from qmlbench.circuits.circuit import Angle, Circuit, Gate, as_one_gate, qubits_of, written_gates
from qmlbench.circuits.formulas.columns import Step
from qmlbench.circuits.formulas.expression import Expression, Formulas, added, angle_of
from qmlbench.errors import InputError
from qmlbench.models.variational.network import Initialiser, Input, Linear, Network
from qmlbench.records.base import Array

MOST_SLOTS = 200_000  # a model this large takes seconds to build, and one of the field's has a few thousand
MOST_LINEAR_WEIGHTS = 10_000_000  # a fit holds about ten copies of them
# Stored weights belong to the models as they were defined then. In version 1, Rot was three gates, and a
# control read no more qubits than its model did if that was re-uploading or the user's own circuit.
MODELS_VERSION = 2
Operand: TypeAlias = Expression | float


class Graph:
    """Collects a model's formulas and gates, and turns them into a `Network`.

    Parameters
    ----------
    features : int
        How many features a row has.
    outputs : int
        How many outputs are wanted from a model that can give several.
    entangle : bool
        If false, gates on two or more qubits are left out.
    require_room : callable
        Is given the most qubits that may be entangled, before any gate is built, and raises if too many.
    version : int
        The `MODELS_VERSION` that stored weights were trained under.

    Examples
    --------
    >>> graph = Graph(features=1)
    >>> x, w = graph.inputs(), graph.weights(uniform(0, 1), 1)
    >>> graph.allocate(1)
    >>> graph.gate("ry", 0, angle=w[0] * x[0])
    >>> (z,) = graph.measure(["Z0"])
    >>> network = graph.finish([z], loss=(z - graph.targets(1)[0]).squared())
    >>> network.weight_count, len(network.circuit.gates)
    (1, 1)
    """

    def __init__(
        self,
        features: int,
        outputs: int = 1,
        entangle: bool = True,
        require_room: Callable[[int], None] = lambda qubits: None,
        version: int = MODELS_VERSION,
    ) -> None:
        self.features, self.outputs, self.entangle = features, outputs, entangle
        self._require_room, self._version = require_room, version
        self._formulas = Formulas()
        self._inputs: list[Input] = []
        self._linear = Linear()
        self._weights: list[int] = []
        self._initialisers: list[tuple[int, Initialiser]] = []
        self._encode: Callable[[Array], Array] = np.asarray
        self._encoded_width = features
        self.qubits = 1
        self.gates: list[Gate] = []
        self.measure([])  # as it stays in a classical model

    @property
    def must_see_all(self) -> bool:
        """Whether this is a control, which must find other ways to see what entanglement shows its model."""
        return not self.entangle and self._version > 1

    def allocate(self, qubits: int) -> None:
        self._require_room(qubits if self.entangle else 1)
        self.qubits = qubits

    def inputs(self, member: int = 0) -> Array:
        """The scaled features of a row, or for `member` 1 those of the second row of a pair."""
        return self._from_table(range(self._encoded_width), member)

    def encoded_inputs(self, encode: Callable[[Array], Array]) -> Array:
        """The columns that a fixed function computes from the features, once for each row."""
        self._encode, self._encoded_width = encode, encode(np.ones((1, self.features))).shape[1]
        return self.inputs()

    def targets(self, count: int, member: int = 0) -> Array:
        return self._from_table(range(self._encoded_width, self._encoded_width + count), member)

    def linear(self, initialiser: Initialiser, units: int) -> Array:
        """A x, for the row x and a new matrix of weights, (units, features). These must be the first."""
        assert not self._initialisers
        self._linear = Linear(self._slots, units, self._encoded_width)
        if self._linear.size > MOST_LINEAR_WEIGHTS:
            raise InputError(
                f"This model's linear layer has {self._linear.size:,} weights, and the limit is "
                f"{MOST_LINEAR_WEIGHTS:,}. Take fewer features."
            )
        self._initialisers.append((self._linear.size, initialiser))
        return self._expressions(self._new_slots(units))

    def weights(self, initialiser: Initialiser, *shape: int) -> Array:
        """New weights, which take the next places of the weight vector in row-major order."""
        slots = self._new_slots(prod(shape))
        self._weights += slots
        self._initialisers.append((len(slots), initialiser))
        return self._expressions(slots).reshape(shape)

    def apply(self, function: np.ufunc, *operands: Operand) -> Expression:
        return Expression(self._formulas, self._formulas.apply(function, *map(angle_of, operands)))

    def stored(self, expression: Expression) -> Expression:
        """The same value in a slot of its own. Differences and SPSA move slots, whatever their scale."""
        return self._expressions([self._slot_for(expression)])[0]

    def total(self, operands: Iterable[Operand]) -> Expression:
        return Expression(self._formulas, added(*map(angle_of, operands)))

    def mean(self, operands: Sequence[Expression] | Array) -> Expression:
        return self.total(operands) / len(operands)

    def dot(self, left: Iterable[Expression], right: Iterable[Expression]) -> Expression:
        return self.total(a * b for a, b in zip(left, right, strict=True))

    def gate(
        self, name: str, *targets: int, angle: Operand | None = None, control: int | None = None
    ) -> None:
        controls = () if control is None else (control,)
        self._append([Gate(name, targets, None if angle is None else angle_of(angle), controls)])

    def join_last(self, count: int) -> None:
        """Make one gate of the last so many, so that noise follows them once."""
        if self._version > 1:
            self.gates[-count:] = as_one_gate(self.gates[-count:])

    def include(self, circuit: Circuit, columns: Sequence[Expression] | Array, first_qubit: int = 0) -> None:
        """Add a circuit's gates, with these values for its columns."""

        def placed(gate: Gate) -> Gate:
            return replace(
                gate,
                targets=tuple(first_qubit + qubit for qubit in gate.targets),
                controls=tuple(first_qubit + qubit for qubit in gate.controls),
                angle=gate.angle and self.substituted(gate.angle, columns).angle,
            )

        for pieces in written_gates(circuit.gates):
            self._append([placed(gate) for gate in pieces])

    def substituted(self, angle: Angle, columns: Sequence[Expression] | Array) -> Expression:
        """The value of another circuit's angle, given those of its columns."""
        return self.total([angle.offset, *(columns[column] * scale for column, scale in angle.terms)])

    def measure(self, observables: Sequence[str]) -> Array:
        """End the circuit, and return each observable's expectation."""
        self._circuit = Circuit(qubits=self.qubits, gates=tuple(self.gates), columns=self._slots)
        self._observables, self._readings = tuple(observables), self._new_slots(len(observables))
        return self._expressions(self._readings)

    def finish(self, outputs: Sequence[Expression], loss: Expression) -> Network:
        """`loss` is that of one example. The trainer minimises its mean."""
        *output_slots, loss_slot = (self._slot_for(each) for each in (*outputs, loss))
        return Network(
            slots=self._slots,
            inputs=tuple(self._inputs),
            linear=self._linear,
            weights=tuple(self._weights),
            steps=self._formulas.steps,
            circuit=self._circuit,
            observables=self._observables,
            readings=tuple(self._readings),
            outputs=tuple(output_slots),
            loss=loss_slot,
            encode=self._encode,
            initialisers=tuple(self._initialisers),
        )

    def _append(self, pieces: list[Gate]) -> None:
        if self.entangle or len(qubits_of(pieces)) < 2:
            self.gates += pieces

    def _slot_for(self, expression: Expression) -> int:
        self._require_slots(1)
        return self._formulas.new_column(Step(np.positive, (expression.angle,)))

    def _from_table(self, columns: range, member: int) -> Array:
        slots = self._new_slots(len(columns))
        self._inputs += [Input(slot, member, column) for slot, column in zip(slots, columns, strict=True)]
        return self._expressions(slots)

    @property
    def _slots(self) -> int:
        return len(self._formulas.sources)

    def _new_slots(self, count: int) -> list[int]:
        self._require_slots(count)
        return [self._formulas.new_column(str(self._slots)) for _ in range(count)]

    def _require_slots(self, count: int) -> None:
        if self._slots + count > MOST_SLOTS:
            raise InputError(
                f"This model has over {MOST_SLOTS:,} inputs, weights and products of them, the limit. "
                "Take fewer features or layers."
            )

    def _expressions(self, slots: Sequence[int]) -> Array:
        return np.array([Expression(self._formulas, Angle.of(slot)) for slot in slots], dtype=object)


def uniform(low: float, high: float) -> Initialiser:
    return lambda rng, count: rng.uniform(low, high, count)


def normal(deviation: float) -> Initialiser:
    return lambda rng, count: rng.normal(0, deviation, count)


def constant(value: float) -> Initialiser:
    return lambda rng, count: np.full(count, float(value))
