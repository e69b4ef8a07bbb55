"""From a trial to its learner, and to the grid that the learner is tuned over."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial

import dimod
import numpy as np

from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.samplers.native import AnnealingSampler, load_kernels
from qmlbench.backends.samplers.registry import get_sampler
from qmlbench.errors import UnavailableError
from qmlbench.models.kan.network import Network
from qmlbench.tasks.annealing.learners import (
    Annealed,
    Descending,
    Learner,
    LeastSquares,
    RandomPolished,
    Setting,
)
from qmlbench.tasks.annealing.problem import Rows
from qmlbench.tasks.annealing.spec import ANNEALED, AnnealingSuite, NetworkSpec
from qmlbench.tasks.task import Context

_FIRST_BATCH = 8
_DESCENDING = {  # name: (optimiser, on moments, warm)
    "adam": ("adam", False, False),
    "adam-warm": ("adam", False, True),
    "adam-moments": ("adam", True, True),
    "sgd": ("sgd", False, False),
    "adagrad": ("adagrad", False, False),
}


@dataclass(frozen=True)
class Method:
    make: Callable[[Setting], Learner]
    tuned: str | None = None  # the metric that names the choice
    grid: tuple[float, ...] = (0,)


def method_of(context: Context[AnnealingSuite], resources: ExitStack) -> Method:
    suite, name = context.suite, context.trial.method
    with unrecorded(compiling=True):
        _warm_up()
    if name in ANNEALED:
        return _annealed(context, resources)
    if name in _DESCENDING:
        optimiser, on_moments, warm = _DESCENDING[name]
        make = partial(Descending, optimiser=optimiser, on_moments=on_moments, warm=warm)
        return Method(make, "learning_rate", _within_budget(getattr(suite.grids, optimiser), suite))
    return Method(
        LeastSquares if name == "least-squares" else partial(RandomPolished, first_batch=_FIRST_BATCH)
    )


def _annealed(context: Context[AnnealingSuite], resources: ExitStack) -> Method:
    suite, trial = context.suite, context.trial
    if suite.noise:
        raise UnavailableError("Gate and readout noise have no meaning for an annealer.")
    fixed = suite.solvers if trial.stage == "solvers" else None

    def connect() -> dimod.Sampler:
        with unrecorded(compiling=True):
            return resources.enter_context(closing(get_sampler(trial.backend)))

    def make(setting: Setting) -> Learner:
        # Each run has a sampler of its own, so that no run gets an earlier one's embedding for free.
        return Annealed(
            setting,
            setting.reads if fixed else _FIRST_BATCH,
            sampler=connect(),
            polished=trial.method == "annealed-polished",
            options=suite.sampler_options.get(trial.backend, {}),
        )

    if "num_sweeps" not in connect().parameters:
        return Method(make)
    return Method(make, "sweeps", (fixed.sweeps,) if fixed else _within_budget(suite.grids.sweeps, suite))


def _within_budget(grid: tuple[float, ...], suite: AnnealingSuite) -> tuple[float, ...]:
    """The middles of equal stretches of a grid that is too long."""
    values = sorted(set(grid))
    count = min(len(values), suite.budget.candidates)
    return tuple(values[(2 * place + 1) * len(values) // (2 * count)] for place in range(count))


@cache
def _warm_up() -> None:
    """Load every kernel and start the threads, so that no trial pays for it."""
    inputs = np.linspace(0, 1, 8)[:, None].copy()
    rows, rng = Rows(inputs, inputs.copy(), inputs[:, 0]), np.random.default_rng(0)
    setting = Setting(
        network=Network.of((1, 1), 1), spec=NetworkSpec(), rows=rows, reads=8, batch_size=4, max_steps=8
    )
    sampler = AnnealingSampler()
    for learner in (
        Annealed(setting, 8, sampler=sampler, polished=True, options={}),
        Descending(setting, optimiser="adam", on_moments=False, warm=False),
        LeastSquares(setting),
    ):
        learner.absorb(len(rows), 1.0)
        list(learner.train(1000 if isinstance(learner, Annealed) else 0.1, rows, rng))
    load_kernels()
