"""The interpreter of noisy plans, which takes LANES rows at a time through sparse real matrices.

As in `kernels/layout.py`, a plan is integers (`code`) and floats (`numbers`), a field whose name ends in AT
is a position in `code`, and lists start with their length.

A *pass* is (the tiles' origins AT, the offsets within a tile AT, steps), then FORMS matrices AT for each
step: its own, and in a backward plan its transpose and its *probes*, such as its derivative. A *matrix* is
(angle, first entry, spare, bases AT, rows AT, sources AT). A row is (target, end of its entries), and adds up
its entries times their sources. It is applied from each base of a tile, and at once from that base plus 1, 2
and 3 times `spare`.

`numbers` holds the five terms of each entry, and then the scales of the halved angles.
"""

from pathlib import Path

from numba import types

from qmlbench.backends.jit import jit
from qmlbench.backends.native import kernels
from qmlbench.backends.native.kernels.angles import add_slopes_to_columns, evaluate_angles
from qmlbench.backends.native.kernels.lanes import (
    LANES,
    Pointer,
    Reals,
    as_complexes,
    as_reals,
    as_scalars,
    imag,
    inlined,
    pasted,
    real,
    routine,
    skip,
    spread,
)
from qmlbench.backends.native.kernels.readout import clear, read_columns, write_columns
from qmlbench.records.base import Array

SIZE, TILE, TILES, ENTRIES, FORMS, ANGLES_AT, MATRICES_AT, PASSES_AT, HEADER = range(9)
FIRST_PROBE = 2  # among the forms
STAGGER = 5  # vectors between tiles, so that equal positions fall in different cache sets
# What a call reads out of each finished state.
PACKED, COEFFICIENTS, ADJOINT = range(3)


@pasted
def _evaluate_entries(code: Pointer, numbers: Pointer, circle: Pointer, entries: Pointer) -> None:
    matrices = skip(code, code[MATRICES_AT])
    for index in range(1, matrices[0] + 1):
        matrix = skip(code, matrices[index])
        half = circle[matrix[0]]
        whole = half * half
        for entry in range(matrix[1], matrix[1] + code[matrix[5]]):
            terms = skip(numbers, 5 * entry)
            slow = real(half) * terms[1] + imag(half) * terms[2] + terms[0]
            entries[entry] = slow + real(whole) * terms[3] + imag(whole) * terms[4]


@routine
def _multiply(code: Pointer, matrix_at: int, entries: Pointer, before: Pointer, after: Pointer) -> None:
    matrix = skip(code, matrix_at)
    values, spare, bases = skip(entries, matrix[1]), matrix[2], skip(code, matrix[3])
    rows, sources = skip(code, matrix[4]), skip(code, matrix[5] + 1)
    for base in range(1, bases[0] + 1):
        old, new, entry = skip(before, bases[base]), skip(after, bases[base]), 0
        for row in range(rows[0]):
            a = b = c = d = spread(0.0)
            end = rows[2 * row + 2]
            while entry < end:
                value, source = values[entry], skip(old, sources[entry])
                a, b = a + value * source[0], b + value * source[spare]
                c, d = c + value * source[2 * spare], d + value * source[3 * spare]
                entry += 1
            target = skip(new, rows[2 * row + 1])
            target[0], target[spare], target[2 * spare], target[3 * spare] = a, b, c, d


@inlined
def _gather(state: Pointer, offsets: Pointer, size: int, tile: Pointer) -> None:
    for index in range(size):
        tile[index] = state[offsets[index]]


@inlined
def _scatter(tile: Pointer, offsets: Pointer, size: int, state: Pointer) -> None:
    for index in range(size):
        state[offsets[index]] = tile[index]


@inlined
def _copy(source: Pointer, size: int, target: Pointer) -> None:
    for index in range(size):
        target[index] = source[index]


@inlined
def _dot(left: Pointer, right: Pointer, size: int) -> Reals:
    even = odd = spread(0.0)
    for index in range(0, size, 2):
        even, odd = even + left[index] * right[index], odd + left[index + 1] * right[index + 1]
    return even + odd


@routine
def _run_passes(
    code: Pointer, first: int, last: int, entries: Pointer, tiles: Pointer, state: Pointer
) -> None:
    size = code[TILE]
    for index in range(first, last):
        record = skip(code, code[code[PASSES_AT] + 1 + index])
        origins, offsets = skip(code, record[0]), skip(code, record[1])
        for origin in range(1, origins[0] + 1):
            home, before, after = skip(state, origins[origin]), tiles, skip(tiles, size + STAGGER)
            _gather(home, offsets, size, before)
            for step in range(record[2]):
                _multiply(code, record[3 + code[FORMS] * step], entries, before, after)
                before, after = after, before
            _scatter(before, offsets, size, home)


