"""The variational preset."""

from collections.abc import Iterator

from qmlbench.data.dataset import Dataset
from qmlbench.tasks.catalog import compared_methods
from qmlbench.tasks.preset import Experiment, Preset
from qmlbench.tasks.variational.suite import VariationalSuite


class VariationalPreset(Preset[VariationalSuite]):
    suite_type = VariationalSuite

    def experiments(self, suite: VariationalSuite, dataset: Dataset) -> Iterator[Experiment]:
        yield Experiment(stage="train", methods=compared_methods(suite, suite.methods, dataset))


PRESET = VariationalPreset()
