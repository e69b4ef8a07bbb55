"""Squared overlaps of lane-packed matrix product states: one bra with LANES kets at a time.

A packed state is its sites one after another, as `Complexes`. Each site is described by (its position in a
packed state, left bond, right bond, position in `code` or DENSE), and a chain's sites are all dense or none.

A dense site holds all its entries, (left bond, 2, right bond). Any other holds those that are not zero, and
has two *lists of sums*: one takes the environment past the ket's site, and the next past the bra's. A list
is its length and then its sums. A sum is its length and then (source, entry of the site) for each product.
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

DENSE = -1
# A tile of this many groups of bras by as many of kets takes its sites a stretch at a time, so that a
# stretch is read from memory once and then from the second cache.
_GROUPS = 4
_STRETCH = 16


def scratch_floats(room: int) -> int:
    return 2 * LANES * room * (_GROUPS**2 * LANES + 8)


@inlined
def _bra_entry(bra: Pointer, index: int) -> Complexes:
    return conj(join(opaque(bra[2 * LANES * index]), opaque(bra[2 * LANES * index + LANES])))


@routine
def _cross_dense(
    environment: Pointer, bra: Pointer, kets: Pointer, left: int, right: int, half: Pointer
) -> None:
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


@inlined
def _sum_products(sums: Pointer, old: Pointer, site: Pointer, of_bras: bool, new: Pointer) -> Pointer:
    """Run a list of sums for four bras, whose values lie side by side, and return where the list ends."""
    count, sums = sums[0], skip(sums, 1)
    for target in range(count):
        a = b = c = d = join(0.0, 0.0)
        for product in range(sums[0]):
            values, entry = skip(old, 4 * sums[2 * product + 1]), sums[2 * product + 2]
            if of_bras:
                a, b = (
                    a + values[0] * _bra_entry(site, entry),
                    b + values[1] * _bra_entry(skip(site, 1), entry),
                )
                c = c + values[2] * _bra_entry(skip(site, 2), entry)
                d = d + values[3] * _bra_entry(skip(site, 3), entry)
            else:
                ket = as_complexes(site)[entry]
                a, b, c, d = (
                    a + values[0] * ket,
                    b + values[1] * ket,
                    c + values[2] * ket,
                    d + values[3] * ket,
                )
        results = skip(new, 4 * target)
        results[0], results[1], results[2], results[3] = a, b, c, d
        sums = skip(sums, 1 + 2 * sums[0])
    return sums


@routine
def _cross_site(
    site: Pointer,
    code: Pointer,
    environments: Pointer,
    room: int,
    bras: Pointer,
    kets: Pointer,
    half: Pointer,
) -> None:
    """Advance the environment of each bra in a group."""
    bra, ket = as_scalars(skip(bras, site[0])), skip(kets, site[0])
    if site[3] == DENSE:
        for lane in range(LANES):
            _cross_dense(skip(environments, lane * room), skip(bra, lane), ket, site[1], site[2], half)
    else:
        for lane in range(0, LANES, 4):
            four = skip(environments, lane * room)
            rest = _sum_products(skip(code, site[3]), four, as_scalars(ket), False, half)
            _sum_products(rest, half, skip(bra, lane), True, four)


@inlined
def _first_entry(bra: int, room: int, dense: bool) -> int:
    """Where a bra's environment starts. Sparse ones are interleaved in fours."""
    return bra * room if dense else (bra - bra % 4) * room + bra % 4


@pasted
def _group(packed: Array, row: int) -> Pointer:
    return as_complexes(skip(as_scalars(packed), row // LANES * packed.shape[1]))


@jit(callees=Path(kernels.__file__).parent, no_rewrites=True)
def fill_gram(
    bras: Array,
    kets: Array,
    sites: Array,
    code: Array,
    room: int,
    first: int,
    last: int,
    columns: int,
    row_shift: int,
    column_shift: int,
    symmetric: bool,
    scratch: Array,
    out: Array,
) -> None:
    """As the `fill_gram` of plain states. No environment has more than `room` entries."""
    side, dense = _GROUPS * LANES, sites[0, 3] == DENSE
    half = as_complexes(scratch)
    environments = skip(half, 8 * room)  # by group of kets, then by bra
    reach = row_shift - column_shift + 1 if symmetric else columns  # row r needs the columns before r + reach
    for top in range(first - first % LANES, last, side):
        bottom = min(top + side, last)
        for left in range(0, min(columns, bottom - 1 + reach), side):
            right = min(left + side, columns)
            for index in range(_GROUPS * side):
                environments[_first_entry(index, room, dense)] = join(1.0, 0.0)
            for stretch in range(0, len(sites), _STRETCH):
                for row in range(top, bottom, LANES):
                    for column in range(left, min(right, row + LANES - 1 + reach), LANES):
                        ours = skip(environments, ((column - left) * _GROUPS + row - top) * room)
                        bra, ket = _group(bras, row), _group(kets, column)
                        for site in range(stretch, min(stretch + _STRETCH, len(sites))):
                            fields = skip(as_scalars(sites), 4 * site)
                            _cross_site(fields, as_scalars(code), ours, room, bra, ket, half)
            for row in range(max(top, first), bottom):
                for column in range(left, min(right, row + reach)):
                    lane = column % LANES
                    index = (column - lane - left) * _GROUPS + row - top
                    cell = as_scalars(skip(environments, _first_entry(index, room, dense)))
                    overlap = cell[lane] ** 2 + cell[lane + LANES] ** 2
                    out[row_shift + row, column_shift + column] = overlap
                    if symmetric:
                        out[column_shift + column, row_shift + row] = overlap


_TABLE = types.float64[:, ::1]
SIGNATURE = (
    _TABLE,
    _TABLE,
    types.int64[:, ::1],
    types.int64[::1],
    *[types.int64] * 6,
    types.boolean,
    types.float64[::1],
    _TABLE,
)
