"""Squared overlaps of lane-packed matrix product states: one bra with LANES kets at a time.

A packed state is its sites one after another, each as (left bond, 2, right bond) `Complexes`.
"""

from pathlib import Path

from numba import types

from qmlbench.backends.jit import jit
from qmlbench.backends.native import kernels
from qmlbench.backends.native.kernels.lanes import (
    LANES,
    Complexes,
    Pointer,
    as_complexes,
    as_scalars,
    conj,
    inlined,
    join,
    opaque,
    pasted,
    routine,
    skip,
)
from qmlbench.records.base import Array

# A tile of this many groups of bras by as many of kets takes its sites a stretch at a time, so that a
# stretch is read from memory once and then from the second cache.
_GROUPS = 4
_STRETCH = 16


def scratch_floats(largest_bond: int) -> int:
    return 2 * LANES * largest_bond**2 * (_GROUPS**2 * LANES + 2)


@inlined
def _bra_entry(bra: Pointer, index: int) -> Complexes:
    return conj(join(opaque(bra[2 * LANES * index]), opaque(bra[2 * LANES * index + LANES])))


@inlined
def _advance(environment: Pointer, bra: Pointer, kets: Pointer, left: int, right: int, half: Pointer) -> None:
    """environment <- bra^H (environment kets), in blocks of 2 x 2. An odd row or column is done twice."""
    for a in range(0, left, 2):
        b = min(a + 1, left - 1)
        for c in range(0, 2 * right, 2):
            ac = ad = bc = bd = join(0.0, 0.0)
            for inner in range(left):
                upper, lower = environment[a * left + inner], environment[b * left + inner]
                first, second = kets[2 * right * inner + c], kets[2 * right * inner + c + 1]
                ac, ad = ac + upper * first, ad + upper * second
                bc, bd = bc + lower * first, bd + lower * second
            half[2 * right * a + c], half[2 * right * a + c + 1] = ac, ad
            half[2 * right * b + c], half[2 * right * b + c + 1] = bc, bd
    for a in range(0, right, 2):
        b = min(a + 1, right - 1)
        for c in range(0, right, 2):
            d = min(c + 1, right - 1)
            ac = ad = bc = bd = join(0.0, 0.0)
            for inner in range(2 * left):
                upper, lower = _bra_entry(bra, inner * right + a), _bra_entry(bra, inner * right + b)
                first, second = half[inner * right + c], half[inner * right + d]
                ac, ad = ac + upper * first, ad + upper * second
                bc, bd = bc + lower * first, bd + lower * second
            environment[a * right + c], environment[a * right + d] = ac, ad
            environment[b * right + c], environment[b * right + d] = bc, bd


@routine
def _cross_site(
    environments: Pointer, room: int, bras: Pointer, kets: Pointer, left: int, right: int, half: Pointer
) -> None:
    """Advance the environment of each bra in a group. The commonest sizes unroll."""
    for lane in range(LANES):
        environment, bra = skip(environments, lane * room), skip(as_scalars(bras), lane)
        if left == right == 4:
            _advance(environment, bra, kets, 4, 4, half)
        elif left == right == 1:
            _advance(environment, bra, kets, 1, 1, half)
        else:
            _advance(environment, bra, kets, left, right, half)


@pasted
def _group(packed: Array, row: int) -> Pointer:
    return as_complexes(skip(as_scalars(packed), row // LANES * packed.shape[1]))


@jit(callees=Path(kernels.__file__).parent, no_rewrites=True)
def fill_gram(
    bras: Array,
    kets: Array,
    bonds: Array,
    starts: Array,
    first: int,
    last: int,
    columns: int,
    row_shift: int,
    column_shift: int,
    symmetric: bool,
    scratch: Array,
    out: Array,
) -> None:
    """As the `fill_gram` of plain states. `starts` gives each site's position in a packed state."""
    room, sites, side = bonds.max() ** 2, len(bonds) - 1, _GROUPS * LANES
    half = as_complexes(scratch)
    environments = skip(half, 2 * room)  # by group of kets, then by bra
    reach = row_shift - column_shift + 1 if symmetric else columns  # row r needs the columns before r + reach
    for top in range(first - first % LANES, last, side):
        bottom = min(top + side, last)
        for left in range(0, min(columns, bottom - 1 + reach), side):
            right = min(left + side, columns)
            for index in range(_GROUPS * side):
                environments[index * room] = join(1.0, 0.0)
            for stretch in range(0, sites, _STRETCH):
                for row in range(top, bottom, LANES):
                    for column in range(left, min(right, row + LANES - 1 + reach), LANES):
                        ours = skip(environments, ((column - left) * _GROUPS + row - top) * room)
                        for site in range(stretch, min(stretch + _STRETCH, sites)):
                            bra = skip(_group(bras, row), starts[site])
                            ket = skip(_group(kets, column), starts[site])
                            _cross_site(ours, room, bra, ket, bonds[site], bonds[site + 1], half)
            for row in range(max(top, first), bottom):
                for column in range(left, min(right, row + reach)):
                    lane = column % LANES
                    cell = as_scalars(
                        skip(environments, ((column - lane - left) * _GROUPS + row - top) * room)
                    )
                    overlap = cell[lane] ** 2 + cell[lane + LANES] ** 2
                    out[row_shift + row, column_shift + column] = overlap
                    if symmetric:
                        out[column_shift + column, row_shift + row] = overlap


_TABLE, _INTEGERS = types.float64[:, ::1], types.int64[::1]
SIGNATURE = (
    _TABLE,
    _TABLE,
    _INTEGERS,
    _INTEGERS,
    *[types.int64] * 5,
    types.boolean,
    types.float64[::1],
    _TABLE,
)
