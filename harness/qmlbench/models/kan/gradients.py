"""Analytic gradients and optimiser steps, compiled as the annealer is."""

import numpy as np

from qmlbench.backends.jit import jit
from qmlbench.records.base import Array

OPTIMISERS = ("sgd", "adagrad", "adam")


@jit(fastmath={"reassoc", "contract"})
def row_gradient(
    edges: Array,
    bases: Array,
    points: Array,
    inputs: Array,
    targets: Array,
    rows: Array,
    space: Array,
    out: Array,
) -> None:
    """Backpropagation over a minibatch, with its rows innermost so that the loops vectorise.

    `bases[n]` turns control points of degree n into coefficients. `space` is (3, nodes, rows) of scratch.
    """
    values, slopes, power = space[0], space[1], space[2, 0]
    batch, width, outputs = len(rows), inputs.shape[1], targets.shape[1]
    for node in range(len(values)):
        for b in range(batch):
            values[node, b], slopes[node, b] = inputs[rows[b], node] if node < width else 0.0, 0.0
    for e in range(len(edges)):
        source, target, degree, first = edges[e, 0], edges[e, 1], edges[e, 2], edges[e, 3]
        for k in range(degree + 1):
            coefficient = 0.0
            for i in range(degree + 1):
                coefficient += bases[degree, k, i] * points[first + i]
            for b in range(batch):
                power[b] = power[b] * (2 * values[source, b] - 1) if k else 1.0
                values[target, b] += coefficient * power[b]
    for output in range(outputs):
        node = len(values) - outputs + output
        for b in range(batch):
            slopes[node, b] = (values[node, b] - targets[rows[b], output]) * (2 / (batch * outputs))
    for i in range(len(out)):
        out[i] = 0.0
    for e in range(len(edges) - 1, -1, -1):
        source, target, degree, first = edges[e, 0], edges[e, 1], edges[e, 2], edges[e, 3]
        for k in range(degree + 1):
            total, derivative = 0.0, 0.0
            for b in range(batch):
                power[b] = power[b] * (2 * values[source, b] - 1) if k else slopes[target, b]
                total += power[b]
            for i in range(degree + 1):
                out[first + i] += bases[degree, k, i] * total
            if source >= width and k < degree:
                for i in range(degree + 1):
                    derivative += 2 * (k + 1) * bases[degree, k + 1, i] * points[first + i]
                for b in range(batch):
                    slopes[source, b] += derivative * power[b]


@jit(fastmath={"reassoc", "contract"})
def moment_gradient(matrix: Array, factors: Array, points: Array, products: Array, out: Array) -> None:
    """Fill `out` with the gradient of the loss z' matrix z, where z holds products of control points.

    `points` and `out` have one more entry, for the constant factor 1.
    """
    for term in range(len(factors)):
        products[term] = 1.0
        for slot in range(factors.shape[1]):
            products[term] *= points[factors[term, slot]]
    for i in range(len(out)):
        out[i] = 0.0
    for term in range(len(factors)):
        slope = 0.0
        for other in range(len(factors)):
            slope += 2 * matrix[term, other] * products[other]
        for slot in range(factors.shape[1]):
            partial = slope
            for other in range(factors.shape[1]):
                partial *= points[factors[term, other]] if other != slot else 1.0
            out[factors[term, slot]] += partial


@jit()
def take_steps(
    optimiser: int,
    rate: float,
    done: int,
    state: Array,
    picks: Array,
    on_rows: tuple[Array, Array, Array, Array, Array],
    on_moments: tuple[Array, Array, Array],
) -> None:
    """A step for each minibatch of `picks`, on the moments if those are empty.

    The rows of `state` are the points with a final 1, the gradient, and its running mean and mean square.
    """
    (edges, bases, inputs, targets, space), (matrix, factors, products) = on_rows, on_moments
    points, gradient, mean, square = state[0], state[1], state[2], state[3]
    mean_bias, square_bias = 0.9 ** float(done), 0.999 ** float(done)
    for step in range(len(picks)):
        if picks.shape[1]:
            row_gradient(edges, bases, points, inputs, targets, picks[step], space, gradient)
        else:
            moment_gradient(matrix, factors, points, products, gradient)
        mean_bias, square_bias = 0.9 * mean_bias, 0.999 * square_bias
        for i in range(len(points) - 1):
            direction = gradient[i]
            if optimiser == 1:
                square[i] += direction * direction
                direction /= np.sqrt(square[i]) + 1e-8
            elif optimiser == 2:
                mean[i] += 0.1 * (direction - mean[i])
                square[i] += 0.001 * (direction * direction - square[i])
                direction = mean[i] / (1 - mean_bias) / (np.sqrt(square[i] / (1 - square_bias)) + 1e-8)
            points[i] -= rate * direction
