"""The control of the aligned kernel: the same training without the controlled gates."""

from dataclasses import replace
from functools import partial

from qmlbench.tasks.methods import aligned

METHOD = replace(
    aligned.METHOD,
    name="aligned-separable",
    description="the aligned kernel without entanglement",
    role="control",
    build=partial(aligned.build, entangle=False),
    control=None,
)
