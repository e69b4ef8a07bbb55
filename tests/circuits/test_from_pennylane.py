import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import qmlbench as qb
from qmlbench.circuits.ansatz import ansatz
from qmlbench.circuits.sources import built_for, convert
from qmlbench.circuits.storage import CIRCUIT_KEY, circuit_arrays, circuit_from_arrays

qml = pytest.importorskip("pennylane")

WIRES = range(4)
X = np.array([0.3, -0.7, 0.5])
GENERIC = np.linalg.qr(np.random.default_rng(0).normal(size=(32, 32, 2)) @ [1, 1j])[0]


def assert_same_state(function, weight_shape=None, features=X):
    weights = [] if weight_shape is None else [np.random.default_rng(0).uniform(-2, 2, weight_shape)]
    lifted = convert(function, len(features), weight_shape)
    values = np.concatenate([features, *map(np.ravel, weights)])
    ours = qb.get_backend("numpy").compile(lifted.circuit).states(lifted.parameters([values]))[0]

    @qml.qnode(qml.device("default.qubit", wires=lifted.circuit.qubits))
    def state():
        function(features, *weights)
        return qml.state()

    assert_allclose(ours, state(), atol=1e-10)


def is_rotation(name):
    kind = getattr(qml, name)
    return isinstance(kind.num_wires, int) and isinstance(kind.num_params, int) and kind.num_wires <= 4


GATES = [
    name
    for name in sorted(qml.ops.qubit.__ops__ | qml.ops.op_math.controlled_qubit_ops)
    if name.isidentifier()
]
GATES = [name for name in GATES if hasattr(qml, name) and is_rotation(name)]
GATES = [name for name in GATES if not name.startswith(("DoubleExcitationM", "DoubleExcitationP"))]  # refused


@pytest.mark.parametrize("name", GATES)
def test_gates_alone_inverted_and_controlled(name):
    kind = getattr(qml, name)

    def function(x):
        qml.QubitUnitary(GENERIC, range(5))
        qml.AngleEmbedding(x, range(3))
        arguments = {"wires": [3, 0, 2, 1][: kind.num_wires]}
        kind(*x[: kind.num_params], **arguments)
        qml.ctrl(qml.adjoint(kind(*2 * x[: kind.num_params], **arguments)), 4, control_values=0)

    assert_same_state(function)


EMBEDDINGS = {
    "angle": lambda x: qml.AngleEmbedding(np.pi * x, WIRES[:3], rotation="Y"),
    "iqp": lambda x: qml.IQPEmbedding(x, WIRES[:3], n_repeats=2),
    "amplitude": lambda x: qml.AmplitudeEmbedding(x, [1, 0], pad_with=0.3),
    "sparse amplitude": lambda x: qml.AmplitudeEmbedding(x, [2, 0, 1], pad_with=0),
    "formulas": lambda x: qml.Rot(np.arcsin(x[0]) ** 2, x @ x / np.linalg.norm(x), np.exp(-abs(x)).sum(), 0),
    "their numpy": lambda x: qml.Rot(qml.numpy.sin(x[0]), qml.math.cos(x[1]), qml.numpy.array(2.0) * x[2], 0),
    "pauli": lambda x: [qml.PauliRot(t, w, WIRES[:3]) for t, w in zip(x, ["XYZ", "IYI", "III"], strict=True)],
    "trotter": lambda x: qml.ApproxTimeEvolution(qml.X(0) @ qml.Y(1) + 0.5 * qml.Z(1), x.sum(), 2),
    "evolve": lambda x: qml.evolve(qml.X(0) @ qml.Y(1) - 0.3 * qml.Y(0) @ qml.Z(1) + qml.I(0), x.sum()),
    "exp": lambda x: qml.exp(qml.Y(0), -1j * x[0] * x[1:].sum() / 2),
    "fixed": lambda x: (
        qml.StatePrep(np.array([0.6, 0, 0, 0.8j]), [0, 1]),
        qml.BasisState(np.array([1]), [2]),
        qml.QFT(WIRES[:3]),
        qml.Barrier(),
        qml.pow(qml.Rot(*x, 1), 2),
        qml.pow(qml.CNOT([0, 2]), 0.5),
        qml.MultiControlledX([0, 1, 2], control_values=[1, 0]),
    ),
}


@pytest.mark.parametrize("name", EMBEDDINGS)
def test_embeddings(name):
    assert_same_state(EMBEDDINGS[name])


