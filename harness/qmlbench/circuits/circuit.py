"""The one circuit description that serves every backend."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isfinite
from operator import index
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Array

# Targets per gate. A rotation about Pauli word P is exp(-i angle P / 2), `phase` is diag(1, exp(i angle)),
# and `global_phase` is exp(i angle). Any gate may have controls: CNOT is `x` with one.
FIXED_GATES = {"h": 1, "x": 1, "y": 1, "z": 1, "swap": 2}
ANGLE_GATES = {"rx": 1, "ry": 1, "rz": 1, "rxx": 2, "ryy": 2, "rzz": 2, "phase": 1, "global_phase": 0}
MAX_QUBITS = 100_000  # far past any simulator, whose own limit is memory
_WIDTHS = FIXED_GATES | ANGLE_GATES
_UNITARY_TOLERANCE = 1e-5  # admits matrices that were stored in single precision

Piece: TypeAlias = Literal["whole", "first", "middle", "last"]
_REVERSED: dict[Piece, Piece] = {"whole": "whole", "first": "last", "middle": "middle", "last": "first"}


@dataclass(frozen=True)
class Angle:
    """A gate's angle in radians: a constant plus a weighted sum of the circuit's parameters.

    Parameters
    ----------
    terms : tuple of (int, float)
        Pairs (column, scale). Each adds scale times that column of a row of parameters.
    offset : float
        The constant. An angle with no terms is fixed.

    Examples
    --------
    >>> from qmlbench.circuits.circuit import Angle
    >>> angle, row = Angle(((0, 2.0), (1, -1.0)), offset=0.5), [3.0, 1.0]
    >>> angle.offset + sum(scale * row[column] for column, scale in angle.terms)
    5.5
    """

    terms: tuple[tuple[int, float], ...] = ()
    offset: float = 0.0

    def __post_init__(self) -> None:
        if not isfinite(self.offset + sum(scale for _, scale in self.terms)):
            raise InputError(f"An angle must be finite, not {self}.")

    @classmethod
    def of(cls, column: int, scale: float = 1.0, offset: float = 0.0) -> Self:
        """The angle that reads one column."""
        return cls(((int(column), float(scale)),), float(offset))

    def moved_to(self, places: Mapping[int, int]) -> "Angle":
        """The same angle, with each of its columns at a new place."""
        return Angle(tuple((places[column], scale) for column, scale in self.terms), self.offset)

    def __neg__(self) -> "Angle":
        return Angle(tuple((column, -scale) for column, scale in self.terms), -self.offset)


@dataclass(frozen=True)
class Unitary:
    """A dense matrix, hashable by value. A gate's first target is its most significant bit."""

    entries: bytes = field(repr=False)

    @classmethod
    def of(cls, matrix: Array) -> Self:
        """Checks that the adjoint undoes the matrix on one generic vector, which is cheap at any size."""
        entries = np.ascontiguousarray(matrix, dtype=np.complex128)
        if entries.ndim != 2 or entries.shape[0] != entries.shape[1]:
            raise InputError(f"A gate's matrix must be square, not of shape {entries.shape}.")
        probe = np.exp(1j * np.arange(len(entries)) ** 1.5)
        restored = np.einsum("ij,i", entries, np.einsum("ij,j", entries, probe).conj()).conj()
        if not (error := np.abs(restored - probe).max()) <= _UNITARY_TOLERANCE:
            raise InputError(f"A gate's matrix must be unitary, but this one is off by {error:.2g}.")
        return cls(entries.tobytes())

    @property
    def matrix(self) -> Array:
        flat = np.frombuffer(self.entries, dtype=np.complex128)
        return flat.reshape(round(flat.size**0.5), -1)


