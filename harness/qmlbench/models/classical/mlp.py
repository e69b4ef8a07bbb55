"""scikit-learn's `MLPClassifier` for two classes, with its loop over batches compiled.

On a few hundred rows nearly all of that estimator's time goes to Python. This one takes the same random
numbers and the same steps, so the two differ only by rounding, and by what training makes of rounding.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from qmlbench.backends.jit import jit
from qmlbench.errors import InputError
from qmlbench.records.base import Array

TOLERANCE, PATIENCE = 1e-4, 10  # training stops after more epochs than this that gain less than that
_EPSILON = float(np.finfo(np.float64).eps)
_NEGLIGIBLE = 1e-100  # an idle unit's weights decay without end, and subnormal numbers are very slow


class CompiledMLPClassifier(ClassifierMixin, BaseEstimator):
    """ReLU layers and a logistic output, trained by Adam. The parameters are those of `MLPClassifier`.

    Examples
    --------
    >>> model = CompiledMLPClassifier((8,), learning_rate_init=0.1, random_state=0)
    >>> model.fit([[-2], [-1], [1], [2]], [0, 0, 1, 1]).predict([[1.5]]).tolist()
    [1]
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (100,),
        *,
        alpha: float = 1e-4,
        batch_size: int = 32,
        learning_rate_init: float = 1e-3,
        max_iter: int = 200,
        random_state: int | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, order="C")
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(f"This network takes two classes, not {len(self.classes_)}.")
        rng, widths = check_random_state(self.random_state), self._widths()
        # Each layer's matrix, row by row, with its biases as one more row.
        self.parameters_ = np.concatenate(
            [
                rng.uniform(-np.sqrt(6 / (a + b)), np.sqrt(6 / (a + b)), (a + 1) * b)
                for a, b in pairwise(widths)
            ]
        )
        moments, order = np.zeros((2, len(self.parameters_))), np.arange(len(X))
        settings = int(self.batch_size), float(self.alpha), float(self.learning_rate_init)
        self.loss_curve_: list[float] = []
        best, idle_epochs = np.inf, 0
        while len(self.loss_curve_) < self.max_iter and idle_epochs <= PATIENCE:
            order = order[rng.permutation(len(X))]
            epoch = len(self.loss_curve_)
            loss = _run_epoch(X[order], labels[order], widths, self.parameters_, moments, epoch, settings)
            idle_epochs = idle_epochs + 1 if loss > best - TOLERANCE else 0
            best = min(best, loss)
            self.loss_curve_.append(loss)
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        rows = np.array(validate_data(self, X, dtype=np.float64, reset=False), order="C")
        second = expit(_activations(rows, self._widths(), self.parameters_)[-1])
        return np.hstack([1 - second, second])

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _widths(self) -> Array:
        return np.array([self.n_features_in_, *self.hidden_layer_sizes, 1])


@jit()
def _layer(flat: Array, widths: Array, index: int) -> Array:
    """A view of one layer's part of a flat array, (inputs + 1, outputs)."""
    start = 0
    for earlier in range(index):
        start += (widths[earlier] + 1) * widths[earlier + 1]
    inputs, outputs = widths[index] + 1, widths[index + 1]
    return flat[start : start + inputs * outputs].reshape(inputs, outputs)


@jit()
def _activations(rows: Array, widths: Array, parameters: Array) -> list[Array]:
    """The rows, each hidden layer's values, and the logits."""
    values = [rows]
    for index in range(len(widths) - 1):
        layer, lowest = _layer(parameters, widths, index), 0.0 if index < len(widths) - 2 else -np.inf
        sums = values[-1] @ layer[:-1]
        for row in range(len(sums)):
            for unit in range(sums.shape[1]):
                sums[row, unit] = max(sums[row, unit] + layer[-1, unit], lowest)
        values.append(sums)
    return values


@jit(fastmath={"reassoc"})
def _backpropagate(
    rows: Array, labels: Array, widths: Array, parameters: Array, alpha: float, gradient: Array
) -> float:
    """The batch's loss with its penalty, summed over its rows. Sets `gradient` to that sum's."""
    values = _activations(rows, widths, parameters)
    errors, loss = values[-1], 0.0
    for row in range(len(rows)):
        probability = 1 / (1 + np.exp(-errors[row, 0]))
        loss -= np.log(min(max(probability if labels[row] else 1 - probability, _EPSILON), 1 - _EPSILON))
        errors[row, 0] = probability - labels[row]
    for index in range(len(widths) - 2, -1, -1):
        layer, slopes, inputs = (
            _layer(parameters, widths, index),
            _layer(gradient, widths, index),
            values[index],
        )
        np.dot(inputs.T, errors, slopes[:-1])
        for unit in range(layer.shape[1]):
            slopes[-1, unit] = errors[:, unit].sum()
        weights, by_weight = layer[:-1].ravel(), slopes[:-1].ravel()
        for place in range(len(weights)):
            by_weight[place] += alpha * weights[place]
            loss += alpha / 2 * weights[place] ** 2
        if index:
            errors = errors @ layer[:-1].T
            for row in range(len(rows)):
                for unit in range(inputs.shape[1]):
                    errors[row, unit] *= inputs[row, unit] > 0
    return loss


@jit()
def _run_epoch(
    rows: Array,
    labels: Array,
    widths: Array,
    parameters: Array,
    moments: Array,
    epoch: int,
    settings: tuple[int, float, float],
) -> float:
    """Take a step on each batch, and return the mean loss. Adam's floor is scikit-learn's."""
    (size, alpha, rate), gradient, loss = settings, np.empty(len(parameters)), 0.0
    step, means, squares = epoch * -(-len(rows) // size), moments[0], moments[1]
    for start in range(0, len(rows), size):
        batch, step = rows[start : start + size], step + 1
        loss += _backpropagate(batch, labels[start : start + size], widths, parameters, alpha, gradient)
        stride, share = rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step), 1 / len(batch)
        for index in range(len(parameters)):
            slope = gradient[index] * share
            mean, square = 0.9 * means[index] + 0.1 * slope, 0.999 * squares[index] + 0.001 * slope * slope
            moved = parameters[index] - stride * mean / (np.sqrt(square) + 1e-8)
            means[index], squares[index] = mean if abs(mean) > _NEGLIGIBLE else 0.0, square
            parameters[index] = moved if abs(moved) > _NEGLIGIBLE else 0.0
    return loss / len(rows)
