"""The variational models as a PennyLane user writes them, with its templates, on JAX.

Each function takes the number of features, and gives the shapes of the weights and the loss of one example.
The settings are our estimator's defaults, and the weights are in its order.
"""

from collections.abc import Callable
from itertools import pairwise
from math import ceil, log2
from typing import Any

import jax
import jax.numpy as jnp
import pennylane as qml

jax.config.update("jax_enable_x64", True)
Shapes = list[tuple[int, ...]]
Model = tuple[Shapes, Callable[..., Any]]  # the loss takes (features, label of -1 or +1, *weights)


def _on(qubits: int) -> Callable[..., Any]:
    return qml.qnode(qml.device("default.qubit", wires=qubits), interface="jax", diff_method="backprop")


def _amplitudes(x: Any, qubits: int) -> Any:
    padded = jnp.pad(x, (0, 2**qubits - len(x)), constant_values=1 / 2**qubits)
    return padded / jnp.linalg.norm(padded)


def re_uploading(features: int, layers: int = 5) -> Model:
    qubits = ceil(features / 3)

    @_on(qubits)
    def circuit(x: Any, theta: Any, omega: Any) -> Any:
        scaled = omega * jnp.pad(x, (0, 3 * qubits - features)).reshape(qubits, 3)
        for layer in range(layers):
            for qubit in range(qubits):
                qml.Rot(*scaled[layer, qubit], wires=qubit)
                qml.Rot(*theta[qubit, layer], wires=qubit)
            for qubit in range(layer % 2, qubits - 1, 2):
                qml.CZ([qubit, qubit + 1])
        for qubit in range(qubits):
            qml.Rot(*(scaled[layers, qubit] + theta[qubit, layers]), wires=qubit)
        return [qml.expval(qml.Z(qubit)) for qubit in range(qubits)]

    def loss(x: Any, y: Any, theta: Any, omega: Any, alpha: Any) -> Any:
        z = jnp.stack(circuit(x, theta, omega))
        return jnp.sum((alpha[0] * (1 - z) - (1 - y)) ** 2 + (alpha[1] * (1 + z) - (1 + y)) ** 2) / 8

    return [(qubits, layers + 1, 3), (layers + 1, qubits, 3), (2, qubits)], loss


def circuit_centric(features: int, layers: int = 5) -> Model:
    register = ceil(log2(features))
    qubits = 2 * register

    @_on(qubits)
    def circuit(x: Any, weights: Any) -> Any:
        state = _amplitudes(x, register)
        qml.StatePrep(jnp.kron(state, state), range(qubits))
        qml.StronglyEntanglingLayers(weights, range(qubits))
        return qml.expval(qml.Z(0))

    return [(layers, qubits, 3), ()], lambda x, y, weights, bias: (circuit(x, weights) + bias - y) ** 2 / 2


def dressed(features: int, layers: int = 5) -> Model:
    @_on(features)
    def circuit(angles: Any, weights: Any) -> Any:
        for qubit in range(features):
            qml.Hadamard(qubit)
            qml.RY(angles[qubit], qubit)
        qml.BasicEntanglerLayers(weights, range(features), rotation=qml.RY)
        return [qml.expval(qml.Z(qubit)) for qubit in range(features)]

    def loss(x: Any, y: Any, first: Any, weights: Any, last: Any) -> Any:
        logits = last @ jnp.stack(circuit(jnp.pi / 2 * jnp.tanh(first @ x), weights))
        return jax.nn.softplus(-y * (logits[1] - logits[0]))

    return [(features, features), (layers, features), (2, features)], loss


def iqp_variational(features: int, layers: int = 5) -> Model:
    @_on(features)
    def circuit(x: Any, weights: Any) -> Any:
        qml.IQPEmbedding(x, range(features))
        qml.StronglyEntanglingLayers(weights, range(features), imprimitive=qml.CZ)
        return qml.expval(qml.Z(0) @ qml.Z(1))

    return [(layers, features, 3)], lambda x, y, weights: (1 - y * circuit(x, weights)) / 2


