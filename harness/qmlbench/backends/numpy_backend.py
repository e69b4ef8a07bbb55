"""The reference: one matrix product per gate, in any array namespace."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from qmlbench.backends.ledger import charge
from qmlbench.backends.program import Backend, Noise, Program, marginal
from qmlbench.circuits.circuit import Circuit, Gate, qubits_of, written_gates
from qmlbench.circuits.gate_matrices import FIXED, X, Y, Z, gate_matrices
from qmlbench.circuits.pauli import PauliWord
from qmlbench.errors import UnavailableError
from qmlbench.records.base import Array

_INSTALL_CUPY = 'pip install "cupy-cuda13x[ctk]"'


@lru_cache(maxsize=64)
def channel_matrix(noise: Noise, gate_qubits: int) -> Array:
    """The noise on one qubit of a gate, (4, 4). It acts on the qubit's density matrix, read row by row."""
    error, decay = noise.depolarizing_after(gate_qubits), noise.amplitude_damping
    depolarize = (1 - error) * np.eye(4) + error / 3 * sum(np.kron(p, p.conj()) for p in (X, Y, Z))
    kept, lost = np.diag([1, (1 - decay) ** 0.5]), np.array([[0, decay**0.5], [0, 0]])
    return (np.kron(kept, kept) + np.kron(lost, lost)) @ depolarize


class NumpyBackend(Backend):
    name = "numpy"
    applies_noise = True
    namespace: Any = np
    block_amplitudes = 1 << 15  # rows are simulated in blocks of this size, which stay in cache
    held_amplitudes = 1 << 25  # of density matrices, on each side of a noisy Gram matrix

    def to_host(self, array: Any) -> Array:
        return np.asarray(array)

    def _compile(self, circuit: Circuit, noise: Noise) -> Program:
        return ArrayProgram(self, circuit, noise)


class CupyBackend(NumpyBackend):
    """The same code on a GPU."""

    name = "cupy"
    block_amplitudes = 1 << 24

    def __init__(self) -> None:
        try:
            import cupy
        except ImportError as error:
            raise UnavailableError(f"CuPy cannot be imported. Run: {_INSTALL_CUPY}") from error
        try:
            # Allocating needs only a driver. The product needs cuBLAS, and `abs` the toolkit's compiler.
            matrix = cupy.asarray(Y)
            cupy.asnumpy(cupy.abs(matrix @ matrix))
        except Exception as error:  # CuPy's errors share no base class
            raise UnavailableError(
                f"Backend 'cupy' cannot run here ({error}). It needs an NVIDIA GPU and the CUDA toolkit: "
                f"{_INSTALL_CUPY}"
            ) from error
        self.namespace = cupy

    def to_host(self, array: Any) -> Array:
        return self.namespace.asnumpy(array)


