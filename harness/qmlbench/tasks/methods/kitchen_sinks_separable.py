"""The control of quantum kitchen sinks: the same episodes without their CNOTs."""

from dataclasses import replace
from functools import partial

from qmlbench.tasks.methods import kitchen_sinks

METHOD = replace(
    kitchen_sinks.METHOD,
    name="kitchen-sinks-separable",
    description="kitchen sinks without entanglement",
    role="control",
    build=partial(kitchen_sinks.build, entangle=False),
    control=None,
)