def tree_tensor(features: int) -> Model:
    qubits = 2 ** ceil(log2(ceil(log2(features))))

    @_on(qubits)
    def circuit(x: Any, weights: Any) -> Any:
        qml.StatePrep(_amplitudes(x, qubits), range(qubits))
        angles, gap = iter(weights), 1
        while gap < qubits:
            for qubit in range(0, qubits, gap):
                qml.RY(next(angles), qubit)
            for qubit in range(0, qubits, 2 * gap):
                qml.CNOT([qubit + gap, qubit])
            gap *= 2
        qml.RY(next(angles), 0)
        return qml.expval(qml.Z(0))

    return [(2 * qubits - 1,), ()], lambda x, y, weights, bias: (circuit(x, weights) + bias - y) ** 2


def metric_learner(features: int, layers: int = 3) -> Model:
    """Here an example is a pair of rows. Two states are quicker than one circuit and its inverse."""
    qubits = features + 1

    @_on(qubits)
    def state(x: Any, weights: Any) -> Any:
        qml.QAOAEmbedding(x, weights, range(qubits))
        return qml.state()

    def loss(x: Any, y: Any, weights: Any) -> Any:
        first, second = jax.vmap(state, (0, None))(x, weights)
        product = jnp.vdot(first, second)
        return 1 - 2 * y[0] * y[1] * (product.real**2 + product.imag**2)

    return [(layers, 2 * qubits)], loss


def separable_variational(features: int, layers: int = 5) -> Model:
    @_on(1)
    def one_qubit(x: Any, weights: Any) -> Any:
        for layer in range(layers):
            qml.Rot(*weights[layer], wires=0)
            qml.RY(x, 0)
        qml.Rot(*weights[layers], wires=0)
        return qml.expval(qml.Z(0))

    def loss(x: Any, y: Any, weights: Any) -> Any:
        return jax.nn.softplus(-6 * y * jax.vmap(one_qubit)(x, weights).mean())

    return [(features, layers + 1, 3)], loss


def real_amplitudes(features: int, layers: int = 3) -> Model:
    @_on(features)
    def circuit(x: Any, weights: Any) -> Any:
        for qubit in range(features):
            qml.Hadamard(qubit)
            qml.RZ(2 * x[qubit], qubit)
        for second in range(features):
            for first in range(second):
                qml.IsingZZ(2 * (jnp.pi - x[first]) * (jnp.pi - x[second]), [first, second])
        qml.AngleEmbedding(weights[0], range(features), rotation="Y")
        for angles in weights[1:]:
            for qubit in reversed(range(features - 1)):
                qml.CNOT([qubit, qubit + 1])
            qml.AngleEmbedding(angles, range(features), rotation="Y")
        return qml.expval(qml.prod(*map(qml.Z, range(features))))

    return [(layers + 1, features)], lambda x, y, weights: -jnp.log((1 + 0.999 * y * circuit(x, weights)) / 2)


def qcnn(features: int) -> Model:
    @_on(features)
    def circuit(x: Any, weights: Any) -> Any:
        qml.AngleEmbedding(x, range(features), rotation="Y")
        for level, shared in enumerate(weights):
            neighbours = list(pairwise(range(0, features, 2**level)))
            for pair in neighbours[::2] + neighbours[1::2]:
                for turn in range(3):
                    if turn:
                        qml.CNOT(pair)
                    qml.AngleEmbedding(shared[2 * turn : 2 * turn + 2], pair, rotation="Y")
            for kept, dropped in neighbours[::2]:
                qml.CRY(shared[6], [dropped, kept])
                qml.RY(shared[7], kept)
        return qml.expval(qml.Z(0))

    return [(ceil(log2(features)), 8), ()], lambda x, y, weights, bias: (circuit(x, weights) + bias - y) ** 2
