"""Derivatives of an expectation from forward runs alone, so that they work on every backend."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias, get_args
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from qmlbench.circuits.circuit import Circuit, Gate
from qmlbench.errors import InputError, UnavailableError, unknown_name
from qmlbench.records.base import Array

if TYPE_CHECKING:
    from qmlbench.backends.program import Program, Seed

GradientMethod: TypeAlias = Literal["adjoint", "parameter-shift", "central-difference", "spsa"]
GRADIENT_METHODS: tuple[GradientMethod, ...] = get_args(GradientMethod)
GradientChoice: TypeAlias = GradientMethod | Literal["auto"]
BATCH_ENTRIES = 1 << 22  # angles in one batch of shifted circuits: 32 MB

# (shift, weight) pairs: the derivative is the sum of weight * f(angle + shift).
_Rule: TypeAlias = tuple[tuple[float, float], ...]
_TWO_TERMS: _Rule = ((np.pi / 2, 0.5), (-np.pi / 2, -0.5))
# A control adds the eigenvalue 0 to a rotation's +-1/2, so f has frequencies 1/2 and 1.
_NEAR, _FAR = (2 + 2**0.5) / 8, (2 - 2**0.5) / 8
_FOUR_TERMS: _Rule = ((np.pi / 2, _NEAR), (-np.pi / 2, -_NEAR), (1.5 * np.pi, -_FAR), (-1.5 * np.pi, _FAR))


class Shifts(NamedTuple):
    """Shifted circuit s adds `amounts[s]` to column `columns[s]` of a row, and counts with `weights[s]`."""

    columns: Array
    amounts: Array
    weights: Array

    def only(self, kept: Array) -> Shifts:
        return Shifts(*(part[kept] for part in self))

    def batches(self, rows: Array, width: int) -> Iterator[tuple[Array, Array]]:
        """Every shift of every row in turn, with the rows' numbers. A row takes `width` floats of room."""
        per_row = len(self.columns)
        total, size = len(rows) * per_row, max(1, BATCH_ENTRIES // max(1, width))
        for start in range(0, total, size):
            row, shift = np.divmod(np.arange(start, min(start + size, total)), per_row)
            batch = rows[row]
            batch[np.arange(len(batch)), self.columns[shift]] += self.amounts[shift]
            yield batch, row


@dataclass(frozen=True)
class Objective:
    """What is differentiated: for each row, a weighted sum of the observables' expectations."""

    observables: Sequence[str]
    shots: int | None
    rng: np.random.Generator
    weights: Array | None = None  # (rows, observables), or None for all ones
    initial: Array | None = None  # (rows, 2**qubits), or None for |0...0>

    def __call__(self, program: Program, batch: Array, rows: Array) -> Array:
        """Its value at each row of `batch`, which is a shifted copy of the row that `rows` names."""
        initial = None if self.initial is None else self.initial[rows]
        values = program.expectations(batch, self.observables, self.shots, self.rng, initial=initial)
        return (values if self.weights is None else values * self.weights[rows]).sum(axis=1)

    def shifted(self, program: Program, rows: Array, shifts: Shifts) -> Array:
        """Its value at every shift of every row, (rows, shifts)."""
        if self.observables and self.shots and self.initial is None and program.has_shift_shortcut:
            values = program.sample_shifted(rows, self.observables, shifts, self.shots, self.rng)
            return (
                values.sum(axis=2) if self.weights is None else np.einsum("rsw,rw->rs", values, self.weights)
            )
        return self.run_shifted(program, rows, shifts)

    def run_shifted(self, program: Program, rows: Array, shifts: Shifts) -> Array:
        """The same, by running each shifted circuit."""
        width = rows.shape[1] + (0 if self.initial is None else 2 * self.initial.shape[1])
        values = [self(program, *batch) for batch in shifts.batches(rows, width)]
        return np.concatenate([np.empty(0), *values]).reshape(len(rows), len(shifts.columns))


# The unshared program, and `_shifts_and_factors` by columns.
# None stands for the program itself, which as a value would never be collected.
_prepared: WeakKeyDictionary[Program, tuple[Program | None, dict[Hashable, tuple[Shifts, Array]]]] = (
    WeakKeyDictionary()
)


def parameter_shift(
    program: Program,
    params: ArrayLike,
    observable: str,
    shots: int | None = None,
    seed: Seed = None,
    *,
    columns: Sequence[int] | None = None,
) -> Array:
    """Derivatives by `columns` (default all) for each row: exact without `shots`, and unbiased with them.

    Each gate is shifted alone, and the chain rule then sums over the gates that share a column.
    """
    objective = Objective([observable], shots, np.random.default_rng(seed))
    return _parameter_shift(program, program.checked_rows(params), objective, columns)


def shifted_circuit_count(circuit: Circuit, columns: Sequence[int] | None = None) -> int:
    """How many circuits `parameter_shift` runs for each row and observable."""
    wanted = set(range(circuit.columns) if columns is None else columns)
    return sum(
        len(_rule(gate))
        for gate in circuit.gates
        if gate.angle and any(column in wanted for column, _ in gate.angle.terms)
    )


def differentiate(
    method: GradientMethod,
    program: Program,
    params: ArrayLike,
    observable: str,
    shots: int | None = None,
    seed: Seed = None,
    *,
    columns: Sequence[int] | None = None,
) -> tuple[Array, Array]:
    """(expectation, Jacobian by `columns`, by default all) by the named method."""
    if chosen_method(method, program, shots) == "adjoint":
        return program.adjoint(params, observable, columns=columns)
    objective = Objective([observable], shots, np.random.default_rng(seed))
    jacobian = from_forward_runs(method, program, program.checked_rows(params), objective, columns)
    return program.expectation(params, observable, shots, objective.rng), jacobian


def chosen_method(choice: GradientChoice, program: Program, shots: int | None) -> GradientMethod:
    """`auto` is the fastest method without bias. Its two choices give the same numbers and counts."""
    if choice == "auto":
        return "adjoint" if program.has_adjoint and shots is None else "parameter-shift"
    if choice not in GRADIENT_METHODS:
        raise unknown_name("gradient method", str(choice), GRADIENT_METHODS)
    if choice == "adjoint" and shots is not None:
        raise UnavailableError("Adjoint differentiation reads the state, so it cannot run with shots.")
    return choice


def from_forward_runs(
    method: GradientMethod,
    program: Program,
    rows: Array,
    objective: Objective,
    columns: Sequence[int] | None = None,
) -> Array:
    """The objective's derivatives by `columns` (default all), by any method but the adjoint."""
    if method == "parameter-shift":
        return _parameter_shift(program, rows, objective, columns)
    estimate = _spsa if method == "spsa" else _central_difference
    return estimate(program, rows, objective, columns)


def checked_columns(circuit: Circuit, columns: Sequence[int] | None) -> Array:
    """`columns` as an array of indices, or all of the circuit's for None."""
    if columns is None:
        return np.arange(circuit.columns)
    if not set(columns) <= set(range(circuit.columns)):
        raise InputError(f"The circuit has {circuit.columns} columns, so not all of {list(columns)}.")
    return np.array(columns, np.intp)


def default_step(program: Program, shots: int | None) -> float:
    """The step that balances a central difference's bias, step^2 / 6, against its noise."""
    if isinstance(shots, int | np.integer) and shots > 0:  # the program refuses any other number by name
        return (9 / shots) ** (1 / 6)
    return 1e-5 if program.backend.precision == "double" else 1e-2


def _parameter_shift(
    program: Program, rows: Array, objective: Objective, columns: Sequence[int] | None
) -> Array:
    if program not in _prepared:
        unshared = program.circuit.unshared()
        compiled = None if unshared == program.circuit else program.backend.compile(unshared, program.noise)
        _prepared[program] = compiled, {}
    (compiled, rules), key = _prepared[program], None if columns is None else tuple(columns)
    if key not in rules:
        rules[key] = _shifts_and_factors(program.circuit, columns)
    shifts, factors = rules[key]
    program.checked_words(objective.observables)  # refused even when there is nothing to shift
    angles = rows if compiled is None else program.circuit.gate_angles(rows)
    return objective.shifted(compiled or program, angles, shifts) @ factors


def _shifts_and_factors(circuit: Circuit, columns: Sequence[int] | None) -> tuple[Shifts, Array]:
    """The shifts of gates that these columns need, and the matrix from their values to the derivatives."""
    scales, shifts = circuit.angle_map[0][checked_columns(circuit, columns)], gate_shifts(circuit)
    if columns is not None:
        shifts = shifts.only(np.count_nonzero(scales, axis=0)[shifts.columns] > 0)
    return shifts, (scales[:, shifts.columns] * shifts.weights).T


def _central_difference(
    program: Program, rows: Array, objective: Objective, columns: Sequence[int] | None
) -> Array:
    """(f(x + step) - f(x - step)) / (2 step) for each column of each row."""
    wanted, step = checked_columns(program.circuit, columns), default_step(program, objective.shots)
    moved, places = np.unique(wanted, return_inverse=True)
    signs = np.tile([1.0, -1.0], len(moved))
    shifts = Shifts(np.repeat(moved, 2), signs * step, signs / (2 * step))
    program.checked_words(objective.observables)
    terms = objective.run_shifted(program, rows, shifts) * shifts.weights
    return (terms[:, ::2] + terms[:, 1::2])[:, places]


def _spsa(program: Program, rows: Array, objective: Objective, columns: Sequence[int] | None) -> Array:
    """A random estimate from two circuits a row, which move all its columns at once by random signs."""
    wanted = checked_columns(program.circuit, columns)
    # The whole move is as long as one central difference's, so that its bias does not grow with the width.
    step = default_step(program, objective.shots) / max(1, len(wanted)) ** 0.5
    signs = np.zeros(rows.shape)
    signs[:, wanted] = objective.rng.choice([-1.0, 1.0], size=(len(rows), len(wanted)))
    moved = np.vstack([rows + step * signs, rows - step * signs])
    ahead, behind = objective(program, moved, np.tile(np.arange(len(rows)), 2)).reshape(2, -1)
    return signs[:, wanted] * ((ahead - behind) / (2 * step))[:, None]


def _rule(gate: Gate) -> _Rule:
    if gate.name == "global_phase" and not gate.controls:
        return ()
    return _FOUR_TERMS if gate.controls and gate.name not in ("phase", "global_phase") else _TWO_TERMS


def gate_shifts(circuit: Circuit) -> Shifts:
    parametric = (gate for gate in circuit.gates if gate.is_parametric)
    terms = [(index, *term) for index, gate in enumerate(parametric) for term in _rule(gate)]
    columns, amounts, weights = np.reshape(terms, (-1, 3)).T
    return Shifts(columns.astype(np.intp), amounts, weights)
