"""Kernel machines as methods. One Gram matrix serves every value of the learner's setting."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from qmlbench.backends.threads import call_all
from qmlbench.models.calibration import likeliest
from qmlbench.models.kernels.learners import Expansion, Learner
from qmlbench.models.kernels.machine import Gram, Kernel, KernelMachine
from qmlbench.records.base import Array
from qmlbench.tasks.protocol.method import (
    Candidate,
    Method,
    Outputs,
    Setup,
    Tuning,
    differing_only_in,
    fit_a_few_rows,
)
from qmlbench.tasks.protocol.space import LogRange, Settings

MAX_TRAINING_ROWS = 9_000  # a fit holds three matrices of this side, and its time grows up to their cube
TUNING_ROWS = 800
STRENGTHS = {"lambda": LogRange(1e-5, 10.0), "C": LogRange(0.05, 5e3)}
BANDWIDTH_WEIGHT = 3.0  # a score turns far more sharply with the bandwidth than with lambda or C
_THREADED_ROWS = 100  # a smaller fit is mostly Python, which runs on one thread at a time


def kernel_method(kernel: Callable[[Settings, Setup], Kernel], learner: Learner, **fields: Any) -> Method:
    """`fields` are those of `Method`. Its space must have the learner's setting."""

    def build(settings: Settings, setup: Setup) -> KernelMachine:
        return KernelMachine(kernel(settings, setup), learner, settings[learner.setting], setup.classes)

    search = partial(_share_gram_matrices, learner.setting)
    return Method(build=build, search=search, outputs=_machine_outputs, warm_up=fit_a_few_rows, **fields)


def spread(rows: Array) -> float:
    """The root mean square distance of a row from their mean, to three digits. It is a bandwidth's unit."""
    return float(f"{np.sqrt(rows.var(axis=0).sum()):.3g}") or 1.0


def outputs_from_raw(machine: KernelMachine, raw: Array) -> Outputs:
    """From an expansion's outputs, (outputs, rows)."""
    if not machine.classes:
        return Outputs(predicted=raw[0])
    scores = machine.learner.class_scores(raw)
    probabilities = machine.learner.probabilities(scores)
    if probabilities is None:
        return Outputs(margins=scores.T)
    return Outputs(predicted=likeliest(scores), probabilities=probabilities.T)


def _machine_outputs(machine: KernelMachine, rows: Array, classes: int) -> Outputs:
    return outputs_from_raw(machine, machine.raw_outputs(rows))


def _share_gram_matrices(
    strength: str, method: Method, tuning: Tuning, wanted: Sequence[Settings]
) -> Iterator[Candidate]:
    kernels, fits = [], []
    for key, group in differing_only_in(strength, wanted).items():
        if key not in tuning.shared:
            machine = method.build(group[0], tuning.setup)
            tuning.shared[key] = machine, *_measure(machine, tuning)
        machine, gram, cross = tuning.shared[key]
        if tuning.fold:
            gram, cross = _within_fold(machine.kernel, gram, *tuning.fold[1:])
        values = [settings[strength] for settings in group]
        kernels.append((group, machine, gram, cross))
        fits.append(partial(machine.learner.fit, gram.repaired, tuning.targets, machine.classes, values))
    expansions = call_all(fits, worthwhile=len(tuning.targets) >= _THREADED_ROWS)
    for (group, machine, gram, cross), expansion in zip(kernels, expansions, strict=True):
        raw = expansion.outputs(cross)
        for at, settings in enumerate(group):
            fitted = partial(_fitted, machine, settings[strength], gram, expansion, at)
            yield Candidate(settings, outputs_from_raw(machine, raw[:, at]), fitted)


def _measure(machine: KernelMachine, tuning: Tuning) -> tuple[Gram, Array | None]:
    """Under cross-validation one matrix of all training rows serves every fold, with no new circuit."""
    kernel = machine.kernel
    if tuning.fold:
        anchors = kernel.embed(tuning.fold[0])
        measured = kernel.between(anchors, None)
        return Gram(anchors, measured, measured), None
    gram = Gram.of(kernel, tuning.train)
    return gram, kernel.between(kernel.embed(tuning.validation), gram.anchors)


def _within_fold(kernel: Kernel, whole: Gram, kept: Array, held: Array) -> tuple[Gram, Array]:
    gram = Gram.from_measured(kernel, whole.anchors[kept], whole.measured[np.ix_(kept, kept)])
    return gram, whole.measured[np.ix_(held, kept)]


def _fitted(like: KernelMachine, strength: float, gram: Gram, path: Expansion, at: int) -> KernelMachine:
    return KernelMachine(like.kernel, like.learner, strength, like.classes).adopt(gram, path.only(at))
