"""Gram matrices of circuits on a line of many qubits, as matrix product states."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from bench.peers.gates import random_rows
from bench.peers.sampled_pairs import Pairs, difference_on_pairs, relative_difference, scaled_from_pairs
from bench.peers.simulators import gate_label, with_angles
from bench.peers.workload import OURS, Case
from threadpoolctl import threadpool_limits

from qmlbench.backends.threads import thread_count
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.feature_maps import feature_map
from qmlbench.records.base import Array

_SCALE = 0.02  # of the features, which keeps overlaps far from zero at every width
_SAMPLE = 6  # pairs, for which quimb must first build twice as many states
_TILE = 25  # rows by columns of pairs: the quickest size for NumPy, of those tried


def _quimb_pairs(circuit: Circuit, params: Array) -> Pairs:
    """Only the overlaps are timed. Each state is built once, off the clock."""
    from quimb.tensor import CircuitMPS

    states = {}

    def state(row: int) -> object:
        if row not in states:
            simulator = CircuitMPS(circuit.qubits, cutoff=1e-28)
            for gate, angle in with_angles(circuit, circuit.gate_angles(params[row])):
                simulator.apply_gate(gate_label(gate), params=angle, qubits=gate.qubits)
            states[row] = simulator.psi
        return states[row]

    return lambda rows, columns: np.array(
        [abs(state(row).H @ state(column)) ** 2 for row, column in zip(rows, columns, strict=True)]
    )


def _numpy_sites(circuit: Circuit, params: Array) -> list[Array]:
    """Sites (rows, left, 2, right) for H, RZ and RZZ on neighbours. An RZZ is cos II - i sin ZZ."""
    rows, signs = len(params), np.array([1, -1])
    sites = [np.tile(np.array([1, 0j]).reshape(1, 1, 2, 1), (rows, 1, 1, 1))] * circuit.qubits
    for gate, angle in with_angles(circuit, circuit.gate_angles(params).T):
        qubit = gate.targets[0]
        site = sites[qubit]
        if gate.name == "h":
            sites[qubit] = (
                np.stack([site[:, :, 0] + site[:, :, 1], site[:, :, 0] - site[:, :, 1]], 2) / 2**0.5
            )
        elif gate.name == "rz":
            sites[qubit] = site * np.exp(-0.5j * np.outer(angle[0], signs))[:, None, :, None]
        else:
            cosine, sine = (part(angle[0] / 2).reshape(rows, 1, 1, 1) for part in (np.cos, np.sin))
            both = np.stack([cosine * site, -1j * sine * signs[:, None] * site], 4)
            sites[qubit] = both.reshape(rows, site.shape[1], 2, -1)
            site = sites[qubit + 1]
            sites[qubit + 1] = np.stack([site, signs[:, None] * site], 2).reshape(rows, -1, 2, site.shape[3])
    return sites


def _numpy_gram(circuit: Circuit, params: Array) -> Array:
    """Tiles of one triangle, on every core. Each step is a tall BLAS product for each row of a tile."""
    sites, size = _numpy_sites(circuit, params), len(params)
    kets = [site.reshape(size, site.shape[1], -1) for site in sites]
    bras = [np.ascontiguousarray(site.reshape(size, -1, site.shape[3]).conj().mT) for site in sites]
    gram = np.empty((size, size))

    def fill(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        height, width = gram[tile].shape
        environments = np.ones((width, height, 1), complex)  # (ket, bra and its bond, the ket's bond)
        for bra, ket in zip(bras, kets, strict=True):
            right = bra.shape[1]
            half = (environments @ ket[columns]).reshape(width, height, -1, right).transpose(1, 2, 0, 3)
            whole = bra[rows] @ half.reshape(height, -1, width * right)
            environments = whole.reshape(height * right, width, right).transpose(1, 0, 2)
        gram[columns, rows] = np.abs(environments[:, :, 0]) ** 2
        gram[rows, columns] = gram[columns, rows].T

    bands = [slice(start, start + _TILE) for start in range(0, size, _TILE)]
    with threadpool_limits(1), ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(fill, combinations_with_replacement(bands, 2)))
    return gram


def _our_gram(name: str, reps: int, X: Array) -> Callable[[], Array]:
    from qmlbench import QuantumKernel

    return partial(QuantumKernel(name, reps, backend="mps", entanglement="linear"), X)


def _case(name: str, reps: int, qubits: int, rows: int, *, against_quimb: bool) -> Case:
    encoding, X = feature_map(name, qubits, reps, "linear"), _SCALE * random_rows(rows, qubits)
    ours, problem = partial(_our_gram, name, reps, X), (encoding.circuit, encoding.lift(X))
    title = f"{reps} x {name}, {qubits} qubits, {rows} rows"
    if against_quimb:
        peer, entrant = scaled_from_pairs("quimb", partial(_quimb_pairs, *problem), rows, _SAMPLE)
        return Case(
            name=f"Gram on a line, pair by pair, {title}",
            entrants={OURS: ours, peer: entrant},
            target=1000,
            difference=difference_on_pairs,
            limit_s=60,
        )
    return Case(
        name=f"Gram on a line, batched, {title}",
        entrants={OURS: ours, "NumPy": lambda: partial(_numpy_gram, *problem)},
        target=5,
        difference=relative_difference,
        limit_s=30,
    )


def pair_cases() -> list[Case]:
    sizes = [("zz", 2, 50, 200), ("iqp", 2, 100, 200), ("zz", 2, 165, 200)]
    return [_case(*size, against_quimb=True) for size in sizes]


def record_cases() -> list[Case]:
    """The size in Metcalf, Andres-Martinez and Fitzpatrick (arXiv:2411.09336), on our own circuit."""
    return [_case("zz", 2, 165, 6400, against_quimb=True)]


def batched_cases() -> list[Case]:
    sizes = [("zz", 2, 50, 200), ("zz", 2, 165, 400), ("iqp", 1, 100, 600), ("iqp", 3, 64, 200)]
    return [_case(*size, against_quimb=False) for size in sizes]
