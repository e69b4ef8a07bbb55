"""Variational models as a scikit-learn regressor."""

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from qmlbench.models.variational.estimator import VariationalEstimator
from qmlbench.records.base import Array


class VariationalRegressor(RegressorMixin, VariationalEstimator):
    """A trained quantum circuit that predicts a number.

    It predicts a * f + b, where f is the model's output. The circuit's weights, a and b are trained together
    on the squared error of the standardised target. Its parameters are those of `VariationalClassifier`,
    and it takes every model but "metric-learner".

    References
    ----------
    The models are those of Bowles, Ahmed and Schuld, arXiv:2403.07059 (2024), who use them to classify.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(-3, 3, 40)[:, None]
    >>> model = VariationalRegressor("re-uploading", layers=3, random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.score(X, np.sin(X[:, 0])) > 0.99
    True
    """

    _is_regression = True
    _stored = (*VariationalEstimator._stored, "target_mean", "target_deviation")

    def predict(self, X: ArrayLike) -> Array:
        """The predicted values, (rows,), for X of shape (rows, features)."""
        return self._outputs(self._inputs(X))[:, 0] * self.target_deviation_ + self.target_mean_

    def _targets(self, y: Array) -> list[Array]:
        values = y.astype(float)
        self.target_mean_, self.target_deviation_ = float(values.mean()), float(values.std())
        return [(values[:, None] - self.target_mean_) / (self.target_deviation_ or 1.0)]
