"""One trial: training once, retraining in rounds, or fitting a scikit-learn estimator."""

from contextlib import ExitStack
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.samplers.registry import hardware_of
from qmlbench.data.catalog import load_dataset
from qmlbench.data.dataset import Dataset, DatasetSpec
from qmlbench.errors import UnavailableError
from qmlbench.records.base import Array
from qmlbench.tasks.annealing.learners import Annealed, Compressed, Learner, Setting
from qmlbench.tasks.annealing.methods import method_of
from qmlbench.tasks.annealing.problem import Problem, Rows, network_of, prepare
from qmlbench.tasks.annealing.race import Round, Trace, loss_target, race, tune
from qmlbench.tasks.annealing.readings import RANDOM_READINGS, readings
from qmlbench.tasks.annealing.spec import AnnealingSuite, Retraining
from qmlbench.tasks.estimators import build_estimator, candidates
from qmlbench.tasks.scores import class_probabilities
from qmlbench.tasks.suite import EstimatorSpec
from qmlbench.tasks.task import Context, Outcome

_SCORES = ("loss", "reached", "validation_mse", "mse", "r2", "accuracy", "precision", "recall", "brier")
_RANDOM = (*_SCORES, *RANDOM_READINGS, "sweeps", "learning_rate")


def grid_of(spec: DatasetSpec, side: int | None) -> Dataset | None:
    return load_dataset(spec.model_copy(update={"options": {"grid": side}})) if side else None


class Course:
    """What a trial's method is given and judged on. None of it is on the clock."""

    def __init__(self, context: Context[AnnealingSuite]) -> None:
        suite, trial, data = context.suite, context.trial, context.dataset
        spec = suite.network_for(trial.dataset)
        grid = grid_of(next(each for each in suite.datasets if each.name == trial.dataset), spec.test_grid)
        self.problem: Problem = prepare(data, grid, spec, suite.split, trial.seed)
        sweep: dict[str, Any] = trial.params
        self.rows = min(len(self.problem.train), sweep.get("rows") or spec.rows or len(self.problem.train))
        reads = suite.solvers.reads if suite.solvers and trial.stage == "solvers" else suite.reads
        self.setting = Setting(
            network=network_of(spec, data.features.shape[1], len(data.classes), sweep.get("degree")),
            spec=spec,
            rows=self.problem.train,
            reads=suite.shots or reads,
            batch_size=suite.batch_size,
            max_steps=suite.max_steps,
        )
        self._judge: Compressed | None = None

    def next_round(self, stop: int, validation: Rows, forgetting: float = 1.0) -> Round:
        self._judge = self._judge or Compressed(self.setting)
        objective = self._judge.extend(stop, forgetting)
        target = loss_target(objective, self.setting.spec.slack)
        return Round(
            stop=stop, forgetting=forgetting, validation=validation, objective=objective, target=target
        )

    def judged(self, trace: Trace, round_: Round, test: Rows) -> dict[str, Any]:
        forward, validation = self.setting.network.forward, round_.validation
        return self.problem.scores(test, forward(trace.points, test.inputs)) | {
            "validation_mse": self.problem.scores(validation, forward(trace.points, validation.inputs))[
                "mse"
            ],
            "loss": trace.losses[-1],
            "loss_target": round_.target,
            "reached": trace.reached,
            "time_to_loss_s": trace.time_to_loss,
            "setup_s": trace.setup_s,
            "training_s": trace.seconds[-1],
        }

    @property
    def sizes(self) -> dict[str, Any]:
        return {"train_rows": self.rows, "test_rows": len(self.problem.test)}


def train_once(context: Context[AnnealingSuite]) -> Outcome:
    course, trial = Course(context), context.trial
    round_ = course.next_round(course.rows, course.problem.validation)
    with ExitStack() as resources, context.timed():
        method = method_of(context, resources)
        choice, tuning = tune(context, method, course.setting, round_)
        learner = method.make(course.setting)
        trace = race(context, learner, choice, round_, "measured")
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
            trace = race(context, learner, choice, round_, "measured", number)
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


def fit_estimator(context: Context[AnnealingSuite], spec: EstimatorSpec | None) -> Outcome:
    """A user's estimator, or with None the constant. Its time to loss is one fit, if that meets the target."""
    from sklearn.base import is_classifier, is_regressor

    course = Course(context)
    problem, train = course.problem, course.problem.train[: course.rows]
    kind, fits = ("Classifier", is_classifier) if problem.classes else ("Regressor", is_regressor)
    entry = spec or EstimatorSpec(name="constant", path=f"sklearn.dummy:Dummy{kind}")
    if not fits(build_estimator(entry)):
        raise UnavailableError(f"{entry.name} is not a {kind.lower()}, which {context.trial.dataset} needs.")

    def outputs(estimator: Any, rows: Rows) -> Array:
        if not problem.classes:
            return problem.scaling.scaled_targets(np.reshape(estimator.predict(rows.inputs), (-1, 1)))
        chances = class_probabilities(estimator, rows.inputs, problem.classes)
        return problem.scaling.scaled_targets(chances[:, -rows.targets.shape[1] :])

    best: tuple[float, float, Any, dict[str, Any]] | None = None
    with context.timed() as ledger:
        for settings, estimator in candidates(entry, context.suite.budget.candidates, context.rng("grid")):
            started = ledger.seconds
            estimator.fit(train.inputs.copy(), train.truth.copy())
            seconds = ledger.seconds - started
            error = problem.scores(problem.validation, outputs(estimator, problem.validation))["mse"]
            best = (error, seconds, estimator, settings) if best is None or error < best[0] else best
    assert best is not None
    error, seconds, estimator, settings = best
    loss, target = (
        train.error(outputs(estimator, train)),
        course.next_round(course.rows, problem.validation).target,
    )
    time_to_loss = seconds if loss <= target else np.inf
    metrics = problem.scores(problem.test, outputs(estimator, problem.test)) | course.sizes
    metrics |= {"validation_mse": error, "loss": loss, "loss_target": target, "reached": loss <= target}
    metrics |= {"time_to_loss_s": time_to_loss, "pilot_time_to_loss_s": time_to_loss, "training_s": seconds}
    if spec is None:
        return Outcome(metrics=metrics)
    metrics |= {
        "tuning_s": ledger.seconds - seconds,
        "settings": ", ".join(f"{k}={v}" for k, v in settings.items()),
    }
    return Outcome(metrics=metrics, sampled=metrics.keys() & set(_SCORES), uncompared=["settings"])
