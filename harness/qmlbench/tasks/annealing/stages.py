"""One trial of a KAN: training once, or retraining in rounds."""

from contextlib import ExitStack
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.samplers.registry import hardware_of
from qmlbench.errors import UnavailableError
from qmlbench.records.base import Array
from qmlbench.tasks.annealing.course import SCORES, Course
from qmlbench.tasks.annealing.learners import Annealed, Learner
from qmlbench.tasks.annealing.methods import method_of
from qmlbench.tasks.annealing.race import Round, race, tune
from qmlbench.tasks.annealing.readings import RANDOM_READINGS, readings
from qmlbench.tasks.annealing.spec import AnnealingSuite, Retraining
from qmlbench.tasks.task import Context, Outcome

_RANDOM = (*SCORES, *RANDOM_READINGS, "sweeps", "learning_rate")


def train_once(context: Context[AnnealingSuite]) -> Outcome:
    course, trial = Course(context), context.trial
    round_ = course.next_round(course.rows, course.problem.validation)
    with ExitStack() as resources, context.timed():
        method = method_of(context, resources)
        choice, tuning = tune(context, method, course.setting, round_)
        learner = method.make(course.setting)
        trace = race(context, learner, choice, round_)
    metrics = course.judged(trace, round_, course.problem.test) | course.sizes
    arrays: dict[str, Array] = {}
    if trial.stage == "train":
        metrics["pilot_time_to_loss_s"] = trace.time_to_loss  # for a method with nothing to tune
    if trial.stage == "train" and trial.seed == context.suite.first_seed:
        scaling, metrics["has_model"] = course.problem.scaling, True
        arrays = {"curve_s": trace.seconds, "curve_loss": trace.losses, "points": trace.points}
        arrays |= course.problem.preparation.to_arrays() | {
            "target_centre": scaling.centre,
            "target_unit": scaling.unit,
        }
    if trial.stage == "solvers" and isinstance(learner, Annealed):
        # Rounded, as equal energies that were summed in another order would otherwise look distinct.
        arrays["read_energies"] = learner.drawn[0].reads.energies.round(10).astype(np.float32)
    return _outcome(context, learner, round_, metrics | tuning, arrays)


def retrain(context: Context[AnnealingSuite], plan: Retraining) -> Outcome:
    course, drifting = Course(context), context.trial.params["scenario"] == "drifting"
    problem = course.problem
    course.rows = first = course.rows if course.rows < len(problem.train) else len(problem.train) // 2
    stops = np.linspace(first, len(problem.train), plan.rounds + 1).astype(int).tolist()
    if len(set(stops)) < len(stops):
        raise UnavailableError(
            f"{len(problem.train) - first} spare rows are too few for {plan.rounds} rounds."
        )
    powers = 1 + plan.drift * drifting * np.arange(plan.rounds + 1)
    if drifting:
        power_of_row = np.repeat(powers, np.diff([0, *stops]))[:, None]
        course.setting = replace(course.setting, rows=problem.train.warped(power_of_row))
    results = []
    with ExitStack() as resources, context.timed():
        method = method_of(context, resources)
        learner = method.make(course.setting)
        for number, (stop, power) in enumerate(zip(stops, powers, strict=True)):
            with unrecorded():
                round_ = course.next_round(stop, problem.validation.warped(power), plan.forgetting**drifting)
            if not number:
                choice, tuning = tune(context, method, course.setting, round_)
            trace = race(context, learner, choice, round_)
            with unrecorded():
                results.append(course.judged(trace, round_, problem.test.warped(power)))
    rounds = {name: np.array([result[name] for result in results[1:]]) for name in results[0]}
    metrics = {name: fmean(values) for name, values in rounds.items()} | {"reached": rounds["reached"].all()}
    shown = {
        "round_score": rounds["accuracy" if problem.classes else "r2"],
        "round_s": rounds["time_to_loss_s"],
    }
    return _outcome(context, learner, round_, metrics | course.sizes | tuning, shown)


def _outcome(
    context: Context[AnnealingSuite],
    learner: Learner,
    round_: Round,
    metrics: dict[str, Any],
    arrays: dict[str, Array],
) -> Outcome:
    watched, sampled = {"loss_matrix": round_.objective.matrix}, []
    if isinstance(learner, Annealed):
        metrics = (
            metrics | readings(learner, round_.target) | {"hardware": hardware_of(context.trial.backend)}
        )
        watched, sampled = {"qubo": learner.qubo.coefficients}, ["shots"]
    if context.trial.method != "least-squares":
        sampled += [name for name in (*_RANDOM, "read_energies") if name in metrics | arrays]
    shown = [
        name
        for name in ("at_grid_edge", "chip", "points", "curve_loss", "round_score")
        if name in metrics | arrays
    ]
    return Outcome(metrics=metrics, arrays=arrays, watched=watched, sampled=sampled, uncompared=shown)
