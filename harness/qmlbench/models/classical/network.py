"""scikit-learn's multi-layer perceptron, trained by Adam and kept as arrays."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from qmlbench.backends.ledger import charge
from qmlbench.models.classical.base import Classifier, Regressor, Rival, probabilities
from qmlbench.records.base import Array

BATCH_ROWS = 200  # scikit-learn's default
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"relu": partial(np.maximum, 0.0), "tanh": np.tanh}
# Each phase's share of the epochs, and of the learning rate. At a constant rate, the noise of the last
# steps stays in the weights.
_PHASES = ((0.6, 1.0), (0.25, 0.3), (0.15, 0.05))
_EPOCHS, _LEAST_STEPS, _MOST_STEPS = 100, 200, 15_000
_INTERRUPTED = "Training interrupted by user"


class _Network(Rival):
    def __init__(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        schedule: str = "constant",
        random_state: int | None = None,
    ) -> None:
        self.settings = settings
        self.schedule = schedule
        self.random_state = random_state

    def _fit(self, X: Array, targets: Array) -> None:
        self._require("schedule", self.schedule in ("constant", "falling"), "constant or falling")
        kind = MLPClassifier if is_classifier(self) else MLPRegressor
        # From a plain seed, every phase would repeat the same shuffles.
        model = kind(**(self.settings or {}), random_state=np.random.RandomState(self.random_state))
        self._require("settings", model.activation in _ACTIVATIONS, "for a relu or tanh activation")
        for phase in _falling(model.learning_rate_init, len(X)) if self.schedule == "falling" else [{}]:
            charge()
            _train(model.set_params(**phase), X, targets)
        self.activation_, self.weights_, self.offsets_ = model.activation, model.coefs_, model.intercepts_

    def _expected(self, X: Array) -> Array:
        for weights, offsets in zip(self.weights_[:-1], self.offsets_[:-1], strict=True):
            X = _ACTIVATIONS[self.activation_](X @ weights + offsets)
        scores = X @ self.weights_[-1] + self.offsets_[-1]
        return probabilities(scores) if is_classifier(self) else scores

    def _model_arrays(self) -> dict[str, Array]:
        arrays = {"activation": np.array(self.activation_), "layers": np.array(len(self.weights_))}
        for layer, (weights, offsets) in enumerate(zip(self.weights_, self.offsets_, strict=True)):
            arrays |= {f"weights_{layer}": weights, f"offsets_{layer}": offsets}
        return arrays

    def _load_model(self, arrays: Mapping[str, Array]) -> None:
        self.activation_, layers = str(arrays["activation"]), range(int(arrays["layers"]))
        self.weights_ = [arrays[f"weights_{layer}"] for layer in layers]
        self.offsets_ = [arrays[f"offsets_{layer}"] for layer in layers]


class NetworkClassifier(Classifier, _Network):
    """scikit-learn's `MLPClassifier`, as a model that can be stored. Standardise the columns first.

    Parameters
    ----------
    settings : dict, optional
        Parameters of scikit-learn's estimator.
    schedule : "constant" or "falling"
        "constant" trains as scikit-learn does. "falling" lowers the learning rate twice, over 100 epochs
        or as near to that as 200 to 15,000 steps come.
    random_state : int, optional
        Draws the first weights and the batches.

    Examples
    --------
    >>> X, y = [[-2], [-1], [1], [2]], ["low", "low", "high", "high"]
    >>> NetworkClassifier(random_state=0).fit(X, y).predict([[-1.5], [1.5]]).tolist()
    ['low', 'high']
    """


class NetworkRegressor(Regressor, _Network):
    """scikit-learn's `MLPRegressor` on the standardised label, with the parameters of `NetworkClassifier`.

    Examples
    --------
    >>> model = NetworkRegressor({"learning_rate_init": 0.01}, schedule="falling", random_state=0)
    >>> model.fit([[-1], [0], [1]], [10, 0, 10]).predict([[1]]).round().tolist()
    [10.0]
    """


def _falling(learning_rate: float, rows: int) -> list[dict[str, Any]]:
    """scikit-learn's parameters for each phase. Each goes on from the one before, and runs to its end."""
    batches = ceil(rows / BATCH_ROWS)
    epochs = min(max(_EPOCHS, _LEAST_STEPS / batches), _MOST_STEPS / batches)
    return [
        {
            "max_iter": ceil(length * epochs),
            "learning_rate_init": pace * learning_rate,
            "batch_size": ceil(rows / batches),  # a last batch of a few rows would jolt the weights
            "warm_start": True,
            "n_iter_no_change": np.inf,
        }
        for length, pace in _PHASES
    ]


def _train(model: Any, X: Array, targets: Array) -> None:
    """scikit-learn turns Ctrl-C into a warning, and would leave a half-trained network to be scored."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # running out of epochs is one way to stop
        warnings.filterwarnings("error", _INTERRUPTED)
        try:
            model.fit(X, targets)
        except UserWarning as warning:
            if _INTERRUPTED in str(warning):
                raise KeyboardInterrupt from None
            raise
