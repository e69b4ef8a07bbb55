"""Gates as matrix product operators, whose bonds are the same for every row."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from qmlbench.backends.gate_matrices import controlled_matrices, renumbered, widened
from qmlbench.circuits.circuit import Circuit, Gate
from qmlbench.errors import UnavailableError
from qmlbench.records.base import Array

MAX_GATE_QUBITS = 8  # a gate is held as a dense matrix for each row
_SAMPLES = 5  # a gate varies within 3 dimensions, and a block on two qubits has 4 on each
_ROUNDING = 1e-14


class Block(NamedTuple):
    """Gates that follow one another on the same qubits, which are in rising order."""

    qubits: tuple[int, ...]
    gates: list[Gate]

    def matrices(self, rows: Array) -> Array:
        """(rows, size, size), or one row if no gate varies."""
        factors = (widened(controlled_matrices(gate, rows), gate.qubits, self.qubits) for gate in self.gates)
        return reduce(lambda product, factor: factor @ product, factors)


class Operator:
    """A block as a core for each of its qubits. Only the last core depends on the row."""

    def __init__(self, block: Block) -> None:
        self.qubits, self._block = block.qubits, block
        self._fixed_cores: list[Array] = []
        self._projection = np.ones((1, 1))
        if len(block.qubits) > 1:
            shape = tuple(renumbered(gate, block.qubits, index) for index, gate in enumerate(block.gates))
            self._fixed_cores, self._projection = _factorised(shape, len(block.qubits))

    def cores(self, rows: Array) -> list[Array]:
        """Each is (left bond, new value, old value, right bond, rows or 1)."""
        matrices = self._block.matrices(rows)
        last = _by_qubit(matrices, len(self.qubits)).reshape(self._projection.shape[1], -1)
        if self._fixed_cores:
            last = self._projection @ last
        return [*self._fixed_cores, last.reshape(len(last), 2, 2, 1, len(matrices))]


def operators(circuit: Circuit) -> Iterator[Operator]:
    return map(Operator, _blocks(circuit))


def _blocks(circuit: Circuit) -> list[Block]:
    """Gates that meet the same pair again join one block: CNOT-RZ-CNOT then needs a bond of 2, not 4."""
    blocks: list[Block] = []
    latest: dict[int, Block] = {}  # each qubit's last entangling block
    since: defaultdict[int, list[Gate]] = defaultdict(list)  # and its one-qubit gates after that
    for gate in circuit.gates:
        qubits = tuple(sorted(gate.qubits)) or (0,)  # a global phase may go anywhere
        if len(qubits) == 1:
            since[qubits[0]].append(gate)
            continue
        if len(qubits) > MAX_GATE_QUBITS:
            raise UnavailableError(
                f"Backend 'mps' takes gates on up to {MAX_GATE_QUBITS} qubits, not {len(qubits)}. Use native."
            )
        block = latest.get(qubits[0])
        if len(qubits) == 2 and block and block.qubits == qubits and latest[qubits[1]] is block:
            block.gates.extend([*since.pop(qubits[0], []), *since.pop(qubits[1], []), gate])
            continue
        blocks += [Block((qubit,), [single]) for qubit in qubits for single in since.pop(qubit, [])]
        blocks.append(Block(qubits, [gate]))
        latest |= dict.fromkeys(qubits, blocks[-1])
    return blocks + [Block((qubit,), [single]) for qubit, singles in since.items() for single in singles]


def _by_qubit(matrices: Array, width: int) -> Array:
    """Reorders the axes as each qubit's new and old value in turn, and then the rows."""
    axes = [axis for qubit in range(1, 1 + width) for axis in (qubit, qubit + width)]
    return matrices.reshape(len(matrices), *[2] * 2 * width).transpose(*axes, 0)


@lru_cache(maxsize=256)
def _factorised(gates: tuple[Gate, ...], width: int) -> tuple[list[Array], Array]:
    """Cores for all qubits but the last, and the matrix that takes a block's entries to the last core.

    The cores span all that the block does at a few arbitrary angles, and so all that it can do at any.
    """
    angles = np.random.default_rng(0).uniform(0, 4 * np.pi, (_SAMPLES, len(gates)))
    rest = _by_qubit(Block(tuple(range(width)), list(gates)).matrices(angles), width).reshape(1, -1)
    cores, basis = [], np.ones((1, 1))
    for _ in range(width - 1):
        rest = rest.reshape(4 * len(rest), -1)
        vectors, values, _ = np.linalg.svd(rest, full_matrices=False)
        vectors = vectors[:, values > _ROUNDING * values[0]]
        cores.append(vectors.reshape(-1, 2, 2, vectors.shape[1], 1))
        basis = (basis @ vectors.reshape(basis.shape[1], -1)).reshape(-1, vectors.shape[1])
        rest = vectors.conj().T @ rest
    return cores, basis.conj().T
