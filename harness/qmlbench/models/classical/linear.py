"""Logistic and ridge regression, fitted along a path of penalties for little more than the cost of one."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.base import is_classifier

from qmlbench.models.classical.base import Classifier, Regressor, Rival, prior_logits, probabilities
from qmlbench.records.base import Array

_NEWTON_STEPS = 100
_INTERCEPT_PENALTY = 1e-9  # adding one number to every class's intercept changes nothing, so pin it down


class _Linear(Rival):
    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit_path(self, X: Any, y: Any, alphas: Iterable[float]) -> Iterator[Self]:
        """A fitted copy for each penalty. Each starts from the one before, so give the largest first."""
        template = copy(self)
        X, targets = template._training_rows(X, y)
        problem = _Problem(X, targets, is_classifier(self))
        for alpha in alphas:
            fitted = copy(template)
            fitted.alpha = alpha
            fitted._solve(problem)
            yield fitted

    def _fit(self, X: Array, targets: Array) -> None:
        self._solve(_Problem(X, targets, is_classifier(self)))

    def _solve(self, problem: "_Problem") -> None:
        self._require("alpha", 0 < self.alpha < np.inf, "above 0")
        self.weights_, self.offsets_ = problem.solve(self.alpha)

    def _expected(self, X: Array) -> Array:
        scores = X @ self.weights_ + self.offsets_
        return probabilities(scores) if is_classifier(self) else scores

    def _model_arrays(self) -> dict[str, Array]:
        return {"weights": self.weights_, "offsets": self.offsets_}

    def _load_model(self, arrays: Mapping[str, Array]) -> None:
        self.weights_, self.offsets_ = arrays["weights"], arrays["offsets"]


class LogisticClassifier(Classifier, _Linear):
    """Logistic regression with a squared penalty, multinomial for more than two classes.

    It minimises the summed log loss plus `alpha` / 2 times the squared weights, as scikit-learn's
    `LogisticRegression(C=1 / alpha)` does. Standardise the columns first.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.

    Examples
    --------
    >>> LogisticClassifier().fit([[0], [1], [2], [3]], [-1, -1, 1, 1]).predict([[0.5], [2.5]]).tolist()
    [-1, 1]
    """


class RidgeRegressor(Regressor, _Linear):
    """Least squares plus `alpha` times the squared weights, as in scikit-learn's `Ridge`.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.

    Examples
    --------
    >>> RidgeRegressor(alpha=1e-6).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(3).tolist()
    [7.0]
    """


class _Problem:
    """Training rows on their principal axes, which keep the penalty and make the Hessian nearly diagonal."""

    def __init__(self, X: Array, targets: Array, classes: bool) -> None:
        self.targets, self.classes = targets, classes
        self.mean = X.mean(axis=0)
        left, singular, self.axes = np.linalg.svd(X - self.mean, full_matrices=False)
        self.design = np.hstack([left * singular, np.ones((len(X), 1))])  # the last column is the intercept's
        self.squares = self.design**2
        self.solution = np.zeros((self.design.shape[1], targets.shape[1]))
        if classes:
            logits = prior_logits(targets)
            self.solution[-1] = logits if len(logits) == 1 else logits - logits.mean()

    def solve(self, alpha: float) -> tuple[Array, Array]:
        """The weights (features, outputs) and offsets (outputs,) for the original columns."""
        penalty = np.full((len(self.solution), 1), float(alpha))
        penalty[-1] = _INTERCEPT_PENALTY
        if self.classes:
            self._minimise_log_loss(penalty)
        else:
            self.solution = self.design.T @ self.targets / (self.squares.sum(axis=0)[:, None] + penalty)
        weights = self.axes.T @ self.solution[:-1]
        return weights, self.solution[-1] - self.mean @ weights

    def _minimise_log_loss(self, penalty: Array) -> None:
        """Take damped Newton steps until the optimum is so near that the starting point does not show."""
        expected, gradient = self._gradient(self.solution, penalty)
        for _ in range(_NEWTON_STEPS):
            step = self._newton_step(expected, gradient, penalty)
            decrease = -float(np.vdot(gradient, step))
            for _ in range(30):
                expected, gradient = self._gradient(self.solution + step, penalty)
                if np.vdot(gradient, step) <= decrease / 2:  # not far past the lowest point of the line
                    break
                step, decrease = step / 2, decrease / 2
            self.solution = self.solution + step
            if decrease < 1e-17:  # any looser, and another BLAS would raise a drift alert
                return

    def _gradient(self, solution: Array, penalty: Array) -> tuple[Array, Array]:
        """The expected targets at `solution`, and the gradient of the penalised loss."""
        expected = probabilities(self.design @ solution)
        return expected, self.design.T @ (expected - self.targets) + penalty * solution

    def _newton_step(self, expected: Array, gradient: Array, penalty: Array) -> Array:
        """Solved by conjugate gradients, since the Hessian of many classes is too large to build."""
        diagonal = (self.squares.T @ (expected * (1 - expected)) + penalty).ravel()

        def hessian_times(vector: Array) -> Array:
            direction = vector.reshape(gradient.shape)
            change = expected * (self.design @ direction)
            change -= expected * change.sum(axis=1, keepdims=True)
            return (self.design.T @ change + penalty * direction).ravel()

        shape = (gradient.size, gradient.size)
        hessian = LinearOperator(shape, hessian_times, dtype=float)
        preconditioner = LinearOperator(shape, lambda vector: vector / diagonal, dtype=float)
        step, _ = cg(hessian, -gradient.ravel(), rtol=0.01, atol=1e-12, M=preconditioner)
        return step.reshape(gradient.shape)
