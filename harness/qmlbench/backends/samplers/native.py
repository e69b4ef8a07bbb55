"""Our simulated annealer, a classical algorithm."""

from typing import Any

import dimod
import numpy as np

from qmlbench.backends.memory import require_memory
from qmlbench.backends.samplers.landscape import Landscape
from qmlbench.backends.samplers.options import known_options, require_count
from qmlbench.errors import InputError


class AnnealingSampler(dimod.Sampler):
    """Metropolis sweeps over the variables in order, on a geometric schedule.

    A seed gives the same samples at any thread count.

    >>> bqm = dimod.BinaryQuadraticModel({"a": -1.0, "b": 0.5}, {("a", "b"): -2.0}, 0.0, "BINARY")
    >>> float(AnnealingSampler().sample(bqm, num_reads=10, seed=1).first.energy)
    -2.5
    """

    parameters: dict[str, list[str]] = {"num_reads": [], "num_sweeps": [], "beta_range": [], "seed": []}
    properties: dict[str, Any] = {}

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        *,
        num_reads: int = 1,
        num_sweeps: int = 1000,
        beta_range: tuple[float, float] | None = None,
        seed: int | None = None,
        **unknown: Any,
    ) -> dimod.SampleSet:
        """With `beta_range`, plain Metropolis annealing, as in neal.

        Without, the range is fitted to the model, variables far too hot to matter are visited less often,
        and each read ends by descending to a local minimum.
        """
        known_options(self, unknown)
        require_count("num_reads", num_reads, 1)
        require_count("num_sweeps", num_sweeps, 0)
        require_count("seed", 0 if seed is None else seed, 0)
        if beta_range is not None and not (len(beta_range) == 2 and all(0 < b < np.inf for b in beta_range)):
            raise InputError(f"beta_range must be two positive numbers, not {beta_range!r}.")
        needed = 24 * (int(num_reads) * (len(bqm.variables) + 1) + int(num_sweeps))
        require_memory(needed, f"{num_reads:,} reads of {num_sweeps:,} sweeps")
        if not bqm.num_variables:
            return dimod.SampleSet.from_samples_bqm((np.empty((num_reads, 0), dtype=np.int8), []), bqm)
        landscape = Landscape(bqm)
        hot, cold = landscape.beta_range() if beta_range is None else beta_range
        # Counted from the cold end, where a lone sweep belongs.
        betas = cold * (hot / cold) ** (np.arange(num_sweeps)[::-1] / max(1, num_sweeps - 1))
        seeds = np.random.default_rng(seed).integers(2**62, size=num_reads)
        states = landscape.sample(betas, seeds, tuned=beta_range is None)
        return dimod.SampleSet.from_samples(
            (states if bqm.vartype is dimod.BINARY else 2 * states - 1, bqm.variables),
            bqm.vartype,
            landscape.energies(states),
            info={"beta_range": (hot, cold)},
            sort_labels=False,
        )
