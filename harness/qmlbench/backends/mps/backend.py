"""The `mps` backend and its programs."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np

from qmlbench.backends.ledger import charge, record_truncation
from qmlbench.backends.memory import require_memory
from qmlbench.backends.mps import kernel, readout
from qmlbench.backends.mps.chain import Chain
from qmlbench.backends.mps.operators import Operator, operators
from qmlbench.backends.native.execution import load_kernel, scratch
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.native.overlaps import Place, Product, gram_matrix
from qmlbench.backends.program import Backend, Noise, Program
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.pauli import PauliWord
from qmlbench.errors import InputError
from qmlbench.records.base import Array

DEFAULT_BOND = 64
BLOCK_BYTES = 64 << 20  # of the states that are simulated together
_MOST_BLOCK_ROWS = 1024  # more would not stay in the cache


class MpsBackend(Backend):
    """Matrix product states, with the qubits on a line in their own order.

    Parameters
    ----------
    option : str
        What follows "mps:" in the backend's name. With "bond=N" it is exact, and refuses a circuit that needs
        a bond dimension above N. With "truncate=N" it cuts bonds to N, and records the weight that it drops.

    Examples
    --------
    >>> MpsBackend("truncate=16").name
    'mps:truncate=16'
    """

    def __init__(self, option: str | None = None) -> None:
        self.name = "mps" if option is None else f"mps:{option}"
        self.limit, self.truncates = DEFAULT_BOND, False
        if option is not None:
            match = re.fullmatch(r"(bond|truncate)=([1-9]\d*)", option)
            if not match:
                raise InputError(
                    f"Unknown backend {self.name!r}. Write mps, mps:bond=N or mps:truncate=N, with N from 1."
                )
            self.limit, self.truncates = int(match[2]), match[1] == "truncate"

    def require_room(self, circuit: Circuit, noise: Noise) -> None:
        _, bonds = _planned(self, circuit)
        needed = 8 * kernel.scratch_floats(max(bonds)) + 2 * LANES * 32 * int(np.dot(bonds[1:], bonds[:-1]))
        require_memory(needed, f"Matrix product states of bond dimension {max(bonds)}")

    def _compile(self, circuit: Circuit, noise: Noise) -> Program:
        load_kernel(kernel.fill_gram, kernel.SIGNATURE)
        return MpsProgram(self, circuit, noise)

    def evolve(self, steps: Iterable[Operator], qubits: int, rows: Array) -> Chain:
        chain = Chain(qubits, len(rows))
        for step in steps:
            bond = chain.apply(step.qubits, step.cores(rows))
            if bond > self.limit:
                if not self.truncates:
                    raise InputError(
                        f"This circuit needs a bond dimension of {bond} or more, and the limit of backend "
                        f"{self.name!r} is {self.limit}. Use linear entanglement or fewer repeats, raise the "
                        "limit with mps:bond=N, or approximate with mps:truncate=N."
                    )
                chain.truncate(step.qubits[0], step.qubits[-1], self.limit)
        return chain


@lru_cache(maxsize=8)
def _planned(backend: MpsBackend, circuit: Circuit) -> tuple[list[Operator], list[int]]:
    """The operators and the final bonds. Simulating no rows finds those, or refuses, with no arithmetic."""
    steps = list(operators(circuit))
    return steps, backend.evolve(steps, circuit.qubits, np.empty((0, circuit.columns))).bonds


class MpsProgram(Program):
    """`bonds` lists the bond dimensions. `discarded_weight` is the most that any state has lost so far."""

    backend: MpsBackend

    def __init__(self, backend: MpsBackend, circuit: Circuit, noise: Noise) -> None:
        super().__init__(backend, circuit, noise)
        self._steps, bonds = _planned(backend, circuit)
        self.bonds = np.array(bonds, np.int64)
        self.discarded_weight = 0.0
        self._starts = np.concatenate([[0], np.cumsum(2 * self.bonds[:-1] * self.bonds[1:])])

    def _states(self, rows: Array) -> Array:
        return self._read(rows, readout.amplitudes, np.empty((len(rows), 1 << self.circuit.qubits), complex))

    def _probabilities(self, rows: Array, qubits: tuple[int, ...]) -> Array:
        out = np.empty((len(rows), 1 << len(qubits)))
        branches = np.cumsum(np.isin(np.arange(self.circuit.qubits), qubits))
        entries = 4 * int((2.0**branches * self.bonds[1:] ** 2).max())
        require_memory(16 * entries, f"The probabilities of {len(qubits)} qubits")
        return self._read(rows, lambda chain: readout.probabilities(chain, qubits), out, entries)

    def _expectations(self, rows: Array, words: Sequence[PauliWord]) -> Array:
        out = np.empty((len(rows), len(words)))
        return self._read(rows, lambda chain: readout.expectations(chain, words), out)

    def _overlaps(self, left: Array, right: Array | None) -> Array:
        pack, before, after = self._pack, self.bonds[:-1], self.bonds[1:]
        cycles = int((before * after * (before + after)).sum()) * 4 // LANES + 1
        return gram_matrix(Product(2 * int(self._starts[-1]), pack, pack, self._fill, cycles), left, right)

    def _read(self, rows: Array, read: Callable[[Chain], Array], out: Array, entries: int = 0) -> Array:
        """`entries` counts the complex numbers that reading one row takes."""
        step = self._block_rows(entries + out.shape[1])
        for start in range(0, len(rows), step):
            out[start : start + step] = read(self._chain(rows[start : start + step]))
        return out

    def _block_rows(self, entries: int) -> int:
        return max(1, min(BLOCK_BYTES // (16 * (int(self._starts[-1]) + entries)), _MOST_BLOCK_ROWS))

    def _chain(self, rows: Array) -> Chain:
        charge()
        chain = self.backend.evolve(self._steps, self.circuit.qubits, rows)
        if self.backend.truncates:
            discarded = float(chain.discarded_weight.max())
            self.discarded_weight = max(self.discarded_weight, discarded)
            record_truncation(discarded)
        return chain

    def _pack(self, rows: Array, store: Array) -> None:
        padded = np.pad(rows, ((0, -len(rows) % LANES), (0, 0)), "edge")
        packed = store.reshape(len(store), -1, 2, LANES)  # (groups, entries, real or imaginary, lanes)
        step = LANES * max(1, self._block_rows(0) // LANES)
        for start in range(0, len(padded), step):
            chain = self._chain(padded[start : start + step])
            groups = packed[start // LANES :][: chain.rows // LANES]
            for site, first, last in zip(chain.sites, self._starts, self._starts[1:], strict=False):
                parts = site.view(np.float64).reshape(last - first, len(groups), LANES, 2)
                groups[:, first:last] = parts.transpose(1, 0, 3, 2)

    def _fill(self, bras: Array, kets: Array, place: Place, out: Array) -> None:
        memory = scratch("kernel", kernel.scratch_floats(int(self.bonds.max())))
        kernel.fill_gram(bras, kets, self.bonds, self._starts, *place, memory, out)
