"""Annealed Bezier KANs as scikit-learn estimators (Troy, arXiv 2407.16020)."""

import json
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import dimod
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qmlbench.backends.samplers.options import require_count
from qmlbench.backends.samplers.registry import get_sampler
from qmlbench.errors import InputError
from qmlbench.models.kan.annealing import Annealer
from qmlbench.models.kan.encoding import Encoding
from qmlbench.models.kan.expansion import Expansion
from qmlbench.models.kan.moments import Moments, Scaling
from qmlbench.models.kan.network import BezierNetwork
from qmlbench.models.kan.objective import Objective
from qmlbench.models.kan.outputs import indicators, probabilities
from qmlbench.models.kan.qubo import Qubo, Reduction
from qmlbench.models.kan.size import require_reducible
from qmlbench.records.base import Array
from qmlbench.records.writer import write_arrays

_SAVE_FORMAT = 1


class _AnnealedKAN(BaseEstimator):
    moments_: Moments

    def __init__(
        self,
        shape: Sequence[int] | None = None,
        degree: int | Sequence[int] = 3,
        *,
        bits: int | Sequence[int] | None = None,
        bound: float | Sequence[float] | None = None,
        signed: bool | Sequence[bool] = True,
        penalty: float | None = None,
        sampler: str | dimod.Sampler = "native",
        sampler_options: Mapping[str, Any] | None = None,
        num_reads: int = 32,
        num_sweeps: int = 100,
        polish: bool = True,
        scale_inputs: bool = True,
        scale_targets: bool = True,
        forgetting: float = 1.0,
        validation_weight: float = 0.9,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.shape = shape
        self.degree = degree
        self.bits = bits
        self.bound = bound
        self.signed = signed
        self.penalty = penalty
        self.sampler = sampler
        self.sampler_options = sampler_options
        self.num_reads = num_reads
        self.num_sweeps = num_sweeps
        self.polish = polish
        self.scale_inputs = scale_inputs
        self.scale_targets = scale_targets
        self.forgetting = forgetting
        self.validation_weight = validation_weight
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Train on X, of shape (rows, features), and y, of shape (rows,) or for a regressor (rows, targets).

        Rows of `X_val` and `y_val`, if given, join the loss with weight `validation_weight`.
        """
        for name in ("points_", "classes_"):
            self.__dict__.pop(name, None)
        return self._learn(X, y, X_val, y_val)

    def qubo(self, network: int = 0) -> Qubo:
        """The QUBO of the rows seen so far. Its `to_bqm()` suits any dimod sampler.

        With one output and several targets, each target has its own network, and `network` picks one.
        """
        check_is_fitted(self)
        return self._qubo(network, self.moments_.means(self.scaling_))

    def save(self, path: str | PathLike[str]) -> None:
        """Write settings, moments and control points to one .npz file, without pickle."""
        check_is_fitted(self)
        try:
            settings = json.dumps(self.get_params(deep=False), default=lambda value: value.tolist())
        except AttributeError:
            raise InputError("To save, give `sampler` by name and `random_state` as a number.") from None
        header: dict[str, Any] = {"kind": f"{type(self).__name__} {_SAVE_FORMAT}", "settings": settings}
        write_arrays(Path(path), header | self.to_arrays())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """A saved estimator, ready to predict or to go on with `partial_fit`."""
        try:
            with np.load(path) as stored:
                if stored["kind"] != f"{cls.__name__} {_SAVE_FORMAT}":
                    raise ValueError(f"it holds {stored['kind']}")
                return cls(**json.loads(stored["settings"].item())).load_arrays(stored)
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(f"Cannot load a saved {cls.__name__} from {str(path)!r}: {error}") from error

    def to_arrays(self) -> dict[str, Array]:
        """The control points and the compressed rows, as plain arrays."""
        check_is_fitted(self)
        state = {name: getattr(self, name) for name in _SAVED if hasattr(self, name)}
        plain = {name: np.array(np.asarray(value).tolist()) for name, value in state.items()}
        if hasattr(self, "moments_"):
            return plain | {"sums": self.moments_.sums, "low": self.moments_.low, "high": self.moments_.high}
        own = slice(self.n_features_in_, None)
        return plain | {"target_centre": self.scaling_.centre[own], "target_unit": self.scaling_.unit[own]}

    def load_arrays(self, arrays: Mapping[str, Array]) -> Self:
        """Become the model that `to_arrays` described. This estimator must have the same parameters.

        Control points that were trained elsewhere, on inputs in [0, 1], come with `target_centre` and
        `target_unit` in place of compressed rows. Such a model predicts, but cannot go on with `partial_fit`.
        """
        for name in _SAVED:
            if name in arrays:
                value = arrays[name].astype(object) if arrays[name].dtype.kind == "U" else arrays[name]
                setattr(self, name, value if value.ndim else value.item())
        if "sums" in arrays:
            self._build(len(arrays["low"]) - self.n_features_in_)
            self.moments_.sums, self.moments_.low, self.moments_.high = (
                arrays[name] for name in ("sums", "low", "high")
            )
            self.scaling_ = self.moments_.scaling(inputs=self.scale_inputs, targets=self.scale_targets)
        else:
            self.network_, unscaled = self._network(), np.full(self.n_features_in_, 0.5)
            centre, unit = (np.r_[unscaled, arrays[name]] for name in ("target_centre", "target_unit"))
            self.scaling_ = Scaling(centre, unit, targets=len(arrays["target_unit"]))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "points_")

    def _validated(self, X: Any, y: Any, *, reset: bool) -> tuple[Array, Array]:
        """Features, and targets as columns."""
        raise NotImplementedError

    def _learn(self, X: Any, y: Any, X_val: Any, y_val: Any) -> Self:
        self._check_settings(X_val, y_val)
        first = not self.__sklearn_is_fitted__()
        batches = [(*self._validated(X, y, reset=first), 1.0)]
        if X_val is not None:
            batches.append((*self._validated(X_val, y_val, reset=False), self.validation_weight))
        if first:
            self._build(batches[0][1].shape[1])
        if widths := {targets.shape[1] for _, targets, _ in batches} - {self.moments_.targets}:
            raise InputError(
                f"y has {widths.pop()} columns, and the first batch had {self.moments_.targets}."
            )
        # Work on a copy, so that a batch whose solver failed can be given again without counting twice.
        moments = self.moments_.forgotten(self.forgetting)
        for features, targets, weight in batches:
            moments.add(features, targets, weight)
        scaling = moments.scaling(inputs=self.scale_inputs, targets=self.scale_targets)
        self._solve(moments.means(scaling))
        self.moments_, self.scaling_ = moments, scaling
        return self

    def _check_settings(self, X_val: Any, y_val: Any) -> None:
        require_count("num_reads", self.num_reads, 1)
        require_count("num_sweeps", self.num_sweeps, 0)
        if not 0 <= self.forgetting <= 1:
            raise InputError(f"forgetting must be from 0 to 1, not {self.forgetting!r}.")
        if not 0 <= self.validation_weight < np.inf:
            raise InputError(f"validation_weight cannot be {self.validation_weight!r}.")
        if (X_val is None) != (y_val is None):
            raise InputError("Give both X_val and y_val, or neither.")

    def _network(self) -> BezierNetwork:
        return BezierNetwork.of((self.n_features_in_, 1) if self.shape is None else self.shape, self.degree)

    def _build(self, targets: int) -> None:
        network = self._network()
        if network.shape[0] != self.n_features_in_ or network.shape[-1] not in (1, targets):
            raise InputError(
                f"shape {network.shape} does not suit {self.n_features_in_} features and {targets} targets."
            )
        encoding = Encoding.of(network, self.bits, self.bound, self.signed)
        require_reducible(network, encoding)
        self.network_, self._expansion = network, Expansion.of(network)
        self._reduction = Reduction(self._expansion, encoding)
        self.moments_ = Moments(self._expansion.inputs, self.n_features_in_, targets)

    def _qubo(self, network: int, means: Array) -> Qubo:
        inputs, outputs = len(self._expansion.inputs), self.network_.shape[-1]
        terms = np.r_[:inputs, inputs + network * outputs : inputs + (network + 1) * outputs]
        return Qubo(self._reduction, Objective(self._expansion, means[np.ix_(terms, terms)]), self.penalty)

    def _solve(self, means: Array) -> None:
        named = isinstance(self.sampler, str)
        sampler: Any = get_sampler(str(self.sampler)) if named else self.sampler
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        found = []
        with closing(sampler) if named else nullcontext():
            for network in range(self.moments_.targets // self.network_.shape[-1]):
                qubo, options = self._qubo(network, means), self.sampler_options or {}
                annealer = Annealer(qubo, sampler, polished=self.polish, options=options)
                found.append(annealer.draw(self.num_reads, self.num_sweeps, rng))
        self.points_ = np.array([each.points[each.best] for each in found])
        self.loss_ = float(np.mean([each.losses[each.best] for each in found]))
        self.broken_constraints_ = np.array([each.broken for each in found])

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self)
        inputs = self.scaling_.inputs(validate_data(self, X, reset=False, dtype=[np.float64, np.float32]))
        if self.scale_inputs:
            np.clip(inputs, 0.0, 1.0, out=inputs)  # a polynomial runs wild outside its data
        return self.scaling_.restore(np.hstack([self.network_.forward(row, inputs) for row in self.points_]))


_SAVED = (
    "n_features_in_",
    "feature_names_in_",
    "classes_",
    "points_",
    "loss_",
    "broken_constraints_",
    "_flat",
)


class AnnealedKANRegressor(MultiOutputMixin, RegressorMixin, _AnnealedKAN):
    """A network of Bezier curves whose quantised control points minimise the squared error, found as a QUBO.

    Only sums over the rows are kept, so `partial_fit` never needs old rows. `degree`, `bits`, `bound` and
    `signed` are each given once, for each layer, or for each edge.

    Parameters
    ----------
    shape : sequence of int, optional
        Layer widths, inputs first. With one output and several targets, each target has its own network.
    degree : int or sequence of int
        The degree of the Bezier curves.
    bits, bound, signed : optional
        A control point has `bits` bits and is smaller than `bound` in size. If `signed`, as many bits
        again count negatively. The defaults are 6 bits below 8, or 3 bits below 2 with hidden layers.
    penalty : float, optional
        The weight of the constraints as a multiple of the largest coefficient, in place of the safe weight.
    sampler : str or dimod.Sampler
        A solver's name or any dimod sampler. The default is simulated annealing.
    sampler_options : dict, optional
        Further options of that sampler.
    num_reads, num_sweeps : int
        How many anneals are made, and how many sweeps each takes, for the samplers that have these.
    polish : bool
        Whether each read is improved by greedy descent.
    scale_inputs, scale_targets : bool
        Whether inputs are scaled from their range to [0, 1], and whether targets are standardised.
    forgetting : float
        Multiplies the weight of earlier rows at each `partial_fit`.
    validation_weight : float
        The weight in the loss of rows given as `X_val` and `y_val`.
    random_state : int, RandomState or None
        Fixes the samples of a simulated solver.

    Attributes
    ----------
    points_ : array of shape (networks, control points)
        The control points of the best read.
    loss_ : float
        The mean squared error on the scaled targets.
    broken_constraints_ : array of shape (networks, reads)
        How many auxiliary variables of each read differ from the product that they stand for.

    References
    ----------
    W. Troy, arXiv:2407.16020.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> AnnealedKANRegressor(random_state=0).fit(X, X[:, 0] ** 3).score(X, X[:, 0] ** 3) > 0.99
    True
    """

    _flat = True  # whether y was one-dimensional

    def partial_fit(self, X: Any, y: Any, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Multiply the stored sums by `forgetting`, add those of these rows, and solve again."""
        return self._learn(X, y, X_val, y_val)

    def predict(self, X: Any) -> Array:
        """Predictions for X of shape (rows, features): (rows,), or (rows, targets) if y was a table."""
        outputs = self._outputs(X)
        return outputs[:, 0] if self._flat else outputs

    def _validated(self, X: Any, y: Any, *, reset: bool) -> tuple[Array, Array]:
        X, y = validate_data(self, X, y, reset=reset, multi_output=True, y_numeric=True)
        if reset:
            self._flat = y.ndim == 1
        return X, y.reshape(len(y), -1)


class AnnealedKANClassifier(ClassifierMixin, _AnnealedKAN):
    """`AnnealedKANRegressor` on 0/1 labels, with threshold 0.5; with more classes, one against the rest.

    It takes the regressor's parameters.

    References
    ----------
    W. Troy, arXiv:2407.16020.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> AnnealedKANClassifier(random_state=0).fit(X, X[:, 0] > 0.5).predict([[0.1], [0.9]]).tolist()
    [False, True]
    """

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """As the regressor's. Give `classes` on the first call if its rows may lack one."""
        if not self.__sklearn_is_fitted__():
            self.__dict__.pop("classes_", None)
        if classes is not None:
            known = self.__dict__.setdefault("classes_", np.unique(classes))
            if not np.array_equal(known, np.unique(classes)):
                raise InputError(f"classes {classes!r} differ from those of the first call, {known!r}.")
        return self._learn(X, y, X_val, y_val)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, (rows, classes), for X of shape (rows, features)."""
        return probabilities(self._outputs(X))

    def predict(self, X: Any) -> Array:
        """The likeliest class, (rows,), for X of shape (rows, features)."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _validated(self, X: Any, y: Any, *, reset: bool) -> tuple[Array, Array]:
        X, y = validate_data(self, X, y, reset=reset)
        check_classification_targets(y)
        if not hasattr(self, "classes_"):
            self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise InputError(f"y has one class, {self.classes_.tolist()[0]!r}, and a classifier needs two.")
        if not (known := np.isin(y, self.classes_)).all():
            raise InputError(
                f"Label {y[~known].tolist()[0]!r} is new. Give all `classes` to the first partial_fit."
            )
        return X, indicators(np.searchsorted(self.classes_, y), len(self.classes_))
