"""Simulated annealing of dense QUBOs, beside neal and OpenJij.

At equal sweeps, 100 reads, everyone follows the same temperatures. For equal energy, the goal is the mean
energy that neal reaches by default in 250 sweeps. Each entrant is timed at the fewest sweeps that match it,
with its own temperatures or ours, whichever is quicker; that search is part of its first call. Energy falls
slowly with sweeps, so the search needs many reads: 2,048 of the smallest problems, and 128 of the largest.
Peers get their model and our temperatures for free, while our time includes working both out.
"""

from collections.abc import Callable
from functools import cache, partial
from math import inf
from time import perf_counter
from typing import Any

import numpy as np
from bench.peers.workload import OURS, Case, SelfTimed

_EQUAL_SWEEPS, _EQUAL_SWEEPS_READS = 500, 100
_GOAL_SWEEPS = 250
_MOST_SWEEPS = 4096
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


def _our_range(bqm: Any) -> tuple[float, float]:
    from qmlbench.backends.samplers.landscape import Landscape

    return Landscape(bqm).beta_range()


def _dimod_solver(sampler: Any, bqm: Any, reads: int, seed: int = 1, **options: Any) -> _Solver:
    return lambda sweeps: (
        sampler.sample(bqm, num_reads=reads, num_sweeps=sweeps, seed=seed, **options).record.energy
    )


def _native(bqm: Any, reads: int, own_temperatures: bool) -> list[_Solver]:
    from qmlbench import AnnealingSampler

    return [
        _dimod_solver(
            AnnealingSampler(), bqm, reads, beta_range=None if own_temperatures else _our_range(bqm)
        )
    ]


def _neal(bqm: Any, reads: int, own_temperatures: bool) -> list[_Solver]:
    from neal import SimulatedAnnealingSampler

    ranges = [_our_range(bqm), None][: 1 + own_temperatures]
    spins = bqm.change_vartype("SPIN", inplace=False)
    return [_dimod_solver(SimulatedAnnealingSampler(), spins, reads, beta_range=each) for each in ranges]


def _openjij(bqm: Any, reads: int, own_temperatures: bool) -> list[_Solver]:
    import openjij

    solvers = []
    for hot, cold in [_our_range(bqm), (None, None)][: 1 + own_temperatures]:
        for sparse in (False, True):
            model = openjij.BinaryQuadraticModel(
                dict(bqm.linear), dict(bqm.quadratic), bqm.offset, "BINARY", sparse=sparse
            )
            solvers.append(
                _dimod_solver(openjij.SASampler(), model, reads, beta_min=hot, beta_max=cold, sparse=sparse)
            )
    return solvers


def _sweeps_to(goal: float, solve: _Solver, most_seconds: float) -> int | None:
    """Double the sweeps until the mean energy meets the goal, then interpolate within the last doubling."""
    before, sweeps = None, 16
    while sweeps <= _MOST_SWEEPS:
        started, energy = perf_counter(), solve(sweeps).mean()
        if energy <= goal:
            return sweeps if before is None else round(sweeps / 2 ** ((goal - energy) / (before - energy)))
        if perf_counter() - started > most_seconds:  # already slower than another way of running this peer
            return None
        before, sweeps = energy, 2 * sweeps
    return None


def _timed(solve: _Solver, sweeps: int) -> SelfTimed:
    started, energies = perf_counter(), solve(sweeps)
    return SelfTimed(perf_counter() - started, energies, f"{sweeps} sweeps")


def _entrant(
    solvers: Callable[[Any, int, bool], list[_Solver]],
    kind: str,
    variables: int,
    equal_energy: bool,
    threads: int | None,
) -> Callable[[], SelfTimed]:
    from loky import cpu_count
    from neal import SimulatedAnnealingSampler

    from qmlbench.backends.threads import pin_threads

    pin_threads(threads or cpu_count())
    bqm = _problem(kind, variables)
    reads = (
        (2048 if variables < 100 else 512 if variables < 300 else 128)
        if equal_energy
        else _EQUAL_SWEEPS_READS
    )
    goal = (
        _dimod_solver(SimulatedAnnealingSampler(), bqm, reads, seed=2)(_GOAL_SWEEPS).mean()
        if equal_energy
        else inf
    )
    best, job = inf, None
    for solve in solvers(bqm, reads, equal_energy):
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
                for name, solvers in {OURS: _native, "neal": _neal, "OpenJij": _openjij}.items()
            },
            target=target,
            tolerance=3.5,
            difference=_standard_errors_worse,
            limit_s=20.0,
        )
        for protocol, equal_energy, threads, target in protocols
        for kind, variables in problems
    ]
