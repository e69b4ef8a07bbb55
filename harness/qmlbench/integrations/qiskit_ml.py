"""qiskit-machine-learning's models as scikit-learn estimators. It trains them, and we run their circuits."""

from typing import Any, Self

import numpy as np
from qiskit_machine_learning import algorithms
from qiskit_machine_learning.utils import algorithm_globals
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from qmlbench.errors import UnavailableError
from qmlbench.integrations.qiskit_circuits import Kernel, Network
from qmlbench.integrations.recipe import Adapter, Recipe
from qmlbench.integrations.width import Width
from qmlbench.records.base import Array, Scalar


def adapt(recipe: Recipe) -> Adapter:
    model = recipe.make()
    if isinstance(model, algorithms.NeuralNetworkClassifier):
        return NetworkClassifier(recipe)
    if isinstance(model, algorithms.QSVC | algorithms.PegasosQSVC):
        return KernelClassifier(recipe)
    if isinstance(model, algorithms.NeuralNetworkRegressor | algorithms.QSVR):
        return Regressor(recipe)
    raise TypeError(f"a {type(model).__name__} is no model. Give the classifier or regressor that holds it")


class _Model(Adapter):
    runs_circuits = True

    def __init__(self, recipe: Recipe, random_state: int | None = None, input_scale: float = 1.0) -> None:
        super().__init__(recipe, random_state)
        self.input_scale = input_scale

    def fit(self, X: Array, y: Array) -> Self:
        seed, before = (
            int(check_random_state(self.random_state).randint(2**31)),
            algorithm_globals.random_seed,
        )
        algorithm_globals.random_seed = seed  # it draws the start, and the steps of SPSA and Pegasos
        try:
            self.model_ = self.recipe.make()
            self.circuits_ = _take_over(self.model_, seed)
            self.model_.fit(self.input_scale * X, self._targets(y))
        finally:
            algorithm_globals.random_seed = before
        self.stopped_ = "as its own optimiser decided" if isinstance(self.circuits_, Network) else ""
        return self

    def input_width(self, usual: int, columns: int) -> Width:
        circuits = _take_over(self.recipe.make(), seed=0)
        return Width(circuits.num_inputs, circuits.circuit.qubits)

    def recorded_settings(self) -> dict[str, Scalar]:
        model, width = self.model_, {"qubits": self.circuits_.circuit.qubits}
        if isinstance(self.circuits_, Kernel):
            return width | {name: getattr(model, name) for name in ("C", "num_steps") if hasattr(model, name)}
        settings = getattr(model.optimizer, "settings", {})
        steps = (settings | settings.get("options", {})).get("maxiter")
        names: dict[str, Scalar] = {
            **width,
            "loss": type(model.loss).__name__,
            "optimiser": getattr(model.optimizer, "__name__", type(model.optimizer).__name__),
        }
        return names | {"max_steps": steps} if steps else names

    def _targets(self, y: Array) -> Array:
        return y


class Regressor(RegressorMixin, _Model):
    def predict(self, X: Array) -> Array:
        return np.ravel(self.model_.predict(self.input_scale * X))


class NetworkClassifier(ClassifierMixin, _Model):
    def predict(self, X: Array) -> Array:
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(axis=1) if scores.shape[1] > 1 else 1 * (scores[:, 0] > 0)]

    def decision_function(self, X: Array) -> Array:
        return self.circuits_.forward(self.input_scale * X, self.model_.weights)

    @available_if(lambda self: self.circuits_.is_sampled)
    def predict_proba(self, X: Array) -> Array:
        return self.decision_function(X)

    def _targets(self, y: Array) -> Array:
        """Class numbers, or -1 and 1 for a network whose one output is read by its sign."""
        self.classes_, numbers = np.unique(y, return_inverse=True)
        network, count = self.circuits_, len(self.classes_)
        assert isinstance(network, Network)
        (outputs,) = network.output_shape
        reached = set(network.classes.tolist()) if network.is_sampled else set(range(max(2, outputs)))
        if reached != set(range(count)) or max(2, outputs) != count:
            raise UnavailableError(
                f"The table has {count} classes, and this model's outputs stand for {len(reached)}. Give it "
                f"one for each class, as with VQC(output_shape={count}), or a SamplerQNN's `interpret`."
            )
        return numbers if outputs > 1 else 2.0 * numbers - 1


class KernelClassifier(ClassifierMixin, _Model):
    def predict(self, X: Array) -> Array:
        return self.model_.predict(self.input_scale * X)

    def decision_function(self, X: Array) -> Array:
        """Pegasos is positive for the first class, where scikit-learn is for the second."""
        sign = -1 if isinstance(self.model_, algorithms.PegasosQSVC) else 1
        return sign * self.model_.decision_function(self.input_scale * X)

    @available_if(lambda self: getattr(self.model_, "probability", False) is True)
    def predict_proba(self, X: Array) -> Array:
        return self.model_.predict_proba(self.input_scale * X)

    def _targets(self, y: Array) -> Array:
        self.classes_ = np.unique(y)
        if isinstance(self.model_, algorithms.PegasosQSVC) and len(self.classes_) > 2:
            raise UnavailableError(f"PegasosQSVC takes two classes, not {len(self.classes_)}. Use QSVC.")
        return y


def _take_over(model: Any, seed: int) -> Any:
    """Give the model our network or kernel, and drop what it learned, which may come from the test rows."""
    if not isinstance(model, algorithms.TrainableModel):
        model.quantum_kernel = Kernel(model.quantum_kernel, seed)
        return model.quantum_kernel
    if model.warm_start and model._fit_result is not None:
        model.initial_point = None
    model._fit_result = None
    if isinstance(model, algorithms.NeuralNetworkClassifier):
        model._target_encoder, model._num_classes = clone(model._target_encoder), None
    if isinstance(model, algorithms.VQC):  # a fit sets the number of outputs to that of its classes
        model.neural_network.set_interpret(model.interpret, model.output_shape)
    model._neural_network = Network(model.neural_network, seed)
    return model.neural_network