@dataclass(frozen=True)
class Gate:
    """One step of a `Circuit`. A backend translates these.

    Parameters
    ----------
    name : str
        "h", "x", "y", "z" or "swap". "rx", "ry", "rz", "rxx", "ryy" or "rzz", which is exp(-i angle P / 2).
        "phase", which is diag(1, exp(i angle)). "global_phase", which is exp(i angle) and has no targets.
        "unitary", which is a dense matrix.
    targets : tuple of int
        The qubits that it acts on.
    angle : Angle, optional
        For the rotations and the two phases.
    controls : tuple of int
        It acts only where all of these qubits are 1. Any gate may have any number: CNOT is "x" with one.
    unitary : Unitary, optional
        For "unitary". `Unitary.of(matrix)` makes one, and its `matrix` has the first target as the most
        significant bit.
    piece : {"whole", "first", "middle", "last"}
        A gate that the user wrote, such as Rot, may take several of ours. This says which of them it is.

    Attributes
    ----------
    qubits : tuple of int
        The controls, and then the targets.
    is_parametric : bool
        Whether its angle depends on the parameters.

    Examples
    --------
    >>> from qmlbench.circuits.circuit import Angle, Gate
    >>> gate = Gate("ry", (2,), Angle.of(0, scale=0.5), controls=(1,))
    >>> gate.qubits, gate.is_parametric
    ((1, 2), True)
    """

    name: str
    targets: tuple[int, ...]
    angle: Angle | None = None
    controls: tuple[int, ...] = ()
    unitary: Unitary | None = None
    piece: Piece = "whole"

    def __post_init__(self) -> None:
        if self.name not in _WIDTHS and self.name != "unitary":
            raise unknown_name("gate", self.name, [*_WIDTHS, "unitary"])
        if self.piece not in _REVERSED:
            raise unknown_name("piece", self.piece, _REVERSED)
        qubits, width = self.qubits, len(self.targets)
        if width != _WIDTHS.get(self.name, width) or len(set(qubits)) != len(qubits):
            raise InputError(f"Gate {self.name!r} cannot act on {self.targets} under {self.controls}.")
        if (self.angle is not None) != (self.name in ANGLE_GATES):
            raise InputError(f"Gate {self.name!r} {'takes no' if self.angle else 'needs an'} angle.")
        if not isinstance(self.angle, Angle | None):
            raise InputError(f"Write an angle as Angle(offset=...) or Angle.of(column), not {self.angle!r}.")
        size = 4**width if self.name == "unitary" else 0
        if (self.unitary.matrix.size if self.unitary else 0) != size:
            raise InputError(f"Gate {self.name!r} on {self.targets} needs a matrix of {size} entries.")

    @property
    def qubits(self) -> tuple[int, ...]:
        return self.controls + self.targets

    @property
    def is_parametric(self) -> bool:
        return self.angle is not None and bool(self.angle.terms)

    def moved_to(self, places: Sequence[int] | Mapping[int, int]) -> "Gate":
        """The same gate, with each qubit q replaced by places[q]."""
        targets = tuple(places[qubit] for qubit in self.targets)
        return replace(self, targets=targets, controls=tuple(places[qubit] for qubit in self.controls))

    def inverse(self) -> "Gate":
        if self.angle is None and self.unitary is None and self.piece == "whole":
            return self
        unitary = self.unitary and Unitary.of(self.unitary.matrix.conj().T)
        return replace(self, angle=self.angle and -self.angle, unitary=unitary, piece=_REVERSED[self.piece])


def as_one_gate(gates: Iterable[Gate]) -> list[Gate]:
    """The gates, marked as the pieces of one, so that noise follows them once."""
    pieces = list(gates)
    if len(pieces) < 2:
        return [gate if gate.piece == "whole" else replace(gate, piece="whole") for gate in pieces]
    first, *middle, last = pieces
    inner = [replace(gate, piece="middle") for gate in middle]
    return [replace(first, piece="first"), *inner, replace(last, piece="last")]


def written_gates(gates: Iterable[Gate]) -> Iterator[list[Gate]]:
    """The pieces of each gate as its author wrote it."""
    pieces: list[Gate] = []
    for gate in gates:
        if bool(pieces) != (gate.piece in ("middle", "last")):
            raise InputError(f"{gate} is out of place: the pieces of a gate run from 'first' to 'last'.")
        pieces.append(gate)
        if gate.piece in ("whole", "last"):
            yield pieces
            pieces = []
    if pieces:
        raise InputError(f"The circuit ends within a gate: no piece after {pieces[0]} is the 'last'.")


def qubits_of(gates: Iterable[Gate]) -> tuple[int, ...]:
    """The qubits that the gates touch, in the order in which they first do."""
    return tuple(dict.fromkeys(qubit for gate in gates for qubit in gate.qubits))


