"""What the method of a trial is given and judged on."""

from typing import Any

from qmlbench.tasks.annealing.learners import Compressed, Setting
from qmlbench.tasks.annealing.problem import Problem, Rows, grid_of, network_of, prepare
from qmlbench.tasks.annealing.race import Round, Trace, loss_target
from qmlbench.tasks.annealing.spec import AnnealingSuite
from qmlbench.tasks.task import Context

SCORES = ("loss", "reached", "validation_mse", "mse", "r2", "accuracy", "precision", "recall", "brier")


class Course:
    """The same for every method, and off the clock."""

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
