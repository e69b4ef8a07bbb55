"""One Adam step of a PyTorch hybrid on 32 rows, in CPU time on one thread.

The network is Linear(16, n), an angle embedding with three strongly entangling layers, and Linear(n, 2).
"""

import sys
from collections.abc import Callable
from functools import partial
from time import process_time
from types import ModuleType
from typing import Any

import numpy as np
from bench.peers.workload import OURS, Case, SelfTimed

ROWS, COLUMNS, LAYERS = 32, 16, 3
TARGETS = {4: 10, 8: 20, 12: 30}  # against PennyLane's layer, by qubits


def cases() -> list[Case]:
    pennylane = {
        "PennyLane backprop": partial(_pennylane, "default.qubit", diff_method="backprop"),
        "Lightning adjoint": partial(_pennylane, "lightning.qubit", diff_method="adjoint", device_vjp=True),
    }
    others = {"TorchQuantum": _torchquantum, "Hand-written PyTorch": _by_hand}

    def case(qubits: int, against: str, peers: dict[str, Any], target: float) -> Case:
        return Case(
            name=f"{qubits} qubits, against {against}",
            entrants={name: partial(_step, layer, qubits) for name, layer in {OURS: _ours, **peers}.items()},
            target=target,
            tolerance=1e-5,  # the network around the layer is in single precision
            single_precision=frozenset(others) & peers.keys(),
        )

    return [
        *(case(qubits, "PennyLane", pennylane, target) for qubits, target in TARGETS.items()),
        *(case(qubits, "other layers", others, 1) for qubits in TARGETS),
    ]


def _step(make_layer: Callable[[int], Any], qubits: int) -> Callable[[], SelfTimed]:
    """Each call gives the gradients by all the network's weights."""
    import torch

    from qmlbench.backends.threads import pin_threads

    layer = make_layer(qubits)
    pin_threads(1)
    torch.set_num_threads(1)
    network = torch.nn.Sequential(torch.nn.Linear(COLUMNS, qubits), layer, torch.nn.Linear(qubits, 2))
    rng = np.random.default_rng(0)
    with torch.no_grad():
        for weights in network.parameters():
            weights.copy_(torch.tensor(rng.normal(scale=0.5, size=tuple(weights.shape))))
    rows = torch.tensor(rng.normal(size=(ROWS, COLUMNS)), dtype=torch.float32)
    labels, optimiser = torch.tensor(rng.integers(2, size=ROWS)), torch.optim.Adam(network.parameters())

    def step() -> SelfTimed:
        start = process_time()
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(rows), labels).backward()
        optimiser.step()
        seconds = process_time() - start
        return SelfTimed(seconds, np.concatenate([each.grad.ravel() for each in network.parameters()]))

    return step


def _qnode(qubits: int, device: str = "default.qubit", **options: Any) -> Any:
    import pennylane as qml

    @qml.qnode(qml.device(device, wires=qubits), **options)
    def circuit(inputs: Any, weights: Any) -> Any:
        qml.AngleEmbedding(inputs, range(qubits))
        qml.StronglyEntanglingLayers(weights, range(qubits))
        return [qml.expval(qml.Z(qubit)) for qubit in range(qubits)]

    return circuit


def _ours(qubits: int) -> Any:
    import qmlbench as qb

    return qb.TorchLayer(_qnode(qubits), {"weights": (LAYERS, qubits, 3)})


def _pennylane(device: str, qubits: int, **options: Any) -> Any:
    import pennylane as qml

    return qml.qnn.TorchLayer(_qnode(qubits, device, **options), {"weights": (LAYERS, qubits, 3)})


def _cnots(layer: int, qubits: int) -> list[tuple[int, int]]:
    return [(qubit, (qubit + layer % (qubits - 1) + 1) % qubits) for qubit in range(qubits)]


def _module(qubits: int, forward: Callable[[Any, Any], Any]) -> Any:
    import torch

    class Layer(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.weights = torch.nn.Parameter(torch.empty(LAYERS, qubits, 3))

        def forward(self, inputs: Any) -> Any:
            return forward(inputs, self.weights)

    return Layer()


def _torchquantum(qubits: int) -> Any:
    # Only its data sets need torchvision, which must match PyTorch's build.
    sys.modules["torchquantum.dataset"] = ModuleType("dataset")
    import torchquantum as tq

    measure = tq.MeasureAll(tq.PauliZ)

    def forward(inputs: Any, weights: Any) -> Any:
        device = tq.QuantumDevice(n_wires=qubits, bsz=len(inputs))
        for qubit in range(qubits):
            tq.functional.rx(device, wires=qubit, params=inputs[:, qubit])
        for layer, angles in enumerate(weights):
            for qubit in range(qubits):
                tq.functional.rot(device, wires=qubit, params=angles[qubit : qubit + 1])
            for pair in _cnots(layer, qubits):
                tq.functional.cnot(device, wires=list(pair))
        return measure(device)

    return _module(qubits, forward)


def _by_hand(qubits: int) -> Any:
    """A layer's rotations are two matrix products, on half the qubits each. Its CNOTs are a permutation."""
    import torch

    places = np.arange(1 << qubits)
    signs = torch.tensor(1 - 2 * (places[:, None] >> np.arange(qubits)[::-1] & 1), dtype=torch.float32)
    sources = []
    for layer in range(LAYERS):
        source = places
        for control, target in reversed(_cnots(layer, qubits)):
            source = source ^ (source >> qubits - 1 - control & 1) << qubits - 1 - target
        sources.append(torch.tensor(source))

    def product(factors: Any) -> Any:
        """The Kronecker product along the second axis of (batch, qubits, 2, 2 or 1)."""
        whole, *rest = factors.unbind(1)
        for factor in rest:
            whole = (whole[:, :, None, :, None] * factor[:, None, :, None, :]).flatten(3).flatten(1, 2)
        return whole

    def forward(inputs: Any, weights: Any) -> Any:
        state = product(torch.stack([torch.cos(inputs / 2), -1j * torch.sin(inputs / 2)], -1)[..., None])
        phi, theta, omega = (weights / 2).unbind(-1)
        same, other = theta.cos() * (-1j * (phi + omega)).exp(), theta.sin() * (-1j * (phi - omega)).exp()
        turns = torch.stack([same, -other.conj(), other, same.conj()], -1).unflatten(-1, (2, 2))
        halves = product(turns[:, : qubits // 2]), product(turns[:, qubits // 2 :])
        for left, right, source in zip(*halves, sources, strict=True):
            state = (
                (left @ state.reshape(len(inputs), len(left), -1) @ right.T)
                .flatten(1)
                .index_select(1, source)
            )
        return (state.real**2 + state.imag**2) @ signs

    return _module(qubits, forward)
