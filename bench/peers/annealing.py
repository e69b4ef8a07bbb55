"""Simulated annealing of dense QUBOs, beside neal, OpenJij and simulated-bifurcation.

At equal sweeps, 100 reads, everyone follows the same temperatures. For equal energy, the goal is the mean
energy that neal reaches by default in 250 sweeps. Each entrant is timed at the fewest sweeps that match it,
with its own temperatures or ours, whichever is quicker; that search is part of its first call. Energy falls
slowly with sweeps, so the search needs many reads: 2,048 of the smallest problems, and 128 of the largest.
Peers get their model and our temperatures for free, while our time includes working both out.

Simulated bifurcation has steps and no sweeps, so it is compared at equal energy only. It runs in single
precision with all reads in one batch, and its mode, time step and pressure ramp are tuned off the clock.
It sits out the KAN problems, whose coefficients span so many scales that no setting brings it near the goal.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from math import inf
from time import perf_counter
from typing import Any

import numpy as np
from bench.peers.workload import OURS, Case, SelfTimed

_EQUAL_SWEEPS, _EQUAL_SWEEPS_READS = 500, 100
_GOAL_SWEEPS = 250
_FEWEST_SWEEPS, _MOST_SWEEPS = 4, 4096
# The mode, the time step, and the pressure at the last step. The package's own step, 0.1, is far too small.
_BIFURCATION_SETTINGS = list(product(("ballistic", "discrete"), (0.5, 0.7, 0.85, 1.0, 1.25), (0.6, 0.8, 1.0)))
_TUNING_STEPS, _TUNING_READS = 64, 128
_Solver = Callable[[int], Any]  # from sweeps to the energies of the reads


@cache
def _problem(kind: str, variables: int) -> Any:
    import dimod

    rng = np.random.default_rng(variables)
    if kind == "spin glass":
        couplings = np.triu(rng.normal(size=(variables, variables)), 1)
        return dimod.BQM(np.zeros(variables), couplings, 0.0, "SPIN").change_vartype("BINARY")
    from qmlbench import AnnealedKANRegressor

    features = rng.random((2000, variables // 48))
    target = np.sin(features * rng.uniform(1, 5, features.shape[1])).sum(axis=1) + rng.normal(0, 0.1, 2000)
    return AnnealedKANRegressor(num_reads=1, num_sweeps=0, polish=False).fit(features, target).qubo().to_bqm()


@cache
def _landscape(kind: str, variables: int) -> Any:
    from qmlbench.backends.samplers.landscape import Landscape

    return Landscape(_problem(kind, variables))


def _dimod_solver(sampler: Any, bqm: Any, reads: int, seed: int = 1, **options: Any) -> _Solver:
    return lambda sweeps: (
        sampler.sample(bqm, num_reads=reads, num_sweeps=sweeps, seed=seed, **options).record.energy
    )


def _native(bqm: Any, ours: Any, reads: int, equal_energy: bool) -> list[_Solver]:
    from qmlbench import AnnealingSampler

    beta_range = None if equal_energy else ours.beta_range()
    return [_dimod_solver(AnnealingSampler(), bqm, reads, beta_range=beta_range)]


def _neal(bqm: Any, ours: Any, reads: int, equal_energy: bool) -> list[_Solver]:
    from neal import SimulatedAnnealingSampler

    solver = partial(_dimod_solver, SimulatedAnnealingSampler(), bqm.change_vartype("SPIN", False), reads)
    if not equal_energy:
        return [solver(beta_range=ours.beta_range())]

    def on_our_schedule(sweeps: int) -> Any:
        return solver(beta_schedule_type="custom", beta_schedule=ours.betas(sweeps))(sweeps)

    return [on_our_schedule, solver(beta_range=ours.beta_range()), solver()]


def _openjij(bqm: Any, ours: Any, reads: int, equal_energy: bool) -> list[_Solver]:
    import openjij

    def on_our_schedule(solver: Callable[..., _Solver], sweeps: int) -> Any:
        return solver(schedule=[[float(beta), 1] for beta in ours.betas(sweeps)])(sweeps)

    hot, cold = ours.beta_range()
    solvers: list[_Solver] = []
    for sparse in (False, True):
        model = openjij.BinaryQuadraticModel(
            dict(bqm.linear), dict(bqm.quadratic), bqm.offset, "BINARY", sparse=sparse
        )
        solver = partial(_dimod_solver, openjij.SASampler(), model, reads, sparse=sparse)
        solvers.append(solver(beta_min=hot, beta_max=cold))
        if equal_energy:
            solvers += [partial(on_our_schedule, solver), solver()]
    return solvers


def _bifurcation(bqm: Any, ours: Any, reads: int, equal_energy: bool) -> list[_Solver]:
    """The two settings that get lowest in a short run."""
    import simulated_bifurcation
    import torch
    from simulated_bifurcation.core import Ising

    from qmlbench.backends.threads import thread_count

    torch.set_num_threads(thread_count())
    linear, (rows, columns, values), offset = bqm.change_vartype("SPIN", False).to_numpy_vectors()
    upper = np.zeros((len(linear),) * 2)
    upper[rows, columns] = values
    couplings = torch.tensor(upper + upper.T, dtype=torch.float32)
    fields = torch.tensor(linear.round(9), dtype=torch.float32)  # a trace of a field would cost it a spin
    model = Ising(-couplings, fields, dtype=torch.float32)

    def solve(mode: str, step: float, last_pressure: float, reads: int, steps: int) -> Any:
        torch.manual_seed(1)
        simulated_bifurcation.set_env(time_step=step, pressure_slope=last_pressure / (step * steps))
        with torch.inference_mode():
            spins = model.minimize(
                agents=reads, max_steps=steps, mode=mode, early_stopping=False, verbose=False
            )
            return ((couplings @ spins / 2 + fields[:, None]) * spins).sum(dim=0).numpy() + offset

    ranked = sorted(_BIFURCATION_SETTINGS, key=lambda each: solve(*each, _TUNING_READS, _TUNING_STEPS).mean())
    return [partial(solve, *settings, reads) for settings in ranked[:2]]


def _sweeps_to(goal: float, solve: _Solver, most_seconds: float) -> int | None:
    """Double the sweeps until the mean energy meets the goal, then bisect the last doubling three times."""
    enough = _FEWEST_SWEEPS
    while (run := _timed(solve, enough)).result.mean() > goal:
        if (
            run.seconds > most_seconds or enough >= _MOST_SWEEPS
        ):  # or slower than another way to run this peer
            return None
        enough *= 2
    too_few = enough // 2
    for _ in range(3):
        middle = (too_few + enough + 1) // 2
        too_few, enough = (too_few, middle) if solve(middle).mean() <= goal else (middle, enough)
    return enough


def _timed(solve: _Solver, sweeps: int) -> SelfTimed:
    started, energies = perf_counter(), solve(sweeps)
    return SelfTimed(perf_counter() - started, energies, f"{sweeps} sweeps")


def _entrant(
    solvers: Callable[[Any, Any, int, bool], list[_Solver]],
    kind: str,
    variables: int,
    equal_energy: bool,
    threads: int | None,
) -> Callable[[], SelfTimed]:
    from loky import cpu_count
    from neal import SimulatedAnnealingSampler

    from qmlbench.backends.threads import pin_threads

    pin_threads(threads or cpu_count())
    bqm, reads, goal = _problem(kind, variables), _EQUAL_SWEEPS_READS, inf
    if equal_energy:
        reads = 2048 if variables < 100 else 512 if variables < 300 else 128
        goal = _dimod_solver(SimulatedAnnealingSampler(), bqm, reads, seed=2)(_GOAL_SWEEPS).mean()
    best, job = inf, None
    for solve in solvers(bqm, _landscape(kind, variables), reads, equal_energy):
        sweeps = _sweeps_to(goal, solve, best) if equal_energy else _EQUAL_SWEEPS
        if sweeps and (seconds := _timed(solve, sweeps).seconds) < best:
            best, job = seconds, partial(_timed, solve, sweeps)
    if job is None:
        raise RuntimeError(f"did not reach the energy in {_MOST_SWEEPS} sweeps")
    return job


def _standard_errors_worse(ours: Any, theirs: Any) -> float:
    """By how much our mean energy is higher; 0 if it is lower."""
    spread = np.sqrt((ours.var(ddof=1) + theirs.var(ddof=1)) / len(ours))
    return max(0.0, float((ours.mean() - theirs.mean()) / (spread + 1e-9 * abs(theirs.mean()))))


def _entrants(kind: str, equal_energy: bool) -> dict[str, Any]:
    annealers = {OURS: _native, "neal": _neal, "OpenJij": _openjij}
    return annealers | ({"simulated-bifurcation": _bifurcation} if equal_energy and kind != "KAN" else {})


def cases() -> list[Case]:
    problems = [
        ("KAN", 48),
        ("KAN", 192),
        ("KAN", 480),
        ("spin glass", 50),
        ("spin glass", 150),
        ("spin glass", 500),
    ]
    protocols = [
        ("equal energy", True, None, 10),
        ("equal sweeps", False, None, 5),
        ("equal sweeps, one thread", False, 1, 2.5),
    ]
    return [
        Case(
            name=f"{kind}, {variables} variables, {protocol}",
            entrants={
                name: partial(_entrant, solvers, kind, variables, equal_energy, threads)
                for name, solvers in _entrants(kind, equal_energy).items()
            },
            target=target,
            tolerance=3.5,
            difference=_standard_errors_worse,
            limit_s=20.0,
        )
        for protocol, equal_energy, threads, target in protocols
        for kind, variables in problems
    ]
