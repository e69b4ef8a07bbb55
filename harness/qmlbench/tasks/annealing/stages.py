"""One trial of a KAN: tuned like any method, raced to a loss once, or retrained in rounds."""

from collections.abc import Callable
from contextlib import ExitStack
from statistics import fmean
from typing import Any

import numpy as np

from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.samplers.reads import billed_time
from qmlbench.backends.samplers.registry import hardware_of
from qmlbench.models.kan.learners import Annealed, Learner
from qmlbench.tasks.annealing.optimisers import optimiser_of, warm_up
from qmlbench.tasks.annealing.problem import Round, TrainingProblem, warped
from qmlbench.tasks.annealing.race import race, tune
from qmlbench.tasks.annealing.readings import RANDOM_READINGS, readings
from qmlbench.tasks.annealing.rows import AnnealingContext, with_chosen_rows
from qmlbench.tasks.annealing.suite import Retraining
from qmlbench.tasks.context import Context, Outcome
from qmlbench.tasks.methods.kans import RacedKAN
from qmlbench.tasks.metrics import Predictions, scores
from qmlbench.tasks.protocol.evaluate import evaluate, mark_as_sampled, test_outcome
from qmlbench.tasks.protocol.method import Method

_RANDOM = {"loss", "reached", "sweeps", "learning_rate", *RANDOM_READINGS}


def run_tuned(context: Context[Any], method: Method) -> Outcome:
    return _billed(context, method, lambda: evaluate(context, method))


def run_race(context: Context[Any], method: RacedKAN) -> Outcome:
    chosen, plan = with_chosen_rows(context), method.retraining
    return _billed(
        context, method, lambda: _retrain(chosen, method, plan) if plan else _train_once(chosen, method)
    )


def _billed(context: Context[Any], method: Method, run: Callable[[], Outcome]) -> Outcome:
    """With the time that a cloud solver charged, and what really did the sampling."""
    with context.timed(), unrecorded(compiling=True):
        warm_up()
    with billed_time() as bill:
        outcome = run()
    if method.backend_kind == "sampler":
        outcome.metrics |= bill | {"hardware": hardware_of(context.trial.backend)}
    return outcome


def _train_once(context: AnnealingContext, method: RacedKAN) -> Outcome:
    problem = TrainingProblem(context, method)
    rows, round_ = problem.rows, problem.next_round(len(problem.rows.train))
    with ExitStack() as resources, context.timed():
        optimiser = optimiser_of(context, method.solvers, resources)
        choice, tuning = tune(context, optimiser, problem.training, round_)
        learner = optimiser.make(problem.training)
        trace = race(context, learner, choice, round_)
    model = problem.model(trace.points)
    outcome = test_outcome(context, *model.predict_prepared(rows.test))
    validation = Predictions(rows.validation_targets, *model.predict_prepared(rows.validation))
    outcome.metrics |= {f"validation_{name}": value for name, value in scores(validation).items()}
    outcome.metrics["reduction"] = rows.reduction
    outcome.inputs = rows.seen()
    if context.suite.stores_model(context.trial):
        arrays = model.to_arrays() | {"curve_s": trace.seconds, "curve_loss": trace.losses}
        outcome.add(Outcome(metrics={"has_model": True}, arrays=arrays, uncompared=arrays.keys()))
    # An optimiser with nothing to tune has no pilot, and is picked on its own time.
    untuned = {"pilot_time_to_loss_s": trace.metrics["time_to_loss_s"]}
    return _with_race(outcome, context, learner, round_, trace.metrics | untuned | tuning)


def _retrain(context: AnnealingContext, method: RacedKAN, plan: Retraining) -> Outcome:
    first, drifting = len(context.split.train), context.trial.params["scenario"] == "drifting"
    stops = np.linspace(first, first + len(context.later), plan.rounds + 1).astype(int).tolist()
    powers = 1 + np.arange(plan.rounds + 1) * (plan.drift if drifting else 0.0)
    problem = TrainingProblem(context, method, np.repeat(powers, np.diff([0, *stops])))
    traces = []
    with ExitStack() as resources, context.timed():
        optimiser = optimiser_of(context, method.solvers, resources)
        learner = optimiser.make(problem.training)
        for stop, power in zip(stops, powers, strict=True):
            with unrecorded():
                round_ = problem.next_round(stop, plan.forgetting if drifting else 1.0, power)
            if stop == first:
                choice, tuning = tune(context, optimiser, problem.training, round_)
            traces.append(race(context, learner, choice, round_))
    tested = [
        test_outcome(context, *problem.model(trace.points).predict_prepared(warped(problem.rows.test, power)))
        for trace, power in zip(traces[1:], powers[1:], strict=True)
    ]
    raced = [trace.metrics for trace in traces[1:]]
    arrays = {
        "round_score": np.array(
            [each.metrics["accuracy" if problem.rows.classes else "r2"] for each in tested]
        ),
        "round_s": np.array([each["time_to_loss_s"] for each in raced]),
    }
    outcome = Outcome(
        metrics=_means([each.metrics for each in tested]), arrays=arrays, uncompared=arrays.keys()
    )
    outcome.inputs = problem.rows.seen()
    metrics = _means(raced) | tuning | {"reached": all(each["reached"] for each in raced)}
    metrics |= {f"first_{name}": traces[0].metrics[name] for name in ("time_to_loss_s", "setup_s")}
    return _with_race(outcome, context, learner, round_, metrics)


def _means(rounds: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: fmean(each[name] for each in rounds) for name in rounds[0]}


def _with_race(
    outcome: Outcome, context: AnnealingContext, learner: Learner, round_: Round, metrics: dict[str, Any]
) -> Outcome:
    """Add what the race measured. Beneath its random results lie exact ones, which drift checks watch."""
    measured = Outcome(metrics=metrics, watched={"loss_matrix": round_.objective.matrix})
    if isinstance(learner, Annealed):
        measured.metrics |= readings(learner, round_)
        measured.watched = {"qubo": learner.qubo.coefficients}
        measured.sampled = {"shots"}
        if context.trial.stage == "solvers":
            # Rounded, as equal energies that were summed in another order would otherwise look distinct.
            measured.arrays["read_energies"] = learner.drawn[0].reads.energies.round(10).astype(np.float32)
    if context.trial.method != "least-squares":
        mark_as_sampled(outcome)
        measured.sampled = {*measured.sampled, *measured.arrays, *(_RANDOM & measured.metrics.keys())}
    measured.uncompared = {"at_grid_edge", "chip"} & measured.metrics.keys()
    outcome.add(measured)
    return outcome