TEMPLATES = {
    "strong": (lambda x, w: qml.StronglyEntanglingLayers(w, WIRES), (2, 4, 3)),
    "basic": (lambda x, w: qml.BasicEntanglerLayers(w * x[0], WIRES, rotation=qml.RZ), (2, 4)),
    "random": (lambda x, w: qml.RandomLayers(w, WIRES, seed=1), (2, 5)),
    "qaoa": (lambda x, w: qml.QAOAEmbedding(x, w, WIRES), (2, 8)),
    "two-design": (lambda x, w: qml.SimplifiedTwoDesign(w[0, 0, :1].repeat(4), w, WIRES), (2, 3, 2)),
    "arbitrary": (lambda x, w: qml.ArbitraryUnitary(w, [0, 2]), (15,)),
    "tree": (lambda x, w: qml.TTN(WIRES, 2, lambda v, wires: qml.IsingXY(v[0], wires), 1, w), (3, 1)),
    "re-uploading": (lambda x, w: [qml.Rot(*(v[0] * x + v[1]), 0) for v in w], (2, 2, 3)),
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_templates(name):
    template, shape = TEMPLATES[name]
    assert_same_state(lambda x, w: (qml.AngleEmbedding(x, WIRES), template(x, w)), shape)


@qml.qnode(qml.device("default.qubit", wires=["b", "a", "idle"]))
def model(theta, inputs, scale):
    qml.AngleEmbedding(scale * inputs[:2], ["a", "b"])
    qml.CRY(theta[0] * inputs[2], ["a", "b"])
    qml.RY(theta[1], "a")
    qml.QubitUnitary(np.array([[0, 1j], [1, 0]]), "b")
    total = 0.5 * qml.Z("a") @ qml.X("b") - qml.Y("b") + 2 * qml.I("a")
    return qml.expval(total), qml.expval(qml.Hermitian([[1, 2j], [-2j, 0]], "a"))


def test_a_qnode_keeps_its_observables_and_gradient_even_once_stored():
    lifted = ansatz(model, 3, weight_shape={"theta": 2, "scale": ()}).lifted
    stored = circuit_from_arrays(circuit_arrays(lifted))
    assert stored == lifted
    ours, weights = ansatz(stored, 3), qml.numpy.array([0.4, -1.1, 0.8])
    program, parameters = qb.get_backend("numpy").compile(ours.circuit), ours.parameters(X[None], weights)
    assert len(ours.observables) == 2
    for place, (terms, constant) in enumerate(ours.observables):
        value = constant + sum(scale * program.expectation(parameters, word) for scale, word in terms)
        slopes = sum(scale * program.jacobian(parameters, word) for scale, word in terms)
        assert_allclose(value, model(weights[:2], X, weights[2])[place], atol=1e-12)
        expected = qml.grad(lambda w, place=place: model(w[:2], X, w[2])[place])(weights)
        assert_allclose(stored.parameters.pull_back(parameters, slopes)[0, 3:], expected, atol=1e-12)


def test_the_row_may_be_any_argument():
    turned = ansatz(lambda w, z: qml.RX(z.sum() * w, 0), 3, feature_parameters="z", weight_shape=())
    assert (turned.features, turned.weights) == (3, 1)


def test_a_stored_circuit_can_name_only_known_functions():
    text = circuit_arrays(convert(EMBEDDINGS["iqp"], 3))[CIRCUIT_KEY].tobytes()
    with pytest.raises(qb.InputError, match="damaged"):
        circuit_from_arrays({CIRCUIT_KEY: np.frombuffer(text.replace(b"multiply", b"load"), np.uint8)})


def test_a_kernel_clones_pickles_and_follows_its_functions_variables():
    repeats, rows = 1, np.array([X, -X / 2])

    @qml.qnode(qml.device("default.qubit"))
    def embedding(x):
        qml.IQPEmbedding(x, range(len(x)), n_repeats=repeats)
        return qml.probs()

    for source in (embedding, embedding.func):
        kernel = pickle.loads(pickle.dumps(clone(qb.QuantumKernel(source))))
        assert_allclose(kernel(rows), qb.QuantumKernel("iqp", reps=1)(rows))
    kernel = qb.QuantumKernel(embedding)
    kernel(rows)
    repeats = 2
    assert_allclose(kernel(rows), qb.QuantumKernel("iqp", reps=2)(rows))


def test_a_suite_may_name_a_function_of_the_row_or_of_the_width():
    def of_width(features):
        return lambda x: qml.IQPEmbedding(x, range(features), n_repeats=2)

    assert built_for(of_width, 3) == built_for(EMBEDDINGS["iqp"], 3) == convert(EMBEDDINGS["iqp"], 3)
    assert built_for(lambda x: qml.RX(np.sum(x), 0), 3).circuit.columns == 3
    with pytest.raises(qb.InputError, match="number of features, it raised ZeroDivisionError"):
        built_for(lambda features: 1 / 0, 3)


@pytest.mark.parametrize(
    ("function", "shape", "message"),
    [
        (lambda x, w: qml.RX(x[0] * w[0], 0), 1, r"3 features, but .* ignores x\[1\]"),
        (lambda x, w: qml.RX(x[3] * w[0], 0), 1, r"x of shape \(3,\).*IndexError"),
        (lambda x, w: qml.RX(x.sum() * w[0, 0], 0), (2, 2), r"\(2, 2\) is too large"),
        (lambda x, w: qml.BasicEntanglerLayers(w, [0, 1]), (2, 3), r"w of shape \(2, 3\)"),
        (lambda x, w: qml.RX(x[0], 0), None, "weight_shape"),
        (lambda x, w: qml.RX(x[0], 0), (0,), "whole numbers"),
        (lambda x: qml.RX(x.sum(), 0), 2, "no weights"),
        (lambda x, w: qml.X(0) if x[0] > 0 else None, 1, "compared.*--quantum"),
        (lambda x, w: qml.X(0) if x[0] == 0 else None, 1, "compared.*--quantum"),
        (lambda x, w: qml.DepolarizingChannel(0.1, 0), 1, "DepolarizingChannel.*--quantum"),
        (lambda x, w: qml.RX(x, 0), 1, "RX.*--quantum"),
        (lambda x, w: (qml.RX(x @ w, 0), qml.var(qml.Z(0))), 3, "var.*qml.expval"),
        (lambda x, w: (qml.RX(x.sum(), 0), qml.expval(w[0] * qml.Z(0))), 1, "--quantum"),
        (lambda x, w: qml.evolve(qml.X(0) + qml.Z(0), x[0]), 1, "commuting"),
        (lambda x, w: qml.DoubleExcitationPlus(x[0], WIRES), 1, "DoubleExcitationPlus.*--quantum"),
        (lambda x, w: None, 1, "no PennyLane gate"),
    ],
)
def test_the_rest_is_refused_by_name(function, shape, message):
    with pytest.raises(qb.InputError, match=message):
        ansatz(function, 3, weight_shape=shape)
