"""The engine for any backend, gradient method, shots and noise: Python takes one step at a time."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from qmlbench.backends.gradients import (
    GradientChoice,
    Objective,
    chosen_method,
    differentiate,
    from_forward_runs,
)
from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.program import Program, Seed
from qmlbench.backends.uncompute import all_zeros
from qmlbench.models.variational import chain_rule
from qmlbench.models.variational.descent import load_optimiser
from qmlbench.models.variational.network import ALL_ZEROS, Network
from qmlbench.models.variational.training import Engine, Fit
from qmlbench.records.base import Array

BLOCK_ENTRIES = 1 << 22  # floats held at once, of slots


class Gradients(NamedTuple):
    """Of the mean loss, for each of several vectors of weights."""

    loss: Array  # (vectors,)
    gradient: Array  # (vectors, weights)
    jacobian: Array | None  # of a lone Pauli observable: (vectors * examples, trainable columns)


class StepwiseEngine(Engine):
    """The circuits of a step go to the backend as one batch, for all the fits of a group."""

    def __init__(
        self, network: Network, program: Program, gradient: GradientChoice, shots: int | None
    ) -> None:
        """`program` runs the network's lean circuit."""
        self.network, self._program, self._shots = network, program, shots
        self._trained = np.searchsorted(network.turning_columns, network.trainable_columns).tolist()
        self._method = chosen_method(gradient, program, shots)
        self._reads_zeros = network.observables == (ALL_ZEROS,)
        self._tape = chain_rule.write_tape(
            *chain_rule.split_at_circuit(network), network.trainable, network.slots
        )
        with unrecorded(compiling=True):
            chain_rule.run_before(self._tape, np.empty((0, self._tape.width)))
            load_optimiser()

    def outputs(self, weights: Array, table: Array, examples: Array, seed: Seed = None) -> Array:
        network, rng = self.network, np.random.default_rng(seed)
        block = max(1, BLOCK_ENTRIES // (self._tape.width + table.shape[1]))
        outputs = np.empty((len(examples), len(network.outputs)))
        for start in range(0, len(examples), block):
            rows = table[examples[start : start + block]]
            values = chain_rule.values_before_circuit(network, self._tape, weights[None], rows[None])
            params, is_finite = self._circuit_rows(values)
            values[:, network.readings] = np.where(is_finite[:, None], self._readings(params, rng), np.nan)
            chain_rule.run_after(self._tape, values)
            outputs[start : start + block] = values[:, network.outputs]
        return outputs

    def team_of(self, fit: Fit) -> Hashable:
        """A fit's random draws must not depend on other fits, unless it shares its stream with them."""
        is_random = self._shots is not None or self._method == "spsa"
        return self, fit.batch_size, fit.table.shape[1], fit.rng if is_random else None

    def begin(self, fits: Sequence[Fit], threads: int) -> Callable[[], None]:
        return partial(self._take_step, fits)

    def gradients(self, weights: Array, rows: Array, rng: np.random.Generator) -> Gradients:
        """`weights` is (vectors, weights), and `rows` is (vectors, examples, members, columns)."""
        network, examples = self.network, rows.shape[1]
        values = chain_rule.values_before_circuit(network, self._tape, weights, rows)
        params, is_finite = self._circuit_rows(values)
        jacobian = None
        if len(network.observables) == 1 and not self._reads_zeros:  # one sweep then gives both
            values[:, network.readings[0]], jacobian = differentiate(
                self._method,
                self._program,
                params,
                network.observables[0],
                self._shots,
                rng,
                columns=self._trained,
            )
        else:
            values[:, network.readings] = self._readings(params, rng)
        derivatives = np.zeros(values.shape)
        derivatives[:, network.loss] = 1 / examples
        chain_rule.run_after(self._tape, values, derivatives)
        by_reading = derivatives[:, network.readings]
        derivatives[:, network.trainable_columns] += (
            self._through_circuit(params, by_reading, rng) if jacobian is None else by_reading * jacobian
        )
        chain_rule.run_before(self._tape, values, derivatives)
        losses = np.where(is_finite, values[:, network.loss], np.nan).reshape(-1, examples).mean(axis=1)
        return Gradients(losses, chain_rule.weight_gradients(network, derivatives, rows), jacobian)

    def _take_step(self, group: Sequence[Fit]) -> None:
        going, first = [fit for fit in group if not fit.is_finished], group[0]
        block = max(1, BLOCK_ENTRIES // (first.batch_size * (self._tape.width + first.table.shape[1])))
        for start in range(0, len(going), block):
            fits = going[start : start + block]
            rows = np.array([fit.table[fit.next_batches(1)[0]] for fit in fits])
            with np.errstate(invalid="ignore", over="ignore"):  # a fit that diverges says so itself
                found = self.gradients(np.array([fit.weights for fit in fits]), rows, first.rng)
            for fit, loss, gradient in zip(fits, found.loss, found.gradient, strict=True):
                fit.take_step(loss, gradient)

    def _circuit_rows(self, values: Array) -> tuple[Array, Array]:
        """The circuit's parameters, and where they are finite. The others run as zeros, and count as NaN."""
        params = values[:, self.network.turning_columns]
        is_finite = np.isfinite(params.sum(axis=1))
        params[~is_finite] = 0.0
        return params, is_finite

    def _readings(self, params: Array, rng: np.random.Generator) -> Array:
        if self._reads_zeros:
            return all_zeros(self._program, params, self._shots, rng)[:, None]
        return self._program.expectations(params, self.network.observables, self._shots, rng)

    def _through_circuit(self, params: Array, by_reading: Array, rng: np.random.Generator) -> Array:
        program, columns = self._program, self._trained
        if self._reads_zeros:  # a projector is no short sum of Pauli words, so it is shifted
            method = "parameter-shift" if self._method == "adjoint" else self._method
            objective = _AllZeros((), self._shots, rng, by_reading)
            return from_forward_runs(method, program, program.checked_rows(params), objective, columns)
        observables = self.network.observables
        return program.gradient(
            params, observables, by_reading, self._shots, rng, method=self._method, columns=columns
        )


class _AllZeros(Objective):
    def __call__(self, program: Program, batch: Array, rows: Array) -> Array:
        assert self.weights is not None
        return self.weights[rows, 0] * all_zeros(program, batch, self.shots, self.rng)
