"""From a trial to its learner, and to the values that the learner is tuned over."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial

import dimod
import numpy as np

from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.samplers.native import load_kernels
from qmlbench.backends.samplers.registry import get_sampler
from qmlbench.models.kan import learners
from qmlbench.models.kan.encoding import Encoding
from qmlbench.models.kan.estimators import AnnealedKANRegressor
from qmlbench.models.kan.learners import Annealed, Descending, Learner, Training
from qmlbench.models.kan.stream import Examples
from qmlbench.tasks.annealing.rows import AnnealingContext
from qmlbench.tasks.annealing.suite import Solvers

_DESCENDING = {
    "adam": partial(Descending, optimiser="adam"),
    "adam-warm": partial(Descending, optimiser="adam", warm=True),
    "adam-moments": partial(Descending, optimiser="adam", warm=True, compressed=True),
    "sgd": partial(Descending, optimiser="sgd"),
    "adagrad": partial(Descending, optimiser="adagrad"),
}
_UNTUNED = {"least-squares": learners.LeastSquares, "random-polished": learners.RandomPolished}


@dataclass(frozen=True)
class Optimiser:
    make: Callable[[Training], Learner]
    setting: str = ""  # the name of what is tuned, if anything is
    values: tuple[float, ...] = (0,)


def optimiser_of(context: AnnealingContext, fixed: Solvers | None, resources: ExitStack) -> Optimiser:
    suite, trial = context.suite, context.trial
    if trial.method in _UNTUNED:
        return Optimiser(_UNTUNED[trial.method])
    if make_descending := _DESCENDING.get(trial.method):
        return Optimiser(
            make_descending, "learning_rate", getattr(suite.grids, make_descending.keywords["optimiser"])
        )

    def new_sampler() -> dimod.Sampler:
        with unrecorded(compiling=True):
            return resources.enter_context(closing(get_sampler(trial.backend)))

    def make(training: Training) -> Learner:
        # Each run has a sampler of its own, so that no run gets an earlier one's embedding for free.
        return Annealed(
            training,
            training.reads if fixed else learners.FIRST_BATCH,
            sampler=new_sampler(),
            polished=trial.method == "annealed-polished",
            options=suite.sampler_options.get(trial.backend, {}),
        )

    if "num_sweeps" not in new_sampler().parameters:
        return Optimiser(make)
    return Optimiser(make, "sweeps", (fixed.sweeps,) if fixed else suite.grids.sweeps)


@cache
def warm_up() -> None:
    """Load every kernel, so that no trial pays for it."""
    load_kernels()
    inputs = np.linspace(0, 1, 8)[:, None].copy()
    network = AnnealedKANRegressor(degree=1, random_state=0).fit(inputs, inputs[:, 0]).network_
    rows, sizes = Examples(inputs, inputs), {"sample_rows": 8, "reads": 8, "batch_size": 4, "max_steps": 8}
    training = Training(network=network, encoding=Encoding.of(network), penalty=None, rows=rows, **sizes)
    for learner in (Descending(training, optimiser="adam"), learners.LeastSquares(training)):
        learner.absorb(len(rows), 1.0)
        list(learner.train(1, rows, np.random.default_rng(0)))
