"""What an annealer's reads say, beyond the model that the best of them gives."""

from math import log
from typing import Any

import numpy as np

from qmlbench.tasks.annealing.learners import Annealed

RANDOM_READINGS = ("success_rate", "broken_constraints", "broken_reads", "chain_break_fraction")


def time_to_solution(read_seconds: float, success_rate: float) -> float:
    """TTS99: the time after which some read has succeeded with probability 0.99, and at least one read."""
    if success_rate <= 0:
        return np.inf
    return read_seconds * (1.0 if success_rate >= 0.99 else log(0.01) / log(1 - success_rate))


def readings(learner: Annealed, target: float) -> dict[str, Any]:
    drawn, qubo = learner.drawn, learner.qubo
    losses, broken = (
        np.concatenate([getattr(batch, name) for batch in drawn]) for name in ("losses", "broken")
    )
    measured = dict(drawn[0].reads.measured)
    for name in measured.keys() & {"embedding_s", "qpu_s", "service_s", "chain_break_fraction"}:
        values = [batch.reads.measured[name] for batch in drawn]
        sizes = [len(batch.losses) for batch in drawn]
        measured[name] = sum(values) if name.endswith("_s") else float(np.average(values, weights=sizes))
    sampling_s, success_rate = sum(batch.seconds for batch in drawn), float((losses <= target).mean())
    read_s = (sampling_s - measured.get("embedding_s", 0.0)) / len(losses)
    return measured | {
        "logical_variables": qubo.reduction.logical,
        "auxiliary_variables": qubo.reduction.auxiliary,
        "penalty": qubo.weight,
        "success_rate": success_rate,
        "sampling_s": sampling_s,
        "tts99_s": time_to_solution(read_s, success_rate),
        "broken_constraints": float(broken.mean()),
        "broken_reads": float((broken > 0).mean()),
    }
