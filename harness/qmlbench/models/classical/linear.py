"""scikit-learn's logistic and ridge regression, fitted along a path of penalties and kept as arrays."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import is_classifier

from qmlbench.models.classical.base import Classifier, Regressor, Rival, probabilities
from qmlbench.records.base import Array

_TOLERANCE = 1e-12  # any looser, and another BLAS would raise a drift alert
_MOST_WEIGHTS_TO_FACTORISE = 400  # for a larger Hessian, conjugate gradients are faster


class _Linear(Rival):
    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit_path(self, X: Any, y: Any, alphas: Iterable[float]) -> Iterator[Self]:
        """A fitted copy for each penalty. Each starts from the one before, so give the largest first."""
        template = copy(self)
        problem = _Problem(*template._training_rows(X, y), is_classifier(self))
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
    """scikit-learn's `LogisticRegression(C=1 / alpha)`, as a model that can be stored.

    It is multinomial for more than two classes. Standardise the columns first.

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
    """scikit-learn's `Ridge`, as a model that can be stored.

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
    """Training rows and scikit-learn's model of them, which is kept from one penalty to the next."""

    def __init__(self, X: Array, targets: Array, classes: bool) -> None:
        from sklearn.linear_model import LogisticRegression, Ridge

        # On their principal axes the penalty is the same, no more columns remain than there are rows,
        # and the solvers need fewer steps.
        self.mean = X.mean(axis=0)
        left, singular, self.axes = np.linalg.svd(X - self.mean, full_matrices=False)
        self.rows, self.targets, self.classes = left * singular, targets, classes
        if classes:
            outputs = targets.max() + 1 if targets.max() > 1 else 1
            solver = (
                "newton-cholesky" if len(singular) * outputs <= _MOST_WEIGHTS_TO_FACTORISE else "newton-cg"
            )
            self.model = LogisticRegression(solver=solver, tol=_TOLERANCE, warm_start=True)
        else:
            self.model = Ridge()

    def solve(self, alpha: float) -> tuple[Array, Array]:
        """The weights (features, outputs) and offsets (outputs,) for the original columns."""
        self.model.set_params(**{"C": 1 / alpha} if self.classes else {"alpha": alpha})
        with warnings.catch_warnings():
            # At this tolerance, a line search may end in rounding error. The fit is then at its optimum.
            warnings.filterwarnings("ignore", "(?i).*line search")
            warnings.simplefilter("ignore", LinAlgWarning)  # scikit-learn goes on with another solver
            self.model.fit(self.rows, self.targets)
        weights = self.axes.T @ np.atleast_2d(self.model.coef_).T
        return weights, self.model.intercept_ - self.mean @ weights
