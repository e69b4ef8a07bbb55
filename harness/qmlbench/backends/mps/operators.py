"""Gates as matrix product operators, whose bonds are the same for every row."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth, qr
from scipy.sparse import csr_array

from qmlbench.backends.waves import SAMPLE_ANGLES, wave_terms, waves, without_rounding
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.gate_matrices import controlled_matrices, renumbered, widened
from qmlbench.errors import UnavailableError
from qmlbench.records.base import Array

MAX_GATE_QUBITS = 8  # a gate is held as a dense matrix for each row
_SAMPLES = 5  # a gate varies within 3 dimensions, and a block on two qubits has 4 on each
_NEGLIGIBLE = 1e-14  # of the largest singular value


class Block(NamedTuple):
    """Gates that follow one another on the same qubits, which are in rising order."""

    qubits: tuple[int, ...]
    gates: list[Gate]


class Operator(NamedTuple):
    """A block as a core for each of its qubits. Only the last core depends on the row."""

    qubits: tuple[int, ...]
    factorisation: "_Factorisation"
    angles: list[int]  # the places, in a table of angles, of those that vary


class Operators:
    """A circuit as operators. They run on a table of its distinct angles, (angles, rows)."""

    def __init__(self, circuit: Circuit) -> None:
        self.qubits = circuit.qubits
        places: dict[Angle, int] = {}
        self._operators = [_operator(block, places) for block in _blocks(circuit)]
        self.angle_count = len(places)
        terms = [(place, *term) for angle, place in places.items() for term in angle.terms]
        rows, columns, scales = np.reshape(terms, (-1, 3)).T
        self._scales = csr_array(
            (scales, (rows.astype(int), columns.astype(int))), (len(places), circuit.columns)
        )
        self._offsets = np.array([angle.offset for angle in places])

    def angles(self, rows: Array) -> Array:
        return self._scales @ rows.T + self._offsets[:, None]

    def at(self, angles: Array) -> Iterator[tuple[tuple[int, ...], list[Array]]]:
        """Each operator's qubits, and its cores as `Chain.apply` takes them."""
        all_waves = waves(angles)
        for qubits, factorisation, places in self._operators:
            if len(places) > 1:
                last = factorisation.last_core(angles[places])
            elif places:
                terms = factorisation.last_terms
                last = (all_waves[:, places[0]].T @ terms).view(np.complex128).T
            else:
                last = factorisation.last_terms[:1].view(np.complex128).T
            shape = factorisation.last_bond, 2, 2, 1, last.shape[-1]
            yield qubits, [*factorisation.fixed_cores, np.ascontiguousarray(last).reshape(shape)]


def _operator(block: Block, places: dict[Angle, int]) -> Operator:
    """Adds the block's new angles to `places`."""
    gates, angles = [], list[int]()
    for gate in block.gates:
        gates.append(renumbered(gate, block.qubits, len(angles)))
        if gate.angle and gate.is_parametric:
            angles.append(places.setdefault(gate.angle, len(places)))
    return Operator(block.qubits, _factorisation(tuple(gates), len(block.qubits)), angles)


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
        for qubit in qubits:
            blocks += _one_qubit_blocks(qubit, since.pop(qubit, []))
        blocks.append(Block(qubits, [gate]))
        latest |= dict.fromkeys(qubits, blocks[-1])
    for qubit, gates in since.items():
        blocks += _one_qubit_blocks(qubit, gates)
    return blocks


def _one_qubit_blocks(qubit: int, gates: list[Gate]) -> Iterator[Block]:
    """A block ends after each gate that varies, since one angle is the quickest case."""
    start = 0
    for stop, gate in enumerate(gates, 1):
        if gate.is_parametric or stop == len(gates):
            yield Block((qubit,), gates[start:stop])
            start = stop


class _Factorisation:
    """The cores of gates on the first `width` qubits, whose angles that vary are columns 0, 1 and so on.

    The fixed cores span all that the gates do at a few arbitrary angles, and so all that they do at any.
    They are chosen so that the last core is a selection of the block's own entries, which keeps its zeros.
    """

    def __init__(self, gates: tuple[Gate, ...], width: int) -> None:
        self._gates, self._width = gates, width
        self.fixed_cores: list[Array] = []
        self._selection = np.zeros(1, np.intp)
        angles = sum(gate.is_parametric for gate in gates)
        rest = self._entries(np.random.default_rng(0).uniform(0, 4 * np.pi, (angles, _SAMPLES))).reshape(
            1, -1
        )
        for _ in range(width - 1):
            rest = rest.reshape(4 * len(rest), -1)
            basis = orth(rest, _NEGLIGIBLE)
            pivots = np.sort(qr(basis.T, mode="r", pivoting=True)[1][: basis.shape[1]])
            core = without_rounding(basis @ np.linalg.inv(basis[pivots]))
            self.fixed_cores.append(np.ascontiguousarray(core).reshape(-1, 2, 2, len(pivots), 1))
            self._selection, rest = 4 * self._selection[pivots // 4] + pivots % 4, rest[pivots]
        self.last_bond = len(self._selection)
        if angles < 2:  # as pairs of floats, so that real waves multiply them
            samples = self.last_core(np.tile(SAMPLE_ANGLES, (angles, 1))).reshape(4 * self.last_bond, -1)
            self.last_terms = np.ascontiguousarray(wave_terms(samples.T)).view(np.float64)

    def last_core(self, angles: Array) -> Array:
        return self._entries(angles)[self._selection]

    def _entries(self, angles: Array) -> Array:
        """(the earlier qubits' new and old values, the last one's new value, its old value, rows or 1)."""
        qubits = tuple(range(self._width))
        factors = (widened(controlled_matrices(gate, angles.T), gate.qubits, qubits) for gate in self._gates)
        matrices = reduce(lambda product, factor: factor @ product, factors)
        axes = [axis for qubit in qubits for axis in (1 + qubit, 1 + qubit + self._width)]
        by_qubit = matrices.reshape(len(matrices), *[2] * 2 * self._width).transpose(*axes, 0)
        return by_qubit.reshape(4 ** (self._width - 1), 2, 2, len(matrices))


_factorisation = lru_cache(maxsize=256)(_Factorisation)
