"""Turns a network into the plans and the tape that the compiled training loop reads."""

from typing import NamedTuple

import numpy as np

from qmlbench.backends.memory import require_memory
from qmlbench.backends.native.backend import pauli_request
from qmlbench.backends.native.kernels import layout
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.native.plan import Plan, Start, all_real, make_plan
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.formulas.columns import Step, columns_read, depending_on, needed_for
from qmlbench.circuits.parts import independent_parts
from qmlbench.circuits.pauli import PauliWord, parse_pauli
from qmlbench.models.variational.chain_rule import split_at_circuit, write_tape
from qmlbench.models.variational.kernels.entry_points import Layout, Tape
from qmlbench.models.variational.kernels.parts import PART_FIELDS
from qmlbench.models.variational.network import ALL_ZEROS, Network
from qmlbench.models.variational.shortcuts import fixed_start, light_cone
from qmlbench.records.base import Array


class Part(NamedTuple):
    """Qubits that are simulated together."""

    gates: list[Gate]
    plan: Plan
    embedding: Plan | None  # gives the states that `plan` starts from, which depend on the row alone
    words: dict[int, PauliWord]  # the factor that each of the network's observables has here, if any

    @property
    def state_floats(self) -> int:
        return self.plan.planes << self.plan.qubits if self.embedding else 0


class Lowered(NamedTuple):
    tape: Tape
    layout: Layout
    parts: list[Part]
    scratch_floats: int
    cost: int  # roughly, processor cycles to take LANES examples forwards and back


def observed_words(network: Network) -> list[PauliWord]:
    """The observables as words. The reading of all zeros is diagonal on every qubit, like Z...Z."""
    qubits = network.circuit.qubits
    if network.observables == (ALL_ZEROS,):
        return [tuple((qubit, "Z") for qubit in range(qubits))]
    return [parse_pauli(text, qubits) for text in network.observables]


def simulated_parts(network: Network) -> list[Part]:
    """The circuit's independent parts, without the gates that cannot change what is read."""
    words, parts = observed_words(network), []
    read = [(qubit,) for word in words for qubit, _ in word]
    for qubits, gates in independent_parts(light_cone(network.circuit.gates, words), read):
        require_memory(2 * 16 * LANES << len(qubits), f"Training a model on {len(qubits)} entangled qubits")
        place = {qubit: index for index, qubit in enumerate(qubits)}
        factors = [tuple((place[qubit], axis) for qubit, axis in word if qubit in place) for word in words]
        plan = _quickest_plan(
            Circuit(qubits=len(qubits), gates=tuple(gates), columns=network.slots), network.varying
        )
        parts.append(Part(gates, plan, None, {index: word for index, word in enumerate(factors) if word}))
    return parts


def with_embedding(network: Network, part: Part) -> Part:
    """The part with its fixed start split off, if reading those states is quicker than simulating them."""
    second_rows = depending_on([each.slot for each in network.inputs if each.member], network.steps)
    changing = network.trainable | second_rows
    fixed, rest = fixed_start(part.gates, lambda gate: not changing.isdisjoint(columns_read([gate.angle])))
    if not fixed:
        return part
    embedding, remainder = (
        Circuit(qubits=part.plan.qubits, gates=tuple(gates), columns=network.slots) for gates in (fixed, rest)
    )
    plan = _quickest_plan(remainder, network.varying, "real" if all_real(fixed) else "complex")
    return Part(rest, plan, make_plan(embedding), part.words) if plan.cost < part.plan.cost else part


def lower(network: Network, parts: list[Part]) -> Lowered:
    """Each part's readings get new slots, whose products are the network's own readings."""
    factors: list[list[int]] = [[] for _ in network.readings]
    slots, vectors, state_floats = network.slots, 0, 0
    code, numbers, fields = _Joined(np.int64), _Joined(np.float64), []
    for part in parts:
        words = pauli_request(tuple(part.words.values()), part.plan.qubits)
        if network.observables == (ALL_ZEROS,):
            words = np.array([1, layout.ALL_ZEROS, 0, 1, 0], np.int64)
        places = (
            code.add(part.plan.code),
            code.add(words),
            code.add(_varying_angles(part.plan)),
            numbers.add(part.plan.numbers),
        )
        fields.append([*places, slots, state_floats, vectors])
        for reading in part.words:
            factors[reading].append(slots)
            slots += 1
        state_floats += part.state_floats
        vectors += (
            part.plan.scratch_floats // LANES - network.slots + (2 * part.plan.planes << part.plan.qubits)
        )
    products: dict[int, Step] = {}
    for reading, (product, *others) in zip(network.readings, factors, strict=True):
        for other in others:
            products[slots] = Step(np.multiply, (Angle.of(product), Angle.of(other)))
            product, slots = slots, slots + 1
        products[reading] = Step(np.positive, (Angle.of(product),))

    before, after = split_at_circuit(network)
    angles = columns_read(gate.angle for part in parts for gate in part.gates)
    needed = needed_for([*angles, *network.outputs, network.loss], network.steps)
    before = {slot: step for slot, step in before.items() if slot in needed}
    tape = write_tape(before, products | after, [*network.trainable, *products], slots)
    arrays = Layout(
        inputs=np.array([each for each in network.inputs if each.slot in needed], np.int64).reshape(-1, 3),
        linear=(network.linear.first_slot, network.linear.units, network.linear.width),
        weights=np.array(network.weights, np.int64),
        outputs=np.array(network.outputs, np.int64),
        loss=network.loss,
        parts=np.array(fields, np.int64).reshape(-1, PART_FIELDS),
        code=np.concatenate(code.pieces),
        numbers=np.concatenate(numbers.pieces),
    )
    cost = 4 * sum(part.plan.cost for part in parts) + 40 * len(tape.steps) + LANES * network.linear.size
    return Lowered(tape, arrays, parts, LANES * (tape.vectors + vectors + 4), cost)


def _quickest_plan(circuit: Circuit, varying: frozenset[int], start: Start = "zero") -> Plan:
    """A plan runs thousands of times in a fit, so it is worth making in both ways."""
    plans = (make_plan(circuit, start, split, varying) for split in (False, True))
    return min(plans, key=lambda plan: plan.cost)


def _varying_angles(plan: Plan) -> Array:
    """The plan's list of angles, cut short after those that differ between the examples of a batch."""
    return np.append(plan.varying_angles, plan.code[plan.code[layout.ANGLES_AT] + 1 :])


class _Joined:
    """Arrays that will be laid end to end."""

    def __init__(self, kind: type) -> None:
        self.pieces: list[Array] = [np.empty(0, kind)]
        self._length = 0

    def add(self, piece: Array) -> int:
        """Returns the position at which the piece will start."""
        self.pieces.append(piece)
        self._length += len(piece)
        return self._length - len(piece)