@pasted
def _pass_back(
    code: Pointer, index: int, entries: Pointer, tiles: Pointer, state: Pointer, bra: Pointer, slopes: Pointer
) -> None:
    """Take the observable `bra` back through a pass, given the state before it, and add to `slopes`."""
    record, size = skip(code, code[code[PASSES_AT] + 1 + index]), code[TILE]
    origins, offsets, gap = skip(code, record[0]), skip(code, record[1]), size + STAGGER
    history = skip(tiles, 2 * gap)  # the tile before each step
    angles = code[code[ANGLES_AT]]
    for origin in range(1, origins[0] + 1):
        _gather(skip(state, origins[origin]), offsets, size, history)
        for step in range(record[2] - 1):
            before = skip(history, step * gap)
            _multiply(code, record[3 + code[FORMS] * step], entries, before, skip(before, gap))
        home, observable, other = skip(bra, origins[origin]), tiles, skip(tiles, gap)
        _gather(home, offsets, size, observable)
        for step in range(record[2] - 1, -1, -1):
            forms = skip(record, 3 + code[FORMS] * step)
            angle = code[forms[0]]
            for probe in range(code[FORMS] - FIRST_PROBE if angle else 0):
                _multiply(code, forms[FIRST_PROBE + probe], entries, skip(history, step * gap), other)
                slopes[probe * angles + angle] += _dot(observable, other, size) * 2.0  # by the halved angle
            _multiply(code, forms[1], entries, observable, other)
            observable, other = other, observable
        _scatter(observable, offsets, size, home)


@jit(callees=Path(kernels.__file__).parent, no_rewrites=True)
def simulate(
    plan: Array,
    constants: Array,
    params: Array,
    weights: Array,
    task: int,
    positions: Array,
    spacing: int,
    scratch: Array,
    out: Array,
) -> None:
    """Fill a row of `out` per row of `params`, or for PACKED a row per LANES rows.

    COEFFICIENTS reads the state at `positions`. ADJOINT puts before those, for each probe and column, their
    sum under a row of `weights` with the probe in place of the column's steps. Noise cannot be undone, so it
    keeps the state before every `spacing` passes, and simulates again the states in between.
    """
    code, numbers, (count, inputs), width = (
        as_scalars(plan),
        as_scalars(constants),
        params.shape,
        out.shape[1],
    )
    size, passes, words = code[SIZE], code[code[PASSES_AT]], len(positions)
    angles, scales = skip(code, code[ANGLES_AT]), skip(numbers, 5 * code[ENTRIES])
    circle = as_complexes(scratch)
    slopes = as_reals(skip(circle, angles[0]))
    probes = max(0, code[FORMS] - FIRST_PROBE)
    columns = skip(slopes, probes * angles[0])
    entries = skip(columns, inputs)
    tiles = skip(entries, code[ENTRIES])
    results = skip(tiles, code[TILES] * (code[TILE] + STAGGER))
    state = skip(results, 0 if task == PACKED else width)
    bra, kept = skip(state, size), skip(state, 2 * size)
    for start in range(0, count, LANES):
        rows = min(LANES, count - start)
        read_columns(skip(as_scalars(params), start * inputs), inputs, rows, columns)
        evaluate_angles(angles, scales, columns, circle)
        _evaluate_entries(code, numbers, circle, entries)
        if task == PACKED:
            state = as_reals(skip(as_scalars(out), start // LANES * width))
        clear(state, size)
        state[0] = spread(1.0)
        for first in range(0, passes, spacing):
            if task == ADJOINT:
                _copy(state, size, skip(kept, first // spacing * size))
            _run_passes(code, first, min(first + spacing, passes), entries, tiles, state)
        if task == PACKED:
            continue
        if task == ADJOINT:
            read_columns(skip(as_scalars(weights), start * words), words, rows, results)
            clear(bra, size)
            for word in range(words):
                bra[positions[word]] += results[word]
        clear(results, width)
        for word in range(words):
            results[width - words + word] = state[positions[word]]
        if task == ADJOINT:
            clear(slopes, probes * angles[0])
            for index in range(passes - 1, -1, -1):
                before = skip(kept, index // spacing * size)
                if index % spacing:
                    _copy(before, size, state)
                    _run_passes(code, index - index % spacing, index, entries, tiles, state)
                    before = state
                _pass_back(code, index, entries, tiles, before, bra, slopes)
            for probe in range(probes):
                sums = skip(results, probe * inputs)
                add_slopes_to_columns(angles, scales, skip(slopes, probe * angles[0]), sums)
        write_columns(results, width, skip(as_scalars(out), start * width), rows)


_TABLE = types.Array(types.float64, 2, "C", readonly=True)
_INTEGERS, _FLOATS = types.int64[::1], types.float64[::1]
SIGNATURE = (
    _INTEGERS,
    _FLOATS,
    _TABLE,
    _TABLE,
    types.int64,
    _INTEGERS,
    types.int64,
    _FLOATS,
    types.float64[:, ::1],
)
