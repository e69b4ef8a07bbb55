"""Each model against published reference values, and each gradient against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from qmlbench.backends.ledger import Ledger
from qmlbench.models.variational.engines import Execution
from qmlbench.models.variational.zoo import MODELS

X = np.array([0.2, -0.4, 0.6, -0.8, 1.0, -1.2, 1.4])
Z = np.array([0.875579109866, 0.384733922814, 0.382934056366])
# Computed with the code of Bowles, Ahmed and Schuld (XanaduAI/qml-benchmarks v0.1). Each of a model's
# arrays, of the sizes given, holds 0.1, 0.2, 0.3 and so on.
REFERENCE = [
    ("re-uploading", 7, {"layers": 2, "observable": "single"}, (27, 27, 2), [Z[0]]),
    ("re-uploading", 7, {"layers": 2, "observable": "full"}, (27, 27, 6), [Z.mean()]),
    ("iqp-variational", 3, {"layers": 2, "repeats": 2}, (18,), [0.145992945051]),
    ("circuit-centric", 3, {"layers": 2, "copies": 2}, (24, 1), [-0.391349847347]),
    ("dressed", 3, {"layers": 2}, (9, 6, 6), [-0.001510089367, -0.030163688202]),
    ("metric-learner", 2, {"layers": 2}, (12,), [0.795537062746]),
    ("tree-tensor", 5, {}, (7, 1), [-0.193610042765]),
    ("separable-variational", 2, {"layers": 2}, (18,), [0.316609438397]),
]


def ramps(sizes):
    return np.concatenate([0.1 * np.arange(1, size + 1) for size in sizes])


def some_batch(name, network, features, rows=5, regression=False):
    rng, scheme = np.random.default_rng(1), MODELS[name].scheme
    labels = np.arange(rows) % 2
    targets = 2.0 * labels[:, None] - 1 if scheme == "sign" or regression else np.eye(2)[labels]
    table = network.table(rng.uniform(-1, 1, (rows, features)), targets)
    examples = rng.integers(rows, size=(rows + 6, 2 if scheme == "pairs" else 1))
    return rng.uniform(-1, 1, network.weight_count), table, examples


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize(("name", "features", "settings", "sizes", "expected"), REFERENCE)
def test_outputs_equal_the_reference(network_of, backend, name, features, settings, sizes, expected):
    network = network_of(name, features, **settings)
    assert network.weight_count == sum(sizes)
    table = network.table(np.array([X[:features], np.resize([0.5, 0.1], features)]))
    outputs = Execution(backend=backend).engine(network).outputs(ramps(sizes), table, np.array([[0, 1]]))
    assert_allclose(outputs[0], expected, rtol=0, atol=1e-11)


LOSSES = {
    "re-uploading": lambda f, y: (
        ((0.1 * (1 - f[0]) - (1 - y)) / 2) ** 2 / 2 + ((0.2 * (1 + f[0]) - (1 + y)) / 2) ** 2 / 2
    ),
    "iqp-variational": lambda f, y: (1 - y * f[0]) / 2,
    "circuit-centric": lambda f, y: (f[0] - y) ** 2 / 2,
    "dressed": lambda f, y: np.log1p(np.exp(-y * (f[1] - f[0]))),
    "metric-learner": lambda f, y: 1 + 2 * y * f[0],  # the other row is of class -1
    "tree-tensor": lambda f, y: (f[0] - y) ** 2,
    "separable-variational": lambda f, y: np.log1p(np.exp(-6 * y * f[0])),
}


@pytest.mark.parametrize(("name", "features", "settings", "sizes", "outputs"), [REFERENCE[0], *REFERENCE[2:]])
def test_losses_follow_the_published_formulas(
    loss_and_gradient, network_of, name, features, settings, sizes, outputs
):
    network = network_of(name, features, **settings)
    for y in (-1, 1):
        targets = [[y], [-1]] if MODELS[name].scheme == "sign" else [[y < 0, y > 0], [1, 0]]
        table = network.table(np.array([X[:features], np.resize([0.5, 0.1], features)]), np.array(targets))
        loss, _ = loss_and_gradient(Execution().engine(network), ramps(sizes), table, np.array([[0, 1]]))
        assert loss == pytest.approx(LOSSES[name](outputs, y), abs=1e-10)


@pytest.mark.parametrize(("features", "entangle"), [(1, True), (5, True), (4, False)])
@pytest.mark.parametrize("name", MODELS)
def test_gradients_equal_finite_differences(loss_and_gradient, network_of, name, features, entangle):
    regression = not entangle and name != "metric-learner"
    network = network_of(name, features, entangle, regression, layers=2)
    engine = Execution().engine(network)
    weights, *batch = some_batch(name, network, features, regression=regression)
    differences = [
        (
            loss_and_gradient(engine, weights + h, *batch)[0]
            - loss_and_gradient(engine, weights - h, *batch)[0]
        )
        / 2e-6
        for h in 1e-6 * np.eye(len(weights))
    ]
    assert np.abs(differences).max() > 1e-3
    assert_allclose(loss_and_gradient(engine, weights, *batch)[1], differences, atol=1e-7)


@pytest.mark.parametrize("name", MODELS)
def test_the_compiled_loop_equals_parameter_shift_on_the_whole_circuit(loss_and_gradient, network_of, name):
    network = network_of(name, 4, layers=1)
    batch, results, ledgers = some_batch(name, network, 4), [], []
    for execution in (Execution(), Execution(backend="numpy")):
        with Ledger().recording() as ledger:
            results.append(np.hstack(loss_and_gradient(execution.engine(network), *batch)))
        ledgers.append(ledger)
    assert_allclose(*results, atol=1e-11)
    assert ledgers[0].circuits == ledgers[1].circuits > 2 * len(batch[2])


@pytest.mark.parametrize("name", MODELS)
def test_a_control_has_no_entanglement_and_sees_every_feature(network_of, name):
    network = network_of(name, 5, entangle=False)
    assert all(len(gate.qubits) == 1 for gate in network.circuit.gates)
    rng = np.random.default_rng(0)
    table = network.table(X[:5] + np.eye(6, 5, -1))  # each later row has one feature moved
    weights, examples = rng.uniform(-1, 1, network.weight_count), np.column_stack([range(6), [0] * 6])
    outputs = Execution().engine(network).outputs(weights, table, examples)
    assert (np.abs(outputs[1:] - outputs[0]) > 1e-6).all()


def test_real_amplitudes_is_the_circuit_of_qiskits_library(network_of):
    library = pytest.importorskip("qiskit.circuit.library")
    from qiskit.quantum_info import Pauli, Statevector

    weights = ramps([12])
    circuit = library.zz_feature_map(4, reps=2).assign_parameters(X[:4])
    circuit.compose(library.real_amplitudes(4, reps=2).assign_parameters(weights), inplace=True)
    network = network_of("real-amplitudes", 4, layers=2, repeats=2)
    output = Execution().engine(network).outputs(weights, network.table(X[None, :4]), np.array([[0]]))
    assert output.item() == pytest.approx(
        Statevector(circuit).expectation_value(Pauli("ZZZZ")).real, abs=1e-12
    )
