"""Our PyTorch layer against PennyLane's own, and against Qiskit."""

import copy
import pickle
from functools import partial

import numpy as np
import pennylane as qml
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.quantum_info import Pauli, Statevector

import qmlbench as qb
from qmlbench.backends.device import Demand, imposing
from qmlbench.backends.ledger import Ledger


def entangled(inputs, weights):
    qml.AngleEmbedding(inputs, range(3))
    qml.StronglyEntanglingLayers(weights, range(3))
    return [qml.expval(qml.Z(wire)) for wire in range(3)]


def formulas(inputs, scale, angles, bias):
    for wire in range(3):
        qml.RY(qml.math.arctan(inputs[..., wire] * scale[wire]) + bias, wire)
        qml.CRX(angles[wire] * inputs[..., wire] ** 2, [wire, (wire + 1) % 3])
    return qml.expval(0.5 * qml.X(0) @ qml.Y(1) - qml.Z(2) + 2 * qml.I(0))


def amplitudes(inputs, weights):
    qml.AmplitudeEmbedding(inputs, range(3), pad_with=0, normalize=True)
    qml.StronglyEntanglingLayers(weights, range(3))
    return qml.probs([2, 0])


def as_tuple(inputs, weights):
    qml.AngleEmbedding(inputs, range(3), rotation="Y")
    qml.BasicEntanglerLayers(weights, range(3))
    return qml.probs(0), qml.probs(2)


def mixed(inputs, weights):
    qml.AngleEmbedding(inputs, range(3), rotation="Y")
    qml.cond(qml.measure(0), qml.RY)(weights[0], 1)
    qml.RX(weights[1], 2)
    return [qml.probs(1), qml.expval(qml.X(2))]


def no_weights(inputs):
    qml.IQPEmbedding(inputs, range(3))
    return [qml.expval(qml.X(1))]


LAYERS = {
    entangled: ({"weights": (2, 3, 3)}, 3),
    formulas: ({"bias": 1, "scale": 3, "angles": [3]}, 3),
    amplitudes: ({"weights": (1, 3, 3)}, 7),
    as_tuple: ({"weights": (2, 3)}, 3),
    mixed: ({"weights": 2}, 3),
    no_weights: ({}, 3),
}


def pair(function, shapes=None, **options):
    """Ours and PennyLane's, from one seed."""
    qnode, layers = qml.QNode(function, qml.device("default.qubit")), []
    for make in (partial(qb.TorchLayer, **options), qml.qnn.TorchLayer):
        torch.manual_seed(0)
        layers.append(make(qnode, shapes or LAYERS[function][0]).double())
    return layers


def outputs_and_gradients(layer, inputs):
    inputs = inputs.clone().requires_grad_()
    outputs = layer(inputs)
    upstream = torch.arange(1.0, outputs.numel() + 1).double().cos().reshape(outputs.shape)
    return [outputs, *torch.autograd.grad(outputs, [inputs, *layer.parameters()], upstream)]


def assert_same(ours, theirs, inputs, tolerance=1e-10):
    found, expected = (outputs_and_gradients(layer, inputs) for layer in (ours, theirs))
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=0)


def rows(*shape):
    return torch.tensor(np.random.default_rng(1).normal(size=shape))


@pytest.mark.parametrize("function", LAYERS)
def test_weights_shapes_outputs_and_gradients_are_pennylanes(function):
    ours, theirs = pair(function)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=0, rtol=0)
    for batch in [(), (1,), (5,), (2, 3)]:
        assert_same(ours, theirs, rows(*batch, LAYERS[function][1]))
    assert ours.float()(rows(2, LAYERS[function][1]).float()).dtype == torch.float32


@settings(max_examples=10)
@given(st.lists(st.floats(-3, 3), min_size=3, max_size=3))
def test_formulas_have_pennylanes_gradients_anywhere(row):
    assert_same(*pair(formulas), torch.tensor([row], dtype=torch.float64))


def test_amplitudes_that_are_zero_have_gradients():
    sparse = torch.tensor([[0, 0, 1, 2, 0, 0, 0], [0, 0, 0, 0, 0, 0, -1], [1, 0, 0, 2, 3, 0, 1]]).double()
    assert_same(*pair(amplitudes), sparse, tolerance=1e-6)


