"""How each method is tuned and fitted. None of them sees a test row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import Any

import numpy as np
from scipy.special import softmax

from qmlbench.backends.ledger import Ledger, charge, unrecorded
from qmlbench.errors import OverBudgetError
from qmlbench.models.hybrid.networks import HybridNetwork, Network
from qmlbench.models.hybrid.training import (
    class_targets,
    descend,
    output_count,
    probabilities_of,
    scaled_penalty,
)
from qmlbench.records.base import Array
from qmlbench.tasks.estimators import candidates, require_predictor
from qmlbench.tasks.gradient.layers import GradientContext, warm_layer
from qmlbench.tasks.gradient.suite import Span
from qmlbench.tasks.scores import brier, class_probabilities
from qmlbench.tasks.suite import EstimatorSpec

CURVE_POINTS = 24
_TIE = 1e-9  # validation scores this close are equal, and the earlier candidate wins
_PACE_STEPS = 3
_MLP_PASSES, _MLP_MOST_STEPS = 20, 4000


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Prepared training and validation rows."""

    inputs: Array
    labels: Array
    validation_inputs: Array
    validation_labels: Array
    classes: int

    def best(self, models: Sequence[Callable[[Array], Array]]) -> tuple[int, float]:
        """The index and Brier score of the model that does best on validation rows."""
        scores = np.array([brier(model(self.validation_inputs), self.validation_labels) for model in models])
        if not np.isfinite(scores).any():
            raise ValueError("no candidate gave finite probabilities")
        index = int(np.argmax(scores <= np.nanmin(scores) + _TIE))
        return index, float(scores[index])


@dataclass(frozen=True, kw_only=True)
class Fitted:
    probabilities: Callable[[Array], Array]
    metrics: dict[str, Any]
    parameters: Array | None = None  # enough to predict with
    path: list[tuple[int, float, Callable[[Array], Array]]] = field(default_factory=list)  # circuits, seconds


def fit_hybrid(context: GradientContext, problem: Problem, **layer_settings: Any) -> Fitted:
    spec = context.suite.training
    layer = warm_layer(context, qubits=spec.qubits, depth=spec.depth, **layer_settings)
    network, rates = HybridNetwork(problem.inputs.shape[1], layer), _grid(context, spec.learning_rates)
    steps = _affordable_steps(context, network, problem)
    penalty = scaled_penalty(spec.penalty, problem.inputs)
    schedule = {"rates": rates, "penalties": penalty, "steps": steps, "batch_size": spec.batch_size}
    return _fit_network(context, problem, network, ("learning_rate", rates), schedule)


def fit_mlp(context: GradientContext, problem: Problem, network: Network) -> Fitted:
    spec = context.suite.training
    penalties = _grid(context, spec.mlp_penalties)
    # No circuit budget binds it, so a long table must not leave it half trained.
    for_passes = _MLP_PASSES * len(problem.inputs) // spec.mlp_batch_size
    steps = max(spec.mlp_steps, min(for_passes, _MLP_MOST_STEPS))
    schedule = {
        "rates": spec.mlp_learning_rate,
        "penalties": penalties,
        "steps": steps,
        "batch_size": spec.mlp_batch_size,
    }
    return _fit_network(context, problem, network, ("penalty", penalties), schedule)


def fit_logistic(context: GradientContext, problem: Problem) -> Fitted:
    with unrecorded(compiling=True):
        from sklearn.linear_model import LogisticRegression
    strengths = _grid(context, context.suite.training.logistic_c)
    # Newton's method reaches the optimum to rounding, where L-BFGS stops at a point that varies by machine.
    model = LogisticRegression(solver="newton-cholesky", tol=1e-10, warm_start=True)
    tables = []
    for strength in strengths:
        charge(candidates=1)
        # From scikit-learn 1.10, C is given as its inverse.
        setting = {"alpha": 1 / strength} if hasattr(model, "alpha") else {"C": strength}
        model.set_params(**setting).fit(problem.inputs, problem.labels)
        tables.append(np.column_stack([model.coef_, model.intercept_]))
    index, score = problem.best([partial(logistic_probabilities, table) for table in tables])
    metrics = {"validation_brier": score, "parameters": tables[index].size, **_choice("c", strengths, index)}
    return Fitted(
        probabilities=partial(logistic_probabilities, tables[index]),
        metrics=metrics,
        parameters=tables[index],
    )


def fit_constant(problem: Problem) -> Fitted:
    shares = np.bincount(problem.labels, minlength=problem.classes) / len(problem.labels)

    def probabilities(inputs: Array) -> Array:
        return np.tile(shares, (len(inputs), 1))

    return Fitted(probabilities=probabilities, metrics={"validation_brier": problem.best([probabilities])[1]})


