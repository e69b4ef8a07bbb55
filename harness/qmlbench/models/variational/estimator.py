"""What the variational classifier and regressor share: settings, training and storage."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from qmlbench.backends.device import device_for
from qmlbench.backends.gradients import GradientChoice
from qmlbench.backends.program import Noise
from qmlbench.circuits.ansatz import Ansatz, ansatz
from qmlbench.circuits.sources import PicklesFunctions, is_name
from qmlbench.circuits.storage import CIRCUIT_KEY, circuit_arrays, circuit_from_arrays
from qmlbench.data.preparation import Preparation, Scaling
from qmlbench.errors import InputError, unknown_name
from qmlbench.models.variational.batches import random_pairs, random_rows
from qmlbench.models.variational.blueprint import Blueprint, engine_for, model_of
from qmlbench.models.variational.engines import Execution
from qmlbench.models.variational.graph import MODELS_VERSION
from qmlbench.models.variational.kernels import adam
from qmlbench.models.variational.training import Engine, Fit, train
from qmlbench.models.variational.zoo import MODELS
from qmlbench.records.base import Array

# The settings that are whole numbers, and the most that each may be.
_COUNTS = {
    **dict.fromkeys(("layers", "depth", "repeats", "copies"), 1000),
    **dict.fromkeys(("batch_size", "convergence_window"), 1_000_000),
    **dict.fromkeys(("max_steps", "shots"), None),
}
_FACTORS = ("learning_rate", "input_scale")
_MODEL_SETTINGS = ("layers", "depth", "repeats", "copies", "observable")


class VariationalEstimator(PicklesFunctions, BaseEstimator):
    """The base of `VariationalClassifier`, whose docstring describes the parameters, and of the regressor."""

    _is_regression: ClassVar[bool]
    _stored: ClassVar[tuple[str, ...]] = ("weights", "seed", "n_iter", "converged", "n_features_in")

    def __init__(
        self,
        model: Any = "re-uploading",
        *,
        layers: int | None = None,
        depth: int | None = None,
        repeats: int | None = None,
        copies: int | None = None,
        observable: str | None = None,
        entangle: bool = True,
        feature_parameters: Any = None,
        weight_shape: Any = None,
        scaling: Scaling | Literal["auto"] = "auto",
        input_scale: float = 1.0,
        learning_rate: float = 0.01,
        batch_size: int | None = None,
        max_steps: int | None = None,
        convergence_window: int | None = 200,
        backend: str = "native",
        gradient: GradientChoice = "auto",
        shots: int | None = None,
        noise: Noise | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.model = model
        self.layers = layers
        self.depth = depth
        self.repeats = repeats
        self.copies = copies
        self.observable = observable
        self.entangle = entangle
        self.feature_parameters = feature_parameters
        self.weight_shape = weight_shape
        self.scaling = scaling
        self.input_scale = input_scale
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.convergence_window = convergence_window
        self.backend = backend
        self.gradient = gradient
        self.shots = shots
        self.noise = noise
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on X, of shape (rows, features), and y, of shape (rows,)."""
        fits, inputs, labels = self.begin_fit(X, y)
        train(fits)
        self._finish(fits, inputs, labels)
        if self.convergence_window and self.max_steps is None and not self.converged_:
            message = f"The loss was still moving after {self.n_iter_:,} steps. Raise max_steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def check_model(self, features: int) -> None:
        """Raise `InputError`, without training, if these settings give no model for so many features."""
        self._check_settings()
        self._blueprint(self._converted_model(features), features, outputs=2).network()

    def training_settings(self) -> dict[str, str | int]:
        """How it was trained, with the model's usual values filled in."""
        model = model_of(self._source)
        return {
            "output": f"{model.output}, with a trained scale and shift"
            if self._is_regression
            else model.output,
            "loss": "squared error" if self._is_regression else model.loss,
            "optimiser": "Adam",
            "gradient": self.gradient,
            "batch_size": self.batch_size or model.batch_size,
            "max_steps": self.max_steps or model.max_steps,
        }

    def to_arrays(self) -> dict[str, Array]:
        """What was learned, as plain arrays."""
        check_is_fitted(self, "weights_")
        arrays = {name: np.asarray(getattr(self, f"{name}_")) for name in self._stored}
        arrays["input_scale"] = np.asarray(self.input_scale_)
        arrays["models_version"] = np.asarray(self._fitted.version)
        if isinstance(self._source, Ansatz):
            arrays |= circuit_arrays(self._source.lifted)
        if hasattr(self, "feature_names_in_"):
            arrays["feature_names_in"] = self.feature_names_in_
        plain = {
            name: np.array(each.tolist()) if each.dtype == object else each for name, each in arrays.items()
        }
        return plain | self.preparation_.to_arrays()

    def load_arrays(self, arrays: Mapping[str, Array]) -> Self:
        """Restore what `to_arrays` gave, in an estimator with the same parameters."""
        self._check_settings()
        for name in self._stored:
            setattr(self, f"{name}_", arrays[name] if arrays[name].ndim else arrays[name].item())
        if "feature_names_in" in arrays:
            self.feature_names_in_ = arrays["feature_names_in"].astype(object)
        self.preparation_ = Preparation.from_arrays(arrays)
        self.input_scale_ = float(arrays.get("input_scale", 1.0))
        if CIRCUIT_KEY in arrays:  # the circuit as it was trained, whatever has become of its source
            self._source: str | Ansatz = Ansatz(circuit_from_arrays(arrays), self.n_features_in_)
        else:
            self._source = self._converted_model(self.n_features_in_)
        version = int(arrays.get("models_version", 1))
        stored, needed = self.weights_.shape[1], self._settle_model(version).network.weight_count
        if stored != needed:
            del self.weights_
            raise InputError(
                f"The arrays hold {stored} weights, but a model with these settings has {needed}."
            )
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def _targets(self, y: Array) -> list[Array]:
        """A table of targets, (rows, columns), for each vector of weights that must be trained."""
        raise NotImplementedError

    def _output_count(self) -> int:
        return 1

    def _after_training(self, inputs: Array, y: Array) -> None:
        """Fit anything else that predictions need, from the scaled features."""

    def begin_fit(self, X: ArrayLike, y: ArrayLike) -> tuple[list[Fit], Array, Array]:
        """Check everything, and return the fits to train, with the scaled features and y."""
        self.__dict__.pop("weights_", None)
        self._check_settings()
        features, labels = validate_data(self, X, y, dtype=np.float64, y_numeric=self._is_regression)
        self._source = self._converted_model(self.n_features_in_)
        model, targets, engine = model_of(self._source), self._targets(labels), self._settle_model()
        self.input_scale_ = float(self.input_scale)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        self.preparation_ = Preparation.fit(
            features, scaling=model.scaling if self.scaling == "auto" else self.scaling
        )
        inputs, size, fits = self._scaled(features), self.batch_size or model.batch_size, []
        for index, target in enumerate(targets):
            # With a stream for each purpose, every backend and method sees the same start and batches.
            start_rng, batch_rng, circuit_rng = np.random.default_rng([self.seed_, index]).spawn(3)
            if model.scheme == "pairs":
                size += size % 2
                batches = random_pairs(target.argmax(axis=1), size, batch_rng)
            else:
                batches = random_rows(len(inputs), size, batch_rng)
            fit = Fit(
                engine,
                engine.network.table(inputs, target),
                engine.network.initial_weights(start_rng),
                batches,
                batch_size=size,
                max_steps=self.max_steps or model.max_steps,
                rate=self.learning_rate,
                optimiser=adam.Adam(window=int(self.convergence_window or 0)),
                seed=circuit_rng,
            )
            fits.append(fit)
        return fits, inputs, labels

    def _finish(self, fits: list[Fit], inputs: Array, y: Array) -> None:
        for fit in fits:
            if fit.status == adam.DIVERGED:
                raise InputError(
                    f"The loss or a weight became NaN or infinite at step {fit.steps:,}. Lower the learning "
                    f"rate ({self.learning_rate:g}), or check that every angle's formula has a value."
                )
        self.weights_ = np.array([fit.weights for fit in fits])
        self.loss_curves_ = [fit.losses[: fit.steps].copy() for fit in fits]
        self.n_iter_ = max(fit.steps for fit in fits)
        self.converged_ = all(fit.status == adam.CONVERGED for fit in fits)
        try:
            self._after_training(inputs, y)
        except InputError:
            del self.weights_  # so that it does not pass for fitted
            raise

    def _inputs(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self._scaled(validate_data(self, X, dtype=np.float64, reset=False))

    def _scaled(self, features: Array) -> Array:
        return self.input_scale_ * self.preparation_.apply(features)

    def _outputs(self, inputs: Array, examples: Array | None = None) -> Array:
        """The outputs of every vector of weights side by side, for each row or else for each example."""
        engine, rng = self._engine(), np.random.default_rng(self.seed_)
        table = engine.network.table(inputs)
        examples = np.arange(len(inputs))[:, None] if examples is None else examples
        outputs = np.hstack([engine.outputs(weights, table, examples, rng) for weights in self.weights_])
        if not np.isfinite(outputs).all():
            row = examples[np.isfinite(outputs).all(axis=1).argmin(), 0]
            raise InputError(f"The model has no finite output for row {row}. An angle has no value there.")
        return outputs

    def _converted_model(self, features: int) -> str | Ansatz:
        if not is_name(self.model):
            options = {"feature_parameters": self.feature_parameters, "weight_shape": self.weight_shape}
            return ansatz(self.model, features, **options)
        if self.model not in MODELS:
            raise unknown_name("model", self.model, MODELS)
        if self.feature_parameters is not None or self.weight_shape is not None:
            raise InputError(
                f"feature_parameters and weight_shape are for your own circuit, not {self.model!r}."
            )
        return self.model

    def _blueprint(self, source: str | Ansatz, features: int, outputs: int) -> Blueprint:
        settings = {name: getattr(self, name) for name in _MODEL_SETTINGS}
        return Blueprint(
            source=source,
            settings=tuple((name, value) for name, value in settings.items() if value is not None),
            features=features,
            outputs=outputs,
            entangle=bool(self.entangle),
            regression=self._is_regression,
            execution=self._execution(),
        )

    def _execution(self) -> Execution:
        backend, shots, noise = device_for(self.backend, self.shots, self.noise)
        return Execution(backend=backend, gradient=self.gradient, shots=shots, noise=noise)

    def _settle_model(self, version: int = MODELS_VERSION) -> Engine:
        """Fix the model that the weights belong to. After this, only the way that it is run can change."""
        blueprint = self._blueprint(self._source, self.n_features_in_, self._output_count())
        self._fitted = replace(blueprint, version=version)
        return self._engine()

    def _engine(self) -> Engine:
        return engine_for(replace(self._fitted, execution=self._execution()))

    def _check_settings(self) -> None:
        try:
            for name, most in _COUNTS.items():
                if getattr(self, name) is not None:
                    check_scalar(getattr(self, name), name, Integral, min_val=1, max_val=most)
            for name in _FACTORS:
                check_scalar(getattr(self, name), name, Real, min_val=0, include_boundaries="neither")
            check_scalar(self.observable, "observable", (str, type(None)))
            check_scalar(self.noise, "noise", (Noise, type(None)))
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from error
        for name in _FACTORS:
            if not np.isfinite(getattr(self, name)):
                raise InputError(f"{name} must be finite, not {getattr(self, name)}.")
        is_range = np.shape(self.scaling) == (2,) and all(isinstance(end, Real) for end in self.scaling)
        if not is_range and self.scaling not in ("auto", "standard", "none"):
            raise InputError(f'scaling is "auto", "standard", "none" or (low, high), not {self.scaling!r}.')


def fit_together(
    estimators: Sequence[VariationalEstimator], data: Sequence[tuple[ArrayLike, ArrayLike]]
) -> list[InputError | None]:
    """Fit many variational estimators as one batch, such as the candidates, folds and seeds of a search.

    Those with the same circuit share its compiled form. Exact fits on `native` are spread over the threads.
    Elsewhere they send each step's circuits to the backend in one batch, unless they draw shots or use SPSA.
    Each estimator ends exactly as its own `fit` would leave it.

    Parameters
    ----------
    estimators : sequence of VariationalClassifier or VariationalRegressor
        They are fitted in place.
    data : sequence of (X, y)
        The training rows of each estimator.

    Returns
    -------
    errors : list of InputError or None
        For each estimator None, or why it is left unfitted: for example, its table holds NaN, its loss
        turned NaN, or it is too wide for memory. One estimator's failure does not stop the others.

    Examples
    --------
    >>> from qmlbench import VariationalClassifier
    >>> candidates = [VariationalClassifier(layers=layers, random_state=0) for layers in (1, 0)]
    >>> fit_together(candidates, [([[0.0], [1.0]], ["no", "yes"])] * 2)
    [None, InputError('layers == 0, must be >= 1.')]
    """
    if len(estimators) != len(data):
        raise InputError(
            f"Each of the {len(estimators)} estimators needs its (X, y), but {len(data)} were given."
        )
    errors: list[InputError | None] = [None] * len(estimators)
    begun = {}
    for index, (estimator, (X, y)) in enumerate(zip(estimators, data, strict=True)):
        try:
            begun[index] = estimator.begin_fit(X, y)
        except (TypeError, ValueError) as error:  # as which scikit-learn refuses a table
            errors[index] = error if isinstance(error, InputError) else InputError(str(error))
    train([fit for fits, _, _ in begun.values() for fit in fits])
    for index, arguments in begun.items():
        try:
            estimators[index]._finish(*arguments)
        except InputError as error:
            errors[index] = error
    return errors