@dataclass(frozen=True, kw_only=True)
class Circuit:
    """Gates applied to |0...0>, with angles bound to the columns of a table of parameters.

    Qubit 0 is the most significant bit of a state's index. Most circuits come from `from_qiskit`,
    `from_cirq` or `from_qasm`.

    Parameters
    ----------
    qubits : int
        The number of qubits.
    gates : tuple of Gate
        In the order in which they act. `Gate` and `Angle` are in `qmlbench.circuits.circuit`.
    columns : int
        The number of parameters. A backend runs the circuit on a table of shape (rows, columns).
    column_names : tuple of str
        The parameters' names, if they have any.
    routed_from : tuple of int
        If the circuit was routed for a device: for each qubit, the place at which it starts.
    prepares_state : bool
        Whether some gates stand for the preparation of a state, which they only do from |0...0>.
    defers_measurements : bool
        Whether some controlled gates stand for a measurement, and for gates that depend on its result.

    Examples
    --------
    >>> from qmlbench.circuits.circuit import Angle, Gate
    >>> gates = (Gate("ry", (0,), Angle.of(0)), Gate("x", (1,), controls=(0,)))
    >>> Circuit(qubits=2, gates=gates, columns=1).depth
    2
    """

    qubits: int
    gates: tuple[Gate, ...]
    columns: int = 0
    column_names: tuple[str, ...] = field(default=(), compare=False)
    routed_from: tuple[int, ...] = ()
    prepares_state: bool = False
    defers_measurements: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "qubits", index(self.qubits))  # 1 << a NumPy integer would overflow
        if not 1 <= self.qubits <= MAX_QUBITS:
            raise InputError(
                f"A circuit needs at least one qubit and at most {MAX_QUBITS:,}, not {self.qubits}."
            )
        qubits, columns = range(self.qubits), range(self.columns)
        for gate in self.gates:
            if not all(qubit in qubits for qubit in gate.qubits):
                raise InputError(f"{gate} lies outside a circuit of {self.qubits} qubits.")
            if gate.angle and not all(column in columns for column, _ in gate.angle.terms):
                raise InputError(f"{gate} reads beyond the circuit's {self.columns} columns.")

    @staticmethod
    def from_cirq(circuit: Any) -> "Circuit":
        """Convert a `cirq.Circuit`. Its symbols, in natural order (a2 before a10), become the columns."""
        from qmlbench.circuits.from_cirq import from_cirq

        return from_cirq(circuit)

    @staticmethod
    def from_qasm(text: str) -> "Circuit":
        """Convert OpenQASM. The columns are version 3's inputs as declared, or version 2's free names."""
        from qmlbench.circuits.from_qasm import from_qasm

        return from_qasm(text)

    @staticmethod
    def from_qiskit(circuit: Any) -> "Circuit":
        """Convert a `qiskit.QuantumCircuit`. Its `parameters`, in Qiskit's order, become the columns."""
        from qmlbench.circuits.from_qiskit import lift_qiskit

        return lift_qiskit(circuit).affine()

    def inverse(self) -> "Circuit":
        """The circuit that undoes this one, given the same parameters."""
        gates = tuple(gate.inverse() for gate in reversed(self.gates))
        return replace(self, gates=gates, routed_from=tuple(np.argsort(self.routed_from).tolist()))

    def copies(self, count: int) -> list["Circuit"]:
        """The circuits that, one after the other, apply this one so many times.

        Routing moves qubits, so each copy is renumbered to leave them where the next one takes them up.
        """
        if count > 1 and self.prepares_state:
            raise InputError(
                "A circuit that prepares a state, as AmplitudeEmbedding and initialize do, cannot be "
                "repeated, since that needs qubits at |0>. Leave out `reps` or `layers`, and repeat the "
                "later gates within the circuit."
            )
        if count > 1 and self.defers_measurements:
            raise InputError(
                "A circuit that measures before its end cannot be repeated, since each measurement may need "
                "a new qubit. Leave out `layers` and `depth`, and repeat the gates within the function."
            )
        if not self.routed_from:
            return [self] * count
        copies, places = [self], list(range(self.qubits))
        while len(copies) < count:
            places = [places[start] for start in self.routed_from]
            copies.insert(0, replace(self, gates=tuple(gate.moved_to(places) for gate in self.gates)))
        return copies

    def then(self, other: "Circuit") -> "Circuit":
        """This circuit followed by `other`, whose columns come after ours."""

        def moved(gate: Gate) -> Gate:
            if gate.angle is None:
                return gate
            terms = tuple((column + self.columns, scale) for column, scale in gate.angle.terms)
            return replace(gate, angle=Angle(terms, gate.angle.offset))

        return Circuit(
            qubits=max(self.qubits, other.qubits),
            gates=self.gates + tuple(map(moved, other.gates)),
            columns=self.columns + other.columns,
        )

    def unshared(self) -> "Circuit":
        """The same gates with a column for each parametric one. It runs on `gate_angles(params)`."""
        gates, columns = [], 0
        for gate in self.gates:
            gates.append(replace(gate, angle=Angle.of(columns)) if gate.is_parametric else gate)
            columns += gate.is_parametric
        return Circuit(qubits=self.qubits, gates=tuple(gates), columns=columns)

    def on_columns(self, columns: Sequence[int]) -> "Circuit":
        """The same gates with these as the only columns. They must include all that the gates read."""
        places = {column: place for place, column in enumerate(columns)}
        gates = tuple(replace(gate, angle=gate.angle and gate.angle.moved_to(places)) for gate in self.gates)
        return Circuit(qubits=self.qubits, gates=gates, columns=len(places))

    @cached_property
    def angle_map(self) -> tuple[Array, Array]:
        """(scales, offsets), such that the parametric gates' angles are params @ scales + offsets."""
        angles = [gate.angle for gate in self.gates if gate.angle and gate.is_parametric]
        scales = np.zeros((self.columns, len(angles)))
        for place, angle in enumerate(angles):
            for column, scale in angle.terms:
                scales[column, place] += scale
        return scales, np.array([angle.offset for angle in angles])

    def gate_angles(self, params: Array) -> Array:
        scales, offsets = self.angle_map
        return params @ scales + offsets

    @cached_property
    def noisy_qubits(self) -> tuple[tuple[int, ...], ...]:
        """For each of `gates`, the qubits that suffer noise after it.

        A gate in several pieces has no noise until its last, and then on every qubit that a piece touched.
        """
        noisy: list[tuple[int, ...]] = []
        for pieces in written_gates(self.gates):
            noisy += [()] * (len(pieces) - 1) + [qubits_of(pieces)]
        return tuple(noisy)

    @property
    def depth(self) -> int:
        reached = [0] * self.qubits
        for gate in self.gates:
            layer = 1 + max((reached[qubit] for qubit in gate.qubits), default=0)
            for qubit in gate.qubits:
                reached[qubit] = layer
        return max(reached)
