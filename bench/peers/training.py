"""A training step of each variational model, beside the same model in PennyLane on JAX.

A step picks a batch's rows, finds the mean loss and its gradient, and updates the weights by Adam, in double
precision. The peer's whole step is one jitted function, with the batch under `vmap`. Both sides start from
the same weights and see the same batches, and must agree on the first loss and gradient.

A timed call is a run of steps. Ours includes embedding every row and drawing the batches, which the peer
gets for free. The notes give a step's CPU time, the compilation, and a whole fit to convergence: ours as
measured, and the peer's worked out as its compilation plus as many steps as ours took. Our note also gives
a step's share of the time when ten fits train as one batch, as in a search. The peer is not batched.
"""

from collections.abc import Callable
from functools import cache, partial
from math import prod
from time import perf_counter, process_time
from typing import Any

import numpy as np
from bench.peers.simulators import JAX
from bench.peers.workload import OURS, Case, SelfTimed

FEATURES = (4, 7, 10)
ROWS, RATE = 240, 0.01
OUR_STEPS = 400  # no fit converges in fewer
BATCHED_FITS = 10
PEER_SECONDS = 0.2


@cache
def _data(features: int) -> tuple[Any, Any]:
    rows = np.random.default_rng(features).uniform(-1, 1, (ROWS, features))
    return rows, np.where(rows.sum(axis=1) > 0, 1.0, -1.0)


def _estimator(model: str, **settings: Any) -> Any:
    from qmlbench import VariationalClassifier

    return VariationalClassifier(model, scaling="none", learning_rate=RATE, random_state=0, **settings)


def _new_fit(model: str, features: int, steps: int) -> Any:
    (fit,), *_ = _estimator(model, max_steps=steps).begin_fit(*_data(features))
    return fit


def _timed(call: Callable[[], Any]) -> tuple[float, float]:
    """Wall and CPU seconds."""
    wall, cpu = perf_counter(), process_time()
    call()
    return perf_counter() - wall, process_time() - cpu


def _ours(model: str, features: int) -> Callable[[], SelfTimed]:
    from qmlbench.models.variational.kernels.adam import GRADIENT
    from qmlbench.models.variational.training import train

    _estimator("qcnn", max_steps=1).fit(*_data(2))  # imports, and reads the compiled kernels from the disk
    compile_s, compile_cpu_s = _timed(partial(_new_fit, model, features, 1))
    estimator = _estimator(model)
    fit_s, fit_cpu_s = _timed(partial(estimator.fit, *_data(features)))
    first = _new_fit(model, features, 1)
    train([first])
    result = np.append(first.losses[0], first.state[GRADIENT])
    batches = ([_new_fit(model, features, OUR_STEPS) for _ in range(BATCHED_FITS)] for _ in range(2))
    batched_s = min(_timed(partial(train, fits))[0] for fits in batches) / (BATCHED_FITS * OUR_STEPS)

    def run() -> SelfTimed:
        wall_s, cpu_s = _timed(partial(train, [_new_fit(model, features, OUR_STEPS)]))
        whole = compile_s + fit_s, compile_cpu_s + fit_cpu_s
        note = _note(cpu_s / OUR_STEPS, (compile_s, compile_cpu_s), estimator.n_iter_, whole)
        return SelfTimed(wall_s / OUR_STEPS, result, f"{note}; in a batch, {1e3 * batched_s:.3g} ms a step")

    return run


def _pennylane(model: str, features: int) -> Callable[[], SelfTimed]:
    import jax
    import jax.numpy as jnp
    from bench.peers import pennylane_models

    jax.clear_caches()
    shapes, loss = getattr(pennylane_models, model.replace("-", "_"))(features)
    edges = np.cumsum([prod(shape) for shape in shapes])[:-1]
    rows, labels = map(jnp.asarray, _data(features))

    def mean_loss(flat: Any, batch: Any) -> Any:
        weights = [part.reshape(shape) for part, shape in zip(jnp.split(flat, edges), shapes, strict=True)]
        return jax.vmap(lambda x, y: loss(x, y, *weights))(rows[batch], labels[batch]).mean()

    @jax.jit
    def step(state: Any, batch: Any) -> Any:
        weights, mean, square, count = state
        value, gradient = jax.value_and_grad(mean_loss)(weights, batch)
        mean, square, count = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2, count + 1
        move = mean / (1 - 0.9**count) / (jnp.sqrt(square / (1 - 0.999**count)) + 1e-8)
        return (weights - RATE * move, mean, square, count), value

    fit = _new_fit(model, features, OUR_STEPS)
    batches = [jnp.asarray(batch.squeeze()) for batch in fit.next_batches(OUR_STEPS)]
    start = jax.device_put((fit.weights, 0 * fit.weights, 0 * fit.weights, np.zeros(())))
    fit_steps = _estimator(model).fit(*_data(features)).n_iter_

    def take_steps(count: int) -> None:
        state = start
        for batch in batches[:count]:
            state, _ = step(state, batch)
        jax.block_until_ready(state)

    @cache
    def first_call() -> tuple[tuple[float, float], int, Any]:
        compilation = _timed(partial(take_steps, 1))
        count = int(np.clip(PEER_SECONDS / _timed(partial(take_steps, 1))[0], 3, OUR_STEPS))
        (_, mean, _, _), value = step(start, batches[0])
        return compilation, count, np.append(value, 10 * mean)

    def run() -> SelfTimed:
        compilation, count, result = first_call()
        wall_s, cpu_s = np.divide(_timed(partial(take_steps, count)), count)
        whole = compilation[0] + fit_steps * wall_s, compilation[1] + fit_steps * cpu_s
        return SelfTimed(wall_s, result, _note(cpu_s, compilation, fit_steps, whole) + ", worked out")

    return run


def _note(step_cpu_s: float, compilation: tuple[float, float], steps: int, whole: tuple[float, float]) -> str:
    return (
        f"a step takes {1e3 * step_cpu_s:.3g} ms of CPU; compilation {compilation[0]:.3g} s "
        f"({compilation[1]:.3g} of CPU); with a fit of {steps:,} steps, {whole[0]:.3g} s "
        f"({whole[1]:.3g} of CPU)"
    )


def cases() -> list[Case]:
    from qmlbench.models.variational.zoo import MODELS

    return [
        Case(
            name=f"{model}, {features} features",
            entrants={OURS: partial(_ours, model, features), JAX: partial(_pennylane, model, features)},
            target=30,
            limit_s=1800.0,  # JAX's compilation is waited for, since it is part of the comparison
            compile_on_first_call=frozenset(),
        )
        for features in FEATURES
        for model in MODELS
    ]
