"""Mistakes in a suite that are found before any work starts."""

from collections.abc import Mapping

from qmlbench.backends.samplers.registry import sampler_names
from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError, unknown_name
from qmlbench.models.kan.encoding import Encoding
from qmlbench.models.kan.size import require_expandable, require_reducible
from qmlbench.tasks.annealing.rows import grid_of
from qmlbench.tasks.annealing.suite import AnnealingSuite
from qmlbench.tasks.supervised_suite import SupervisedSuite


def check_names(suite: AnnealingSuite, datasets: Mapping[str, Dataset]) -> None:
    named = [name for stage in suite.stages.values() for name in stage.datasets or ()]
    for name in (*suite.networks, *named, *(name for claim in suite.claims for name in claim.datasets)):
        if name not in datasets:
            raise unknown_name("dataset", name, datasets)
    claimed = [claim.solver for claim in suite.claims if claim.solver]
    for name in (*suite.sampler_options, *claimed, *(suite.solvers.backends if suite.solvers else ())):
        if name not in sampler_names():
            raise unknown_name("sampler", name, sampler_names())
    for name, options in suite.sampler_options.items():
        if reserved := options.keys() & {"num_reads", "num_sweeps", "seed"}:
            raise InputError(
                f"sampler_options.{name} cannot set {min(reserved)}: use reads, grids.sweeps or first_seed."
            )


def check_network(suite: SupervisedSuite, data: Dataset, degree: int | None = None) -> None:
    spec = suite.network_for(data.name)
    if not suite.split.validation:
        raise InputError("Early stopping needs validation rows: split.validation cannot be 0.")
    if spec.test_grid:
        source = next(each for each in suite.datasets if each.name == data.name)
        if source.file:
            raise InputError(f"test_grid needs a generated dataset, and {data.name!r} is a file.")
        grid_of(source, spec.test_grid)
    network = spec.build(data.features.shape[1], len(data.classes), degree)
    require_reducible(network, Encoding.of(network, spec.bits, spec.bound, spec.signed))
    require_expandable(network)
