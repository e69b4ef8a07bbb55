"""Rows that arrive in batches, compressed whole or from a sample."""

from dataclasses import dataclass
from typing import Self

from qmlbench.models.kan.expansion import Expansion
from qmlbench.models.kan.moments import Moments
from qmlbench.models.kan.network import BezierNetwork
from qmlbench.models.kan.objective import Objective
from qmlbench.records.base import Array

_GROWTH = 8  # from one sample to the next, so that all samples together cost a fraction of one pass


@dataclass(frozen=True, eq=False)
class Examples:
    inputs: Array  # (rows, inputs), in [0, 1]
    targets: Array  # (rows, outputs), scaled

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.inputs[rows], self.targets[rows])

    def error(self, outputs: Array) -> float:
        """The mean squared error of (rows, outputs)."""
        residuals = (outputs - self.targets).ravel()
        return float(residuals @ residuals) / len(residuals)


class CompressedStream:
    """The loss on the rows so far. They are in random order, so the start of a batch is a sample of it."""

    def __init__(self, network: BezierNetwork, rows: Examples) -> None:
        self._expansion, self._rows, self._stop = Expansion.of(network), rows, 0
        self._latest = Moments(self._expansion.inputs, network.shape[0], network.shape[-1])

    def advance(self, stop: int, forgetting: float, first_sample: int) -> list[int]:
        """Start on the batch that ends at `stop`. Returns the sizes of growing samples, and then its own."""
        self._batch, self._stop = self._rows[self._stop : stop], stop
        self._earlier = self._latest.forgotten(forgetting)
        sizes, size = [], first_sample
        while 2 * size <= len(self._batch):
            sizes.append(size)
            size *= _GROWTH
        return [*sizes, len(self._batch)]

    def objective(self, sample_rows: int | None = None) -> Objective:
        """The loss on earlier batches and on this one, for which a sample stands in with its whole weight."""
        sample = self._batch[:sample_rows]
        self._latest = self._earlier.forgotten(1.0)
        self._latest.add(sample.inputs, sample.targets, weight=len(self._batch) / len(sample))
        return Objective(self._expansion, self._latest.means())
