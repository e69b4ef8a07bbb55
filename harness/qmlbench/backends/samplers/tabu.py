"""D-Wave's tabu search, bounded by a count."""

from typing import Any

import dimod
from dwave.samplers import TabuSampler


class CountedTabuSampler(TabuSampler):
    """One search a read. Its parent restarts for 20 ms, so that a seed's result depends on the machine."""

    def sample(self, bqm: dimod.BinaryQuadraticModel, **options: Any) -> dimod.SampleSet:
        return super().sample(bqm, **{"timeout": None, "num_restarts": 0} | options)
