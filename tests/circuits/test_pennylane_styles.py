"""PennyLane models as its demos and the field's benchmarks write them, against PennyLane's own results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qmlbench as qb
from qmlbench.circuits.ansatz import ansatz
from qmlbench.circuits.storage import circuit_arrays, circuit_from_arrays
from qmlbench.models.variational.engines import Execution
from qmlbench.models.variational.graph import Graph
from qmlbench.models.variational.own_circuit import own_model

qml = pytest.importorskip("pennylane")

ROWS = np.random.default_rng(0).uniform(-1, 1, (3, 4))
LAYER = (1, 4, 3)


def qnode(wires=4, **options):
    return qml.qnode(qml.device("default.qubit", wires=wires), **options)


def ring():
    for wire in range(4):
        qml.CNOT([wire, (wire + 1) % 4])


@qnode()
def several_arguments(first, inputs, x):
    qml.AngleEmbedding(inputs, range(4))
    qml.BasicEntanglerLayers(first, range(4))
    qml.RY(x, 2)
    return qml.expval(qml.Z(2)), qml.expval(qml.X(0))


@qnode()
def columns(inputs, w):
    for wire in range(inputs.shape[1]):
        qml.RY(np.pi * inputs[:, wire], wire)
    qml.StronglyEntanglingLayers(w, range(4))
    return [qml.expval(qml.Z(wire)) for wire in range(2)]


@qnode()
def last_axis(inputs, w):
    for wire in range(4):
        qml.RY(inputs[..., wire] * w[0, wire, 0], wire)
        qml.RZ(inputs[..., wire], wire)
    qml.StronglyEntanglingLayers(w, range(4))
    return qml.probs(wires=[3, 1])


@qnode(2)
def batch_of_amplitudes(inputs, w):
    qml.AmplitudeEmbedding(inputs[:, ::-1], range(2), normalize=True)
    qml.CRX(w[0], [0, 1])
    return qml.probs()


@qnode(None)
def unsorted_wires(x, w):
    qml.AngleEmbedding(x, [5, 2, 7, 1])
    qml.CRY(w[0], [5, 1])
    return qml.probs()


@qnode(mcm_method="tree-traversal")
def pooling(weights, features):
    qml.AngleEmbedding(features, range(4), rotation="Y")
    ring()
    for kept, measured in ((0, 1), (2, 3)):
        qml.cond(qml.measure(measured), qml.U3)(*weights[0], wires=kept)
    outcome = qml.measure(2, reset=True)
    qml.cond(outcome == 0, qml.RX, qml.RY)(weights[1, 0], wires=0)
    qml.CRY(weights[1, 1], [0, 2])
    qml.Hadamard(1)
    return qml.probs(wires=[0, 1, 2])


@qnode(2)
def normalising(w, x):
    qml.AmplitudeEmbedding(x / np.linalg.norm(x), range(2))
    qml.BasicEntanglerLayers(w, range(2))
    return qml.expval(qml.Z(0))


@qnode(2)
def mottonen(w, x):
    qml.MottonenStatePreparation(x / qml.math.norm(x), range(2))
    qml.CRY(w, [0, 1])
    return qml.expval(qml.X(1))


def with_bias(weights, bias, x):
    return normalising(weights, x) + bias


@qml.compile
@qnode()
def compiled(x, w):
    qml.AngleEmbedding(x, range(4))
    qml.RX(w[0, 0, 0], 0)
    qml.H(1), qml.H(1)
    qml.Rot(*x[:3], 2)
    qml.StronglyEntanglingLayers(w, range(4))
    return qml.expval(qml.Z(0))


# The seven set-ups of Bowles, Ahmed and Schuld take a dictionary of weights first.


@qnode(2)
def re_uploading(params, x):
    padded = np.pad(x, (0, 2))
    for layer in range(2):
        for wire, part in enumerate([slice(0, 3), slice(3, 6)]):
            qml.Rot(*padded[part] * params["gains"][layer, part], wires=wire)
            qml.Rot(*params["turns"][wire, layer, :], wires=wire)
        qml.CZ([0, 1])
    return [qml.expval(qml.PauliZ(wires=[wire])) for wire in range(2)]


def circuit_centric(params, x):
    @qnode()
    def on_copies(params, x):
        qml.AmplitudeEmbedding(np.kron(x, x), wires=range(4))
        qml.StronglyEntanglingLayers(params["weights"], wires=range(4))
        return qml.expval(qml.PauliZ(0))

    return on_copies(params, x / np.sqrt(np.sum(x**2))) + params["b"]


def dressed(params, x):
    @qnode()
    def middle(angles):
        for wire in range(4):
            qml.Hadamard(wire)
            qml.RY(angles[wire] + params["turns"][wire], wire)
        ring()
        return [qml.expval(qml.Z(wire)) for wire in range(4)]

    return np.matmul(params["last"], np.array(middle(np.tanh(np.matmul(params["first"], x)) * np.pi / 2)).T)


@qnode()
def iqp_variational(params, x):
    qml.IQPEmbedding(x, wires=range(4), n_repeats=2)
    qml.StronglyEntanglingLayers(params["weights"], wires=range(4), imprimitive=qml.CZ)
    return qml.expval(qml.Z(0) @ qml.Z(1))


def tree_tensor(params, x):
    @qnode(2)
    def tree(params, x):
        qml.AmplitudeEmbedding(x, normalize=True, wires=range(2))
        qml.AngleEmbedding(params["weights"][:2], range(2), rotation="Y")
        qml.CNOT([1, 0])
        qml.RY(params["weights"][2], 0)
        return qml.expval(qml.Z(0))

    return tree(params, x) + params["bias"]


def separable(params, x):
    @qnode(1)
    def one_qubit(weights, value):
        qml.Rot(*weights[0], wires=0)
        qml.RY(value, wires=0)
        qml.Rot(*weights[1], wires=0)
        return qml.expval(qml.Z(0))

    return np.mean(np.array([one_qubit(params["weights"][i], x[i]) for i in range(4)]))


@qnode()
def metric_learner(params, x1, x2):
    qml.QAOAEmbedding(x1, params["weights"], range(4))
    qml.adjoint(qml.QAOAEmbedding(x2, params["weights"], range(4)))
    return qml.probs()


BY_ARGUMENT = [
    (several_arguments, "inputs", {"x": (), "first": (2, 4)}),
    (columns, "inputs", {"w": LAYER}),
    (last_axis, "inputs", {"w": LAYER}),
    (batch_of_amplitudes, "inputs", {"w": (1,)}),
    (unsorted_wires, "x", {"w": (1,)}),
    (pooling, "features", {"weights": (2, 3)}),
    (normalising, "x", {"w": (2, 2)}),
    (mottonen, "x", {"w": ()}),
    (with_bias, "x", {"weights": (2, 2), "bias": ()}),
    (compiled, "x", {"w": LAYER}),
]
IN_A_DICTIONARY = [
    (re_uploading, None, {"turns": (2, 2, 3), "gains": (2, 6)}),
    (circuit_centric, None, {"weights": LAYER, "b": ()}),
    (dressed, None, {"first": (4, 4), "turns": (4,), "last": (2, 4)}),
    (iqp_variational, None, {"weights": LAYER}),
    (tree_tensor, None, {"weights": (3,), "bias": (1,)}),
    (separable, None, {"weights": (4, 2, 3)}),
]


@pytest.mark.parametrize(
    ("function", "row_name", "shapes"),
    [pytest.param(*case, id=case[0].__name__) for case in BY_ARGUMENT + IN_A_DICTIONARY],
)
def test_a_stored_model_gives_pennylanes_outputs(function, row_name, shapes):
    rng = np.random.default_rng(1)
    weights = {name: rng.uniform(-2, 2, shape) for name, shape in shapes.items()}
    if row_name == "inputs":
        found = function(inputs=ROWS, **weights)
        expected = np.column_stack(found) if isinstance(found, list | tuple) else found
    else:
        rows = [function(**{row_name: x}, **weights) if row_name else function(weights, x) for x in ROWS]
        expected = np.reshape(rows, (len(ROWS), -1))

    lifted = ansatz(function, 4, weight_shape=shapes).lifted
    stored = circuit_from_arrays(circuit_arrays(lifted))
    assert stored == lifted
    network = own_model(ansatz(stored, 4)).network(Graph(4), {}, regression=False)
    head = rng.normal(size=expected.shape[1])
    flat = np.concatenate([*map(np.ravel, weights.values()), head, [0.0]])
    ours = Execution().engine(network).outputs(flat, network.table(ROWS), np.c_[0:3], rng)
    assert_allclose(ours[:, 0], expected @ head, atol=1e-10)


def test_compiling_removes_the_gates_that_pennylane_removes():
    gates = [ansatz(each, 4, weight_shape=LAYER).circuit.gates for each in (compiled, compiled.func)]
    assert [sum(gate.name == "h" for gate in each) for each in gates] == [0, 2]


@qnode()
def centred_on_the_batch(inputs, w):
    qml.AngleEmbedding(inputs[:, :] * w + inputs.sum(axis=0), range(4))
    return qml.expval(qml.Z(0))


@qnode()
def postselecting(x, w):
    qml.AngleEmbedding(x * w, range(4))
    qml.measure(0, postselect=1)
    return qml.expval(qml.Z(1))


def by_type(w, x):
    found = normalising(w, x)
    return 2 * found if isinstance(found, float | np.ndarray) else found


@pytest.mark.parametrize(
    ("function", "shapes", "message"),
    [
        (metric_learner, {"params": {"weights": (1, 8)}}, "also takes x2.*compares two rows.*AlignedKernel"),
        (centred_on_the_batch, 4, "another state.*mix the rows"),
        (by_type, (1, 2), "other outputs"),
        (postselecting, 4, "postselect.*divide after"),
        (lambda w, x: normalising(w, x * normalising(w, x)), (1, 2), "turns a gate of another"),
        (lambda w, x: (normalising(w, x), 1.0)[1], (1, 2), "must return its QNode's result"),
        (lambda w, x: normalising(w, x) > 0, (1, 2), "compared"),
        (lambda w, x: qml.AmplitudeEmbedding(x * w, range(2)), 4, "normalize=True"),
        (lambda w, x: (qml.RX(x @ w, 0), qml.probs(range(11))), 4, "at most 10 qubits"),
        (lambda w, x: qml.RX(x[:, 4] * w, 0), 1, "index 4 is out of bounds"),
    ],
)
def test_the_rest_is_refused_with_its_cause(function, shapes, message):
    with pytest.raises(qb.InputError, match=message):
        ansatz(function, 4, weight_shape=shapes)
    assert normalising(np.zeros((1, 2)), np.ones(4)) == pytest.approx(0)  # QNodes run as before


def test_a_measured_circuit_is_neither_repeated_nor_taken_for_a_pure_state():
    with pytest.raises(qb.InputError, match="measures before its end"):
        qb.VariationalClassifier(pooling, weight_shape=(2, 3), layers=2).check_model(4)
    with pytest.raises(qb.InputError, match="one pure state"):
        qb.QuantumKernel(lambda x: pooling.func(np.ones((2, 3)), x))(ROWS)
