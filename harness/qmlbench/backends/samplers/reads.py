"""One way to take reads from any dimod sampler, whatever options it knows and however it orders results."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import dimod
import numpy as np
from neal import SimulatedAnnealingSampler

from qmlbench.backends.ledger import Ledger, charge
from qmlbench.backends.samplers.landscape import Landscape
from qmlbench.errors import unknown_name
from qmlbench.records.base import Array

_NEAL_SCHEDULE = {"beta_range", "beta_schedule", "beta_schedule_type", "num_sweeps_per_beta"}
_BILLED = ("qpu_s", "service_s")
_open_bill: ContextVar[dict[str, float] | None] = ContextVar("bill", default=None)


@dataclass(frozen=True, kw_only=True)
class Reads:
    states: Array  # (reads, variables), columns in the model's order; a repeated state has a row each time
    energies: Array
    seconds: float  # without logging in or building a chip's graph
    measured: Mapping[str, Any]  # what an embedding or a service reported


@contextmanager
def billed_time() -> Iterator[dict[str, float]]:
    """Totals of `qpu_s` and `service_s` over all reads taken inside the block, if any solver reports them."""
    bill: dict[str, float] = {}
    token = _open_bill.set(bill)
    try:
        yield bill
    finally:
        _open_bill.reset(token)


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
    if unknown := options.keys() - sampler.parameters.keys():  # Ocean would ignore them
        raise unknown_name(f"option of {type(sampler).__name__},", min(unknown), sampler.parameters)
    common = {"num_reads": reads, "num_sweeps": sweeps, "seed": int(rng.integers(2**31))}  # neal's limit
    settings: dict[str, Any] = {name: value for name, value in common.items() if name in sampler.parameters}
    charge(shots=options.get("num_reads", settings.get("num_reads", 1)))
    with Ledger().recording() as clock:
        if isinstance(sampler, SimulatedAnnealingSampler) and not options.keys() & _NEAL_SCHEDULE:
            # One tiny coupling would wreck its default temperatures.
            betas = Landscape(bqm).betas(options.get("num_sweeps", sweeps))
            settings |= {"beta_schedule_type": "custom", "beta_schedule": betas} if len(betas) else {}
        samples = sampler.sample(bqm, **settings | dict(options))
        record = samples.record
    rows = np.repeat(np.arange(len(record)), record["num_occurrences"])
    states = record["sample"][rows]
    if samples.variables != bqm.variables:
        states = states[:, [samples.variables.index(variable) for variable in bqm.variables]]
    measured, bill = samples.info.get("measured", {}), _open_bill.get()
    if bill is not None:
        bill |= {name: bill.get(name, 0.0) + measured[name] for name in _BILLED if name in measured}
    return Reads(states=states, energies=record["energy"][rows], seconds=clock.seconds, measured=measured)
