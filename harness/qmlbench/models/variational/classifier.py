"""Variational models as a scikit-learn classifier."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from qmlbench.errors import InputError
from qmlbench.models.calibration import fit_inverse_temperature
from qmlbench.models.variational.blueprint import model_of
from qmlbench.models.variational.estimator import VariationalEstimator
from qmlbench.records.base import Array

REFERENCES_PER_CLASS = 32  # the training rows that the metric learner compares a new row with
CALIBRATION_ROWS, CALIBRATION_PAIRS = 1000, 4096
_PAIRS_AT_ONCE = 1 << 20
_LEAST_INVERSE_TEMPERATURE = 1e-3  # above zero, so that the likeliest class is always the one predicted


class VariationalClassifier(ClassifierMixin, VariationalEstimator):
    """A trained quantum circuit: one of the built-in models, or your own.

    Adam trains it on random batches until the loss stops moving. With three or more classes, `dressed` and
    `metric-learner` learn them all at once, and other models are trained for each class against the rest.

    Parameters
    ----------
    model : str or circuit
        "re-uploading", "circuit-centric", "dressed", "iqp-variational", "tree-tensor", "metric-learner",
        "separable-variational", "real-amplitudes" or "qcnn", each described in `models/variational/zoo`.
        Or a Qiskit or Cirq circuit, a `Circuit`, OpenQASM text, or a PennyLane function of (x, weights).
    layers, repeats, copies : int, optional
        The trainable layers, and where a model has them, the repeats of its feature map and the copies of
        its amplitude encoding. None takes the model's usual value. `layers` repeats your own circuit whole.
    depth : int, optional
        For your own circuit: how often the gates that follow its encoding are applied, with new weights.
    observable : str, optional
        For "re-uploading", the qubits that are read: "single", "half" or "full". For your own circuit, a
        Pauli word such as "Z0 Z1"; by default, what the circuit measures, or else Z on each qubit.
    entangle : bool
        False gives the model's control, which has no gate on two or more qubits, but sees every feature.
    feature_parameters, weight_shape : optional
        For your own circuit: which parameters are features, if they are not named x0, x1 and so on, and
        the shape of a PennyLane function's weights, or a dictionary of shapes.
    scaling : "auto", "standard", "none" or (low, high)
        How each feature is scaled. "auto" is the model's own way, and [-pi/2, pi/2] for your own circuit.
    input_scale : float
        Multiplies the scaled features, as a kernel's bandwidth does.
    learning_rate : float
        Adam's rate, which stays constant.
    batch_size, max_steps : int, optional
        By default 32 rows and 10,000 steps; "dressed" has 100,000 steps, and "metric-learner" has 16 pairs
        and 50,000 steps.
    convergence_window : int or None
        Training stops once the mean loss of the last so many steps is within half its standard error of
        the mean of as many steps before. None takes all of `max_steps`.
    backend : str
        Where the circuits run.
    gradient : {"auto", "adjoint", "parameter-shift", "central-difference", "spsa"}
        How the circuit is differentiated. "auto" is the first of these that can run.
    shots : int, optional
        Shots for each circuit. By default, expectations are exact.
    noise : Noise, optional
        Errors in the gates and the readout.
    random_state : int, RandomState or None
        Fixes the starting weights, the batches and the shots.

    Attributes
    ----------
    weights_ : array of shape (models, weights)
        The trained weights. There is one model, or one for each class against the rest.
    n_iter_ : int
        The steps taken, by the slowest model if each class has one.
    converged_ : bool
        Whether the loss of every model stopped moving before `max_steps`.
    loss_curves_ : list of arrays
        For each model, the loss of each step's batch. `to_arrays` leaves them out.
    inverse_temperature_ : float
        The factor on the scores in `predict_proba`, fitted on training rows. It changes no prediction.

    References
    ----------
    Bowles, Ahmed and Schuld, "Better than classical?", arXiv:2403.07059 (2024).

    Examples
    --------
    >>> model = VariationalClassifier("re-uploading", layers=2, random_state=0)
    >>> model.fit([[-2], [-1], [1], [2]], ["cold", "cold", "hot", "hot"]).predict([[1.5]]).tolist()
    ['hot']
    """

    _is_regression = False
    _stored = (
        *VariationalEstimator._stored,
        "classes",
        "inverse_temperature",
        "references",
        "reference_labels",
    )

    def decision_function(self, X: ArrayLike) -> Array:
        """Scores of shape (rows, classes), or for two classes (rows,), positive for the second class."""
        scores = self._scores(self._inputs(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> Array:
        """The softmax of the scores times `inverse_temperature_`, (rows, classes)."""
        return softmax(self._scores(self._inputs(X)) * self.inverse_temperature_, axis=1)

    def predict(self, X: ArrayLike) -> Array:
        """The likeliest class, (rows,), for X of shape (rows, features)."""
        likeliest = self._scores(self._inputs(X)).argmax(axis=1)
        return self.classes_[likeliest]

    def _targets(self, y: Array) -> list[Array]:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise InputError(f"A classifier needs two classes or more, and y has one class: {y[0]}.")
        is_class = y[:, None] == self.classes_
        if model_of(self._source).scheme != "sign":
            return [is_class]
        signs = [2.0 * column[:, None] - 1 for column in is_class.T]
        return signs[1:] if len(signs) == 2 else signs

    def _output_count(self) -> int:
        return 1 if model_of(self._source).scheme == "sign" else len(self.classes_)

    def _after_training(self, inputs: Array, y: Array) -> None:
        labels, order = (
            np.searchsorted(self.classes_, y),
            np.random.default_rng(self.seed_).permutation(len(y)),
        )
        chosen, judged = order[:0], order[:CALIBRATION_ROWS]
        if model_of(self._source).scheme == "pairs":
            by_class = [
                order[labels[order] == each][:REFERENCES_PER_CLASS] for each in range(len(self.classes_))
            ]
            chosen = np.concatenate(by_class)
            judged = order[-max(REFERENCES_PER_CLASS, CALIBRATION_PAIRS // len(chosen)) :]
        self.references_, self.reference_labels_ = inputs[chosen], labels[chosen]
        fitted = fit_inverse_temperature(self._scores(inputs[judged]).T, labels[judged])
        self.inverse_temperature_ = max(float(fitted), _LEAST_INVERSE_TEMPERATURE)

    def _scores(self, inputs: Array) -> Array:
        """(rows, classes), of which the largest wins."""
        if len(self.references_):
            blocks = np.array_split(inputs, 1 + len(inputs) * len(self.references_) // _PAIRS_AT_ONCE)
            return np.vstack([self._mean_overlaps(block) for block in blocks if len(block)])
        outputs = self._outputs(inputs)
        return outputs if outputs.shape[1] > 1 else np.column_stack([np.zeros(len(inputs)), outputs])

    def _mean_overlaps(self, inputs: Array) -> Array:
        """Of each row with each class's reference rows, (rows, classes)."""
        rows, references = np.indices((len(inputs), len(self.references_))).reshape(2, -1)
        pairs = np.column_stack([rows, len(inputs) + references])
        overlaps = self._outputs(np.vstack([inputs, self.references_]), pairs).reshape(len(inputs), -1)
        by_class = [overlaps[:, self.reference_labels_ == each] for each in range(len(self.classes_))]
        return np.column_stack([each.mean(axis=1) for each in by_class])
