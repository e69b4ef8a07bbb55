"""The engine for exact, noiseless training on `native`: whole runs of steps in one compiled loop."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from qmlbench.backends.gradients import shifted_circuit_count
from qmlbench.backends.ledger import charge, unrecorded
from qmlbench.backends.memory import memory_limit, require_memory
from qmlbench.backends.native.backend import as_floats
from qmlbench.backends.native.execution import NO_REQUEST, NO_TABLE, execute, load_kernels
from qmlbench.backends.native.kernels import layout
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.program import Seed, measurement_bases
from qmlbench.backends.threads import in_parallel, thread_count
from qmlbench.models.variational import chain_rule
from qmlbench.models.variational.descent import load_optimiser
from qmlbench.models.variational.kernels.adam import GRADIENT, WEIGHTS, Adam
from qmlbench.models.variational.kernels.entry_points import run_batches
from qmlbench.models.variational.lowering import lower, observed_words, simulated_parts, with_embedding
from qmlbench.models.variational.network import Network
from qmlbench.models.variational.training import Engine, Fit
from qmlbench.records.base import Array

EMBEDDED_BYTES = 1 << 28  # a table whose states would take more is embedded afresh at each step
CYCLES_PER_CALL = 100_000_000  # budgets and Ctrl-C are checked this often
MOST_STEPS_PER_CALL = 1000
CYCLES_PER_SHARE = 600_000  # a smaller share of one step does not repay a thread
_EMBEDDED_ROWS_PER_CALL = 256
_NO_FLOATS = np.empty(0)
_Run: TypeAlias = Callable[..., tuple[int, int]]  # `run_batches`, with its network and data given


class CompiledEngine(Engine):
    """It simulates less than the whole circuit where it can, but charges for all that hardware would run."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._bases = measurement_bases(observed_words(network))
        self._shifts = shifted_circuit_count(network.circuit, network.trainable_columns)
        with unrecorded(compiling=True):
            parts = simulated_parts(network)
            self._plain = lower(network, parts)
            require_memory(8 * self._plain.scratch_floats, "Training this model")
            self._embedded = lower(network, [with_embedding(network, part) for part in parts])
            self._whole_tape = chain_rule.write_tape(
                chain_rule.split_at_circuit(network)[0], {}, (), network.slots
            )
            load_kernels()
            load_optimiser()
            chain_rule.run_before(self._whole_tape, np.empty((0, self._whole_tape.width)))
            self._forward(np.zeros(len(network.weights)), NO_TABLE, np.empty((0, 1, 1), np.int64), NO_TABLE)
        self.is_threadsafe = 8 * self._embedded.scratch_floats * thread_count() < memory_limit() // 2

    def outputs(self, weights: Array, table: Array, examples: Array, seed: Seed = None) -> Array:
        outputs = np.empty((len(examples), len(self.network.outputs)))
        block = LANES * max(1, 4 * CYCLES_PER_CALL // self._plain.cost)
        for start in range(0, len(examples), block):
            batch = np.ascontiguousarray(examples[None, start : start + block], np.int64)
            charge(circuits=batch.shape[1] * self._bases, simulations=batch.shape[1])
            self._forward(weights, table, batch, outputs[start : start + block])
        return outputs

    def begin(self, fit: Fit, threads: int) -> Callable[[], None]:
        state_bytes = 8 * len(fit.table) * sum(part.state_floats for part in self._embedded.parts)
        is_repaid = len(fit.table) <= fit.max_steps * fit.batch_size
        lowered, states = self._plain, _NO_FLOATS
        if 0 < state_bytes <= EMBEDDED_BYTES and is_repaid:
            lowered, states = self._embedded, self._embed(fit)
        run = partial(run_batches, lowered.tape, lowered.layout, fit.table, states)
        groups = -(-fit.batch_size // LANES)
        shares = min(threads, groups, lowered.cost * groups // CYCLES_PER_SHARE)
        if shares > 1:
            return partial(_take_shared_step, fit, run, np.zeros((shares, lowered.scratch_floats)))
        most = min(max(1, CYCLES_PER_CALL // (lowered.cost * groups)), MOST_STEPS_PER_CALL)
        return partial(_take_steps, fit, run, np.zeros(lowered.scratch_floats), most)

    def charge_steps(self, steps: int, examples: int) -> None:
        runs = steps * examples
        charge(circuits=runs * self._bases * (1 + self._shifts), simulations=runs)

    def _forward(self, weights: Array, table: Array, batch: Array, outputs: Array) -> None:
        tape, arrays, scratch = self._plain.tape, self._plain.layout, np.zeros(self._plain.scratch_floats)
        state = np.array(weights, np.float64, ndmin=2)
        run_batches(tape, arrays, table, _NO_FLOATS, batch, Adam(), state, _NO_FLOATS, 0, outputs, scratch)

    def _embed(self, fit: Fit) -> Array:
        """Each row's state after the fixed gates, part after part, as one flat array."""
        rows = len(fit.table)
        charge(simulations=rows)
        tables = [np.empty((rows, part.state_floats)) for part in self._embedded.parts]
        for start in range(0, rows, _EMBEDDED_ROWS_PER_CALL):
            block = np.arange(start, min(rows, start + _EMBEDDED_ROWS_PER_CALL))
            examples = np.column_stack([block, block])  # the fixed gates never read a pair's second row
            values = chain_rule.values_before_circuit(
                self.network, self._whole_tape, fit.weights, fit.table, examples
            )
            params = np.ascontiguousarray(values[:, : self.network.slots])
            for part, table in zip(self._embedded.parts, tables, strict=True):
                if part.embedding:
                    floats = np.empty((len(block), 2 << part.plan.qubits))
                    states = execute(part.embedding, params, layout.STATES, NO_REQUEST, floats).view(
                        np.complex128
                    )
                    table[block] = as_floats(states if part.plan.planes == 2 else states.real, part.plan)
        return np.concatenate([table.ravel() for table in tables])


def _take_steps(fit: Fit, run: _Run, scratch: Array, most: int) -> None:
    batches = fit.next_batches(most)
    taken, fit.status = run(batches, fit.optimiser, fit.state, fit.losses, fit.steps, NO_TABLE, scratch)
    fit.steps += taken


def _take_shared_step(fit: Fit, run: _Run, scratches: Array) -> None:
    """Each thread finds the gradient of a share of the batch, by a step whose rate is zero."""
    batch, shares, groups = fit.next_batches(1), len(scratches), -(-fit.batch_size // LANES)
    edges = np.minimum(np.arange(shares + 1) * groups // shares * LANES, fit.batch_size)
    states, losses = np.zeros((shares, *fit.state.shape)), np.zeros((shares, 1))
    states[:, WEIGHTS] = fit.weights

    def work(first: int, last: int) -> None:
        for share in range(first, last):
            examples = batch[:, edges[share] : edges[share + 1]]
            run(examples, Adam(), states[share], losses[share], 0, NO_TABLE, scratches[share])

    in_parallel(work, shares)
    fractions = np.diff(edges) / fit.batch_size
    fit.take_step(float(fractions @ losses[:, 0]), fractions @ states[:, GRADIENT])