class ArrayProgram(Program):
    """A density matrix is held as a state of twice the qubits: its row index, then its column index."""

    backend: NumpyBackend

    def __init__(self, backend: NumpyBackend, circuit: Circuit, noise: Noise, *, mixed: bool = False) -> None:
        super().__init__(backend, circuit, noise)
        self.xp = backend.namespace
        self.mixed = self.has_noisy_overlaps = mixed or noise.on_gates
        self.width = circuit.qubits * (2 if self.mixed else 1)

    def _states(self, rows: Array) -> Array:
        return self.backend.to_host(self._collect(rows, lambda states: states))

    def _overlaps(self, left: Array, right: Array | None) -> Array:
        if self.mixed:
            return self._noisy_overlaps(left, right)
        kets = self._collect(left, lambda states: states)
        bras = kets if right is None else self._collect(right, lambda states: states)
        return self.backend.to_host(self.xp.abs(kets @ self.xp.conj(bras).T) ** 2)

    def _noisy_overlaps(self, left: Array, right: Array | None) -> Array:
        """tr(O(z) rho(x)), with O(z) the all-zeros reading carried back through the inverse circuit."""
        others = left if right is None else right
        gram = np.empty((len(left), len(others)))
        step = max(1, self.backend.held_amplitudes >> self.width)
        for column in range(0, len(others), step):
            readings = self._collect(others[column : column + step], self.xp.conj, self._evolve_reading)
            for row in range(0, column + 1 if right is None else len(left), step):
                charge()
                states = self._collect(left[row : row + step], lambda states: states)
                block = self.backend.to_host(self.xp.real(states @ readings.T))
                gram[row : row + step, column : column + step] = block
        return np.triu(gram) + np.triu(gram, 1).T if right is None else gram

    def _probabilities(self, rows: Array, qubits: tuple[int, ...]) -> Array:
        chances = self._collect(rows, lambda states: self._diagonal(states, states))
        return marginal(self.backend.to_host(chances), qubits)

    def _expectations(self, rows: Array, words: Sequence[PauliWord]) -> Array:
        def measure(states: Any) -> Any:
            values = self.xp.zeros((states.shape[0], len(words)), dtype=self.xp.float64)
            for index, word in enumerate(words):
                image = +states  # a copy, as gates work in place
                for qubit, axis in word:
                    image = self._apply(image, FIXED[axis.lower()], (qubit,))
                values[:, index] = self.xp.sum(self._diagonal(image, states), axis=1)
            return values

        return self.backend.to_host(self._collect(rows, measure))

    def _diagonal(self, image: Any, states: Any) -> Any:
        """The real diagonal of P rho, where `image` is P applied to `states`."""
        if self.mixed:
            return self.xp.real(image[:, :: (1 << self.circuit.qubits) + 1])
        return self.xp.real(image * self.xp.conj(states))

    def _collect(
        self, rows: Array, read: Callable[[Any], Any], evolve: Callable[[Array], Any] | None = None
    ) -> Any:
        evolve = evolve or self._evolve
        step = max(1, self.backend.block_amplitudes >> self.width)
        first = read(evolve(rows[:step]))
        table = self.xp.empty((len(rows), first.shape[1]), dtype=first.dtype)
        table[: first.shape[0], :] = first
        for start in range(step, len(rows), step):
            block = rows[start : start + step]
            table[start : start + len(block), :] = read(evolve(block))
        return table

    def _evolve(self, rows: Array) -> Any:
        states = self.xp.zeros((len(rows), 1 << self.width), dtype=self.xp.complex128)
        states[:, 0] = 1
        for gate, noisy in zip(self.circuit.gates, self.circuit.noisy_qubits, strict=True):
            states = self._apply_gate(states, gate, rows)
            if self.mixed:
                states = self._apply_channel(states, channel_matrix(self.noise, len(noisy)), noisy)
        return states

    def _evolve_reading(self, rows: Array) -> Any:
        """The inverse circuit in the Heisenberg picture: our own gates, each after its noise's adjoint."""
        misread = np.diag([1 - self.noise.readout, self.noise.readout])
        all_zeros = reduce(np.kron, [misread] * self.circuit.qubits).reshape(1, -1)
        readings = self.xp.asarray(np.repeat(all_zeros, len(rows), axis=0), dtype=self.xp.complex128)
        for pieces in written_gates(self.circuit.gates):
            noisy = qubits_of(pieces)
            readings = self._apply_channel(readings, channel_matrix(self.noise, len(noisy)).conj().T, noisy)
            for gate in pieces:
                readings = self._apply_gate(readings, gate, rows)
        return readings

    def _apply_gate(self, states: Any, gate: Gate, rows: Array) -> Any:
        matrices = gate_matrices(gate, rows)
        states = self._apply(states, matrices, gate.targets, gate.controls)
        if self.mixed:
            states = self._apply(states, matrices.conj(), *map(self._mirrored, (gate.targets, gate.controls)))
        return states

    def _mirrored(self, qubits: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(qubit + self.circuit.qubits for qubit in qubits)

    def _apply_channel(self, states: Any, channel: Array, qubits: tuple[int, ...]) -> Any:
        for pair in zip(qubits, self._mirrored(qubits), strict=True):
            states = self._apply(states, channel, pair)
        return states

    def _apply(
        self, states: Any, matrices: Array, targets: tuple[int, ...], controls: tuple[int, ...] = ()
    ) -> Any:
        """Bring the gate's qubits to the front, multiply where every control is 1, and put them back."""
        xp, count, qubits = self.xp, states.shape[0], controls + targets
        axes, front = tuple(1 + qubit for qubit in qubits), tuple(range(1, 1 + len(qubits)))
        tensor = (count,) + (2,) * self.width
        grouped = (count, 1 << len(controls), 1 << len(targets), 1 << self.width - len(qubits))
        moved = xp.reshape(xp.moveaxis(xp.reshape(states, tensor), axes, front), grouped)
        moved[:, -1, ...] = xp.asarray(matrices, dtype=xp.complex128) @ moved[:, -1, ...]
        return xp.reshape(xp.moveaxis(xp.reshape(moved, tensor), front, axes), states.shape)
