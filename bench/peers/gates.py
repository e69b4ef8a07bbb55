"""The workloads on gates: Gram matrices, states and Jacobians."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from bench.peers import mindquantum_peer
from bench.peers import simulators as peers
from bench.peers.workload import OURS, Case, Entrant

from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.feature_maps import feature_map
from qmlbench.records.base import Array

_STATES: dict[str, Callable[[Circuit], peers.Batch]] = {
    peers.LIGHTNING: partial(peers.backend_states, "lightning"),
    peers.JAX: peers.jax_states,
    peers.QULACS: partial(peers.backend_states, "qulacs"),
    peers.SCALUQ: peers.scaluq_states,
    mindquantum_peer.NAME: mindquantum_peer.states,
    peers.QSIM: peers.qsim_states,
    peers.CUDAQ: partial(peers.backend_states, "cudaq"),
}
_WIDE_STATES: dict[str, Callable[[Circuit], peers.Batch]] = {
    peers.LIGHTNING: partial(peers.backend_states, "lightning"),
    peers.QULACS: partial(peers.backend_states, "qulacs"),
    peers.QULACS_FUSED: peers.qulacs_fused_states,
    peers.AER: partial(peers.backend_states, "aer"),
    mindquantum_peer.NAME: mindquantum_peer.states,
}
_JACOBIANS = {
    OURS: partial(peers.backend_jacobian, "native"),
    peers.LIGHTNING: partial(peers.backend_jacobian, "lightning"),
    peers.JAX: peers.jax_jacobian,
    peers.QULACS: partial(peers.backend_jacobian, "qulacs"),
    peers.SCALUQ: peers.scaluq_jacobian,
    mindquantum_peer.NAME: mindquantum_peer.jacobian,
    peers.CUDAQ: partial(peers.backend_jacobian, "cudaq"),  # by parameter shift, as it has no adjoint
}
# name: (rotations on each qubit, the gate between neighbours, whether the last qubit meets the first)
_LAYERS = {
    "ry-rz-cnot": (("ry", "rz"), "x", True),
    "rot-cz": (("rz", "ry", "rz"), "z", False),
    "rx-rzz": (("rx",), "rzz", True),
    "ry-cnot": (("ry",), "x", False),
}


def layered(kind: str, qubits: int, layers: int) -> Circuit:
    """Layers of rotations and nearest-neighbour gates. Every angle has a column of its own."""
    rotations, link, ring = _LAYERS[kind]
    angle = Angle.of(0)
    layer = [Gate(name, (qubit,), angle) for qubit in range(qubits) for name in rotations]
    for first in range(qubits if ring and qubits > 2 else qubits - 1):
        pair = first, (first + 1) % qubits
        layer.append(Gate(link, pair, angle) if link == "rzz" else Gate(link, pair[1:], controls=pair[:1]))
    return Circuit(qubits=qubits, gates=tuple(layer * layers), columns=1).unshared()


def random_rows(rows: int, columns: int) -> Array:
    return np.random.default_rng(0).uniform(-1, 1, (rows, columns))


def _entrant(build: Callable[..., peers.Batch], params: Array, *arguments: Any) -> Entrant:
    return lambda: partial(build(*arguments), params)


def _hermitian_product(states: Array) -> Array:
    """One triangle of all the overlaps: half the arithmetic of a general product."""
    from scipy.linalg.blas import get_blas_funcs

    return get_blas_funcs("herk", (states,))(1.0, states.T, trans=2)


def _gram_from(build_states: Callable[[Circuit], peers.Batch], circuit: Circuit) -> peers.Batch:
    states = build_states(circuit)

    def gram(params: Array) -> Array:
        products = _hermitian_product(states(params))
        triangle = products.real**2 + products.imag**2
        return np.maximum(triangle, triangle.T)

    return gram


def _gram_case(name: str, qubits: int, rows: int) -> Case:
    encoding, X = feature_map(name, qubits, 2), random_rows(rows, qubits)

    def ours() -> Callable[[], Array]:
        from qmlbench import QuantumKernel

        return partial(QuantumKernel(name, reps=2), X)

    def product_alone() -> Callable[[], Array]:
        return partial(_hermitian_product, random_rows(rows, 2 << qubits).view(complex))

    builders = {peers.QISKIT: peers.qiskit_gram}
    builders |= {peer: partial(_gram_from, build) for peer, build in _STATES.items()} | {
        peers.JAX: peers.jax_gram
    }
    lifted = encoding.lift(X)
    return Case(
        name=f"Gram, {name}, {qubits} qubits, {rows} rows",
        entrants={OURS: ours}
        | {peer: _entrant(build, lifted, encoding.circuit) for peer, build in builders.items()},
        target=2 if qubits <= 4 else 10,
        single_precision=frozenset({peers.QSIM}),
        floors={"product alone": product_alone} if qubits > 4 else {},
        limit_s=2 if qubits < 12 else 4,
    )


def _states_case(kind: str, qubits: int, layers: int, rows: int) -> Case:
    circuit = layered(kind, qubits, layers)
    params = np.pi * random_rows(rows, circuit.columns)
    builders = {OURS: partial(peers.backend_states, "native")} | _STATES
    return Case(
        name=f"States, {layers} x {kind}, {qubits} qubits, {rows} rows",
        entrants={peer: _entrant(build, params, circuit) for peer, build in builders.items()},
        target=5,
        single_precision=frozenset({peers.QSIM}),
        limit_s=2,
    )


def _some_amplitudes(build_states: Callable[[Circuit], peers.Batch], circuit: Circuit) -> peers.Batch:
    """Whole states are too large to send between processes. The sample is scaled to entries of about 1."""
    states, size = build_states(circuit), 1 << circuit.qubits
    places = np.random.default_rng(0).integers(size, size=4096)
    return lambda params: states(params)[:, places].astype(complex) * size**0.5


def _wide_case(kind: str, qubits: int, layers: int, rows: int, against_single: bool = False) -> Case:
    circuit = layered(kind, qubits, layers)
    params = np.pi * random_rows(rows, circuit.columns)
    rivals = {peers.QSIM: peers.qsim_states} if against_single else _WIDE_STATES
    builders = {OURS: partial(peers.backend_states, "native"), **rivals}
    precision = "single" if against_single else "double"
    return Case(
        name=f"Wide, {layers} x {kind}, {qubits} qubits, {rows} rows, peers in {precision} precision",
        entrants={
            peer: _entrant(_some_amplitudes, params, build, circuit) for peer, build in builders.items()
        },
        target=1 if against_single else 3,
        single_precision=frozenset({peers.QSIM}),
        limit_s=8,
    )


def _jacobian_case(kind: str, qubits: int, layers: int, rows: int) -> Case:
    circuit = layered(kind, qubits, layers)
    params = np.pi * random_rows(rows, circuit.columns)
    return Case(
        name=f"Jacobian, {layers} x {kind}, {qubits} qubits, {rows} rows",
        entrants={
            peer: _entrant(build, params, circuit, (0, qubits - 1)) for peer, build in _JACOBIANS.items()
        },
        target=10,
        limit_s=2,
    )


def gram_cases() -> list[Case]:
    sizes = [
        ("zz", 2, 200),
        ("iqp", 4, 500),
        ("zz", 8, 100),
        ("iqp", 8, 2000),
        ("zz", 12, 500),
        ("iqp", 16, 100),
    ]
    return [_gram_case(*size) for size in sizes]


def states_cases() -> list[Case]:
    sizes = [
        ("ry-rz-cnot", 6, 4, 256),
        ("rot-cz", 10, 4, 128),
        ("rx-rzz", 13, 4, 32),
        ("ry-rz-cnot", 16, 4, 16),
    ]
    return [_states_case(*size) for size in sizes]


def wide_cases() -> list[Case]:
    sizes = [
        ("ry-rz-cnot", 16, 4, 1),
        ("rx-rzz", 18, 4, 3),
        ("ry-rz-cnot", 21, 4, 1),
        ("rot-cz", 24, 2, 1),
        ("ry-rz-cnot", 26, 2, 1),
    ]
    return [*(_wide_case(*size) for size in sizes), _wide_case("ry-rz-cnot", 21, 4, 1, against_single=True)]


def jacobian_cases() -> list[Case]:
    sizes = [
        ("ry-rz-cnot", 2, 2, 64),
        ("ry-cnot", 4, 4, 64),
        ("ry-rz-cnot", 8, 5, 64),
        ("ry-rz-cnot", 12, 5, 64),
    ]
    return [_jacobian_case(*size) for size in [*sizes, ("rot-cz", 14, 3, 16)]]
