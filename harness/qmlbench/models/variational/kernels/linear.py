"""A linear layer on a row of the table. It runs along the row, so a table may be very wide."""

from numba.extending import register_jitable

from qmlbench.backends.native.kernels.lanes import LANES, Pointer, routine, skip


@register_jitable(error_model="numpy", fastmath={"reassoc", "contract"})
def set_sums(row: Pointer, width: int, matrix: Pointer, units: int, sums: Pointer) -> None:
    """`matrix` is (units, width), and `sums` points at the row's lane of the first unit's slot."""
    for unit in range(units):
        weights, total = skip(matrix, unit * width), 0.0
        for column in range(width):
            total += weights[column] * row[column]
        sums[unit * LANES] = total


@routine
def add_gradient(row: Pointer, width: int, by_sum: Pointer, units: int, by_matrix: Pointer) -> None:
    for unit in range(units):
        by_weight, slope = skip(by_matrix, unit * width), by_sum[unit * LANES]
        for column in range(width):
            by_weight[column] += slope * row[column]
