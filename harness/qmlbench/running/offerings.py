"""What can be run here: suites, datasets, methods and backends."""

import inspect
import tomllib
from collections.abc import Iterator

from qmlbench.backends.registry import backend_names, why_backend_is_unavailable
from qmlbench.backends.samplers.registry import sampler_names, why_sampler_is_unavailable
from qmlbench.data.catalog import sources
from qmlbench.running.suites import bundled_suites
from qmlbench.tasks.catalog import catalog


def offerings() -> Iterator[tuple[str, dict[str, str]]]:
    """(heading, {name: description})."""
    suites = {
        name: tomllib.loads(path.read_text(encoding="utf-8")) for name, path in bundled_suites().items()
    }
    yield "Suites", {name: suite["description"] for name, suite in suites.items()}
    yield "Datasets", {name: (inspect.getdoc(make) or "").split("\n")[0] for name, make in sources().items()}
    for heading, clusters in (("Methods that predict a label", False), ("Methods that cluster", True)):
        yield (
            heading,
            {name: each.description for name, each in catalog().items() if each.clusters == clusters},
        )
    yield (
        "Circuit backends",
        {name: _availability(why_backend_is_unavailable(name)) for name in backend_names()},
    )
    yield (
        "Annealing backends",
        {name: _availability(why_sampler_is_unavailable(name)) for name in sampler_names()},
    )


def _availability(why_not: str) -> str:
    return f"unavailable: {why_not}" if why_not else "available"
