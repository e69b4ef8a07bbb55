"""Derivatives of an expectation from forward runs alone, so that they work on every backend."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from qmlbench.backends.program import Program, Seed
from qmlbench.circuits.circuit import Circuit, Gate
from qmlbench.circuits.pauli import parse_pauli
from qmlbench.errors import InputError, UnavailableError, unknown_name
from qmlbench.records.base import Array

GradientMethod: TypeAlias = Literal["adjoint", "parameter-shift", "central-difference", "spsa"]
GRADIENT_METHODS: tuple[GradientMethod, ...] = get_args(GradientMethod)
BATCH_ENTRIES = 1 << 22  # angles in one batch of shifted circuits: 32 MB

# (shift, weight) pairs: the derivative is the sum of weight * f(angle + shift).
_Rule: TypeAlias = tuple[tuple[float, float], ...]
_TWO_TERMS: _Rule = ((np.pi / 2, 0.5), (-np.pi / 2, -0.5))
# A control adds the eigenvalue 0 to a rotation's +-1/2, so f has frequencies 1/2 and 1.
_NEAR, _FAR = (2 + 2**0.5) / 8, (2 - 2**0.5) / 8
_FOUR_TERMS: _Rule = ((np.pi / 2, _NEAR), (-np.pi / 2, -_NEAR), (1.5 * np.pi, -_FAR), (-1.5 * np.pi, _FAR))


class _Shifts(NamedTuple):
    """Shifted circuit s adds `amounts[s]` to column `columns[s]` of a row, and counts with `weights[s]`."""

    columns: Array
    amounts: Array
    weights: Array


# None stands for the program itself, which as a value would never be collected.
_prepared: WeakKeyDictionary[Program, tuple[Program | None, _Shifts]] = WeakKeyDictionary()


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
    rows, circuit = program.checked_rows(params), program.circuit
    if program not in _prepared:
        unshared = circuit.unshared()
        compiled = None if unshared == circuit else program.backend.compile(unshared, program.noise)
        _prepared[program] = compiled, _gate_shifts(circuit)
    compiled, shifts = _prepared[program]
    scales = circuit.angle_map[0]
    if columns is not None:
        if not set(columns) <= set(range(circuit.columns)):
            raise InputError(f"The circuit has {circuit.columns} columns, so not all of {list(columns)}.")
        scales = scales[list(columns)]
        needed = scales[:, shifts.columns].any(axis=0)
        shifts = _Shifts(*(part[needed] for part in shifts))
    by_gate = _weighted_sums(compiled or program, circuit.gate_angles(rows), shifts, observable, shots, seed)
    return by_gate @ scales.T


def shifted_circuit_count(circuit: Circuit) -> int:
    """How many circuits `parameter_shift` runs for each row."""
    return len(_gate_shifts(circuit).columns)


def central_difference(
    program: Program,
    params: ArrayLike,
    observable: str,
    shots: int | None = None,
    seed: Seed = None,
    *,
    step: float | None = None,
) -> Array:
    """(f(x + step) - f(x - step)) / (2 step) for each column of each row."""
    rows, step = program.checked_rows(params), _step(program, shots, step)
    signs = np.tile([1.0, -1.0], rows.shape[1])
    shifts = _Shifts(np.repeat(np.arange(rows.shape[1]), 2), signs * step, signs / (2 * step))
    return _weighted_sums(program, rows, shifts, observable, shots, seed)


def spsa(
    program: Program,
    params: ArrayLike,
    observable: str,
    shots: int | None = None,
    seed: Seed = None,
    *,
    step: float | None = None,
) -> Array:
    """A random estimate from two circuits a row, which move all its columns at once by random signs."""
    rows, rng = program.checked_rows(params), np.random.default_rng(seed)
    # The whole move is as long as one central difference's, so that its bias does not grow with the width.
    step = _step(program, shots, step) / (max(1, rows.shape[1]) ** 0.5 if step is None else 1)
    signs = rng.choice([-1.0, 1.0], size=rows.shape)
    values = program.expectation(
        np.vstack([rows + step * signs, rows - step * signs]), observable, shots, rng
    )
    return signs * ((values[: len(rows)] - values[len(rows) :]) / (2 * step))[:, None]


def differentiate(
    method: GradientMethod,
    program: Program,
    params: ArrayLike,
    observable: str,
    shots: int | None = None,
    seed: Seed = None,
) -> tuple[Array, Array]:
    """(expectation, Jacobian) by the named method."""
    if method not in GRADIENT_METHODS:
        raise unknown_name("gradient method", str(method), GRADIENT_METHODS)
    if method == "adjoint":
        if shots is not None:
            raise UnavailableError("Adjoint differentiation reads the state, so it cannot run with shots.")
        return program.adjoint(params, observable)
    estimate: dict[str, Callable[..., Array]] = {
        "parameter-shift": parameter_shift,
        "central-difference": central_difference,
        "spsa": spsa,
    }
    rng = np.random.default_rng(seed)
    jacobian = estimate[method](program, params, observable, shots, rng)
    return program.expectation(params, observable, shots, rng), jacobian


def default_step(program: Program, shots: int | None) -> float:
    """The step that balances a central difference's bias, step^2 / 6, against its noise."""
    if shots:
        return (9 / shots) ** (1 / 6)
    return 1e-5 if program.backend.precision == "double" else 1e-2


def _step(program: Program, shots: int | None, step: float | None) -> float:
    if step is not None and not 0 < step < np.inf:
        raise InputError(f"The step must be positive and finite, not {step!r}.")
    # A bad number of shots is left for the program to refuse by name.
    return step or default_step(program, shots if isinstance(shots, int | np.integer) and shots > 0 else None)


def _rule(gate: Gate) -> _Rule:
    if gate.name == "global_phase" and not gate.controls:
        return ()
    return _FOUR_TERMS if gate.controls and gate.name not in ("phase", "global_phase") else _TWO_TERMS


def _gate_shifts(circuit: Circuit) -> _Shifts:
    parametric = (gate for gate in circuit.gates if gate.is_parametric)
    terms = [(index, *term) for index, gate in enumerate(parametric) for term in _rule(gate)]
    columns, amounts, weights = np.reshape(terms, (-1, 3)).T
    return _Shifts(columns.astype(np.intp), amounts, weights)


def _weighted_sums(
    program: Program, rows: Array, shifts: _Shifts, observable: str, shots: int | None, seed: Seed
) -> Array:
    """Run every shift of every row, in one batch if it fits, and sum the weighted values by column."""
    parse_pauli(observable, program.circuit.qubits)  # refused even when there is nothing to shift
    rng, per_row = np.random.default_rng(seed), len(shifts.columns)
    total, size = len(rows) * per_row, max(1, BATCH_ENTRIES // max(1, rows.shape[1]))
    values = np.empty(total)
    for start in range(0, total, size):
        row, shift = np.divmod(np.arange(start, min(start + size, total)), per_row)
        batch = rows[row]
        batch[np.arange(len(batch)), shifts.columns[shift]] += shifts.amounts[shift]
        values[start : start + size] = program.expectation(batch, observable, shots, rng)
    sums = np.zeros(rows.shape)
    shifted, firsts = np.unique(shifts.columns, return_index=True)
    sums[:, shifted] = np.add.reduceat(values.reshape(len(rows), per_row) * shifts.weights, firsts, axis=1)
    return sums
