"""The engine for any backend, gradient method, shots and noise: Python takes one step at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np

from qmlbench.backends.gradients import GradientChoice, Objective, chosen_method, from_forward_runs
from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.program import Program, Seed
from qmlbench.models.variational import chain_rule
from qmlbench.models.variational.descent import load_optimiser
from qmlbench.models.variational.network import ALL_ZEROS, Network
from qmlbench.models.variational.training import Engine, Fit
from qmlbench.records.base import Array

BLOCK_ENTRIES = 1 << 22  # floats held at once, of slots or of probabilities


class StepwiseEngine(Engine):
    def __init__(
        self, network: Network, program: Program, gradient: GradientChoice, shots: int | None
    ) -> None:
        self.network, self._program, self._shots = network, program, shots
        self._method = chosen_method(gradient, program, shots)
        self._reads_zeros = network.observables == (ALL_ZEROS,)
        self._tape = chain_rule.write_tape(
            *chain_rule.split_at_circuit(network), network.trainable, network.slots
        )
        with unrecorded(compiling=True):
            chain_rule.run_before(self._tape, np.empty((0, self._tape.width)))
            load_optimiser()

    def outputs(self, weights: Array, table: Array, examples: Array, seed: Seed = None) -> Array:
        rng, block = np.random.default_rng(seed), max(1, BLOCK_ENTRIES // self._tape.width)
        outputs = np.empty((len(examples), len(self.network.outputs)))
        for start in range(0, len(examples), block):
            values = self._measured(weights, table, examples[start : start + block], rng)
            chain_rule.run_after(self._tape, values)
            outputs[start : start + block] = values[:, self.network.outputs]
        return outputs

    def begin(self, fit: Fit, threads: int) -> Callable[[], None]:
        return partial(self._take_step, fit)

    def _take_step(self, fit: Fit) -> None:
        network, (examples,) = self.network, fit.next_batches(1)
        values = self._measured(fit.weights, fit.table, examples, fit.rng)
        derivatives = np.zeros(values.shape)
        derivatives[:, network.loss] = 1 / len(examples)
        chain_rule.run_after(self._tape, values, derivatives)
        loss = float(values[:, network.loss].mean())
        if np.isfinite(loss):
            params, by_reading = values[:, : network.circuit.columns], derivatives[:, network.readings]
            derivatives[:, network.trainable_columns] += self._through_circuit(params, by_reading, fit.rng)
            chain_rule.run_before(self._tape, values, derivatives)
        fit.take_step(loss, derivatives[:, network.weights].sum(axis=0))

    def _measured(self, weights: Array, table: Array, examples: Array, rng: np.random.Generator) -> Array:
        """Each example's slots, up to the readings. These are NaN where an angle is not finite."""
        network = self.network
        values = chain_rule.values_before_circuit(network, self._tape, weights, table, examples)
        is_finite = np.isfinite(values).all(axis=1)
        params = values[is_finite, : network.circuit.columns]
        readings = np.full((len(values), len(network.readings)), np.nan)
        if self._reads_zeros:
            readings[is_finite, 0] = _all_zeros(self._program, params, self._shots, rng)
        else:
            readings[is_finite] = self._program.expectations(params, network.observables, self._shots, rng)
        values[:, network.readings] = readings
        return values

    def _through_circuit(self, params: Array, by_reading: Array, rng: np.random.Generator) -> Array:
        program, columns = self._program, self.network.trainable_columns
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
        return self.weights[rows, 0] * _all_zeros(program, batch, self.shots, self.rng)


def _all_zeros(program: Program, params: Array, shots: int | None, rng: np.random.Generator) -> Array:
    """How often every qubit reads 0, for each row."""
    frequencies, block = np.empty(len(params)), max(1, BLOCK_ENTRIES >> program.circuit.qubits)
    for start in range(0, len(params), block):
        rows = params[start : start + block]
        readings = program.probabilities(rows) if shots is None else program.sample(rows, shots, rng) / shots
        frequencies[start : start + block] = readings[:, 0]
    return frequencies
