"""One way to take reads from any dimod sampler, whatever options it knows and however it orders results."""

from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import dimod
import numpy as np
from neal import SimulatedAnnealingSampler

from qmlbench.backends.ledger import charge
from qmlbench.backends.samplers.landscape import Landscape
from qmlbench.errors import unknown_name
from qmlbench.records.base import Array


@dataclass(frozen=True, kw_only=True)
class Reads:
    states: Array  # (reads, variables), columns in the model's order; a repeated state has a row each time
    energies: Array
    seconds: float
    measured: Mapping[str, Any]  # what an embedding or a service reported


def take_reads(
    sampler: dimod.Sampler,
    bqm: dimod.BinaryQuadraticModel,
    *,
    reads: int,
    sweeps: int,
    rng: np.random.Generator,
    options: Mapping[str, Any],
) -> Reads:
    """`reads`, `sweeps` and a seed go to a sampler that has a use for them. It must know all `options`."""
    for name in sorted(options.keys() - sampler.parameters.keys()):  # Ocean would ignore it
        raise unknown_name(f"option of {type(sampler).__name__},", name, sampler.parameters)
    common = {"num_reads": reads, "num_sweeps": sweeps, "seed": int(rng.integers(2**31))}  # neal's limit
    settings: dict[str, Any] = {name: value for name, value in common.items() if name in sampler.parameters}
    charge(shots=options.get("num_reads", settings.get("num_reads", 1)))
    started = perf_counter()
    if isinstance(sampler, SimulatedAnnealingSampler) and "beta_schedule" not in options:
        settings["beta_range"] = Landscape(bqm).beta_range()  # one tiny coupling would wreck its default
    samples = sampler.sample(bqm, **settings | dict(options))
    record = samples.record
    rows = np.repeat(np.arange(len(record)), record["num_occurrences"])
    states = record["sample"][rows]
    if samples.variables != bqm.variables:
        states = states[:, [samples.variables.index(variable) for variable in bqm.variables]]
    return Reads(
        states=states,
        energies=record["energy"][rows],
        seconds=perf_counter() - started,
        measured=samples.info.get("measured", {}),
    )
