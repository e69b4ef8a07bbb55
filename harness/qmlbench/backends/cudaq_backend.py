"""CUDA-Q: one kernel for each circuit, broadcast over the rows.

CUDA-Q counts qubit 0 as the least significant bit, so our qubits are laid out on its register backwards.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from hashlib import sha256
from operator import add, mul
from typing import Any

import numpy as np

from qmlbench.backends.cudaq_runtime import load_cudaq, require_gpu_target, running_on
from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.program import Backend, Noise, Program, marginal
from qmlbench.circuits.circuit import Circuit, Gate, Unitary
from qmlbench.circuits.pauli import PauliWord
from qmlbench.errors import UnavailableError
from qmlbench.records.base import Array

MAX_DENSE_TARGETS = 8  # the matrix is compiled into the kernel, entry by entry
_THREADED_BITS = 8  # a smaller state gains nothing from more threads
_BROADCAST_ROWS = 4096  # a broadcast holds every row's arguments and result as Python objects


class CudaqBackend(Backend):
    def __init__(self, target: str = "qpp-cpu") -> None:
        load_cudaq()
        on_cpu = target == "qpp-cpu"
        self.target = target
        self.name = "cudaq" if on_cpu else f"cudaq:{target}"
        self.precision = "single" if target == "nvidia" else "double"
        self.applies_noise = on_cpu  # the GPU targets would only sample trajectories
        if not on_cpu:
            require_gpu_target(target)

    def _compile(self, circuit: Circuit, noise: Noise) -> Program:
        return CudaqProgram(self, circuit, noise)


class CudaqProgram(Program):
    def __init__(self, backend: CudaqBackend, circuit: Circuit, noise: Noise) -> None:
        super().__init__(backend, circuit, noise)
        self.mixed = noise.on_gates
        self.target = "density-matrix-cpu" if self.mixed else backend.target  # qpp-cpu ignores noise
        # CUDA-Q has no gate for a global phase.
        self._phases = replace(circuit, gates=tuple(gate for gate in circuit.gates if not gate.qubits))
        self._bits = circuit.qubits * (1 + self.mixed)
        self._compiled_for: set[Hashable] = set()
        with running_on(self.target) as cudaq:
            self._noise_model = cudaq.NoiseModel() if self.mixed else None
            # A kernel is named after its builder's address, so the builder must live as long as it does.
            self._builder = build_kernel(cudaq, circuit, noise)
            from cudaq.kernel.kernel_decorator import mk_decorator

            # CUDA-Q would wrap a builder anew on each call, which costs more than a small circuit does.
            self.kernel = mk_decorator(self._builder)

    def _states(self, rows: Array) -> Array:
        states = np.empty((len(rows), 1 << self.circuit.qubits), dtype=np.complex128)
        for index, state in enumerate(self._simulate(rows)):
            states[index] = state
        if self._phases.gates:
            fixed = sum(_fixed_angle(gate) for gate in self._phases.gates if not gate.is_parametric)
            states *= np.exp(1j * (fixed + self._phases.gate_angles(rows).sum(axis=1, keepdims=True)))
        return states

    def _probabilities(self, rows: Array, qubits: tuple[int, ...]) -> Array:
        table = np.empty((len(rows), 1 << len(qubits)))
        for index, state in enumerate(self._simulate(rows)):
            chances = state.diagonal().real if self.mixed else np.abs(state) ** 2
            table[index] = marginal(chances[None], qubits)
        return table

    def _expectations(self, rows: Array, words: Sequence[PauliWord]) -> Array:
        if not words:
            return np.empty((len(rows), 0))
        spin, last = load_cudaq().spin, self.circuit.qubits - 1
        terms = {w: reduce(mul, (getattr(spin, axis.lower())(last - q) for q, axis in w)) for w in words}
        total = reduce(add, terms.values())

        def observe(cudaq: Any, angles: Array) -> list[list[float]]:
            results = cudaq.observe(self.kernel, total, angles)
            return [[result.expectation(terms[word]) for word in words] for result in results]

        return np.reshape(list(self._launch(tuple(terms), observe, rows)), (len(rows), len(words)))

    def _sample(self, rows: Array, qubits: tuple[int, ...], shots: int, rng: np.random.Generator) -> Array:
        if self.noise.readout:
            return super()._sample(rows, qubits, shots, rng)

        def sample(cudaq: Any, angles: Array) -> list[Any]:
            cudaq.set_random_seed(int(rng.integers(1, 2**32)))  # 0 means unseeded
            return cudaq.sample(self.kernel, angles, shots_count=int(shots))

        def warm_up(cudaq: Any, angles: Array) -> list[Any]:  # leaves the caller's random stream alone
            return cudaq.sample(self.kernel, angles, shots_count=1)

        counts = np.zeros((len(rows), 1 << len(qubits)), dtype=np.int64)
        for index, result in enumerate(self._launch("sample", sample, rows, warm_up=warm_up)):
            for bits, count in result.items():
                counts[index, int("".join(bits[~qubit] for qubit in qubits), 2)] += count
        return counts

    def _simulate(self, rows: Array) -> Iterator[Array]:
        def get_states(cudaq: Any, angles: Array) -> list[Array]:  # `get_state` does not broadcast
            return [np.array(cudaq.get_state(self.kernel, row)) for row in angles.tolist()]

        step = max(1, 1 << 18 >> self._bits)
        return self._launch("state", get_states, rows, step=step)

    def _launch(
        self,
        kind: Hashable,
        run: Callable[[Any, Array], list[Any]],
        rows: Array,
        *,
        step: int | None = None,
        warm_up: Callable[[Any, Array], object] | None = None,
    ) -> Iterator[Any]:
        """Each row's result. CUDA-Q compiles on the first launch of each kind: that is off the clock."""
        step = min(step or _BROADCAST_ROWS, _BROADCAST_ROWS)
        for start in range(0, len(rows), step):
            angles = self.circuit.gate_angles(rows[start : start + step])
            with running_on(self.target, self._noise_model, threaded=self._bits >= _THREADED_BITS) as cudaq:
                if kind not in self._compiled_for:
                    with unrecorded(compiling=True):
                        (warm_up or run)(cudaq, angles[:1])
                    self._compiled_for.add(kind)
                results = run(cudaq, angles)
            yield from results


