"""An SVM on a kernel that is first trained by target alignment. One training serves every C."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Self

from qmlbench.models.kernels.aligned import AlignedKernel
from qmlbench.models.kernels.learners import SupportVectors
from qmlbench.models.kernels.machine import Gram, Kernel, KernelMachine
from qmlbench.records.base import Array
from qmlbench.tasks.protocol import gram_search
from qmlbench.tasks.protocol.circuit_kernels import CIRCUIT_INPUTS, bandwidths, fidelity_kernel, on_device
from qmlbench.tasks.protocol.method import (
    Candidate,
    Method,
    Setup,
    Tuning,
    fit_a_few_rows,
    with_separable_control,
)
from qmlbench.tasks.protocol.space import Settings, Space


class AlignedMachine(KernelMachine):
    """A support vector machine whose kernel is trained on the same rows, and stored with it."""

    def __init__(self, aligned: AlignedKernel, strength: float, classes: int) -> None:
        self.aligned = aligned
        self.strength = strength
        self.classes = classes
        self.learner = SupportVectors()

    @property
    def kernel(self) -> Kernel:  # type: ignore[override]
        return fidelity_kernel(self.aligned.kernel_)

    def align(self, X: Array, y: Array) -> None:
        self.aligned.fit(X, y.astype(int if self.classes else float))

    def fit(self, X: Array, y: Array) -> Self:
        self.align(X, y)
        return super().fit(X, y)

    def to_arrays(self) -> dict[str, Array]:
        return super().to_arrays() | self.aligned.to_arrays()

    def load_arrays(self, arrays: Mapping[str, Array]) -> Self:
        self.aligned.load_arrays(arrays)
        return super().load_arrays(arrays)


def build(settings: Settings, setup: Setup, *, entangle: bool = True) -> AlignedMachine:
    aligned = AlignedKernel(bandwidth=settings["bandwidth"], entangle=entangle, **on_device(setup))
    return AlignedMachine(aligned, settings["C"], setup.classes)


def _space(tuning: Tuning) -> Space:
    return {"bandwidth": bandwidths(tuning, 1 / 8, 5.0), "C": gram_search.STRENGTHS["C"]}


def _share_training(method: Method, tuning: Tuning, wanted: Sequence[Settings]) -> Iterator[Candidate]:
    """The kernel has seen the labels, so unlike a fixed one it is never shared between folds."""
    bandwidth_of = itemgetter("bandwidth")
    fold = tuning.fold[2].tobytes() if tuning.fold else None
    for bandwidth, members in groupby(sorted(wanted, key=bandwidth_of), bandwidth_of):
        group = list(members)
        if (bandwidth, fold) not in tuning.shared:
            first = method.build(group[0], tuning.setup)
            first.align(tuning.train, tuning.targets)
            gram = Gram.of(first.kernel, tuning.train)
            tuning.shared[bandwidth, fold] = (
                first,
                gram,
                first.kernel.between(tuning.validation, gram.anchors),
            )
        first, gram, cross = tuning.shared[bandwidth, fold]
        path = first.learner.fit(gram.repaired, tuning.targets, first.classes, [each["C"] for each in group])
        raw = path.outputs(cross)
        for at, settings in enumerate(group):
            machine = AlignedMachine(first.aligned, settings["C"], first.classes)
            outputs = gram_search.outputs_from_raw(machine, raw[:, at])
            yield Candidate(settings, outputs, partial(machine.adopt, gram, path.only(at)))


_ENTANGLED = Method(
    name="aligned",
    description="an SVM on a fidelity kernel whose circuit is trained by target alignment",
    role="quantum",
    build=build,
    space=_space,
    inputs=CIRCUIT_INPUTS,
    search=_share_training,
    outputs=lambda machine, rows, classes: gram_search.outputs_from_raw(machine, machine.raw_outputs(rows)),
    warm_up=fit_a_few_rows,
)
METHOD = with_separable_control(_ENTANGLED, "the aligned kernel without entanglement")