def test_a_plain_function_may_work_on_its_circuits_results():
    qnode = qml.QNode(entangled, qml.device("default.qubit"))

    def model(inputs, weights, bias):
        return qml.math.tanh(qnode(inputs, weights)[0] * inputs[..., 1]) + bias

    layer = qb.TorchLayer(model, {"weights": (1, 3, 3), "bias": 1}).double()
    inputs = rows(4, 3).requires_grad_()
    found, expected = (
        [out, *torch.autograd.grad(out.sum(), [inputs, *layer.parameters()])]
        for out in (layer(inputs), model(inputs, layer.weights, layer.bias))
    )
    torch.testing.assert_close(found, expected, atol=1e-10, rtol=0)


def test_a_function_may_take_only_batches():
    def columns(inputs, weights):
        qml.RX(inputs[:, 0] * inputs[:, 1] + weights, 0)
        return qml.expval(qml.Z(0))

    assert_same(*pair(columns, {"weights": 1}), rows(4, 2))


def test_a_qiskit_circuit_gives_qiskits_expectations():
    circuit = zz_feature_map(2).compose(real_amplitudes(2, reps=1))
    layer = qb.TorchLayer(circuit, {"theta": 4}, observables=["Z0", "X0 Y1"]).double()
    inputs = rows(1, 2).requires_grad_()
    state = Statevector(circuit.assign_parameters([*inputs[0].tolist(), *layer.theta.tolist()]))
    expected = [state.expectation_value(Pauli(word)).real for word in ("IZ", "YX")]
    np.testing.assert_allclose(layer(inputs).detach()[0], expected, atol=1e-10)
    assert torch.autograd.gradcheck(layer, inputs)
    with pytest.raises(qb.InputError, match="has 4 weights, and `weight_shapes` holds 3"):
        qb.TorchLayer(circuit, {"theta": 3})(inputs)


def test_another_backend_gives_the_same():
    assert_same(*pair(formulas, backend="numpy"), rows(2, 3))


def test_noise_is_that_of_pennylanes_mixed_states():
    def noisy(inputs, weights, rate=0.0):
        for gate, angle in ((qml.RY, inputs[..., 0]), (qml.RX, weights)):
            gate(angle, 0)
            if rate:
                qml.DepolarizingChannel(rate, 0)
        return qml.probs(0)

    ours = qb.TorchLayer(noisy, {"weights": 1}, noise=qb.Noise(depolarizing=0.1)).double()
    qnode = qml.QNode(lambda inputs, weights: noisy(inputs, weights, 0.1), qml.device("default.mixed", 1))
    theirs = qml.qnn.TorchLayer(qnode, {"weights": 1}).double()
    theirs.load_state_dict(ours.state_dict())
    assert_same(ours, theirs, rows(3, 1))


def test_shots_give_frequencies_and_gradients_near_the_exact_ones():
    assert_same(*pair(mixed, shots=10**6), rows(2, 3), tolerance=0.01)
    layer = pair(amplitudes, shots=5)[0]
    torch.manual_seed(1)
    counts = 5 * layer(rows(20, 7))
    assert counts.min() >= 0
    torch.testing.assert_close(counts, counts.round())
    torch.manual_seed(1)
    assert torch.equal(5 * layer(rows(20, 7)), counts)


def test_circuits_are_counted_as_hardware_would_run_them():
    qnode = qml.set_shots(qml.QNode(entangled, qml.device("default.qubit")), 50)
    layer = qb.TorchLayer(qnode, {"weights": (2, 3, 3)})
    with qml.Tracker(qnode.device) as tracker:
        qml.qnn.TorchLayer(qnode, {"weights": (2, 3, 3)})(torch.rand(3)).sum().backward()
    with Ledger().recording() as own:
        layer(torch.rand(4, 3)).sum().backward()
    assert (own.circuits, own.shots) == (4 * tracker.totals["executions"], 4 * tracker.totals["shots"])
    with Ledger().recording() as imposed, imposing(Demand("numpy", 7)):
        layer(torch.rand(4, 3, requires_grad=True)).sum().backward()
    assert (imposed.circuits, imposed.shots_per_circuit) == (4 * (1 + 2 * (18 + 3)), {7})
    assert [use.backend for use in imposed.uses.values()] == ["numpy"]


def test_initial_weights_may_be_given_and_a_used_layer_can_be_copied():
    init = {"bias": torch.nn.init.ones_, "scale": torch.arange(3.0), "angles": torch.nn.init.zeros_}
    layer = qb.TorchLayer(formulas, LAYERS[formulas][0], init)
    assert [each.tolist() for each in layer.parameters()] == [1, [0, 1, 2], [0, 0, 0]]
    outputs = layer(rows(2, 3))
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert torch.equal(twin(rows(2, 3)), outputs)