def build_kernel(cudaq: Any, circuit: Circuit, noise: Noise, *, measured: bool = False) -> Any:
    """A kernel that takes the angle of each parametric gate."""
    kernel, angles = cudaq.make_kernel(list[float])
    register = kernel.qalloc(int(circuit.qubits))
    wires = [register[index] for index in reversed(range(circuit.qubits))]
    if noise.on_gates:
        kernel.disable_quantum_optimization()  # it cancels X X and CX CX, and their noise with them
    column = 0
    for gate, noisy in zip(circuit.gates, circuit.noisy_qubits, strict=True):
        angle = angles[column] if gate.is_parametric else _fixed_angle(gate)
        column += gate.is_parametric
        controls, targets = ([wires[qubit] for qubit in part] for part in (gate.controls, gate.targets))
        _append(kernel, gate, angle, controls, targets)
        # A noise model goes by gate name: it would miss CX, and hit each piece of a decomposed gate.
        for wire in (wires[qubit] for qubit in noisy):
            if error := noise.depolarizing_after(len(noisy)):
                kernel.apply_noise(cudaq.DepolarizationChannel, float(error), wire)
            if noise.amplitude_damping:
                kernel.apply_noise(cudaq.AmplitudeDampingChannel, float(noise.amplitude_damping), wire)
    if measured:  # a remote target would leave out the qubits that no gate touches
        kernel.mz(register)
    return kernel


def _append(kernel: Any, gate: Gate, angle: Any, controls: list[Any], targets: list[Any]) -> None:
    def emit(name: str, angles: list[Any], controls: list[Any], targets: list[Any]) -> None:
        if controls:
            getattr(kernel, f"c{name}")(*angles, controls, *targets)
        else:
            getattr(kernel, name)(*angles, *targets)

    if not targets:
        if controls:
            emit("r1", [angle], controls[:-1], controls[-1:])
    elif gate.unitary is not None:
        getattr(kernel, _register(gate.unitary, len(targets)))(*controls, *targets)
    elif gate.name in ("rxx", "ryy", "rzz"):
        # CX turns XX into X on its control and ZZ into Z on its target. CY turns YY into Y on its control.
        first, second = targets
        entangle = kernel.cy if gate.name == "ryy" else kernel.cx
        entangle(first, second)
        emit(gate.name[:2], [angle], controls, [second if gate.name == "rzz" else first])
        entangle(first, second)
    else:
        emit("r1" if gate.name == "phase" else gate.name, [angle] if gate.angle else [], controls, targets)


def _fixed_angle(gate: Gate) -> float:
    """As a Python float, the only kind that CUDA-Q takes. A matrix on no targets is a phase."""
    if gate.unitary is not None:
        return float(np.angle(gate.unitary.matrix[0, 0]))
    return float(gate.angle.offset) if gate.angle else 0.0


def _register(unitary: Unitary, targets: int) -> str:
    """Operations are registered for the whole process, so each is named after its matrix."""
    if targets > MAX_DENSE_TARGETS:
        raise UnavailableError(
            f"CUDA-Q takes dense gates on up to {MAX_DENSE_TARGETS} qubits here, not {targets}. "
            "Use native, numpy or cirq."
        )
    name = f"dense_{sha256(unitary.entries).hexdigest()[:32]}"
    load_cudaq().register_operation(name, unitary.matrix)
    return name
