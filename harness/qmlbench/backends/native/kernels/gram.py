"""Gram matrices, straight from the lane-packed states that the interpreters leave."""

from pathlib import Path
from typing import TypeAlias

from numba import types

from qmlbench.backends.jit import jit
from qmlbench.backends.native.kernels.lanes import (
    LANES,
    Pointer,
    aligned,
    as_complexes,
    as_reals,
    as_scalars,
    imag,
    inlined,
    pasted,
    real,
    skip,
)
from qmlbench.backends.native.kernels.products import three_dots
from qmlbench.records.base import Array

# A slice of three bras stays in the first cache while slices of a tile of kets stream from the second.
SLICE = 512 // LANES
_GROUPS = 24  # of LANES kets, per tile
_BRAS = 192
SCRATCH_FLOATS = 2 * LANES * (_GROUPS * _BRAS + 1)
# (top, bottom, left, right, reach): row r needs only the columns before r + reach.
Tile: TypeAlias = tuple[int, int, int, int, int]
# What an entry is: the squared product of real states, or of complex ones, or the product of real vectors.
REAL_SQUARED, COMPLEX_SQUARED, REAL = range(3)


@inlined
def _row(packed: Array, row: int, offset: int) -> Pointer:
    return skip(as_scalars(packed), row // LANES * packed.shape[1] + row % LANES + 2 * LANES * offset)


@pasted
def _sum_tile(bras: Array, kets: Array, length: int, tile: Tile, sums: Pointer) -> None:
    top, bottom, left, right, reach = tile
    for offset in range(0, length, SLICE):
        for row in range(top, bottom, 3):
            a = _row(bras, row, offset)
            b, c = _row(bras, min(row + 1, bottom - 1), offset), _row(bras, min(row + 2, bottom - 1), offset)
            for column in range(left, min(right, row + 2 + reach), LANES):
                panel = as_complexes(_row(kets, column, offset))
                x, y, z = three_dots(panel, min(SLICE, length - offset), a, b, c, 2 * LANES, LANES)
                cell = skip(sums, (row - top) * _GROUPS + (column - left) // LANES)
                if offset:
                    x, y, z = x + cell[0], y + cell[_GROUPS], z + cell[2 * _GROUPS]
                cell[0], cell[_GROUPS], cell[2 * _GROUPS] = x, y, z


@pasted
def _write_entries(sums: Pointer, kind: int, tile: Tile, block: Pointer, width: int) -> None:
    """Also leaves each row's entries at the start of its sums."""
    top, bottom, left, right, reach = tile
    for row in range(top, bottom):
        needed, cells = min(right, row + reach) - left, skip(sums, (row - top) * _GROUPS)
        for group in range((needed + LANES - 1) // LANES):
            u, v = real(cells[group]), imag(cells[group]) * (1.0 if kind == COMPLEX_SQUARED else 0.0)
            as_reals(cells)[group] = u if kind == REAL else u * u + v * v
        for column in range(needed):
            block[row * width + left + column] = as_scalars(cells)[column]


@pasted
def _write_mirror(sums: Pointer, tile: Tile, mirror: Pointer, width: int) -> None:
    top, bottom, left, right, reach = tile
    for column in range(left, right):
        entries = skip(as_scalars(sums), column - left)
        for row in range(max(top, column - reach + 1), bottom):
            mirror[column * width + row] = entries[(row - top) * 2 * LANES * _GROUPS]


@jit(callees=Path(__file__).parent, no_rewrites=True)
def fill_gram(
    bras: Array,
    kets: Array,
    length: int,
    kind: int,
    first: int,
    last: int,
    columns: int,
    row_shift: int,
    column_shift: int,
    symmetric: bool,
    scratch: Array,
    out: Array,
) -> None:
    """Fill rows [first, last) of the block of `out` that starts at (row_shift, column_shift).

    States are `length` `Complexes` long: real ones count two amplitudes as one, and keep the real part of the
    sum. A symmetric matrix is computed below its diagonal and mirrored.
    """
    sums, width = as_complexes(aligned(as_scalars(scratch))), out.shape[1]
    block = skip(as_scalars(out), row_shift * width + column_shift)
    mirror = skip(as_scalars(out), column_shift * width + row_shift)
    reach = row_shift - column_shift + 1 if symmetric else columns
    for top in range(first, last, _BRAS):
        bottom = min(top + _BRAS, last)
        for left in range(0, min(columns, bottom - 1 + reach), _GROUPS * LANES):
            tile = top, bottom, left, min(left + _GROUPS * LANES, columns), reach
            _sum_tile(bras, kets, length, tile, sums)
            _write_entries(sums, kind, tile, block, width)
            if symmetric:
                _write_mirror(sums, tile, mirror, width)


_TABLE = types.float64[:, ::1]
SIGNATURE = (_TABLE, _TABLE, *[types.int64] * 7, types.boolean, types.float64[::1], _TABLE)