def fit_estimator(context: GradientContext, problem: Problem, spec: EstimatorSpec) -> Fitted:
    with unrecorded(compiling=True):
        require_predictor(spec, of_classes=True)
    tried, models = [], []
    for settings, estimator in candidates(spec, context.suite.budget.candidates, context.rng("grid")):
        estimator.fit(problem.inputs, problem.labels)
        tried.append(settings)
        models.append(partial(class_probabilities, estimator, classes=problem.classes))
    index, score = problem.best(models)
    metrics = {"validation_brier": score, "settings": repr(tried[index])}
    return Fitted(probabilities=models[index], metrics=metrics)


def network_probabilities(network: Network, parameters: Array, seed: Any, inputs: Array) -> Array:
    return probabilities_of(network.outputs(parameters, inputs, seed))


def logistic_probabilities(table: Array, inputs: Array) -> Array:
    """From a row of coefficients and intercept for each class, or one row for two classes."""
    logits = inputs @ table[:, :-1].T + table[:, -1]
    return softmax(np.hstack([0 * logits, logits]) if len(table) == 1 else logits, axis=1)


def _fit_network(
    context: GradientContext,
    problem: Problem,
    network: Network,
    tuned: tuple[str, Array],
    schedule: dict[str, Any],
) -> Fitted:
    charge(candidates=context.suite.budget.candidates)
    targets, steps, ledger = class_targets(problem.labels, problem.classes), schedule["steps"], context.ledger
    path = descend(network, problem.inputs, targets, rng=context.rng("descent", paired=True), **schedule)
    marks = set(np.round(np.linspace(0, 1, CURVE_POINTS) ** 2 * steps).astype(int).tolist())
    kept = [
        (ledger.circuits, ledger.seconds, sets)
        for step, sets in enumerate(_in_time(path, steps, ledger))
        if step in marks
    ]
    draws = context.rng("draws")

    def model(parameters: Array) -> Callable[[Array], Array]:
        return partial(network_probabilities, network, parameters, draws)

    final = kept[-1][2]
    index, score = problem.best([model(parameters) for parameters in final])
    metrics = {"validation_brier": score, "parameters": network.free_parameters(len(targets)), "steps": steps}
    return Fitted(
        probabilities=model(final[index]),
        metrics=metrics | _choice(*tuned, index),
        parameters=final[index],
        path=[(circuits, seconds, model(sets[index])) for circuits, seconds, sets in kept],
    )


def _in_time(path: Iterable[Array], steps: int, ledger: Ledger) -> Iterator[Array]:
    """Give up early when even the fastest step so far is too slow for the rest to fit the budget."""
    allowed, fastest, before = ledger.limits.get("seconds", inf), inf, 0.0
    for step, sets in enumerate(path):
        now = ledger.seconds
        fastest, before = min(fastest, now - before) if step else inf, now
        needed = now + fastest * (steps - step)
        if step >= _PACE_STEPS and needed > allowed:
            raise OverBudgetError(f"needs about {needed:.0f} seconds, and the budget is {allowed:g}")
        yield sets


def _affordable_steps(context: GradientContext, network: HybridNetwork, problem: Problem) -> int:
    """As many as the budget pays for, from the counted cost of one row and less the cost of validation."""
    suite, row, backward, forward = context.suite, problem.inputs[:1], Ledger(), Ledger()
    with unrecorded(compiling=True):
        with backward.recording():
            network.backward(np.zeros((1, network.size)), row, np.zeros(1), 0)
        with forward.recording():
            network.outputs(np.zeros((1, network.size)), row, 0)
    copies = suite.budget.candidates * output_count(problem.classes)
    batch, affordable = min(suite.training.batch_size, len(problem.inputs)), []
    for name in ("circuits", "shots"):
        limit, each_step = getattr(suite.budget, name), copies * batch * getattr(backward, name)
        validation = copies * len(problem.validation_inputs) * getattr(forward, name)
        if limit is None or not each_step:
            continue
        if limit < validation + each_step:
            raise OverBudgetError(f"needs {validation + each_step} {name} or more, and the budget is {limit}")
        affordable.append((limit - validation) // each_step)
    return min(affordable)


def _grid(context: GradientContext, span: Span) -> Array:
    count = context.suite.budget.candidates
    return np.geomspace(*span, count) if count > 1 else np.sqrt([span[0] * span[1]])


def _choice(name: str, grid: Array, index: int) -> dict[str, Any]:
    at_edge = len(grid) > 1 and index in (0, len(grid) - 1)
    return {name: grid[index], "at_grid_edge": name if at_edge else ""}
