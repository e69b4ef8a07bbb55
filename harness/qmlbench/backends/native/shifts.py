"""Expectations with each Pauli rotation in turn moved on by pi, simulated from that rotation onwards.

A rotation's expectation is c + a cos(angle) + b sin(angle). Its value, its slope and its value at a half turn
therefore give both of parameter shift's values.
"""

from pathlib import Path

import numpy as np
from numba import types

from qmlbench.backends.jit import jit, load_kernel
from qmlbench.backends.native import kernels
from qmlbench.backends.native.execution import scratch, share_rows
from qmlbench.backends.native.kernels import layout
from qmlbench.backends.native.kernels.angles import evaluate_angles
from qmlbench.backends.native.kernels.dense import apply_dense
from qmlbench.backends.native.kernels.diagonals import apply_diagonal
from qmlbench.backends.native.kernels.lanes import (
    LANES,
    Pointer,
    aligned,
    as_complexes,
    as_reals,
    as_scalars,
    join,
    routine,
    skip,
    spread,
)
from qmlbench.backends.native.kernels.readout import clear, expectation, read_columns, write_columns
from qmlbench.backends.native.kernels.simulate import STAGGER
from qmlbench.backends.native.kernels.turns import apply_turn
from qmlbench.backends.native.plan import Plan
from qmlbench.circuits.circuit import Circuit
from qmlbench.records.base import Array


def first_alike(circuit: Circuit) -> Array:
    """For each parametric gate, the first in its run of like rotations on one qubit, whose angles add."""
    firsts: list[int] = []
    runs: dict[int, tuple[str, int]] = {}  # by qubit: the name of its latest rotations, and their first
    for gate in circuit.gates:
        if gate.is_parametric and len(gate.qubits) == 1:
            if runs.get(gate.qubits[0], ("",))[0] != gate.name:
                runs[gate.qubits[0]] = gate.name, len(firsts)
            firsts.append(runs[gate.qubits[0]][1])
        else:
            firsts += [len(firsts)] * gate.is_parametric
            runs = {qubit: run for qubit, run in runs.items() if qubit not in gate.qubits}
    return np.array(firsts, np.intp)


def half_turn_values(plan: Plan, rows: Array, request: Array, columns: Array) -> Array:
    """(rows, columns, words). Each column must be the whole angle of one rotation without controls."""
    load_kernel(_simulate_turned, _SIGNATURE)
    places, out = plan.column_places[columns], np.empty((len(rows), len(columns) * request[0]))
    order = places[:, 1].argsort()  # a plan numbers its angles in the order of its steps
    floats = plan.scratch_floats + LANES * ((2 * plan.planes << plan.qubits) + out.shape[1])

    def work(start: int, stop: int) -> None:
        tables = rows[start:stop], request, places, order
        _simulate_turned(plan.code, plan.numbers, *tables, scratch("kernel", floats), out[start:stop])

    share_rows(work, len(rows), plan.cost * len(columns) // 2, floats, f"Simulating {plan.qubits} qubits")
    return out.reshape(len(rows), len(columns), request[0])


@routine
def _run_steps(
    code: Pointer, numbers: Pointer, circle: Pointer, workspace: Pointer, first: int, last: int, ket: Pointer
) -> None:
    steps = skip(code, code[layout.STEPS_AT] + 1)
    for step in range(first, last):
        record = skip(code, steps[step])
        if record[0] == layout.TURN:
            apply_turn(record, code, numbers, circle, workspace, ket)
        elif record[0] == layout.DIAGONAL:
            apply_diagonal(record, code, circle, workspace, ket)
        else:
            apply_dense(record, code, numbers, workspace, ket, LANES, 1.0)


@jit(callees=Path(kernels.__file__).parent, no_rewrites=True)
def _simulate_turned(
    plan: Array,
    constants: Array,
    params: Array,
    request: Array,
    places: Array,
    order: Array,
    scratch: Array,
    out: Array,
) -> None:
    """A row of `places` is (step, angle), and `order` sorts them by step."""
    code, numbers, words = as_scalars(plan), as_scalars(constants), as_scalars(request)
    (count, inputs), width, steps = params.shape, out.shape[1], code[code[layout.STEPS_AT]]
    size, planes = 1 << code[layout.QUBITS], code[layout.PLANES]
    angles, scales = skip(code, code[layout.ANGLES_AT]), skip(numbers, code[layout.FIRST_SCALE])
    workspace, length = as_complexes(aligned(as_scalars(scratch))), size * planes
    circle = skip(workspace, code[layout.WORKSPACE])
    columns = as_reals(skip(circle, angles[0]))
    before = aligned(skip(columns, inputs))
    turned = skip(before, length + STAGGER)
    results = skip(turned, length)
    for start in range(0, count, LANES):
        rows, reached, last_turned = min(LANES, count - start), 0, -1
        read_columns(skip(as_scalars(params), start * inputs), inputs, rows, columns)
        evaluate_angles(angles, scales, columns, circle)
        clear(before, length)
        before[0] = spread(1.0)
        for place in order:
            step, angle = places[place, 0], places[place, 1]
            if angle != last_turned:
                _run_steps(code, numbers, circle, workspace, reached, step, as_complexes(before))
                reached, last_turned, kept = step, angle, circle[angle]
                for index in range(length):
                    turned[index] = before[index]
                circle[angle] = kept * join(0.0, 1.0)  # it holds half the angle, and either way round will do
                _run_steps(code, numbers, circle, workspace, step, steps, as_complexes(turned))
                circle[angle] = kept
            for word in range(words[0]):
                value = expectation(as_complexes(turned), size, planes, skip(words, 4 * word + 1))
                results[place * words[0] + word] = value
        write_columns(results, width, skip(as_scalars(out), start * width), rows)


_INTEGERS, _FLOATS = types.int64[::1], types.float64[::1]
_TABLE = types.Array(types.float64, 2, "C", readonly=True)
_SIGNATURE = (
    _INTEGERS,
    _FLOATS,
    _TABLE,
    _INTEGERS,
    types.int64[:, ::1],
    _INTEGERS,
    _FLOATS,
    types.float64[:, ::1],
)
